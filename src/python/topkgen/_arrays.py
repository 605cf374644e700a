"""What differs between array libraries: allocating results and scratch, and export."""

import math
import sys
from types import SimpleNamespace
from typing import Any

import tvm_ffi

_NO_SYNC = -1  # DLPack's stream argument: we launch on the producer's own stream
_MAX_COLUMNS = 1 << 24
_IMMUTABLE = {"jax": "JAX", "jaxlib": "JAX", "tensorflow": "TensorFlow"}  # by top module

# tvm_ffi imports PyTorch wherever it is installed.
torch: Any = sys.modules.get("torch")
_NOT_INTEGERS = (float,) if torch is None else (float, torch.Tensor)
# What NumPy's integers are to torch.compile, which must not read sys.modules: compiling changes it.
TRACED_NUMBER: Any = getattr(sys.modules.get("numpy"), "ndarray", ())

_captured_scratch: list[Any] = []


def is_torch(array: object) -> bool:
    return torch is not None and isinstance(array, torch.Tensor)


def library_of(array: object, name: str) -> Any:
    """The module called `name` if `array` is its ndarray; it is never imported here."""
    module = sys.modules.get(name)
    return module if module is not None and isinstance(array, module.ndarray) else None


def plain_bool(value: Any) -> Any:
    """tvm_ffi converts NumPy's integers, but not its booleans."""
    numpy = sys.modules.get("numpy")
    return bool(value) if numpy is not None and isinstance(value, numpy.bool_) else value


def columns(k: int, pool_size: int | None, has_tail: bool) -> int:
    """The output's width, or 0 for arguments that the binding is about to refuse."""
    pool = 1 if pool_size is None else pool_size
    if isinstance(k, _NOT_INTEGERS) or isinstance(pool, _NOT_INTEGERS):
        return 0
    try:
        valid = k > 0 and 0 < int(k) * int(pool) <= _MAX_COLUMNS
    except (TypeError, ValueError):
        return 0
    return int(k) * int(pool) + (int(pool) - 1 if has_tail else 0) if valid else 0


def new_ints(like: Any, shape: tuple[int, ...]) -> Any:
    """Uninitialised int32 from the allocator of `like`, or None if its library is unknown."""
    if is_torch(like):
        return torch.empty(shape, dtype=torch.int32, device=like.device)
    if numpy := library_of(like, "numpy"):
        return numpy.empty(shape, "int32")
    if cupy := library_of(like, "cupy"):
        with like.device:
            return cupy.empty(shape, "int32")
    return None


def new_scores(like: Any, shape: tuple[int, ...]) -> Any:
    """As `new_ints`, but float32 and filled with -inf."""
    if is_torch(like):
        return torch.full(shape, -math.inf, dtype=torch.float32, device=like.device)
    if numpy := library_of(like, "numpy"):
        return numpy.full(shape, -math.inf, "float32")
    if cupy := library_of(like, "cupy"):
        with like.device:
            return cupy.full(shape, -math.inf, "float32")
    return None


def fp8_as_bits(name: str, value: Any) -> Any:
    """A uint8 view of an array of ml_dtypes' e4m3, which most NumPy releases cannot export."""
    if not (library_of(value, "numpy") or library_of(value, "cupy")):
        return value
    scalar = value.dtype.type
    if scalar.__module__ != "ml_dtypes":
        return value
    if scalar.__name__ != "float8_e4m3fn":
        raise TypeError(f"{name} is {value.dtype}, but must be float8_e4m3fn, or its bits as uint8")
    return value.view("uint8")


def check_tensor(name: str, value: Any) -> None:
    """PyTorch's own refusal to export a tensor would not say which one."""
    if is_torch(value) and (value.is_meta or value.layout != torch.strided):
        raise TypeError(f"{name} must be a dense tensor on the CPU or a GPU") from None


def check_written(name: str, value: Any) -> None:
    """Refuses an output that DLPack would export, but whose library would misread it afterwards."""
    if not is_torch(value):
        if library := _IMMUTABLE.get(type(value).__module__.partition(".")[0]):
            raise TypeError(
                f"{name} is a {library} array, which is immutable: "
                "pass a PyTorch, NumPy or CuPy array"
            )
    elif value.is_neg():
        raise ValueError(f"{name} has PyTorch's negative bit: pass {name}.resolve_neg()")
    elif value.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            f"{name} requires grad, but autograd cannot follow a write to it: pass {name}.detach()"
        )


def export(name: str, value: Any, *, written: bool) -> Any:
    """An argument in a form that tvm_ffi takes without a wait."""
    check_tensor(name, value)
    if written:
        check_written(name, value)
    if is_torch(value):
        return value.resolve_neg()
    if not hasattr(value, "__dlpack__"):
        return value
    numpy = library_of(value, "numpy")
    if numpy and type(value) is not numpy.ndarray and numpy.ma.is_masked(value):
        remedy = f"{name}.data" if written else f"{name}.filled(...)"
        raise ValueError(f"{name} has masked entries, but a mask is not read: pass {remedy}")
    if numpy and not written and not value.flags.aligned:
        value = value.copy()  # such as a field of packed records, which DLPack cannot describe
    if numpy and not value.flags.writeable:
        if written:
            raise ValueError(f"{name} is read-only")
        # The DLPack version that tvm_ffi asks for cannot describe a read-only array.
        interface = dict(value.__array_interface__)
        interface["data"] = (interface["data"][0], False)
        value = numpy.asarray(SimpleNamespace(__array_interface__=interface, owner=value))
    try:
        on_gpu = library_of(value, "cupy") is not None
        capsule = value.__dlpack__(stream=_NO_SYNC) if on_gpu else value.__dlpack__()
    except (BufferError, TypeError) as error:
        raise TypeError(f"{name} cannot be read in place: {error}") from None
    return tvm_ffi.from_dlpack(capsule)


def keep_if_captured(array: Any) -> Any:
    """Returns a new array, or None, that may then be dropped once its launch is queued.

    Both GPU libraries reuse freed memory in stream order. PyTorch also sets aside what a graph has
    captured; CuPy would hand it out again, for the next replay to overwrite.
    """
    if cupy := library_of(array, "cupy"):
        stream = cupy.cuda.get_current_stream(array.device.id)
        if stream.ptr and stream.is_capturing():
            _captured_scratch.append(array)
    return array


def new_workspace(like: Any, size: int) -> Any:
    """Exported scratch of `size` bytes, or None if the library of `like` is unknown."""
    array = new_ints(like, ((size + 3) // 4,))
    return array if is_torch(array) else export("workspace", keep_if_captured(array), written=True)


def copier(array: Any, lead: Any) -> Any:
    """The library that can copy `array`, or None: on a GPU it must use the stream of `lead`."""
    if is_torch(array):
        return torch if array.is_cpu or is_torch(lead) else None
    return library_of(array, "numpy") or (library_of(lead, "cupy") and library_of(array, "cupy"))
