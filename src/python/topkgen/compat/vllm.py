"""vLLM's top-k calls. Results are always exact, ascending and repeatable.

As in vLLM's own ops, NaN ranks above +inf, and no PDL dependent is released early.
"""

import torch

from topkgen.compat import deep_select
from topkgen.compat._selection import select

__all__ = [
    "cooperative_topk",
    "deep_select_topk",
    "persistent_topk",
    "top_k_per_row_decode",
    "top_k_per_row_prefill",
]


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
    if logits.shape[1] > 1 and stride1 not in (1, logits.stride(1)):
        raise ValueError(f"stride1 is {stride1}, but logits has stride {logits.stride(1)}")
    return _first(num_rows, logits)


def cooperative_topk(
    logits: torch.Tensor,
    lengths: torch.Tensor,
    output: torch.Tensor,
    workspace: torch.Tensor | None,
    k: int,
    max_seq_len: int,
) -> None:
    """Decode, with one length a row in a 1-D or 2-D array. `max_seq_len` has no effect.

    `workspace` is not touched, because vLLM's own kernels keep state in it.
    """
    rows = logits.shape[0]
    select(logits, k, lengths=_flat_first(rows, lengths), nan="high", out=_first(rows, output))


def persistent_topk(
    logits: torch.Tensor,
    lengths: torch.Tensor,
    output: torch.Tensor,
    workspace: torch.Tensor | None,
    k: int,
    max_seq_len: int,
) -> None:
    """As `cooperative_topk`, but lengths are clamped to `max_seq_len`."""
    if max_seq_len < 0:
        raise ValueError(f"max_seq_len is {max_seq_len}, but cannot be negative")
    live = logits[:, :max_seq_len] if max_seq_len < logits.shape[-1] else logits
    cooperative_topk(live, lengths, output, workspace, k, max_seq_len)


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
    select(
        _rows(logits, num_rows, stride0, stride1),
        topk_tokens,
        row_starts=_first(num_rows, cu_seqlen_ks),
        row_ends=_first(num_rows, cu_seqlen_ke),
        nan="high",
        out=_first(num_rows, raw_topk_indices),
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
    """Decode: `seq_lens` has one entry a row if it is 2-D and has enough, else one a request."""
    if next_n < 1:
        raise ValueError(f"next_n is {next_n}, but must be positive")
    scores = _rows(logits, num_rows, stride0, stride1)
    out = _first(num_rows, raw_topk_indices)
    if seq_lens.dim() == 2 and (seq_lens.shape[1] > 1 or seq_lens.shape[0] >= num_rows):
        select(scores, topk_tokens, lengths=_flat_first(num_rows, seq_lens), nan="high", out=out)
    else:
        requests = _first(num_rows // next_n, seq_lens)
        select(scores, topk_tokens, seq_lens=requests, next_n=next_n, nan="high", out=out)


def deep_select_topk(
    input: torch.Tensor,
    topk: int,
    end: torch.Tensor | None = None,
    output_idx: torch.Tensor | None = None,
    indices_dtype: torch.dtype = torch.int32,
    mask_out_of_range: bool = False,
) -> torch.Tensor:
    """Returns the indices, and then -1. DeepSelect gives up on a NaN; here it counts as -inf.

    So no index reaches `end`, and `mask_out_of_range` has nothing to mask.
    """
    if output_idx is not None and output_idx.dtype != indices_dtype:
        raise ValueError(f"output_idx is {output_idx.dtype}, but indices_dtype is {indices_dtype}")
    _, indices = deep_select.topk(
        input,
        topk,
        end=end,
        indices_type=indices_dtype,
        output_idx=None if output_idx is None else _first(input.shape[0], output_idx),
        idx_oob_fill_value=-1,
    )
    return indices if output_idx is None else output_idx
