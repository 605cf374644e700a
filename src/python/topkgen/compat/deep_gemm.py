"""DeepGEMM's fp8 logits calls. On Hopper the scores have its bits, but a NaN stays a NaN."""

import math

import torch

import topkgen
from topkgen.compat._selection import row_pitch

__all__ = ["fp8_mqa_logits", "fp8_paged_mqa_logits", "get_paged_mqa_logits_metadata"]


def _new_logits(q: torch.Tensor, rows: int, width: int, clean: bool) -> torch.Tensor:
    padded = q.new_empty((rows, row_pitch(width)), dtype=torch.float32)
    return (padded.fill_(-math.inf) if clean else padded)[:, :width]


def fp8_mqa_logits(
    q: torch.Tensor,
    kv: tuple[torch.Tensor, torch.Tensor],
    weights: torch.Tensor,
    ks: torch.Tensor,
    ke: torch.Tensor,
    clean_logits: bool = False,
    max_seqlen_k: int = 0,
) -> torch.Tensor:
    """Prefill: row `r` scores `kv[ks[r]:ke[r]]`. Its other columns are -inf with `clean_logits`.

    With `max_seqlen_k`, rows have that many columns and start at `ks`, which takes a second pass.
    """
    if max_seqlen_k < 0 or (max_seqlen_k and clean_logits):
        raise ValueError(
            f"max_seqlen_k is {max_seqlen_k}, but must be 0, or positive without clean_logits"
        )
    keys, scales = kv
    rows, width = q.shape[0], keys.shape[0]
    logits = topkgen.index_scores(
        q,
        keys,
        weights,
        key_scales=scales,
        row_starts=ks,
        row_ends=ke,
        out=_new_logits(q, rows, width, clean_logits),
        release_early=False,
    )
    if max_seqlen_k == 0:
        return logits
    compressed = _new_logits(q, rows, max_seqlen_k, clean=False)
    if width > 0:
        columns = ks.clamp(min=0)[:, None] + torch.arange(max_seqlen_k, device=q.device)
        compressed.copy_(logits.gather(1, columns.clamp_(max=width - 1)))
    return compressed


def fp8_paged_mqa_logits(
    q: torch.Tensor,
    kv_cache: torch.Tensor,
    weights: torch.Tensor,
    context_lens: torch.Tensor,
    block_table: torch.Tensor,
    schedule_meta: torch.Tensor | None,
    max_context_len: int,
    clean_logits: bool = False,
    indices: torch.Tensor | None = None,
) -> torch.Tensor:
    """Decode: `context_lens` has one entry a row if `[requests, next_n]`, and else one a request.

    `schedule_meta` and `indices` only say how to share out the work, and are not read.
    """
    if q.dim() != 4:
        raise ValueError(f"q has {q.dim()} dimensions, but needs [requests, next_n, heads, 128]")
    is_per_row = context_lens.dim() == 2
    return topkgen.index_scores(
        q,
        kv_cache,
        weights,
        key_table=block_table,
        lengths=context_lens if is_per_row else None,
        seq_lens=None if is_per_row else context_lens,
        out=_new_logits(q, q.shape[0] * q.shape[1], max_context_len, clean_logits),
        release_early=False,
    )


def get_paged_mqa_logits_metadata(
    context_lens: torch.Tensor, block_kv: int, num_sms: int, indices: torch.Tensor | None = None
) -> torch.Tensor:
    """Returns zeros in DeepGEMM's shape: topkgen needs no schedule. Never pass it to DeepGEMM."""
    if block_kv != 64:
        raise ValueError(f"block_kv is {block_kv}, but the indexer's pages hold 64 keys")
    return context_lens.new_zeros((num_sms + 1, 2), dtype=torch.int32)
