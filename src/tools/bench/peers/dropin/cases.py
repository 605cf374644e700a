"""The fixed grid of calls. Needs no PyTorch."""

from itertools import product
from typing import NamedTuple

K, M = 1 << 10, 1 << 20
MOST_SCORES, MOST_WINNERS = 256 * M, 64 * M  # of a case
ROWS = (1, 32, K, 32 * K, M)
KS_OF_WIDTH = {
    8: (1, 2, 8),
    32: (2, 8, 32),
    100: (1, 10, 100),
    256: (8, 32, 256),
    1000: (5, 64, 1000),
    4 * K: (1, 128, 4 * K),
    32000: (10, 512, 8 * K),
    151936: (1, 50, 2 * K),
    M: (20, K, 16 * K),
    16 * M: (1, 100, 16 * K),
}
BF16_SHAPES = ((32, 256), (32 * K, 256), (32, 151936), (K, 151936))


class Case(NamedTuple):
    rows: int
    width: int
    dtype: str
    k: int
    order: str

    @property
    def is_sorted(self) -> bool:
        return self.order == "sorted"

    def __str__(self) -> str:
        return f"{self.rows} x {self.width} {self.dtype} k={self.k} {self.order}"


def _row_counts(width: int) -> list[int]:
    """The largest ones shrink to the power of two that fits."""
    most = 1 << (MOST_SCORES // width).bit_length() - 1
    return sorted({min(rows, most) for rows in ROWS})


def all_cases() -> list[Case]:
    """Those with the same scores are adjacent."""
    inputs = [(rows, width, "f32") for width in KS_OF_WIDTH for rows in _row_counts(width)]
    inputs += [(rows, width, "bf16") for rows, width in BF16_SHAPES]
    return [
        Case(rows, width, dtype, k, order)
        for rows, width, dtype in inputs
        for k, order in product(KS_OF_WIDTH[width], ("sorted", "unsorted"))
        # One winner has only one order.
        if rows * k <= MOST_WINNERS and (k > 1 or order == "sorted")
    ]
