"""Copies of inputs that no kernel can read in place. The binding asks for each one it needs.

The array's own library makes them, on the call's stream and without looking at any value from the
host. A `call` is its arguments by name, with the array that decides the device first.
"""

import contextlib
import math
import operator
from collections.abc import Mapping
from typing import Any

from topkgen import _arrays
from topkgen._arrays import keep_if_captured as _kept

_LEAST, _MOST = -(2**31), 2**31 - 1

# Nothing clamps these, so an entry outside int32 becomes one that translates to a negative number.
_IN_PLACE_OF_TOO_WIDE = {"offsets": _LEAST, "page_table": -1}
_MAY_REPEAT_A_ROW = ("scores", "page_table")


def _is_int64(library: Any, array: Any) -> bool:
    return bool(array.dtype == library.int64)


def _device_of(library: Any, array: Any) -> Any:
    """A context in which the library works on the device of `array`."""
    return array.device if library.__name__ == "cupy" else contextlib.nullcontext()


def _packed(array: Any, dtype: Any) -> Any:
    if _arrays.is_torch(array):
        return array.detach().to(dtype, copy=True, memory_format=_arrays.torch.contiguous_format)
    return _kept(array.astype(dtype, order="C"))


def _repeats_a_row(array: Any) -> bool:
    strides = array.stride() if _arrays.is_torch(array) else array.strides
    return len(strides) == 2 and strides[0] == 0


def _within_int32(library: Any, name: str, array: Any, call: Mapping[str, Any]) -> Any:
    if name == "token_lens":
        # Only the remainder counts. The binding is about to refuse any other pool_size.
        pool_size = call["pool_size"]
        if hasattr(pool_size, "__index__") and 0 < pool_size <= _MOST:
            return _kept(_kept(array.clip(0, None)) % operator.index(pool_size))
    saturated = _kept(array.clip(_LEAST, _MOST))
    if name not in _IN_PLACE_OF_TOO_WIDE:
        return saturated
    return _kept(library.where(_kept(saturated == array), array, _IN_PLACE_OF_TOO_WIDE[name]))


def _lead(call: Mapping[str, Any]) -> Any:
    return next(iter(call.values()))


def readable(name: str, call: Mapping[str, Any]) -> Any:
    """The argument of that name as exported scratch: packed, and in int32 if it was int64."""
    array = call[name]
    library = _arrays.copier(array, _lead(call))
    if library is None:
        wanted = "have contiguous rows" if name == "scores" else "be contiguous int32"
        raise ValueError(
            f"{name} must {wanted}, since this call cannot copy a {type(array).__name__}"
        )
    if array.ndim == 0:
        array = array.reshape(1)  # NumPy's arithmetic would make it a scalar
    source = array[:1] if name in _MAY_REPEAT_A_ROW and _repeats_a_row(array) else array
    with _device_of(library, array):
        if name != "scores" and _is_int64(library, array):
            copy = _packed(_within_int32(library, name, source, call), library.int32)
        else:
            copy = _packed(source, array.dtype)
    if source is not array:
        copy = library.broadcast_to(copy, array.shape)
    return _arrays.export(name, copy, written=False)


def aligned(name: str, array: Any, lead: Any) -> Any:
    """Exported scratch that holds `array`, at the alignment of a new allocation."""
    library = _arrays.copier(array, lead)
    if library is None:
        raise ValueError(f"{name} is not aligned to 16 bytes: pass a copy")
    with _device_of(library, array):
        return _arrays.export(name, _packed(array, array.dtype), written=False)


def has_wide_offsets(call: Mapping[str, Any]) -> bool:
    """Whether the call is sound, and its offsets and `out` are both int64: see `add_offsets`."""
    offsets, out, counts = call["offsets"], call["out"], call["out_counts"]
    library = _arrays.copier(offsets, _lead(call))
    others = [out] if counts is None else [out, counts]
    return (
        library is not None
        and all(_arrays.copier(other, _lead(call)) is library for other in others)
        and _is_int64(library, offsets)
        and _is_int64(library, out)
        and call["page_table"] is None
        and getattr(offsets, "device", None) == getattr(out, "device", None)
        and math.prod(offsets.shape) == math.prod(out.shape[:-1])
    )


def snapshot(array: Any, lead: Any) -> Any:
    """A copy to read after the call, whose outputs may lie over `array`."""
    with _device_of(_arrays.copier(array, lead), array):
        return _packed(array, array.dtype)


def add_offsets(offsets: Any, call: Mapping[str, Any]) -> None:
    """Translates after a call that was made without its offsets, so that all 64 bits count."""
    library = _arrays.copier(call["out"], _lead(call))
    columns = _arrays.columns(call["k"], call["pool_size"], call["token_lens"] is not None)
    out, counts = call["out"][..., :columns], call["out_counts"]
    with _device_of(library, out):
        offsets = offsets.reshape(*out.shape[:-1], 1)
        out += _kept(library.where(_kept(out >= 0), offsets, 0))
        if counts is not None:
            counts[...] = _kept(_kept(out != -1).sum(-1)).reshape(counts.shape)
