"""SGLang's top-k calls.

Results are always exact, ascending and repeatable with the low index winning ties, so
`deterministic` has nothing left to ask for. Scores are never written. As in SGLang, a PDL dependent
is released early only on request.
"""

from typing import Any

import torch

import topkgen

__all__ = [
    "fast_kpool_topk_transform_fused",
    "fast_topk",
    "fast_topk_v2",
    "plan_topk_v2",
    "topk_transform_512_v2",
    "topk_transform_bf16_small",
    "topk_transform_kpool_ragged_v2",
    "topk_transform_kpool_v2",
    "topk_transform_packed_v2",
    "topk_transform_paged",
    "topk_transform_paged_v2",
    "topk_transform_ragged_v2",
]


def _unexpanded(
    table: torch.Tensor | None, row_to_batch: torch.Tensor | None = None
) -> tuple[torch.Tensor | None, torch.Tensor | None]:
    """SGLang shares one table row among many with `expand`, where topkgen has `row_to_batch`."""
    if table is None or table.stride(0) != 0:
        return table, row_to_batch
    rows = table.shape[0] if row_to_batch is None else row_to_batch.numel()
    return table[:1], table.new_zeros(rows)


def _pools_in(name: str, tokens: int, pool_size: int) -> int:
    if pool_size < 1 or tokens % pool_size:
        raise ValueError(f"{name} gives {tokens} tokens: not whole pools of {pool_size}")
    return tokens // pool_size


def _select_pools(
    scores: torch.Tensor,
    pool_lens: torch.Tensor,
    out: torch.Tensor,
    pool_size: int,
    token_lens: torch.Tensor | None,
    table: torch.Tensor | None,
    page_size: int,
    row_to_batch: torch.Tensor | None = None,
    **options: Any,
) -> None:
    tokens = int(out.shape[-1]) - (0 if token_lens is None else pool_size - 1)
    table, row_to_batch = _unexpanded(table, row_to_batch)
    topkgen.topk(
        scores,
        _pools_in("out", tokens, pool_size),
        lengths=pool_lens,
        pool_size=pool_size,
        token_lens=token_lens,
        page_table=table,
        page_size=None if table is None else page_size,
        row_to_batch=row_to_batch,
        out=out,
        release_early=False,
        **options,
    )


def plan_topk_v2(
    seq_lens: torch.Tensor, static_threshold: int = -1, *, out: torch.Tensor | None = None
) -> torch.Tensor:
    """Returns the int32 `[rows + 1, 2]` plan. The tuning table replaces `static_threshold`."""
    return topkgen.plan(seq_lens, out=out)


def topk_transform_paged_v2(
    scores: torch.Tensor,
    seq_lens: torch.Tensor,
    page_tables: torch.Tensor | None,
    out_page_indices: torch.Tensor,
    page_size: int,
    metadata: torch.Tensor | None,
    out_raw_indices: torch.Tensor | None = None,
    *,
    deterministic: bool = False,
    trigger_at_entry: bool = False,
) -> None:
    """Decode: k is the output's width, and without a table the indices are raw.

    `trigger_at_entry` lets a PDL dependent start at once: it must wait before it reads a result.
    """
    topkgen.topk(
        scores,
        int(out_page_indices.shape[-1]),
        lengths=seq_lens,
        page_table=page_tables,
        page_size=None if page_tables is None else page_size,
        plan=metadata,
        out=out_page_indices,
        out_indices=out_raw_indices,
        release_early=bool(trigger_at_entry),
    )


topk_transform_512_v2 = topk_transform_paged_v2  # its name in earlier releases


def topk_transform_paged(
    scores: torch.Tensor,
    seq_lens: torch.Tensor,
    page_tables: torch.Tensor,
    out_page_indices: torch.Tensor,
    page_size: int,
    out_raw_indices: torch.Tensor | None = None,
) -> None:
    """Decode without a plan."""
    topk_transform_paged_v2(
        scores, seq_lens, page_tables, out_page_indices, page_size, None, out_raw_indices
    )


def topk_transform_bf16_small(
    scores: torch.Tensor,
    seq_lens: torch.Tensor,
    page_table: torch.Tensor,
    out_page_indices: torch.Tensor,
    page_size: int,
) -> None:
    """The second stage of a two-level indexer."""
    topk_transform_paged_v2(scores, seq_lens, page_table, out_page_indices, page_size, None)


def topk_transform_ragged_v2(
    scores: torch.Tensor,
    seq_lens: torch.Tensor,
    *,
    out_offsets: torch.Tensor,
    out_indices: torch.Tensor,
    row_starts: torch.Tensor | None = None,
    deterministic: bool = False,
) -> None:
    """Prefill: writes each index within its row's window, plus the row's offset."""
    topkgen.topk(
        scores,
        int(out_indices.shape[-1]),
        lengths=seq_lens,
        row_starts=row_starts,
        offsets=out_offsets,
        out=out_indices,
        release_early=False,
    )


def topk_transform_packed_v2(
    scores: torch.Tensor,
    seq_lens: torch.Tensor,
    page_tables: torch.Tensor,
    out_page_indices: torch.Tensor,
    page_size: int,
    *,
    row_starts: torch.Tensor,
    row_to_batch: torch.Tensor | None = None,
    deterministic: bool = False,
) -> None:
    """Prefill through a page table; `row_starts` moves only the score window."""
    table, row_to_batch = _unexpanded(page_tables, row_to_batch)
    topkgen.topk(
        scores,
        int(out_page_indices.shape[-1]),
        lengths=seq_lens,
        row_starts=row_starts,
        page_table=table,
        page_size=page_size,
        row_to_batch=row_to_batch,
        out=out_page_indices,
        release_early=False,
    )


def topk_transform_kpool_v2(
    scores: torch.Tensor,
    pool_lens: torch.Tensor,
    out: torch.Tensor,
    pool_size: int,
    metadata: torch.Tensor | None,
    *,
    token_seq_lens: torch.Tensor | None = None,
    page_table: torch.Tensor | None = None,
    page_size: int = 1,
    out_offsets: torch.Tensor | None = None,
) -> None:
    """Decode over pools: fills `out` with their tokens, then the incomplete last pool."""
    pools = (scores, pool_lens, out, pool_size, token_seq_lens)
    _select_pools(*pools, page_table, page_size, offsets=out_offsets, plan=metadata)


def topk_transform_kpool_ragged_v2(
    scores: torch.Tensor,
    pool_lens: torch.Tensor,
    out: torch.Tensor,
    pool_size: int,
    *,
    row_starts: torch.Tensor | None = None,
    token_seq_lens: torch.Tensor | None = None,
    page_table: torch.Tensor | None = None,
    page_table_row_index: torch.Tensor | None = None,
    page_size: int = 1,
    out_offsets: torch.Tensor | None = None,
) -> None:
    """Prefill over pools."""
    pools = (scores, pool_lens, out, pool_size, token_seq_lens)
    paging = (page_table, page_size, page_table_row_index)
    _select_pools(*pools, *paging, offsets=out_offsets, row_starts=row_starts)


def fast_kpool_topk_transform_fused(
    score: torch.Tensor,
    lengths: torch.Tensor,
    kpool: int | None = None,
    topk: int | None = None,
    page_table: torch.Tensor | None = None,
    topk_indices_offset: torch.Tensor | None = None,
    row_starts: torch.Tensor | None = None,
    seq_lens: torch.Tensor | None = None,
    page_table_row_index: torch.Tensor | None = None,
    *,
    pool_size: int | None = None,
) -> torch.Tensor:
    """Returns the `topk` tokens of the best pools. The table has one entry a token.

    `pool_size` is the name that earlier releases give `kpool`.
    """
    pool = pool_size if kpool is None else kpool
    if pool is None or topk is None or (kpool is not None and pool_size is not None):
        raise TypeError("give topk, and one of kpool and pool_size")
    page_table, row_to_batch = _unexpanded(page_table, page_table_row_index)
    return topkgen.topk(
        score,
        _pools_in("topk", topk, pool),
        lengths=lengths,
        row_starts=row_starts,
        pool_size=pool,
        token_lens=seq_lens,
        page_table=page_table,
        page_size=None if page_table is None else 1,
        row_to_batch=row_to_batch,
        offsets=topk_indices_offset,
        release_early=False,
    )


def fast_topk_v2(
    score: torch.Tensor, lengths: torch.Tensor, topk: int, row_starts: torch.Tensor | None = None
) -> torch.Tensor:
    """Returns the indices within each row's window."""
    return topkgen.topk(score, topk, lengths=lengths, row_starts=row_starts, release_early=False)


fast_topk = fast_topk_v2  # in sglang.kernels.ops.attention.fast_topk
