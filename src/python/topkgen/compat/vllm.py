"""vLLM's top-k calls. Results are always exact, ascending and repeatable.

Like vLLM's own, none releases a PDL dependent early.
"""

import torch

import topkgen

__all__ = ["cooperative_topk", "persistent_topk", "top_k_per_row_decode", "top_k_per_row_prefill"]


def _first(count: int, array: torch.Tensor) -> torch.Tensor:
    """vLLM's buffers may hold more than a call uses. Slicing costs host time, so it is avoided."""
    return array[:count] if array.shape[0] > count else array


def _flat_first(count: int, array: torch.Tensor) -> torch.Tensor:
    return array.reshape(-1)[:count] if array.numel() > count else array


def _rows(logits: torch.Tensor, num_rows: int, stride0: int, stride1: int) -> torch.Tensor:
    if logits.dim() != 2:
        raise ValueError(f"logits has {logits.dim()} dimensions, but needs 2")
    if not 0 <= num_rows <= logits.shape[0]:
        raise ValueError(f"num_rows is {num_rows}, but logits has {logits.shape[0]} rows")
    if num_rows > 1 and stride0 != logits.stride(0):
        raise ValueError(f"stride0 is {stride0}, but logits has stride {logits.stride(0)}")
    if logits.shape[1] > 1 and stride1 != 1:
        raise ValueError(f"stride1 is {stride1}, but must be 1: pass contiguous rows")
    return _first(num_rows, logits)


def persistent_topk(
    logits: torch.Tensor,
    lengths: torch.Tensor,
    output: torch.Tensor,
    workspace: torch.Tensor | None,
    k: int,
    max_seq_len: int,
) -> None:
    """Decode, with one length a row in a 1-D or 2-D array, each clamped to `max_seq_len`.

    `workspace` is not touched, because vLLM's own kernels keep state in it.
    """
    if max_seq_len < 0:
        raise ValueError(f"max_seq_len is {max_seq_len}, but cannot be negative")
    rows = logits.shape[0]
    topkgen.topk(
        logits[:, :max_seq_len] if max_seq_len < logits.shape[-1] else logits,
        k,
        lengths=_flat_first(rows, lengths),
        out=_first(rows, output),
        release_early=False,
    )


cooperative_topk = persistent_topk


def top_k_per_row_prefill(
    logits: torch.Tensor,
    cu_seqlen_ks: torch.Tensor,
    cu_seqlen_ke: torch.Tensor,
    raw_topk_indices: torch.Tensor,
    num_rows: int,
    stride0: int,
    stride1: int,
    topk_tokens: int,
) -> None:
    """Prefill: row `r` is `logits[r, ks[r]:ke[r]]`, and indices are relative to `ks[r]`."""
    topkgen.topk(
        _rows(logits, num_rows, stride0, stride1),
        topk_tokens,
        row_starts=_first(num_rows, cu_seqlen_ks),
        row_ends=_first(num_rows, cu_seqlen_ke),
        out=_first(num_rows, raw_topk_indices),
        release_early=False,
    )


def top_k_per_row_decode(
    logits: torch.Tensor,
    next_n: int,
    seq_lens: torch.Tensor,
    raw_topk_indices: torch.Tensor,
    num_rows: int,
    stride0: int,
    stride1: int,
    topk_tokens: int,
) -> None:
    """Decode: `seq_lens` has one entry a row if `[requests, next_n]`, and else one a request."""
    if next_n < 1:
        raise ValueError(f"next_n is {next_n}, but must be positive")
    scores = _rows(logits, num_rows, stride0, stride1)
    out = _first(num_rows, raw_topk_indices)
    if seq_lens.dim() == 2 and seq_lens.shape[1] > 1:
        topkgen.topk(
            scores,
            topk_tokens,
            lengths=_flat_first(num_rows, seq_lens),
            out=out,
            release_early=False,
        )
    else:
        requests = _first(num_rows // next_n, seq_lens)
        topkgen.topk(
            scores, topk_tokens, seq_lens=requests, next_n=next_n, out=out, release_early=False
        )
