"""Runs programs on this machine, and asks them for what the build needs to know."""

import os
import shlex
import subprocess
from pathlib import Path

from gen import ROOT, BuildError


def run(*command: str | Path) -> None:
    line = shlex.join(map(str, command))
    print("+", line, flush=True)
    if subprocess.run(command).returncode != 0:
        raise BuildError(f"`{line}` failed: mend that and run this again")


def configure(python: str | Path, folder: Path, options: list[str]) -> None:
    run(python, "-B", ROOT / "gen", "configure", f"--build-dir={folder}", *options)


def ninja(folder: Path, target: str) -> None:
    jobs = os.environ.get("MAX_JOBS")
    run("ninja", "-C", folder, *(["-j", jobs] if jobs else []), target)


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
