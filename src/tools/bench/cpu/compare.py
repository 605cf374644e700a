"""Times the CPU back end beside NumPy, PyTorch and a plain read, on one thread: `ninja bench-cpu`.

Each figure is microseconds for one Python call on fp32 scores: the best of several rounds, each
over a few different inputs so that no branch predictor learns one. The peers are asked for
unsorted winners, but in the `sorted` suite all give values and int64 indices, the best first.
Every result is checked.
"""

import argparse
import csv
import ctypes
import importlib
import itertools
import math
import platform
import re
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

sys.path.insert(0, str(Path(__file__).resolve().parents[4]))  # it is run as a script
from gen.output_files import reports_beside, text_output

Scores = NDArray[np.float32]
Call = Callable[[], Any]
Times = dict[str, float]

KS = (512, 2048)
WIDTHS = tuple(1 << power for power in range(14, 21))
HARD_WIDTHS = (WIDTHS[0], WIDTHS[3], WIDTHS[-1])
SHORT_WIDTHS = (2, 4, 7, 8, 9, 16, 17, 32, 40, 41, 64, 65, 128, 255, 256, 257, 512, 1024, 4096)
SORTED_SHAPES = (
    (50_000, 8, (2, 7)),
    (16_384, 64, (8, 64)),
    (4096, 256, (2, 8, 32, 128)),
    (1, 16_384, (20, 2048, 16_384)),
    (1, 152_000, (20, 1024, 16_384)),
    (1, 1 << 20, (20, 1024, 16_384, 1 << 18)),
)
SUITES = ("long", "hard", "short", "sorted")
MOST_INPUTS, MOST_SCORES = 8, 1 << 20
ROUNDS, SECONDS_A_TURN = 4, 0.002
HOPELESS_US = 30_000  # one turn is enough for a call this slow
COLUMNS = ("topkgen", "numpy", "torch", "read")


class Case(NamedTuple):
    suite: str
    rows: int
    width: int
    k: int
    scores: str = "normal"


def best_times(calls: dict[str, list[Call]]) -> Times:
    """The contenders take turns, so that a busy moment does not fall on one alone."""
    best = dict.fromkeys(calls, math.inf)
    for _ in range(ROUNDS):
        for name, row_calls in calls.items():
            if math.isfinite(best[name]) and best[name] > HOPELESS_US:
                continue
            deadline = time.perf_counter() + SECONDS_A_TURN
            while (start := time.perf_counter()) < deadline:
                for call in row_calls:
                    call()
                best[name] = min(best[name], (time.perf_counter() - start) * 1e6 / len(row_calls))
    return best


def address(array: NDArray[Any] | None) -> ctypes.c_void_p:
    return ctypes.c_void_p(None if array is None else array.ctypes.data)


def numpy_sorted(scores: Scores, k: int) -> tuple[Scores, NDArray[np.intp]]:
    winners = np.argpartition(scores, -k)[:, -k:]
    values = np.take_along_axis(scores, winners, 1)
    order = np.argsort(values)[:, ::-1]
    return np.take_along_axis(values, order, 1), np.take_along_axis(winners, order, 1)


def winners_of(scores: Scores, k: int) -> NDArray[np.intp]:
    """In ascending order, with NaN low and ties to the lower index."""
    ranked = np.where(np.isnan(scores), -np.inf, scores)
    cut = np.partition(ranked, -k)[:, -k, None]
    above, equal = ranked > cut, ranked == cut
    wins = above | (equal & (equal.cumsum(1) <= k - above.sum(1, keepdims=True)))
    return np.nonzero(wins)[1].reshape(-1, k)


class Bench:
    def __init__(self, build_dir: Path, isa: str | None) -> None:
        self.library = ctypes.CDLL(str(build_dir.resolve() / "bench/cpu_rows.so"))
        for name in ("tkg_open_isa", "tkg_row_name", "topkgen_last_error"):
            getattr(self.library, name).restype = ctypes.c_char_p
        self.library.tkg_args_bytes.restype = ctypes.c_size_t
        self.library.tkg_fill_row.restype = ctypes.c_bool
        self.handle = ctypes.c_void_p()
        wanted = isa.encode() if isa else None
        opened = self.library.tkg_open_isa(wanted, 1, ctypes.byref(self.handle))
        if not opened:
            sys.exit(self.library.topkgen_last_error().decode())
        self.isa: str = opened.decode()
        self.torch: Any = None
        try:
            self.torch = importlib.import_module("torch")
            self.torch.set_num_threads(1)
        except ImportError:
            print("PyTorch is not installed, and is left out")

    def cases(self) -> list[Case]:
        names = itertools.takewhile(bool, map(self.library.tkg_row_name, itertools.count()))
        hard = [name.decode() for name in names if name != b"normal"]
        cases = [Case("long", 1, width, k) for k in KS for width in WIDTHS]
        cases += [Case("hard", 1, w, k, name) for name in hard for k in KS for w in HARD_WIDTHS]
        for width in SHORT_WIDTHS:
            ks = sorted({k for k in (1, 2, 8, 32, width // 2, width - 1) if k < width})
            cases += [Case("short", min(50_000, MOST_SCORES // width), width, k) for k in ks]
        return cases + [Case("sorted", rows, w, k) for rows, w, ks_ in SORTED_SHAPES for k in ks_]

    def scores_for(self, case: Case, seed: int) -> Scores:
        scores = np.empty((case.rows, case.width), np.float32)
        name, count = case.scores.encode(), scores.size
        if not self.library.tkg_fill_row(
            name, ctypes.c_uint64(seed), address(scores), count, case.k
        ):
            sys.exit(f"unknown scores: {case.scores}")
        return scores

    def calls_for(
        self, case: Case, scores: Scores, out: NDArray[Any], values: Scores | None
    ) -> dict[str, Call]:
        k, sorts = case.k, values is not None
        args = ctypes.create_string_buffer(self.library.tkg_args_bytes())
        self.library.tkg_describe_call(
            args, address(scores), *scores.shape, k, address(out), address(values)
        )
        calls: dict[str, Call] = {
            "topkgen": partial(self.library.topkgen_select, self.handle, args, None),
            "numpy": partial(numpy_sorted, scores, k)
            if sorts
            else partial(np.argpartition, scores, -k),
            "read": partial(self.library.tkg_read_row, address(scores), scores.size),
        }
        winners = winners_of(scores, k)
        order = np.argsort(-np.take_along_axis(scores, winners, 1), kind="stable")
        ranked = np.take_along_axis(winners, order, 1)
        best = np.take_along_axis(scores, ranked, 1)
        if calls["topkgen"]() or not np.array_equal(out, ranked if sorts else winners):
            sys.exit("topkgen's result is wrong")
        if values is not None and not np.array_equal(values, best):
            sys.exit("topkgen's values are wrong")
        if sorts and not np.array_equal(calls["numpy"]()[0], best):
            sys.exit("NumPy's result is wrong")
        if self.torch and case.suite != "hard":
            calls["torch"] = partial(
                self.torch.topk, self.torch.from_numpy(scores), k, sorted=sorts
            )
            if not np.array_equal(np.sort(calls["torch"]().values.numpy())[:, ::-1], best):
                sys.exit("PyTorch's result is wrong")
        return calls

    def time(self, case: Case) -> Times:
        count = min(MOST_INPUTS, MOST_SCORES // (case.rows * case.width))
        inputs = [self.scores_for(case, seed) for seed in range(count)]
        sorts = case.suite == "sorted"
        out = np.empty((case.rows, case.k), np.int64 if sorts else np.int32)
        values = np.empty(out.shape, np.float32) if sorts else None
        calls = [self.calls_for(case, scores, out, values) for scores in inputs]
        times = best_times({name: [each[name] for each in calls] for name in calls[0]})
        cells = [f"{times[name]:.1f}" if name in times else "-" for name in COLUMNS]
        print_line(case, [*cells, f"{times['numpy'] / times['topkgen']:.1f}x"])
        return times


def print_line(case: Sequence[object], cells: Sequence[str]) -> None:
    print(
        "{:7}{:>6}{:>8}{:>7} {:12}".format(*case) + "".join(f"{c:>10}" for c in cells), flush=True
    )


def processor_name() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(
        r"^model name\s*: (.*)", info.read_text() if info.exists() else "", re.MULTILINE
    )
    return found[1] if found else platform.machine()


def summarise(results: dict[Case, Times]) -> None:
    print()
    for suite, peer in itertools.product(SUITES, ("numpy", "torch")):
        leads = {
            case: times[peer] / times["topkgen"]
            for case, times in results.items()
            if case.suite == suite and peer in times
        }
        if leads:
            least = min(leads, key=leads.__getitem__)
            print(
                f"{suite}: {statistics.geometric_mean(leads.values()):.1f}x faster than {peer} in "
                f"geometric mean; least {leads[least]:.2f}x, on {least.rows} x {least.width} "
                f"{least.scores} scores with k = {least.k}"
            )
    for k in KS:
        if times := results.get(Case("long", 1, WIDTHS[-1], k)):
            print(
                f"1M scores, k = {k}: {times['topkgen'] / times['read']:.2f}x a plain read's time"
            )


def time_suites(bench: Bench, suites: Sequence[str]) -> dict[Case, Times]:
    print(f"{processor_name()}, with {bench.isa}")
    print(f"NumPy {np.__version__}, PyTorch {bench.torch.__version__ if bench.torch else 'absent'}")
    print_line(Case._fields, [*COLUMNS, "vs numpy"])
    results = {case: bench.time(case) for case in bench.cases() if case.suite in suites}
    summarise(results)
    return results


def write_csv(results: dict[Case, Times], file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    timed = [f"{name}_us" for name in COLUMNS]
    writer.writerow(["scores", "width", "k", *timed, "rows", "suite"])
    for case, times in results.items():
        cells = [f"{times[name]:.2f}" if name in times else "" for name in COLUMNS]
        writer.writerow([case.scores, case.width, case.k, *cells, case.rows, case.suite])


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, default=Path("build"), help="default: build")
    parser.add_argument("--csv", type=Path, help="also write the times here")
    parser.add_argument("--suite", nargs="+", choices=SUITES, default=SUITES, help="default: all")
    parser.add_argument("--isa", help="topkgen's instruction set, such as avx2; default: the best")
    options = parser.parse_args(arguments)
    try:
        bench = Bench(options.build_dir, options.isa)
    except OSError as error:
        sys.exit(f"{error}; `ninja bench-cpu` builds it")
    try:
        with reports_beside(options.csv), text_output(options.csv) as file:
            write_csv(time_suites(bench, options.suite), file)
    except OSError as error:
        sys.exit(f"compare: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
