"""Times both functions on the same scores, and holds topkgen's result against PyTorch's."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby

import torch

from ..timing import Timer
from .cases import Case
from .results import Result

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}

Pair = tuple[torch.Tensor, torch.Tensor]
TopK = Callable[..., Pair]


def find_mistake(scores: torch.Tensor, got: Pair, expected: Pair, is_sorted: bool) -> str:
    """Empty if `got` is right. PyTorch breaks ties in its own way, so only its values count."""
    if [(each.shape, each.dtype) for each in got] != [(e.shape, e.dtype) for e in expected]:
        return "the result has another shape or type"
    values, indices = got
    ascending = indices.sort().values
    if ascending[:, 0].min() < 0 or ascending[:, -1].max() >= scores.shape[1]:
        return "an index lies outside its row"
    if (ascending[:, 1:] == ascending[:, :-1]).any():
        return "an index is repeated"
    if not torch.equal(scores.gather(1, indices), values):
        return "a value is not the score at its index"
    ours, theirs = (each if is_sorted else each.sort().values for each in (values, expected[0]))
    return "" if torch.equal(ours, theirs) else "the values are not PyTorch's"


def _race(timer: Timer, topk: TopK, scores: torch.Tensor, case: Case, cache: str) -> Result:
    (topkgen_us, got), (torch_us, expected) = (
        timer.measure_on(partial(each, k=case.k, sorted=case.is_sorted), scores, cache == "cold")
        for each in (topk, torch.topk)
    )
    mistake = find_mistake(scores, got, expected, case.is_sorted)
    return Result(case, cache, topkgen_us, torch_us, mistake)


def run_cases(
    timer: Timer, topk: TopK, cases: Sequence[Case], caches: Sequence[str]
) -> Iterator[Result]:
    """A call that fails costs its case, unless the GPU is of no use afterwards."""
    for (rows, width, dtype), alike in groupby(cases, lambda case: case[:3]):
        torch.manual_seed(1)
        scores = torch.randn(rows, width, dtype=DTYPES[dtype], device=timer.device)
        for case in alike:
            for cache in caches:
                try:
                    yield _race(timer, topk, scores, case, cache)
                except (RuntimeError, ValueError) as error:
                    yield Result(case, cache, mistake=repr(error))
                    timer.check_health()
