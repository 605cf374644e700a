"""The generator: the variant space, template rendering and the build graph."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


class BuildError(Exception):
    """A failure that the user can mend. The message is one line and says how."""
