"""`torch.topk`, exact and repeatable: between equal values the low index wins."""

import functools
import math
import numbers
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

import topkgen
from topkgen import _native, _tensors
from topkgen._api import Ties

__all__ = ["topk"]

_MAX_WIDTH, _MAX_ROWS = 1 << 24, 2**31 - 1
_MAX_SORTED_IN_LAUNCH = 16384  # on a GPU; past it, PyTorch's sort is the faster one
_DTYPES = frozenset((torch.float32, torch.bfloat16, torch.float16))
_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_HAS_CUDA = torch.version.hip is None  # ROCm's tensors also say that they are CUDA's


_Pair = tuple[torch.Tensor, torch.Tensor]

# The usual call has a few microseconds in all, so these are looked up once.
_Tensor, _int64, _Result = torch.Tensor, torch.int64, torch.return_types.topk
_OutResult = torch.return_types.topk_out  # type: ignore[attr-defined, unused-ignore]
_is_compiling, _dispatch_modes = _tensors.is_compiling, _tensors.dispatch_modes
_under_functorch, _function_modes = _tensors.under_functorch, _tensors.function_modes
_select_pairs, _mark_written = _native.select_pairs, _tensors.mark_written

# Inductor's allocators skip the dispatcher, and make ordinary tensors on the current device.
_allocators = getattr(getattr(torch._C, "_dynamo", None), "guards", None)
_Allocator = Callable[[tuple[int, ...], tuple[int, ...], torch.dtype], torch.Tensor] | None
_empty_on_cpu: _Allocator = getattr(_allocators, "_empty_strided_cpu", None)
_empty_on_gpu: _Allocator = getattr(_allocators, "_empty_strided_cuda", None) if _HAS_CUDA else None
_current_gpu: Callable[[], int] = getattr(torch._C, "_cuda_getDevice", torch.cuda.current_device)
_gpu_count = functools.cache(torch.cuda.device_count)  # asked once CUDA runs, when it is final
_has_one_gpu = False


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
    # The usual eager call is written out here: each function, PyTorch's too, shows in its time.
    if (
        not _is_compiling() and type(input) is _Tensor and (dtype := input.dtype) in _DTYPES
        and type(k) is type(dim) is int and type(largest) is type(sorted) is bool
        and not (_dispatch_modes() or _under_functorch() or input.is_neg())
        and not (_function_modes() and _tensors.under_pre_dispatch())
        and forward_ad._current_level < 0
    ):  # fmt: skip
        try:
            shape = input.shape
            dims, width = len(shape), shape[-1]  # TorchScript's tracer makes the width a tensor
            if not input.is_cuda:
                empty = _empty_on_cpu if input.is_cpu else None
            elif k > _MAX_SORTED_IN_LAUNCH and sorted:
                empty = None
            else:
                empty = _empty_on_gpu if _has_one_gpu or _is_on_current_gpu(input) else None
            if empty and type(width) is int and 0 < k <= width and (dim == -1 or dim == dims - 1):
                size, strides = ((shape[0], k), (k, 1)) if dims == 2 else _packed(shape, k)
                if out is None:
                    values, indices = empty(size, strides, dtype), empty(size, strides, _int64)
                else:
                    values, indices = _fitting(out, input, size)
                if (need := _select_pairs(input, k, largest, sorted, values, indices)) is not None:
                    args = (input, k, largest, sorted, values, indices)
                    _native.SELECT_PAIRS.resume_on_tensors(need, args)
                if out is not None:
                    _mark_written((values, indices))
                    return _OutResult((values, indices))
                if input.requires_grad and torch.is_grad_enabled():
                    values = _WithGradient.apply(input, dim, (values, indices))
                return _Result((values, indices))
        except (BufferError, IndexError, RuntimeError, ValueError):
            pass  # such as a nested, sparse or 0-d input, or a strided `out`; a real fault recurs
    return _any_topk(input, k, dim, largest, sorted, out)


def _is_on_current_gpu(input: torch.Tensor) -> bool:
    global _has_one_gpu
    _has_one_gpu = _gpu_count() == 1
    return bool(input.get_device() == _current_gpu())


def _fitting(out: Any, input: torch.Tensor, size: tuple[int, ...]) -> _Pair:
    if not (_can_receive(out, input) and out[0].shape == size == out[1].shape):
        raise ValueError("out cannot be written as it is")
    return out[0], out[1]


@functools.lru_cache(maxsize=64)
def _packed(shape: torch.Size, k: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The size and strides of an output."""
    size = (*shape[:-1], k)
    strides: tuple[int, ...] = (1,)
    for extent in size[:0:-1]:
        strides = (strides[0] * (extent or 1), *strides)
    return size, strides


def _is_served(tensor: Any) -> bool:
    return bool(
        type(tensor) in _PLAIN_TYPES
        and tensor.layout == torch.strided
        and not tensor.is_nested
        and (tensor.is_cpu or (tensor.is_cuda and _HAS_CUDA))
        and (_is_compiling() or not tensor.is_neg())
    )


def _is_integer(value: object) -> bool:
    return isinstance(value, (int, torch.SymInt, numbers.Integral)) and not isinstance(value, bool)


def _is_known(fact: bool) -> bool:
    """Whether it holds. A compiled graph cannot ask that of a size that depends on data."""
    if not _is_compiling():
        return bool(fact)
    return bool(getattr(torch.fx.experimental.symbolic_shapes, "guard_or_false", bool)(fact))


def _has_work(input: torch.Tensor, k: int, dim: int) -> bool:
    """Whether there is something to select, within the limits. PyTorch words every refusal."""
    if not (_is_integer(k) and _is_integer(dim) and -input.dim() <= dim < input.dim()):
        return False
    width: int = input.shape[dim]
    if not (_is_known(k > 0) and _is_known(k <= width) and _is_known(width <= _MAX_WIDTH)):
        return False
    rows = input.numel() // width
    return not (_is_known(rows == 0) or _is_known(rows > _MAX_ROWS))


def _needs_gradient(tensor: torch.Tensor) -> bool:
    return bool(tensor.requires_grad and torch.is_grad_enabled())


def _can_receive(out: Any, input: torch.Tensor) -> bool:
    if not (isinstance(out, (tuple, list)) and len(out) == 2):
        return False
    values, indices = out
    return bool(
        _is_served(values)
        and _is_served(indices)
        and values.device == indices.device == input.device
        and (values.dtype, indices.dtype) == (input.dtype, _int64)
        and not (_needs_gradient(input) or _needs_gradient(values))
    )


def _is_transformed() -> bool:
    """Whether forward AD, vmap or TorchScript's tracer is at work, which only PyTorch can serve."""
    return bool(
        forward_ad._current_level >= 0
        or _under_functorch()
        or (not _is_compiling() and _tensors.under_jit_trace())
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
    values, indices = _select_with_gradient(input, k, int(dim), largest, sorted)
    if out is not None:
        return _OutResult((_store(out[0], values), _store(out[1], indices)))
    return torch.return_types.topk((values, indices))


def _select_with_gradient(
    input: torch.Tensor, k: int, dim: int, largest: bool, sorted: bool, ties: Ties = "low"
) -> _Pair:
    """Whichever index wins a tie, equal values are listed by ascending index."""
    values, indices = _select(input.detach(), k, dim, largest, sorted, ties)
    if _needs_gradient(input):
        if _tensors.is_traced():  # a graph would lose the Function, or take its result for a view
            values = input.gather(dim, indices)
        elif not torch.is_inference_mode_enabled():
            values = _WithGradient.apply(input, dim, (values, indices))
    return values, indices


def _select(
    input: torch.Tensor, k: int, dim: int, largest: bool, sorted: bool, ties: Ties
) -> _Pair:
    is_last = dim in (-1, input.dim() - 1)
    scores = input if is_last else input.transpose(dim, -1)
    size = (*scores.shape[:-1], k)
    values, indices = scores.new_empty(size), scores.new_empty(size, dtype=torch.int64)
    sorts_later = sorted and (ties == "high" or (scores.is_cuda and k > _MAX_SORTED_IN_LAUNCH))
    topkgen.topk(
        scores,
        k,
        order="score" if sorted and not sorts_later else "index",
        largest=largest,
        nan="high",
        ties=ties,
        out=indices,
        out_values=values,
        release_early=False,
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


class _WithGradient(torch.autograd.Function):  # type: ignore[misc, unused-ignore]
    """Ties selected values to their input. Within a tuple, autograd takes them for new tensors."""

    @staticmethod
    def forward(ctx: Any, input: torch.Tensor, dim: int, pair: _Pair) -> torch.Tensor:
        ctx.shape, ctx.dim = input.shape, dim
        ctx.save_for_backward(pair[1])
        return pair[0]

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        (indices,) = ctx.saved_tensors
        return gradient.new_zeros(ctx.shape).scatter_(ctx.dim, indices, gradient), None, None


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
