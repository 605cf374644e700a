"""FlashInfer's top-k calls.

Every call is repeatable and safe to capture, so `deterministic` and `dsa_graph_safe` have nothing
left to ask for. Like FlashInfer's own, none releases a PDL dependent early.

FlashInfer ranks scores by their bits, which puts the NaN that a GPU computes above +inf. Here every
NaN ranks so, whatever its sign.
"""

from enum import IntEnum
from typing import Any

import torch

from topkgen._api import Ties
from topkgen._native import HAS_ANY_K
from topkgen.compat._selection import select
from topkgen.compat.torch import _best_first, _select_with_gradient

__all__ = [
    "TopKTieBreak",
    "top_k",
    "top_k_page_table_transform",
    "top_k_ragged_transform",
    "top_k_varlen",
    "topk",
]

_BACKENDS = ("radix", "gvr", "gvr_2", "radix_cutlass", "radix_filter")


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
    if HAS_ANY_K or not input.is_cuda:
        return _select_with_gradient(input, k, -1, True, sorted, _ties(tie_break))
    indices = select(input, k, ties=_ties(tie_break)).long()
    values = input.gather(-1, indices)
    return _best_first(values, indices, largest=True) if sorted else (values, indices)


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
    return select(
        input,
        k,
        lengths=lengths,
        row_starts=row_starts,
        page_table=src_page_table,
        page_size=page_size,
        row_to_batch=row_to_batch,
        table_starts=row_starts if page_table_row_starts is None else page_table_row_starts,
        nan="high",
        ties=_ties(tie_break),
        out=out,
        out_indices=out_raw_indices,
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
    return select(
        input,
        k,
        lengths=lengths,
        row_starts=row_starts,
        offsets=offsets,
        nan="high",
        ties=_ties(tie_break),
    )


def top_k_varlen(
    logits: torch.Tensor,
    seq_lens: torch.Tensor,
    top_k: int,
    *,
    row_starts: torch.Tensor | None = None,
    max_window_len: int | None = None,
    absolute_indices: bool = False,
    page_table: torch.Tensor | None = None,
    page_size: int | None = None,
    compress_ratio: int | None = None,
    next_n: int | None = None,
    pre_idx: torch.Tensor | None = None,
    return_values: bool = False,
    out_indices: torch.Tensor | None = None,
    out_values: torch.Tensor | None = None,
    backend: str = "auto",
    load_balance: bool = True,
    workspace: dict[str, Any] | None = None,
    skip_check: bool = False,
) -> tuple[torch.Tensor, torch.Tensor | None]:
    """Returns int32 indices and then -1, and if `return_values` their scores and then -inf.

    With `row_starts`, `seq_lens` holds each row's columns. Without, it holds each request's tokens,
    and `page_table` has a row for each request.

    `max_window_len`, `pre_idx`, `backend`, `load_balance`, `workspace` and `skip_check` have no
    effect. FlashInfer takes the last through a decorator, so its signature does not show it.
    """
    if backend != "auto" and backend not in _BACKENDS:
        raise ValueError(f"backend is {backend!r}, but must be 'auto' or one of {_BACKENDS}")
    if not (isinstance(logits, torch.Tensor) and logits.dim() == 2):
        raise ValueError("logits must be a 2-D tensor")
    if not (isinstance(seq_lens, torch.Tensor) and seq_lens.dim() == 1):
        raise ValueError("seq_lens must be a 1-D tensor")
    if row_starts is None:
        if absolute_indices or max_window_len is not None:
            name = "absolute_indices" if absolute_indices else "max_window_len"
            raise ValueError(f"{name} requires row_starts")
    else:
        _refuse_with_row_starts(
            next_n=next_n, compress_ratio=compress_ratio, pre_idx=pre_idx, page_table=page_table
        )
    next_n = 1 if next_n is None else next_n
    (rows, width), requests = logits.shape, seq_lens.shape[0]
    if next_n < 1:
        raise ValueError(f"next_n is {next_n}, but must be at least 1")
    if rows != requests * next_n:
        raise ValueError(
            f"logits has {rows} rows, but seq_lens has {requests} entries and next_n is {next_n}"
        )

    row_to_batch = None
    if page_table is not None:
        page_size = 1 if page_size is None else page_size
        _check_table(page_table, page_size, requests, width)
        if next_n > 1:
            row_to_batch = torch.arange(rows, dtype=torch.int32, device=logits.device) // next_n
    elif page_size is not None:
        raise ValueError("page_size requires page_table")

    if out_indices is not None:
        out_indices = _as_rows("out_indices", out_indices, rows, top_k, torch.int32)
    if not return_values:
        out_values = None
    elif out_values is not None:
        out_values = _as_rows("out_values", out_values, rows, top_k, logits.dtype)
    else:
        out_values = logits.new_empty((rows, max(top_k, 0)))  # the call words a bad top_k
    indices = select(
        logits,
        top_k,
        row_starts=row_starts,
        seq_lens=seq_lens,
        next_n=next_n,
        compress_ratio=1 if compress_ratio is None else compress_ratio,
        offsets=row_starts if absolute_indices else None,
        page_table=page_table,
        page_size=page_size,
        row_to_batch=row_to_batch,
        nan="high",
        out=out_indices,
        out_values=out_values,
    )
    return indices, out_values


def _refuse_with_row_starts(**arguments: object) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise ValueError(f"{name} is for decode, and cannot be combined with row_starts")


def _check_table(page_table: torch.Tensor, page_size: int, requests: int, width: int) -> None:
    """A table with a row for each row of scores, or too few pages, would give wrong slots."""
    if not (isinstance(page_table, torch.Tensor) and page_table.dim() == 2):
        raise ValueError("page_table must be a 2-D tensor")
    rows, pages = page_table.shape
    if rows != requests:
        raise ValueError(f"page_table has {rows} rows, but needs one per request, {requests}")
    if pages * page_size < width:
        raise ValueError(
            f"page_table has {pages} pages of page_size {page_size}, but logits has {width} columns"
        )


def _as_rows(name: str, out: torch.Tensor, rows: int, k: int, dtype: torch.dtype) -> torch.Tensor:
    if not (isinstance(out, torch.Tensor) and out.dtype == dtype):
        raise ValueError(f"{name} must be a tensor of dtype {dtype}")
    if out.shape == (rows, k):
        return out
    if out.shape != (rows * k,):
        raise ValueError(
            f"{name} has shape {tuple(out.shape)}, but must have {(rows, k)} or {(rows * k,)}"
        )
    return out.view(rows, k)


def _has_backend(backend: str, cc: int | None = None) -> bool:
    return backend in _BACKENDS


# Callers ask these of FlashInfer's function before they name a back end.
vars(top_k_varlen).update(
    has_backend=_has_backend,
    is_backend_supported=_has_backend,
    is_compute_capability_supported=lambda cc: True,
)
