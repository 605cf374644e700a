"""`torch.topk`, exact and repeatable: between equal values the low index wins."""

import math
import numbers
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

import topkgen
from topkgen import _native

__all__ = ["topk"]

_MAX_WIDTH, _MAX_ROWS = 1 << 24, 2**31 - 1
_MAX_SORTED_IN_LAUNCH = 16384  # on a GPU; past it, PyTorch's sort is the faster one
_DTYPES = frozenset((torch.float32, torch.bfloat16, torch.float16))
_HAS_CUDA = torch.version.hip is None  # ROCm's tensors also say that they are CUDA's

_Pair = tuple[torch.Tensor, torch.Tensor]

# The usual call has a few microseconds in all, so it looks up no attribute twice.
_Tensor, _int64, _Result = torch.Tensor, torch.int64, torch.return_types.topk
_is_compiling = torch.compiler.is_dynamo_compiling
_dispatch_modes = torch._C._len_torch_dispatch_stack
_under_functorch = torch._C._are_functorch_transforms_active
_under_jit_trace = torch._C._is_tracing
_select_pairs = _native.select_pairs

# Inductor's allocators skip the dispatcher, and make ordinary tensors on the current device.
_allocators = getattr(getattr(torch._C, "_dynamo", None), "guards", None)
_Allocator = Callable[[tuple[int, ...], tuple[int, ...], torch.dtype], torch.Tensor] | None
_empty_on_cpu: _Allocator = getattr(_allocators, "_empty_strided_cpu", None)
_empty_on_gpu: _Allocator = getattr(_allocators, "_empty_strided_cuda", None) if _HAS_CUDA else None
_current_gpu: Callable[[], int] = getattr(torch._C, "_cuda_getDevice", torch.cuda.current_device)


def topk(
    input: torch.Tensor,
    k: int,
    dim: int = -1,
    largest: bool = True,
    sorted: bool = True,
    *,
    out: Sequence[torch.Tensor] | None = None,
) -> torch.return_types.topk:
    """Returns the values and int64 indices of the k largest elements along `dim`, as PyTorch does.

    NaN is greater than any number. Without `sorted`, the indices ascend. Dense float32, bfloat16
    and float16 tensors on the CPU or a CUDA device are served here, and the rest by `torch.topk`.
    """
    if (
        not _is_compiling() and type(input) is _Tensor and out is None
        and type(k) is int and type(dim) is int and type(largest) is bool and type(sorted) is bool
        and (dtype := input.dtype) in _DTYPES
        and not (input.requires_grad and torch.is_grad_enabled())
        and not (_dispatch_modes() or _under_functorch() or _under_jit_trace())
        and forward_ad._current_level < 0
        and not (input.is_nested or input.is_neg())
    ):  # fmt: skip
        if input.is_cuda:
            quick = input.get_device() == _current_gpu() and k <= _MAX_SORTED_IN_LAUNCH
            empty = _empty_on_gpu if quick else None
        else:
            empty = _empty_on_cpu if input.is_cpu else None
        shape = input.shape
        dims = len(shape)
        if empty and dims and (dim == -1 or dim == dims - 1) and 0 < k <= shape[-1] <= _MAX_WIDTH:
            size: tuple[int, ...]
            strides: tuple[int, ...]
            if dims == 2:
                size, strides = (shape[0], k), (k, 1)
            else:
                size = (*shape[:-1], k)
                strides = _packed_strides(size)
            values, indices = pair = empty(size, strides, dtype), empty(size, strides, _int64)
            try:
                need = _select_pairs(input, k, largest, sorted, values, indices)
            except (BufferError, RuntimeError, ValueError):
                pass  # the long way hands it to PyTorch, or fails likewise
            else:
                if need is not None:
                    _native.SELECT_PAIRS.resume_on_tensors(need, (input, k, largest, sorted, *pair))
                return _Result(pair)
    return _any_topk(input, k, dim, largest, sorted, out)


def _packed_strides(size: tuple[int, ...]) -> tuple[int, ...]:
    strides: tuple[int, ...] = (1,)
    for extent in size[:0:-1]:
        strides = (strides[0] * (extent or 1), *strides)
    return strides


def _is_served(tensor: object) -> bool:
    return (
        isinstance(tensor, torch.Tensor)
        and type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.layout == torch.strided
        and not tensor.is_nested
        and (tensor.is_cpu or (tensor.is_cuda and _HAS_CUDA))
        and (_is_compiling() or not tensor.is_neg())
    )


def _is_integer(value: object) -> bool:
    return isinstance(value, (int, torch.SymInt, numbers.Integral)) and not isinstance(value, bool)


def _has_work(input: torch.Tensor, k: int, dim: int) -> bool:
    """Whether there is something to select, within the limits. PyTorch words every refusal."""
    if not (_is_integer(k) and _is_integer(dim) and -input.dim() <= dim < input.dim()):
        return False
    width: int = input.shape[dim]
    return bool(0 < k <= width <= _MAX_WIDTH and 0 < input.numel() // width <= _MAX_ROWS)


def _needs_gradient(tensor: torch.Tensor) -> bool:
    return bool(tensor.requires_grad and torch.is_grad_enabled())


def _can_receive(out: Any, input: torch.Tensor) -> bool:
    return (
        isinstance(out, (tuple, list))
        and len(out) == 2
        and all(_is_served(tensor) and tensor.device == input.device for tensor in out)
        and (out[0].dtype, out[1].dtype) == (input.dtype, torch.int64)
        and not (_needs_gradient(input) or _needs_gradient(out[0]))
    )


def _is_transformed() -> bool:
    """Whether forward AD, vmap or TorchScript's tracer is at work, which only PyTorch can serve."""
    return bool(
        forward_ad._current_level >= 0
        or _under_functorch()
        or (not _is_compiling() and _under_jit_trace())
    )


def _any_topk(
    input: torch.Tensor,
    k: int,
    dim: int,
    largest: bool,
    sorted: bool,
    out: Sequence[torch.Tensor] | None,
) -> torch.return_types.topk:
    if not (
        _is_served(input)
        and input.dtype in _DTYPES
        and isinstance(largest, bool)
        and isinstance(sorted, bool)
        and not _is_transformed()
        and _has_work(input, k, dim)
        and (out is None or _can_receive(out, input))
    ):
        if out is None:
            return torch.topk(input, k, dim, largest, sorted)
        return torch.topk(input, k, dim, largest, sorted, out=out)
    if not isinstance(k, (int, torch.SymInt)):
        k = int(k)
    select = _SelectWithGradient.apply if _needs_gradient(input) else _select
    values, indices = select(input, k, int(dim), largest, sorted)
    if out is not None:
        values, indices = _store(out[0], values), _store(out[1], indices)
    return torch.return_types.topk((values, indices))


def _select(input: torch.Tensor, k: int, dim: int, largest: bool, sorted: bool) -> _Pair:
    is_last = dim in (-1, input.dim() - 1)
    scores = input if is_last else input.transpose(dim, -1)
    size = (*scores.shape[:-1], k)
    values, indices = scores.new_empty(size), scores.new_empty(size, dtype=torch.int64)
    sorts_later = sorted and scores.is_cuda and k > _MAX_SORTED_IN_LAUNCH
    topkgen.topk(
        scores,
        k,
        order="score" if sorted and not sorts_later else "index",
        largest=largest,
        nan="high",
        out=indices,
        out_values=values,
    )
    if sorts_later:
        values, indices = _best_first(values, indices, largest)
    if is_last:
        return values, indices
    # Never views: autograd would forbid changing those in place.
    packed = torch.contiguous_format
    return (
        values.transpose(dim, -1).clone(memory_format=packed),
        indices.transpose(dim, -1).clone(memory_format=packed),
    )


def _best_first(values: torch.Tensor, indices: torch.Tensor, largest: bool) -> _Pair:
    # A radix sort would tell NaNs apart by their sign and payload.
    keys = values.masked_fill(values.isnan(), math.nan)
    order = keys.argsort(dim=-1, descending=largest, stable=True)
    return values.gather(-1, order), indices.gather(-1, order)


class _SelectWithGradient(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, input: torch.Tensor, k: int, dim: int, largest: bool, sorted: bool
    ) -> _Pair:
        values, indices = _select(input, k, dim, largest, sorted)
        ctx.shape, ctx.dim = input.shape, dim
        ctx.save_for_backward(indices)
        ctx.mark_non_differentiable(indices)
        return values, indices

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor, _: torch.Tensor) -> tuple[Any, ...]:
        (indices,) = ctx.saved_tensors
        spread = gradient.new_zeros(ctx.shape).scatter_(ctx.dim, indices, gradient)
        return spread, None, None, None, None


def _store(out: torch.Tensor, result: torch.Tensor) -> torch.Tensor:
    if out.shape != result.shape:
        if out.numel() > 0:
            warnings.warn(
                f"An output with one or more elements was resized from {list(out.shape)} to "
                f"{list(result.shape)}, which PyTorch deprecates: first call resize_(0) on it",
                stacklevel=4,
            )
        out.resize_(result.shape)
    return out.copy_(result)
