"""FlashInfer's top-k calls.

Every call is repeatable and safe to capture, so `deterministic` and `dsa_graph_safe` have nothing
left to ask for. Like FlashInfer's own, none releases a PDL dependent early.
"""

import math
from enum import IntEnum

import torch

import topkgen
from topkgen._api import Ties

__all__ = ["TopKTieBreak", "top_k", "top_k_page_table_transform", "top_k_ragged_transform", "topk"]


class TopKTieBreak(IntEnum):
    """Which index wins between equal scores. NONE leaves it open, and gets the small one."""

    NONE = 0
    SMALL = 1
    LARGE = 2


def _ties(tie_break: int) -> Ties:
    if tie_break not in (0, 1, 2):
        raise ValueError(f"tie_break is {tie_break!r}, but must be 0, 1 or 2")
    return "high" if tie_break == 2 else "low"


def top_k(
    input: torch.Tensor,
    k: int,
    sorted: bool = False,
    deterministic: bool = False,
    tie_break: int = TopKTieBreak.NONE,
    dsa_graph_safe: bool = False,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns values and int64 indices: by ascending index, or by descending value if `sorted`."""
    if not 1 <= k <= input.shape[-1]:
        raise ValueError(f"k is {k}, but input has {input.shape[-1]} columns")
    values = input.new_empty((*input.shape[:-1], k))
    indices = topkgen.topk(
        input, k, ties=_ties(tie_break), out_values=values, release_early=False
    ).long()
    if not sorted:
        return values, indices
    order = values.masked_fill(values.isnan(), -math.inf).argsort(descending=True, stable=True)
    return values.gather(-1, order), indices.gather(-1, order)


topk = top_k


def top_k_page_table_transform(
    input: torch.Tensor,
    src_page_table: torch.Tensor,
    lengths: torch.Tensor,
    k: int,
    row_to_batch: torch.Tensor | None = None,
    deterministic: bool = False,
    tie_break: int = TopKTieBreak.NONE,
    dsa_graph_safe: bool = False,
    row_starts: torch.Tensor | None = None,
    page_table_row_starts: torch.Tensor | None = None,
    *,
    page_size: int = 1,
    out: torch.Tensor | None = None,
    out_raw_indices: torch.Tensor | None = None,
) -> torch.Tensor:
    """Returns the winners' slots. A row's table starts at its `row_starts` by default."""
    if page_table_row_starts is None and row_starts is not None and page_size != 1:
        raise ValueError(
            "page_table_row_starts must be given with row_starts if page_size is not 1"
        )
    return topkgen.topk(
        input,
        k,
        lengths=lengths,
        row_starts=row_starts,
        page_table=src_page_table,
        page_size=page_size,
        row_to_batch=row_to_batch,
        table_starts=row_starts if page_table_row_starts is None else page_table_row_starts,
        ties=_ties(tie_break),
        out=out,
        out_indices=out_raw_indices,
        release_early=False,
    )


def top_k_ragged_transform(
    input: torch.Tensor,
    offsets: torch.Tensor,
    lengths: torch.Tensor,
    k: int,
    deterministic: bool = False,
    tie_break: int = TopKTieBreak.NONE,
    dsa_graph_safe: bool = False,
    row_starts: torch.Tensor | None = None,
) -> torch.Tensor:
    """Returns each index within its row's window, plus the row's offset."""
    return topkgen.topk(
        input,
        k,
        lengths=lengths,
        row_starts=row_starts,
        offsets=offsets,
        ties=_ties(tie_break),
        release_early=False,
    )
