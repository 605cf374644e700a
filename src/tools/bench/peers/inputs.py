"""The cases, lengths and scores of `topkgen bench`, from its own C code. Needs no PyTorch."""

import ctypes
import os
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_char_p, c_float, c_int32, c_int64, c_uint64, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

_CaseVisitor = ctypes.CFUNCTYPE(None, c_char_p, c_int64, c_int32, c_char_p, c_char_p)
_RequestVisitor = ctypes.CFUNCTYPE(None, c_char_p, c_char_p, *[c_int32] * 4, c_char_p, c_int32)


class NotBuiltError(Exception):
    """The shared object of inputs.c cannot be loaded."""


@cache
def _library() -> ctypes.CDLL:
    build = os.environ.get("TOPKGEN_BUILD_DIR") or Path(__file__).parents[4] / "build"
    try:
        library = ctypes.CDLL(str(Path(build, "bench/peer_inputs.so").absolute()))
    except OSError as error:
        raise NotBuiltError(
            f"{error}; run `./configure && ninja peer-inputs`, "
            "or set TOPKGEN_BUILD_DIR to the build folder"
        ) from error
    library.tkg_named_length.argtypes = (c_char_p, c_int64, c_int64, c_int32)
    library.tkg_named_scores.argtypes = (c_char_p, c_uint64, c_void_p, c_int32)
    return library


def _known(result: int, kind: str, name: str) -> int:
    if result < 0:
        raise ValueError(f"there is no {kind} {name!r}")
    return result


def standard_cases() -> list[tuple[str, int, int, str, str]]:
    """Each one's suite, rows, width, length pattern and distribution."""
    cases = []

    def visit(suite: bytes, rows: int, width: int, lengths: bytes, scores: bytes) -> None:
        cases.append((suite.decode(), rows, width, lengths.decode(), scores.decode()))

    _library().tkg_visit_standard_cases(_CaseVisitor(visit))
    return cases


def index_cases() -> dict[tuple[Any, ...], list[int]]:
    """From suite, phase, heads, requests, rows, keys and length pattern to each request's keys."""
    cases: dict[tuple[Any, ...], list[int]] = {}

    def visit(*fields: Any) -> None:
        *case, keys = (field.decode() if isinstance(field, bytes) else field for field in fields)
        cases.setdefault(tuple(case), []).append(int(keys))

    _library().tkg_visit_index_requests(_RequestVisitor(visit))
    return cases


def row_lengths(pattern: str, rows: int, width: int) -> list[int]:
    length_of, name = _library().tkg_named_length, pattern.encode()
    return [_known(length_of(name, row, rows, width), "pattern", pattern) for row in range(rows)]


def fill_scores(distribution: str, address: int, width: int, lengths: list[int]) -> None:
    """Writes the live scores of the fp32 matrix at `address`. A row's seed is its number."""
    generate, name = _library().tkg_named_scores, distribution.encode()

    def fill(row: int) -> None:
        start = address + row * width * ctypes.sizeof(c_float)
        _known(generate(name, row, start, lengths[row]), "distribution", distribution)

    # ctypes releases the GIL during a call.
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(fill, range(len(lengths))))
