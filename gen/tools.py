"""Asks programs on this machine for what the build needs to know."""

import shlex
import subprocess
from pathlib import Path


def output_of(*command: str | Path) -> str | None:
    """What a command prints, or None if it fails or is missing."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    except OSError:
        return None
    return done.stdout + done.stderr if done.returncode == 0 else None


def have_criterion() -> bool:
    return output_of("pkg-config", "--exists", "criterion") is not None


def criterion_flags() -> tuple[list[str], list[str]]:
    """Compiler and linker flags. The defaults serve a Criterion that is installed later."""
    return (
        shlex.split(output_of("pkg-config", "--cflags", "criterion") or ""),
        shlex.split(output_of("pkg-config", "--libs", "criterion") or "-lcriterion"),
    )
