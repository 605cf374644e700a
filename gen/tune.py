"""`python gen tune PROGRAM FOLDER [--refit] [--operator NAME]`.

Writes tables, with each part's timings beside them.
"""

import argparse
import lzma
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from gen import BuildError
from gen.output_files import check_output, write_files


class Timings(NamedTuple):
    scope: tuple[str, ...]  # the options that time this part
    option: str  # after --save- and --from-
    suffix: str  # in place of the table's
    seconds: int  # a table that others will use is worth more than the command's default


TIMINGS = {
    "topk": Timings(("--operator", "topk"), "timings", ".csv.xz", 300),
    "shared-gpu": Timings(("--shared-gpu",), "timings", ".shared.csv.xz", 120),
    "indexer": Timings(("--operator", "indexer"), "index-timings", ".indexer.csv.xz", 60),
}


def _call_tuner(program: Path, *arguments: str | Path) -> None:
    # The parts that are kept must be the folder's, not those of a user's own table.
    environment = {name: value for name, value in os.environ.items() if name != "TOPKGEN_TABLE"}
    command = [program.absolute(), "tune", *arguments]
    if subprocess.run(command, env=environment, check=False).returncode != 0:
        raise BuildError("topkgen tune failed")


def _tune(program: Path, scratch: Path, part: str) -> None:
    """The other parts of the table in use are kept, and so are their timings."""
    kind = TIMINGS[part]
    timings = scratch / f"{part}.csv"
    options = (*kind.scope, "--seconds", str(kind.seconds))
    _call_tuner(program, *options, f"--save-{kind.option}", timings, "-o", scratch)
    if not timings.exists():  # this GPU has no such part
        return
    (table,) = scratch.glob("*.txt")
    packed = lzma.compress(timings.read_bytes(), preset=9 | lzma.PRESET_EXTREME)
    (scratch / (table.stem + kind.suffix)).write_bytes(packed)


def _refit(program: Path, folder: Path, scratch: Path) -> None:
    for table in folder.glob("*.txt"):  # a fit keeps what it did not time
        shutil.copyfile(table, scratch / table.name)
    for gpu in sorted({path.name.partition(".")[0] for path in folder.glob("*.csv.xz")}):
        for kind in TIMINGS.values():
            packed = folder / (gpu + kind.suffix)
            if not packed.exists():
                continue
            timings = scratch / packed.stem
            try:
                timings.write_bytes(lzma.decompress(packed.read_bytes()))
            except lzma.LZMAError as error:
                raise BuildError(f"{packed}: {error}") from error
            _call_tuner(program, f"--from-{kind.option}", timings, "-o", scratch)


def _publish(scratch: Path, folder: Path) -> None:
    """All at once, so that no table stands beside the timings of another."""
    made = {
        folder / path.name: path.read_bytes()
        for path in sorted(scratch.iterdir())
        if path.suffix in (".txt", ".xz")
    }
    changed = {
        path: new for path, new in made.items() if not path.exists() or path.read_bytes() != new
    }
    write_files(changed)
    for path in changed:
        print(f"wrote {path}")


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
        else:
            asked.folder.mkdir(parents=True, exist_ok=True)
            check_output(asked.folder / "a table")
            # Each run finds the table of the one before in the scratch folder.
            for part in [asked.operator] if asked.operator else TIMINGS:
                _tune(asked.program, Path(scratch), part)
        _publish(Path(scratch), asked.folder)
