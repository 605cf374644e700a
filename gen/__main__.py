"""`python gen STEP ARGUMENTS...` calls main(ARGUMENTS) in gen/STEP.py."""

import importlib
import signal
import sys
from pathlib import Path


def main() -> None:
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
    from gen import BuildError

    if len(sys.argv) < 2:
        sys.exit("usage: python gen STEP ARGUMENTS... (start with ./configure)")
    step = sys.argv[1]
    try:
        importlib.import_module(f"gen.{step}").main(sys.argv[2:])
    except (BuildError, OSError) as error:
        sys.exit(f"{step}: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
