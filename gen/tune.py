"""`python gen tune PROGRAM FOLDER [--refit] [--operator NAME]`.

Writes tables, with each operator's timings beside them.
"""

import argparse
import lzma
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from gen import BuildError


class Timings(NamedTuple):
    option: str  # after --save- and --from-
    suffix: str  # in place of the table's
    seconds: int  # a table that others will use is worth more than the command's default


TIMINGS = {
    "topk": Timings("timings", ".csv.xz", 240),
    "indexer": Timings("index-timings", ".indexer.csv.xz", 60),
}


def _call_tuner(program: Path, *arguments: str | Path) -> None:
    if subprocess.run([program.absolute(), "tune", *arguments], check=False).returncode != 0:
        raise BuildError("topkgen tune failed")


def _tune(program: Path, folder: Path, scratch: Path, operator: str) -> None:
    """The other operators keep their parts of the table in use, and their timings."""
    kind = TIMINGS[operator]
    timings = scratch / "timings.csv"
    options = ("--operator", operator, "--seconds", str(kind.seconds))
    _call_tuner(program, *options, f"--save-{kind.option}", timings, "-o", scratch)
    (table,) = scratch.glob("*.txt")
    folder.mkdir(parents=True, exist_ok=True)
    packed = lzma.compress(timings.read_bytes(), preset=9 | lzma.PRESET_EXTREME)
    (folder / (table.stem + kind.suffix)).write_bytes(packed)
    shutil.copy(table, folder / table.name)
    print(f"copied it to {folder / table.name}, beside its timings")


def _refit(program: Path, folder: Path, scratch: Path) -> None:
    for gpu in sorted({path.name.partition(".")[0] for path in folder.glob("*.csv.xz")}):
        options: list[str | Path] = []
        for kind in TIMINGS.values():
            packed = folder / (gpu + kind.suffix)
            if not packed.exists():
                continue
            timings = scratch / packed.stem
            try:
                timings.write_bytes(lzma.decompress(packed.read_bytes()))
            except lzma.LZMAError as error:
                raise BuildError(f"{packed}: {error}") from error
            options += [f"--from-{kind.option}", timings]
        _call_tuner(program, *options, "-o", folder)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="gen tune")
    parser.add_argument("program", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--refit", action="store_true")
    parser.add_argument("--operator", choices=TIMINGS)
    asked = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        if asked.refit:
            _refit(asked.program, asked.folder, Path(scratch))
            return
        # Each run finds the table of the one before in the scratch folder.
        for operator in [asked.operator] if asked.operator else TIMINGS:
            _tune(asked.program, asked.folder, Path(scratch), operator)
