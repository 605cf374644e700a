"""Ends `ninja test`: says what the suites skipped, and how to run it.

A test's reason says what it needs and how to get that; missing modules and GPUs get their remedy
here. With TOPKGEN_TEST_STRICT=1, a skip that does not need a GPU is a failure.
"""

import json
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gen import BuildError, prerequisites

_MISSING_MODULE = re.compile(r"could not import '(\w+)")
_MISSING_GPU = re.compile(r"needs (an?|two) (\w+ )?GPUs?( with .+)?")


class Skip(NamedTuple):
    test: str  # FILE::NAME, or FILE for all of it
    reason: str

    @property
    def missing_module(self) -> str | None:
        found = _MISSING_MODULE.match(self.reason)
        return found[1] if found else None

    @property
    def needs_gpu(self) -> bool:
        return bool(_MISSING_GPU.fullmatch(self.reason))


def save(record: Path, skipped: list[Skip]) -> None:
    record.parent.mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps(skipped), encoding="utf-8")


def load(record: Path) -> list[Skip]:
    return [Skip(*fields) for fields in json.loads(record.read_text(encoding="utf-8"))]


def _with_remedy(skip: Skip) -> str:
    module = skip.missing_module
    if module in prerequisites.OPTIONAL_TEST_MODULES:
        return f"needs {module}: run .ci/install-pytorch, or install it for {sys.executable}"
    if module and "tests/engines/" in skip.test:
        return f"needs {module}: run .ci/install-engines"
    if module:
        return f"needs {module}: install it for the Python that has PyTorch"
    if skip.needs_gpu:
        return f"{skip.reason}: run `ninja test` on such a machine, with a PyTorch built for CUDA"
    return skip.reason


def _of_file(file: str, names: list[str]) -> str:
    if "" in names:
        return f"{file} (all)"
    return f"{file}::{names[0]}" if len(names) == 1 else f"{file} ({len(names)} tests)"


def _summary(skipped: Iterable[Skip]) -> str:
    groups: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for skip in sorted(skipped):
        file, _, name = skip.test.partition("::")
        groups[_with_remedy(skip)][file].append(name)
    lines = ["Every suite passed. Skipped:" if groups else "Every suite passed, with no skips."]
    for reason, files in sorted(groups.items()):
        lines += ["", f"  {reason}", *(f"    {_of_file(*each)}" for each in files.items())]
    return "\n".join(lines)


def main(records: list[str]) -> None:
    skipped = [skip for record in records for skip in load(Path(record))]
    print(_summary(skipped), flush=True)
    avoidable = sorted({skip.test.partition("::")[0] for skip in skipped if not skip.needs_gpu})
    if avoidable and os.environ.get("TOPKGEN_TEST_STRICT", "0") not in ("", "0"):
        files = ", ".join(avoidable)
        raise BuildError(f"TOPKGEN_TEST_STRICT allows skips only for want of a GPU: see {files}")
