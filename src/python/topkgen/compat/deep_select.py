"""DeepSelect's calls, as SGLang ships them. Results are always exact and repeatable.

DeepSelect gives up on a row with a NaN. Here it counts as -inf, and the row keeps its winners.
"""

import math

import torch

from topkgen.compat._selection import select

__all__ = ["topk", "topk_page_transform"]


def _new_rows(like: torch.Tensor, k: int, dtype: torch.dtype) -> torch.Tensor:
    """DeepSelect's callers may count on rows that are aligned to 32 bytes."""
    padding = -k % (32 // dtype.itemsize)
    rows = like.new_empty((like.shape[0], k + padding), dtype=dtype)
    return rows[:, :k] if padding else rows


def _check(input: torch.Tensor, end: torch.Tensor | None, abort_when_nan_found: bool) -> None:
    if input.dim() != 2:
        raise ValueError(f"input has {input.dim()} dimensions, but needs 2")
    if abort_when_nan_found:
        is_nan = input.isnan()
        if end is not None:
            is_nan &= torch.arange(input.shape[1], device=input.device) < end[:, None]
        torch._assert_async(~is_nan.any(), "input has a NaN, and abort_when_nan_found is set")


def _past_end(input: torch.Tensor, k: int, end: torch.Tensor | None) -> torch.Tensor:
    """The slots that no winner fills. An index cannot tell: with an offset, -1 may be one."""
    slots, width = torch.arange(k, device=input.device), input.shape[1]
    return slots >= (width if end is None else end.clamp(max=width)[:, None])


def topk(
    input: torch.Tensor,
    topk: int,
    *,
    sorted: bool = False,
    begin: torch.Tensor | None = None,
    end: torch.Tensor | None = None,
    indices_type: torch.dtype = torch.int32,
    sorted_index: bool = False,
    hint: torch.Tensor | None = None,
    output_idx: torch.Tensor | None = None,
    output_idx_offset: torch.Tensor | None = None,
    idx_oob_fill_value: int = 2147483647,
    value_oob_fill_value: float = -math.inf,
    return_value: bool = False,
    abort_when_nan_found: bool = False,
) -> tuple[torch.Tensor | None, torch.Tensor]:
    """Returns the values, or None, and the indices: ascending, or the best first if `sorted`.

    Fill values other than -1 and -inf, and `abort_when_nan_found`, take more launches.
    """
    if begin is not None:
        raise ValueError("begin must be None, as in DeepSelect: topkgen.topk has row_starts")
    if sorted and sorted_index:
        raise ValueError("sorted and sorted_index exclude each other")
    if indices_type not in (torch.int32, torch.int64):
        raise ValueError(f"indices_type is {indices_type}, but must be int32 or int64")
    _check(input, end, abort_when_nan_found)
    values = _new_rows(input, topk, input.dtype) if return_value else None
    indices = select(
        input,
        topk,
        lengths=end,
        offsets=output_idx_offset,
        order="score" if sorted else "index",
        out=_new_rows(input, topk, indices_type) if output_idx is None else output_idx,
        out_values=values,
    )
    if end is not None or topk > input.shape[1]:
        if idx_oob_fill_value != -1:
            indices[:, :topk].masked_fill_(_past_end(input, topk, end), idx_oob_fill_value)
        if values is not None and value_oob_fill_value != -math.inf:
            values.masked_fill_(_past_end(input, topk, end), value_oob_fill_value)
    return values, indices


def topk_page_transform(
    input: torch.Tensor,
    topk: int,
    *,
    page_table: torch.Tensor,
    page_size: int,
    end: torch.Tensor | None = None,
    sorted_index: bool = False,
    output_idx: torch.Tensor | None = None,
    idx_oob_fill_value: int = -1,
    abort_when_nan_found: bool = False,
) -> torch.Tensor:
    """Returns the winners' slots, by ascending index."""
    _check(input, end, abort_when_nan_found)
    slots = select(
        input,
        topk,
        lengths=end,
        page_table=page_table,
        page_size=page_size,
        out=_new_rows(input, topk, torch.int32) if output_idx is None else output_idx,
    )
    if idx_oob_fill_value != -1:
        slots[:, :topk].masked_fill_(_past_end(input, topk, end), idx_oob_fill_value)
    return slots
