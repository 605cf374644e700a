"""The shapes of `topkgen bench`, and pooled ones. Needs no PyTorch."""

from typing import NamedTuple

K = 1024
PAGE_SIZE = 64
POOL_SIZE = 4
POOL_K = 512
CACHES = ("warm", "cold", "produced")


class Case(NamedTuple):
    suite: str
    rows: int
    width: int
    lengths: str = "full"
    scores: str = "normal"

    @property
    def pool_size(self) -> int:
        return POOL_SIZE if self.suite == "pools" else 1

    @property
    def is_planned(self) -> bool:
        """A plan is for a decode batch of unequal rows."""
        return self.lengths in ("serving", "mixed", "short")

    def row_lengths(self) -> list[int]:
        rows, width = range(self.rows), self.width
        if self.lengths == "mixed":
            return [2000 if row else 130800 for row in rows]
        if self.lengths == "short":
            return [2000] * self.rows
        if self.lengths == "causal":
            return [width - (self.rows - 1 - row) for row in rows]
        if self.lengths == "serving":
            quantiles = ((37 * row % self.rows + 0.5) / self.rows for row in rows)
            return [int(width / 128 * 64**quantile) for quantile in quantiles]
        return [width] * self.rows


CASES = [
    *(
        Case("grid", rows, width * K)
        for rows in (1, 8, 32, 64, 128, 256, 1024)
        for width in (4, 8, 16, 32, 64, 128, 256, 1024)
        if rows * width <= 256 * K
    ),
    *(
        Case("reported", rows, width)
        for rows, width in ((8, 33000), (8, 96 * K), (100, 64 * K), (30, 128 * K))
    ),
    Case("reported", 8, 128 * K, "mixed"),
    *(Case("reported", rows, 256 * K, "short") for rows in (8, 64)),
    *(Case("serving", rows, 256 * K, "serving", "indexer") for rows in (1, 8, 32, 64, 128, 256)),
    *(Case("prefill", 2048, width * K, "causal", "indexer") for width in (8, 32, 128)),
    *(Case("indexer", rows, 128 * K, "full", "indexer") for rows in (8, 128)),
    *(
        Case("hard", rows, width * K, "full", scores)
        for rows, width in ((8, 32), (8, 128), (128, 64))
        for scores in ("uniform", "onebin", "ties", "equal", "ramp", "neginf70")
    ),
    *(Case("pools", rows, 256 * K, "serving", "indexer") for rows in (8, 128)),
    *(Case("pools", rows, 64 * K, "full", "indexer") for rows in (8, 128)),
]
SUITES = tuple(dict.fromkeys(case.suite for case in CASES))


def in_quick_sample(case: Case) -> bool:
    """A third of the cases, with some of every suite."""
    if case.suite == "grid":
        return case.rows in (1, 8, 128) and case.width in (4 * K, 16 * K, 64 * K, 256 * K)
    if case.suite == "hard":
        return case.width == 128 * K and case.scores in ("onebin", "ties", "neginf70")
    if case.suite == "reported":
        return case.rows == 30 or case.lengths == "mixed"
    if case.suite == "prefill":
        return case.width == 32 * K
    return case.suite != "indexer" or case.rows == 128


def choose_cases(suites: list[str]) -> list[Case]:
    if "all" in suites:
        return CASES
    quick = "quick" in suites
    return [case for case in CASES if case.suite in suites or (quick and in_quick_sample(case))]
