"""SGLang's top-k calls.

Results are always exact, ascending and repeatable with the low index winning ties, so
`deterministic` has nothing left to ask for. Scores are never written. As in SGLang, a PDL dependent
is released early only on request.
"""

from typing import Any

import torch

import topkgen
from topkgen.compat._selection import select

__all__ = [
    "fast_kpool_topk_transform_fused",
    "fast_topk",
    "fast_topk_transform_fused",
    "fast_topk_transform_ragged_fused",
    "fast_topk_v2",
    "minimax_decode_topk",
    "plan_topk_v2",
    "topk_transform_512_v2",
    "topk_transform_bf16_small",
    "topk_transform_candidates_v2",
    "topk_transform_kpool_ragged_v2",
    "topk_transform_kpool_v2",
    "topk_transform_packed_v2",
    "topk_transform_paged",
    "topk_transform_paged_candidates_v2",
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
    select(
        scores,
        _pools_in("out", tokens, pool_size),
        lengths=pool_lens,
        pool_size=pool_size,
        token_lens=token_lens,
        page_table=table,
        page_size=None if table is None else page_size,
        row_to_batch=row_to_batch,
        out=out,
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
    select(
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
    select(
        scores,
        int(out_indices.shape[-1]),
        lengths=seq_lens,
        row_starts=row_starts,
        offsets=out_offsets,
        out=out_indices,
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
    select(
        scores,
        int(out_page_indices.shape[-1]),
        lengths=seq_lens,
        row_starts=row_starts,
        page_table=table,
        page_size=page_size,
        row_to_batch=row_to_batch,
        out=out_page_indices,
    )


def topk_transform_paged_candidates_v2(
    scores: torch.Tensor,
    seq_lens: torch.Tensor,
    *,
    out_candidates: torch.Tensor,
    world: int,
    rank: int,
    row_starts: torch.Tensor | None = None,
    deterministic: bool = False,
    cluster_floor: int | None = None,
    page_bits: int = 0,
    overflow_rows: torch.Tensor | None = None,
    coarse_bits: int = 10,
) -> None:
    """Writes `[rows, k, 2]`: each winner's score bits and global position, and then (0, -1).

    The whole row is dealt out to `world` ranks in pages of `2**page_bits`.
    """
    if not 0 <= rank < world:
        raise ValueError(f"rank is {rank}, but there are {world} ranks")
    if scores.dtype != torch.float32:
        raise TypeError(f"scores is {scores.dtype}, but candidates hold the bits of float32")
    rows, shape = scores.shape[0], tuple(out_candidates.shape)
    if out_candidates.dtype != torch.int32 or len(shape) != 3 or shape[::2] != (rows, 2):
        raise ValueError(
            f"out_candidates is {out_candidates.dtype} {list(shape)}, not int32 [{rows}, k, 2]"
        )
    pages = (scores.shape[1] >> page_bits) + 1
    own_pages = torch.arange(rank, pages * world, world, dtype=torch.int32, device=scores.device)
    values = scores.new_empty(shape[:2])
    positions = select(
        scores,
        shape[1],
        lengths=seq_lens,
        row_starts=row_starts,
        page_table=own_pages.expand(rows, pages),
        page_size=1 << page_bits,
        out_values=values,
    )
    bits = values.view(torch.int32).masked_fill_(positions < 0, 0)
    torch.stack((bits, positions), dim=2, out=out_candidates)


def topk_transform_candidates_v2(
    scores: torch.Tensor,
    seq_lens: torch.Tensor,
    *,
    out_candidates: torch.Tensor,
    dcp_size: int,
    dcp_rank: int,
    row_starts: torch.Tensor | None = None,
    deterministic: bool = False,
    cluster_size: int | None = None,
    cluster_floor: int = 16384,
) -> None:
    """The same for a row that is dealt out token by token."""
    topk_transform_paged_candidates_v2(
        scores,
        seq_lens,
        out_candidates=out_candidates,
        world=dcp_size,
        rank=dcp_rank,
        row_starts=row_starts,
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
    return select(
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
    )


def fast_topk_v2(
    score: torch.Tensor, lengths: torch.Tensor, topk: int, row_starts: torch.Tensor | None = None
) -> torch.Tensor:
    """Returns the indices within each row's window."""
    return select(score, topk, lengths=lengths, row_starts=row_starts)


fast_topk = fast_topk_v2  # in sglang.kernels.ops.attention.fast_topk


def fast_topk_transform_fused(
    score: torch.Tensor,
    lengths: torch.Tensor,
    page_table_size_1: torch.Tensor,
    cu_seqlens_q: torch.Tensor,
    topk: int,
    row_starts: torch.Tensor | None = None,
) -> torch.Tensor:
    """Returns the winners' slots. Table row `b` serves the rows from `cu_seqlens_q[b]` on."""
    rows, requests = score.shape[0], cu_seqlens_q.shape[0] - 1
    if page_table_size_1.shape[0] != requests:
        raise ValueError(
            f"page_table_size_1 has {page_table_size_1.shape[0]} rows, but cu_seqlens_q "
            f"describes {requests} requests"
        )
    row_to_batch = None
    if row_starts is not None or requests != rows:  # otherwise SGLang takes it for a decode
        each_row = torch.arange(rows, dtype=cu_seqlens_q.dtype, device=score.device)
        row_to_batch = torch.searchsorted(cu_seqlens_q[1:], each_row, right=True, out_int32=True)
    return select(
        score,
        topk,
        lengths=lengths,
        row_starts=row_starts,
        page_table=page_table_size_1,
        page_size=1,
        row_to_batch=row_to_batch,
    )


def fast_topk_transform_ragged_fused(
    score: torch.Tensor,
    lengths: torch.Tensor,
    topk_indices_offset: torch.Tensor,
    topk: int,
    row_starts: torch.Tensor | None = None,
) -> torch.Tensor:
    """Returns each index within its row's window, plus the row's offset."""
    return select(score, topk, lengths=lengths, row_starts=row_starts, offsets=topk_indices_offset)


def minimax_decode_topk(
    score: torch.Tensor,
    seq_lens: torch.Tensor,
    block_size: int,
    topk: int,
    out: torch.Tensor | None = None,
    early_release: bool = False,
) -> torch.Tensor:
    """Returns the best blocks of `[heads, requests, blocks]`. A last, incomplete block counts."""
    if score.dim() != 3:
        raise ValueError(f"score has {score.dim()} dimensions, but needs 3")
    rounded_up = score.new_empty(score.shape[:2], dtype=torch.int32)
    torch.add(seq_lens.expand(score.shape[:2]), block_size - 1, out=rounded_up)
    return select(score, topk, seq_lens=rounded_up, compress_ratio=block_size, out=out)
