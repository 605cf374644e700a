"""Finds the stream of a call, which is the current one of its first array's library."""

from collections.abc import Iterator
from typing import Any

import tvm_ffi

from topkgen import _arrays

_DLPACK_GPUS = (2, 13)  # CUDA's own memory, and managed memory
_LEGACY_STREAM = 1  # CUDA's other name for the null stream


def _gpu_of(exported: Any) -> int | None:
    if isinstance(exported, tvm_ffi.Tensor):
        device = exported.device
        return int(device.index) if device.dlpack_device_type() in _DLPACK_GPUS else None
    return int(exported.get_device()) if _arrays.is_torch(exported) and exported.is_cuda else None


def _stream_of(name: str, array: Any, gpu: int) -> int:
    if _arrays.is_torch(array):
        stream = _arrays.torch.cuda.current_stream(gpu).cuda_stream
    elif cupy := _arrays.library_of(array, "cupy"):
        stream = cupy.cuda.get_current_stream(array.device.id).ptr
    elif not (stream := tvm_ffi.get_raw_stream(tvm_ffi.device("cuda", gpu))):
        raise ValueError(
            f"{name} is a {type(array).__name__} on a GPU, and its stream is unknown: pass a "
            "PyTorch or CuPy array, or name its stream with tvm_ffi.use_raw_stream "
            f"({_LEGACY_STREAM} is the null stream)"
        )
    return 0 if stream == _LEGACY_STREAM else int(stream)


def shared_by(arrays: Iterator[tuple[str, Any, Any]]) -> int | None:
    """None on the CPU. Each array comes with its name and its export, and the first leads."""
    lead_name, lead, exported = next(arrays)
    gpu = _gpu_of(exported)
    if gpu is None:
        return None
    stream = _stream_of(lead_name, lead, gpu)
    for name, array, exported in arrays:
        # Users of these two order their streams themselves; other libraries hide theirs.
        if array is None or _arrays.is_torch(array) or _arrays.library_of(array, "cupy"):
            continue
        if _gpu_of(exported) != gpu:  # the binding names it
            continue
        if (other := _stream_of(name, array, gpu)) != stream:
            raise ValueError(
                f"{name} is a {type(array).__name__} on stream {other:#x}, but {lead_name} is on "
                f"stream {stream:#x}: make one stream current in both libraries"
            )
    return stream
