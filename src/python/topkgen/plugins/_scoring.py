"""Which of DeepGEMM's calls the indexer takes: those on which it is the faster one."""

import functools
from typing import Any

import torch

from topkgen._index import _MAX_WIDTH, _PAGE_KEYS
from topkgen.compat import deep_gemm
from topkgen.compat._selection import DeferredLogits

_HOPPER = (9, 0)
_MAX_HEADS, _HEAD_SIZE, _PAGE_SHAPE = 64, 128, (_PAGE_KEYS, 1, 132)
_MAX_SCORES = 1 << 37


@functools.cache
def _is_faster_on(device: torch.device) -> bool:
    """DeepGEMM has nothing for the CPU."""
    return bool(device.type == "cpu" or torch.cuda.get_device_capability(device) == _HOPPER)


def _is_packed(array: torch.Tensor) -> bool:
    return bool(array.is_contiguous() and array.storage_offset() * array.element_size() % 16 == 0)


def _takes_queries(q: Any, weights: torch.Tensor, width: int) -> bool:
    return bool(
        not torch.compiler.is_compiling()
        and isinstance(q, torch.Tensor)
        and (q.dtype, weights.dtype) == (torch.float8_e4m3fn, torch.float32)
        and q.shape[-1] == _HEAD_SIZE
        and 0 < q.shape[-2] <= _MAX_HEADS
        and 0 < width <= _MAX_WIDTH
        and 0 < weights.shape[0] * (width + 512) <= _MAX_SCORES
        and _is_packed(q)
        and weights.stride(-1) == 1
        and _is_faster_on(q.device)
    )


def takes_dense(q: Any, kv: Any, weights: torch.Tensor) -> bool:
    keys, scales = kv
    return bool(
        (keys.dtype, scales.dtype) == (torch.float8_e4m3fn, torch.float32)
        and _takes_queries(q, weights, keys.shape[0])
        and _is_packed(keys)
    )


def takes_paged(q: Any, cache: torch.Tensor, weights: torch.Tensor, width: int) -> bool:
    return cache.shape[1:] == _PAGE_SHAPE and _takes_queries(q, weights, width)


def deferred_dense(
    q: torch.Tensor, kv: Any, weights: torch.Tensor, starts: torch.Tensor, ends: torch.Tensor
) -> DeferredLogits:
    """For a call that `takes_dense`."""
    return DeferredLogits(
        (q.shape[0], kv[0].shape[0]),
        q.device,
        lambda: deep_gemm.fp8_mqa_logits(q, kv, weights, starts, ends),
        {"q": q, "keys": kv[0], "key_scales": kv[1], "weights": weights},
    )


def deferred_paged(
    q: torch.Tensor,
    cache: torch.Tensor,
    weights: torch.Tensor,
    lengths: torch.Tensor,
    table: torch.Tensor,
    width: int,
) -> DeferredLogits:
    """For a call that `takes_paged`."""
    return DeferredLogits(
        (q.shape[0] * q.shape[1], width),
        q.device,
        lambda: deep_gemm.fp8_paged_mqa_logits(q, cache, weights, lengths, table, None, width),
        {"q": q, "keys": cache, "key_table": table, "weights": weights},
    )


def already_scored(logits: torch.Tensor) -> Any:
    """So that edits of the logits can still become options of the selection."""
    if torch.compiler.is_compiling() or logits.dtype != DeferredLogits.dtype:
        return logits
    return DeferredLogits(logits.shape, logits.device, lambda: logits, None)
