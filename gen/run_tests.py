"""Runs one suite for `ninja test`, and fails it where its runner would be too lenient."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

from gen import BuildError, tools

# A sanitizer's report after a test has ended does not reach Criterion's exit status.
_SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|: runtime error: ")


def _run(command: list[str], passed_pattern: str) -> str:
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )
    print(done.stdout, end="", flush=True)
    if done.returncode != 0:
        raise BuildError(f"the suite failed with status {done.returncode}")
    if not re.search(passed_pattern, done.stdout):
        raise BuildError("the suite ran no test")
    return done.stdout


def criterion(program: str) -> None:
    output = _run([str(Path(program).absolute()), "--color=never"], r"Passing: [1-9]")
    if _SANITIZER_REPORT.search(output):
        raise BuildError("a sanitizer reported an error")


def pytest(folder: str) -> None:
    if importlib.util.find_spec("pytest") is None:
        raise BuildError("pytest not found: run ./configure --install-missing")
    options = ["-q", "-rfEs", "-p", "no:cacheprovider"]
    _run([sys.executable, "-B", "-m", "pytest", *options, folder], r"\b[1-9][0-9]* passed")


def find_criterion(stamp: str) -> None:
    if not tools.have_criterion():
        raise BuildError(
            "Criterion not found: install libcriterion-dev and pkg-config, "
            "or run ./configure --install-missing"
        )
    Path(stamp).touch()


def main(arguments: list[str]) -> None:
    action, path = arguments
    {"criterion": criterion, "pytest": pytest, "find-criterion": find_criterion}[action](path)
