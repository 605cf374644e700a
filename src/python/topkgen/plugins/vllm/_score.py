"""Takes the place of DeepGEMM's logits calls, where the indexer is the faster one."""

from collections.abc import Callable
from typing import Any

import torch

import topkgen
from topkgen._index import _PAGE_KEYS
from topkgen.compat._selection import DeferredLogits, row_pitch
from topkgen.plugins import _scoring
from topkgen.plugins.vllm import _step

Scaled = tuple[torch.Tensor, torch.Tensor | None]


def _may_defer() -> bool:
    return (step := _step.current()) is not None and step.may_defer


def dense(
    original: Callable[..., torch.Tensor],
    q: Scaled,
    kv: tuple[torch.Tensor, torch.Tensor],
    weights: torch.Tensor,
    cu_seqlen_ks: torch.Tensor,
    cu_seqlen_ke: torch.Tensor,
    max_seqlen_k: int,
    logits_dtype: torch.dtype = torch.float32,
) -> Any:
    """Only DeepGEMM writes each window from column 0 on, so it scores unless ours can fuse."""

    def compute() -> torch.Tensor:
        return original(q, kv, weights, cu_seqlen_ks, cu_seqlen_ke, max_seqlen_k, logits_dtype)

    queries, scales = q
    if not (
        (scales is None and logits_dtype == torch.float32 and max_seqlen_k > 0)
        and _may_defer()
        and _scoring.takes_dense(queries, kv, weights)
    ):
        return compute()
    inputs = {"q": queries, "keys": kv[0], "key_scales": kv[1], "weights": weights}
    inputs.update(row_starts=cu_seqlen_ks, row_ends=cu_seqlen_ke)
    return DeferredLogits((queries.shape[0], max_seqlen_k), queries.device, compute, inputs)


def paged(
    original: Callable[..., torch.Tensor],
    q: Scaled,
    kv_cache: torch.Tensor,
    weights: torch.Tensor,
    context_lens: torch.Tensor,
    block_tables: torch.Tensor,
    schedule_metadata: torch.Tensor,
    max_model_len: int,
    logits_dtype: torch.dtype = torch.float32,
    indices: torch.Tensor | None = None,
) -> Any:
    queries, scales = q
    rows = queries.shape[0] * queries.shape[1]
    if not (
        (scales is None and logits_dtype == torch.float32)
        and rows == context_lens.numel() == weights.shape[0]
        and not (queries.shape[1] == 4 and queries.shape[2] > 32)  # vLLM's DeepGEMM is faster
        and _scoring.takes_paged(queries, kv_cache, weights, max_model_len)
    ):
        arrays = (q, kv_cache, weights, context_lens, block_tables, schedule_metadata)
        return original(*arrays, max_model_len, logits_dtype, indices)

    # As much memory as DeepGEMM's logits, which vLLM has budgeted for.
    scratch = weights.new_empty((rows, row_pitch(max_model_len)))
    inputs = {"q": queries, "keys": kv_cache, "key_table": block_tables, "weights": weights}
    defers = _may_defer()

    def compute() -> torch.Tensor:
        # If deferred, only our own kernel can follow.
        out = scratch[:, :max_model_len]
        return topkgen.index_scores(**inputs, lengths=context_lens, out=out, release_early=defers)

    if not defers:
        return compute()
    fits = block_tables.shape[1] * _PAGE_KEYS <= scratch.shape[1]
    fused = {**inputs, "workspace": scratch} if fits else None
    return DeferredLogits((rows, max_model_len), queries.device, compute, fused)
