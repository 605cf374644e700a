"""Times small CPU calls on one thread and on several: `ninja bench-cpu-threads`.

Each figure is the median of many calls, in microseconds. Calls come back to back, and again with a
pause before each, in which idle threads fall asleep. Every count of threads must give the same
bytes.
"""

import argparse
import ctypes
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SELECTIONS = (
    *((rows, 16_384, 512) for rows in (2, 4, 8, 16, 32, 64, 256)),
    *((rows, 256, 8) for rows in (128, 256, 512, 1024, 4096)),
)
KEY_COUNTS = (128, 256, 512, 1024, 2048, 8192)
HEADS, HEAD_DIM = 64, 128
E4M3_NAN = 0x7F
PAUSES = (0.0, 0.001)  # in seconds
ROUNDS, CALLS_A_TURN = 10, 20

Handle = ctypes.c_void_p


class Case(NamedTuple):
    name: str
    function: Callable[..., int]
    args: ctypes.Array[ctypes.c_char]
    out: NDArray[Any]
    inputs: Sequence[NDArray[Any]]  # `args` points into them


def address(array: NDArray[Any]) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def load(build_dir: Path) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(build_dir.resolve() / "bench/cpu_rows.so"))
    except OSError as error:
        sys.exit(f"{error}; `ninja bench-cpu-threads` builds it")
    library.tkg_open_isa.restype = library.topkgen_last_error.restype = ctypes.c_char_p
    library.tkg_args_bytes.restype = library.tkg_index_args_bytes.restype = ctypes.c_size_t
    return library


def open_handle(library: ctypes.CDLL, threads: int) -> Handle:
    handle = Handle()
    if not library.tkg_open_isa(None, threads, ctypes.byref(handle)):
        sys.exit(library.topkgen_last_error().decode())
    return handle


def cases(library: ctypes.CDLL) -> Iterator[Case]:
    random = np.random.default_rng(0)
    for rows, width, k in SELECTIONS:
        scores = random.standard_normal((rows, width), np.float32)
        out = np.empty((rows, k), np.int32)
        args = ctypes.create_string_buffer(library.tkg_args_bytes())
        library.tkg_describe_call(args, address(scores), rows, width, k, address(out), None)
        yield Case(f"select {rows} x {width}, k = {k}", library.topkgen_select, args, out, [scores])
    for width in KEY_COUNTS:
        q, keys = (
            random.integers(E4M3_NAN, size=(n, HEAD_DIM), dtype="u1") for n in (HEADS, width)
        )
        weights, scales = (random.random(n, np.float32) for n in (HEADS, width))
        row = np.empty(width, np.float32)
        args = ctypes.create_string_buffer(library.tkg_index_args_bytes())
        query, dense = (
            (address(q), address(weights), HEADS),
            (address(keys), address(scales), width),
        )
        library.tkg_describe_scoring(args, *query, *dense, address(row))
        name = f"score {width} keys, {HEADS} heads"
        yield Case(name, library.topkgen_index_scores, args, row, [q, weights, keys, scales])


def check(library: ctypes.CDLL, case: Case, handles: Sequence[Handle]) -> None:
    results = set()
    for handle in handles:
        case.out.fill(-1)
        if case.function(handle, case.args, None):
            sys.exit(f"{case.name}: {library.topkgen_last_error().decode()}")
        results.add(case.out.tobytes())
    if len(results) > 1:
        sys.exit(f"{case.name}: the result depends on the count of threads")


def time_once(call: Callable[[], int], pause: float) -> float:
    # The caller stays busy, as with other work between calls.
    resume = time.perf_counter() + pause
    while (start := time.perf_counter()) < resume:
        pass
    call()
    return (time.perf_counter() - start) * 1e6


def median_times(case: Case, handles: Sequence[Handle], pause: float) -> list[float]:
    """The handles take turns, so that a busy moment does not fall on one alone."""
    calls = [partial(case.function, handle, case.args, None) for handle in handles]
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, taken in zip(calls, times, strict=True):
            taken += (time_once(call, pause) for _ in range(CALLS_A_TURN))
    return [statistics.median(taken) for taken in times]


def print_line(name: str, groups: Sequence[str]) -> None:
    print(f"{name:28}" + "".join(f"{group:>20}  " for group in groups).rstrip(), flush=True)


def main(arguments: Sequence[str]) -> None:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build-dir", type=Path, default=Path("build"), help="default: build")
    parser.add_argument(
        "--threads", type=int, default=max(2, cores), help="to compare with 1; default: one a core"
    )
    options = parser.parse_args(arguments)
    if not 1 <= options.threads < 2**31:
        parser.error(f"--threads is {options.threads}, but must be from 1 to 2^31 - 1")
    library = load(options.build_dir)
    counts = (1, options.threads)
    handles = [open_handle(library, count) for count in counts]
    print_line("", [f"{pause * 1e3:g} ms apart" if pause else "back to back" for pause in PAUSES])
    print_line("cpu_threads", ["".join(f"{count:10}" for count in counts)] * len(PAUSES))
    for case in cases(library):
        check(library, case, handles)
        medians = (median_times(case, handles, pause) for pause in PAUSES)
        print_line(case.name, ["".join(f"{us:10.1f}" for us in times) for times in medians])
    for handle in handles:
        library.topkgen_destroy(handle)


if __name__ == "__main__":
    main(sys.argv[1:])
