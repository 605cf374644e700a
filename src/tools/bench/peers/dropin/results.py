"""A case's figures, and their summary. Needs no PyTorch."""

from collections.abc import Callable, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from .cases import Case

COLUMNS = ("gpu", *Case._fields, "cache", "topkgen_us", "torch_us", "speedup", "mistake")
WIDTH_RANGES = ((1, 32), (33, 1024), (1025, 32768), (32769, 1 << 24))
WORST_SHOWN = 10


class Result(NamedTuple):
    case: Case
    cache: str
    topkgen_us: float = 0
    torch_us: float = 0
    mistake: str = ""  # what was wrong with the output, or why there was none

    @property
    def speedup(self) -> float:
        return self.torch_us / self.topkgen_us

    def cells(self, gpu: str) -> list[object]:
        figures = ["", "", ""]
        if not self.mistake:
            figures = [f"{each:.3f}" for each in (self.topkgen_us, self.torch_us, self.speedup)]
        return [gpu, *self.case, self.cache, *figures, self.mistake]

    def __str__(self) -> str:
        head = f"{f'{self.case} {self.cache}':46}"
        if self.mistake:
            return f"{head} FAILED: {self.mistake}"
        return f"{head} {self.topkgen_us:9.2f} us, torch {self.torch_us:9.2f}: {self.speedup:6.2f}x"


def _has_width(least: int, most: int) -> Callable[[Case], bool]:
    return lambda case: least <= case.width <= most


_GROUPS: dict[str, Callable[[Case], bool]] = {
    "all": lambda _: True,
    "sorted": lambda case: case.is_sorted,
    "unsorted": lambda case: not case.is_sorted,
    "bf16": lambda case: case.dtype == "bf16",
    **{f"width {least} to {most}": _has_width(least, most) for least, most in WIDTH_RANGES},
}


def summary(results: Sequence[Result]) -> str:
    """Failed cases are listed, and left out of every figure."""
    right = sorted((each for each in results if not each.mistake), key=lambda each: each.speedup)
    lines = [f"{'Speed-up over torch.topk':26} cases  geomean   worst  slower"]
    for name, holds in _GROUPS.items():
        if speedups := [each.speedup for each in right if holds(each.case)]:
            slower = sum(speedup < 1 for speedup in speedups)
            lines.append(
                f"{name:26} {len(speedups):5} {geometric_mean(speedups):8.2f}"
                f" {speedups[0]:7.2f} {slower:7}"
            )
    if right:
        lines += ["", "The worst cases", *map(str, right[:WORST_SHOWN])]
    if failed := [each for each in results if each.mistake]:
        lines += ["", f"{len(failed)} of {len(results)} failed", *map(str, failed)]
    return "\n".join(lines)
