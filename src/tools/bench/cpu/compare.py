"""Times the CPU back end beside NumPy, PyTorch and a plain read, on one thread: `ninja bench-cpu`.

Each figure is microseconds for one fp32 row through a Python call: the best of several rounds,
each over a few different rows so that no branch predictor learns one. The peers are asked only
for unsorted winners, and every result is checked.
"""

import argparse
import csv
import ctypes
import importlib
import itertools
import math
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Row = NDArray[np.float32]
Call = Callable[[], Any]
Times = dict[str, float]

KS = (512, 2048)
WIDTHS = tuple(1 << power for power in range(14, 21))
HARD_WIDTHS = (WIDTHS[0], WIDTHS[3], WIDTHS[-1])
MOST_ROWS, MOST_SCORES = 8, 1 << 20
ROUNDS, SECONDS_A_TURN = 4, 0.002
HOPELESS_US = 30_000  # one turn is enough for a call this slow
COLUMNS = ("topkgen", "numpy", "torch", "read")
BACKEND_CPU = 1


class Options(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("backend", ctypes.c_int32), ("device", ctypes.c_int32))


class Args(ctypes.Structure):
    """topkgen_args as far as its required fields go: the library takes the rest as 0."""

    _fields_ = (
        ("size", ctypes.c_size_t),
        ("scores", ctypes.c_void_p),
        ("rows", ctypes.c_int64),
        ("width", ctypes.c_int64),
        ("scores_pitch", ctypes.c_int64),
        ("dtype", ctypes.c_int32),
        ("k", ctypes.c_int32),
        ("rules", ctypes.c_int32 * 2),
        ("window", ctypes.c_void_p * 4),
        ("next_n_and_ratio", ctypes.c_int32 * 2),
        ("out", ctypes.c_void_p),
        ("out_pitch", ctypes.c_int64),
    )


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


class Bench:
    def __init__(self, build_dir: Path) -> None:
        self.library = ctypes.CDLL(str(build_dir.resolve() / "lib/libtopkgen.so"))
        self.helper = ctypes.CDLL(str(build_dir.resolve() / "bench/cpu_rows.so"))
        self.handle = ctypes.c_void_p()
        options = Options(ctypes.sizeof(Options), BACKEND_CPU)
        if self.library.topkgen_create(ctypes.byref(options), ctypes.byref(self.handle)):
            sys.exit("cannot create a CPU handle")
        self.torch: Any = None
        try:
            self.torch = importlib.import_module("torch")
            self.torch.set_num_threads(1)
        except ImportError:
            print("PyTorch is not installed, and is left out")

    def hard_scores(self) -> list[str]:
        self.helper.tkg_row_name.restype = ctypes.c_char_p
        names = itertools.takewhile(bool, map(self.helper.tkg_row_name, itertools.count()))
        return [name.decode() for name in names if name != b"normal"]

    def row(self, scores: str, seed: int, width: int, k: int) -> Row:
        row = np.empty(width, np.float32)
        self.helper.tkg_fill_row.restype = ctypes.c_bool
        address = ctypes.c_void_p(row.ctypes.data)
        if not self.helper.tkg_fill_row(scores.encode(), ctypes.c_uint64(seed), address, width, k):
            sys.exit(f"unknown scores: {scores}")
        return row

    def calls_for(self, row: Row, k: int, out: NDArray[np.int32], hard: bool) -> dict[str, Call]:
        args = Args(ctypes.sizeof(Args), row.ctypes.data, 1, row.size, k=k, out=out.ctypes.data)
        calls: dict[str, Call] = {
            "topkgen": partial(self.library.topkgen_select, self.handle, ctypes.byref(args), None),
            "numpy": partial(np.argpartition, row, row.size - k),
            "read": partial(self.helper.tkg_read_row, ctypes.c_void_p(row.ctypes.data), row.size),
        }
        ranked = np.where(np.isnan(row), -np.inf, row)
        cut = np.partition(ranked, -k)[-k]
        above = np.flatnonzero(ranked > cut)
        winners = np.union1d(above, np.flatnonzero(ranked == cut)[: k - above.size])
        if calls["topkgen"]() or not np.array_equal(out, winners):
            sys.exit("topkgen's result is wrong")
        if self.torch and not hard:
            calls["torch"] = partial(self.torch.topk, self.torch.from_numpy(row), k, sorted=False)
            if not np.array_equal(np.sort(calls["torch"]().values.numpy()), np.sort(row[winners])):
                sys.exit("PyTorch's result is wrong")
        return calls

    def case(self, scores: str, width: int, k: int) -> Times:
        count = min(MOST_ROWS, MOST_SCORES // width)
        rows = [self.row(scores, seed, width, k) for seed in range(count)]
        out = np.empty(k, np.int32)
        calls = [self.calls_for(row, k, out, scores != "normal") for row in rows]
        times = best_times({name: [each[name] for each in calls] for name in calls[0]})
        cells = "".join(
            f"{times[name]:10.1f}" if name in times else f"{'-':>10}" for name in COLUMNS
        )
        print(
            f"{scores:12}{width:8}{k:6}{cells}{times['numpy'] / times['topkgen']:9.1f}x", flush=True
        )
        return times


def summarise(results: dict[tuple[str, int, int], Times]) -> None:
    normal = [times for case, times in results.items() if case[0] == "normal"]
    print()
    for peer in ("numpy", "torch"):
        if peer in normal[0]:
            mean = statistics.geometric_mean(times[peer] / times["topkgen"] for times in normal)
            print(f"normal scores: {mean:.1f}x faster than {peer} in geometric mean")
    for k in KS:
        times = results["normal", WIDTHS[-1], k]
        print(f"1M scores, k = {k}: {times['topkgen'] / times['read']:.2f}x a plain read's time")
    lead, case = min((times["numpy"] / times["topkgen"], case) for case, times in results.items())
    print(f"least lead over numpy: {lead:.2f}x, on {case[0]} with {case[1]} scores, k = {case[2]}")


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, default=Path("build"), help="default: build")
    parser.add_argument("--csv", type=Path, help="also write the times here")
    options = parser.parse_args(arguments)
    try:
        bench = Bench(options.build_dir)
    except OSError as error:
        sys.exit(f"{error}; `ninja bench-cpu` builds it")
    print(f"NumPy {np.__version__}, PyTorch {bench.torch.__version__ if bench.torch else 'absent'}")
    print(f"{'scores':12}{'width':>8}{'k':>6}" + "".join(f"{name:>10}" for name in COLUMNS), end="")
    print(f"{'vs numpy':>10}")
    cases = [("normal", width, k) for k in KS for width in WIDTHS]
    hard = bench.hard_scores()
    cases += [(scores, width, k) for scores in hard for k in KS for width in HARD_WIDTHS]
    results = {case: bench.case(*case) for case in cases}
    summarise(results)
    if options.csv:
        with options.csv.open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["scores", "width", "k", *(f"{name}_us" for name in COLUMNS)])
            for case, times in results.items():
                writer.writerow(
                    [*case, *(f"{times[n]:.2f}" if n in times else "" for n in COLUMNS)]
                )


if __name__ == "__main__":
    main(sys.argv[1:])
