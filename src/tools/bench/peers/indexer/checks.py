"""Whether topkgen and DeepGEMM agree."""

import torch

from . import contenders, deepgemm
from .problem import Problem


def count_differing_scores(
    problem: Problem, most_rows: int = deepgemm.BATCH_STEP
) -> dict[str, int]:
    """Compares the bits of whole windows, for rows that are spread over the last chunk."""
    chunk, device = problem.chunks[-1], problem.lengths.device
    count = min(most_rows, chunk.stop - chunk.start)
    rows = torch.linspace(chunk.start, chunk.stop - 1, count, device=device).round().long()
    columns = torch.arange(problem.longest, device=device)
    is_live = columns < problem.lengths[rows, None]

    scores = contenders.new_scores(problem).fill_(torch.nan)
    contenders.index_scores(problem, chunk, scores)()
    places = columns + problem.starts[rows, None] * int(problem.case.is_dense)
    ours = scores[rows - chunk.start].gather(1, places.clamp(max=problem.width - 1))
    deepgemm.set_pdl(False)
    dense = deepgemm.dense(problem, rows)()[:, : problem.longest]
    paged = deepgemm.paged(problem, rows)()[:, : problem.longest]

    def differing(one: torch.Tensor, other: torch.Tensor) -> int:
        return int(((one.view(torch.int32) != other.view(torch.int32)) & is_live).sum())

    return {
        "scores_compared": int(is_live.sum()),
        "unlike_dense": differing(ours, dense),
        "unlike_paged": differing(ours, paged),
        "dense_unlike_paged": differing(dense, paged),
    }


def count_differing_rows(selections: list[torch.Tensor]) -> int:
    """The rows in which not all selections are the same."""
    first, *others = selections
    return int(torch.stack([(other != first).any(1) for other in others]).any(0).sum())
