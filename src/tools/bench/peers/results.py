"""Collects timings, and writes them as CSV and as a summary."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple, TextIO

from gen.output_files import text_output

from .cases import Case
from .contenders import library_of

MISTAKES_SHOWN = 6  # for each contender


class Key(NamedTuple):
    case: Case
    k: int
    cache: str

    def __str__(self) -> str:
        suite, rows, width, lengths, scores = self.case
        return f"{suite} {rows} x {width} {lengths} {scores} k={self.k} {self.cache}"


def gpu_label(device_name: str) -> str:
    """The same as `topkgen bench` gives: "H100" for "NVIDIA H100 80GB HBM3"."""
    return re.sub(r"(\d[^ ,-]*).*", r"\1", device_name.removeprefix("NVIDIA "))


@contextmanager
def csv_lines(
    path: Path | None, columns: Sequence[str]
) -> Iterator[Callable[[Sequence[object]], None]]:
    """Takes a line at a time, for a file that is written at the end."""
    with text_output(path) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        yield writer.writerow


def best_peer_us(times: dict[str, float], library: str | None = None) -> float | None:
    peers = (name for name in times if name != "topkgen" and library in (None, library_of(name)))
    return min((times[name] for name in peers), default=None)


class Results:
    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.gpu = ""
        self.times: dict[Key, dict[str, float]] = {}  # of right outputs only
        self.wrong: dict[Key, dict[str, str]] = defaultdict(dict)  # each contender's mistake
        self.failures: dict[str, list[str]] = defaultdict(list)

    def add(self, key: Key, name: str, us: float, mistake: str | None) -> None:
        times = self.times.setdefault(key, {})
        if mistake:
            self.wrong[key][name] = mistake
        elif us > 0:  # a difference of two timings may drown in their noise
            times[name] = us

    def write_csv(self, file: TextIO) -> None:
        writer = csv.writer(file, lineterminator="\n")
        columns = [f"{name}_us" for name in (*self.names, "best_peer")]
        writer.writerow(["gpu", *Case._fields, "k", "cache", "variation", *columns, "wrong"])
        for key, times in self.times.items():
            pool_size = key.case.pool_size
            variation = f"pools-of-{pool_size}" if pool_size > 1 else "plain"
            figures = [*map(times.get, self.names), best_peer_us(times)]
            cells = ["" if us is None else f"{us:.2f}" for us in figures]
            wrong = " ".join(self.wrong.get(key, {}))
            writer.writerow([self.gpu, *key.case, key.k, key.cache, variation, *cells, wrong])

    def _speedups(self, suite: str, produced: bool, library: str | None) -> dict[Key, float]:
        return {
            key: peer_us / times["topkgen"]
            for key, times in self.times.items()
            if key.case.suite == suite and (key.cache == "produced") == produced
            if "topkgen" in times and (peer_us := best_peer_us(times, library))
        }

    def summary(self) -> str:
        libraries = [*dict.fromkeys(library_of(name) for name in self.names if name != "topkgen")]
        heads = "".join(f"{head:>11}" for head in (*libraries, "best peer", "worst"))
        lines = ["Speed-up of topkgen, as geometric means", f"{'':24}{heads}  worst case"]
        for suite in dict.fromkeys(key.case.suite for key in self.times):
            for produced in (False, True):
                columns = [self._speedups(suite, produced, each) for each in (*libraries, None)]
                if not (best := columns[-1]):
                    continue
                means = [f"{geometric_mean(c.values()):.2f}" if c else "-" for c in columns]
                key = min(best, key=best.__getitem__)
                lines.append(
                    f"{suite:10}{'produced' if produced else 'warm and cold':14}"
                    + "".join(f"{cell:>11}" for cell in (*means, f"{best[key]:.2f}"))
                    + f"  {key.case.rows} x {key.case.width} {key.case.scores} k={key.k}"
                )
        for name in self.names:
            if wrong := [key for key in self.wrong if name in self.wrong[key]]:
                lines.append(f"{name}: wrong output in {len(wrong)} timings, first in:")
                lines += [f"  {key}: {self.wrong[key][name]}" for key in wrong[:MISTAKES_SHOWN]]
            if reasons := self.failures.get(name):
                lines.append(f"{name}: could not run {len(reasons)} times, first for: {reasons[0]}")
        return "\n".join(lines)
