"""Runs one suite for `ninja test`, and fails it where its runner would be too lenient."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from gen import ROOT, BuildError, prerequisites, skips, tools
from gen.skips import Skip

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


def criterion(program: str, source: str) -> list[Skip]:
    with tempfile.NamedTemporaryFile("r") as report:
        command = [str(Path(program).absolute()), "--color=never", f"--tap={report.name}"]
        output = _run(command, r"Passing: [1-9]")
        skipped = re.findall(r"^ok - \w+::(\S+) +# SKIP (.*)", report.read(), re.M)
    if _SANITIZER_REPORT.search(output):
        raise BuildError("a sanitizer reported an error")
    return [Skip(f"{source}::{test}", reason) for test, reason in skipped]


def _torch_python() -> Path | None:
    """The one that .ci/install-pytorch makes, or the user's own."""
    named = os.environ.get("TORCH_ENVIRONMENT")
    python = Path(named or ROOT / "build/torch", "bin/python")
    if not named and not python.exists():
        return None
    if tools.output_of(python, "-c", "import pytest") is None:
        raise BuildError(f"{python} cannot import pytest: run .ci/install-pytorch")
    return python


def _pytest_on(python: str | Path, folder: str, tests: list[str], passed: str) -> list[Skip]:
    with tempfile.NamedTemporaryFile() as record:
        step = [str(python), "-B", str(ROOT / "gen"), "record_pytest", record.name]
        _run([*step, "-q", "-p", "no:cacheprovider", f"--rootdir={folder}", *tests], passed)
        found = skips.load(Path(record.name))
    return [Skip(f"{folder}/{test}", reason) for test, reason in found]


def pytest(folder: str) -> list[Skip]:
    """Tests that lack a module get a second chance on the Python that has PyTorch."""
    prerequisites.require({}, {"pytest": "pytest"}, "--install-missing")
    skipped = _pytest_on(sys.executable, folder, [folder], r"\b[1-9][0-9]* passed")
    again = [skip.test for skip in skipped if skip.missing_module]
    if again and (python := _torch_python()):
        others = [skip for skip in skipped if not skip.missing_module]
        return others + _pytest_on(python, folder, again, r"\b[1-9][0-9]* (passed|skipped)")
    return skipped


def find_criterion(stamp: str) -> None:
    if not tools.have_criterion():
        raise BuildError(
            "Criterion not found: install libcriterion-dev and pkg-config, "
            "or run ./configure --install-missing"
        )
    Path(stamp).touch()


def main(arguments: list[str]) -> None:
    match arguments:
        case ["find-criterion", stamp]:
            find_criterion(stamp)
        case ["criterion", program, source, record]:
            skips.save(Path(record), criterion(program, source))
        case ["pytest", folder, record]:
            skips.save(Path(record), pytest(folder))
        case _:
            raise BuildError("run this through `ninja test`")
