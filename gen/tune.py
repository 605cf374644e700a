"""`python gen tune PROGRAM FOLDER [--refit]`: writes tables, with their timings beside them."""

import argparse
import lzma
import shutil
import subprocess
import tempfile
from pathlib import Path

from gen import BuildError

TIMINGS_SUFFIX = ".csv.xz"
SECONDS = 240  # a table that others will use is worth more shapes than the command's default


def _call_tuner(program: Path, *arguments: str | Path) -> None:
    if subprocess.run([program.absolute(), "tune", *arguments], check=False).returncode != 0:
        raise BuildError("topkgen tune failed")


def _tune(program: Path, folder: Path, scratch: Path) -> None:
    timings = scratch / "timings.csv"
    _call_tuner(program, "--seconds", str(SECONDS), "--save-timings", timings, "-o", scratch)
    (table,) = scratch.glob("*.txt")
    folder.mkdir(parents=True, exist_ok=True)
    packed = lzma.compress(timings.read_bytes(), preset=9 | lzma.PRESET_EXTREME)
    (folder / (table.stem + TIMINGS_SUFFIX)).write_bytes(packed)
    shutil.move(table, folder / table.name)
    print(f"moved it to {folder / table.name}, beside its timings")


def _refit(program: Path, folder: Path, scratch: Path) -> None:
    for packed in sorted(folder.glob(f"*{TIMINGS_SUFFIX}")):
        timings = scratch / packed.stem
        try:
            timings.write_bytes(lzma.decompress(packed.read_bytes()))
        except lzma.LZMAError as error:
            raise BuildError(f"{packed}: {error}") from error
        _call_tuner(program, "--from-timings", timings, "-o", folder)


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="gen tune")
    parser.add_argument("program", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--refit", action="store_true")
    asked = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        (_refit if asked.refit else _tune)(asked.program, asked.folder, Path(scratch))
