"""What a plugin does to the process that it runs in."""

import sys

import topkgen
from topkgen import _native


def say(text: str) -> None:
    """Logging is not set up yet when SGLang loads its plugins."""
    print(f"topkgen {topkgen.__version__}: {text}", file=sys.stderr, flush=True)


def share_gpu(because: str) -> None:
    if _native.share_gpu():
        say(f"taking the routes for a shared GPU, because of {because}")
