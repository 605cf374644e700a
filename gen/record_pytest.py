"""`python gen record_pytest RECORD ARGUMENTS...` runs pytest, and saves what it skipped."""

import sys
from pathlib import Path

import pytest

from gen import skips


class _Recorder:
    def __init__(self) -> None:
        self.skipped: list[skips.Skip] = []

    def _note(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        # An expected failure also counts as skipped, but has a traceback in this place.
        if report.skipped and isinstance(report.longrepr, tuple):
            reason = report.longrepr[2].removeprefix("Skipped: ")
            self.skipped.append(skips.Skip(report.nodeid, reason))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._note(report)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._note(report)


def main(arguments: list[str]) -> None:
    recorder = _Recorder()
    status = pytest.main(arguments[1:], [recorder])
    skips.save(Path(arguments[0]), recorder.skipped)
    sys.exit(0 if status == pytest.ExitCode.NO_TESTS_COLLECTED else status)
