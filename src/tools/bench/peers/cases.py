"""Which cases run: the standard ones of `topkgen bench`, and pooled ones. Needs no PyTorch."""

from typing import NamedTuple

from . import inputs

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

    def row_lengths(self) -> list[int]:
        return inputs.row_lengths(self.lengths, self.rows, self.width)


POOLED_CASES = [
    *(Case("pools", rows, 256 * K, "serving", "indexer") for rows in (8, 128)),
    *(Case("pools", rows, 64 * K, "full", "indexer") for rows in (8, 128)),
]


def all_cases() -> list[Case]:
    return [*map(Case._make, inputs.standard_cases()), *POOLED_CASES]


def all_suites() -> list[str]:
    return list(dict.fromkeys(case.suite for case in all_cases()))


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
    cases = all_cases()
    if "all" in suites:
        return cases
    quick = "quick" in suites
    return [case for case in cases if case.suite in suites or (quick and in_quick_sample(case))]
