"""Calls into the compiled binding, which checks every argument."""

import operator
import os
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import tvm_ffi

from topkgen import _arrays, _copies, _streams

if _arrays.torch is not None:
    from topkgen._tensors import is_negated, mark_written

_NEEDS_HANDLE, _NEEDS_ALIGNED_SCALES, _NEEDS_COPY = -1, -2, -3
_SETTINGS = {None: 0, False: 1, True: 2}  # TOPKGEN_PDL_* and TOPKGEN_SHARED_GPU_*

_binding = tvm_ffi.load_module(os.path.join(os.path.dirname(__file__), "_binding.so"))
_handles_lock = threading.Lock()
_options: list[object] = [1, _SETTINGS[None], None, _SETTINGS[None]]


def _renew_lock() -> None:
    """A child may inherit it locked, by a thread that the child does not have."""
    global _handles_lock
    _handles_lock = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)

version: Callable[[], str] = _binding["version"]
describe: Callable[[int], str] = _binding["describe"]
HAS_ANY_K = bool(_binding["has_any_k"]())
select_usual: Callable[..., int | None] = _binding["select_usual"]
select_pairs: Callable[..., int | None] = _binding["select_pairs"]


class Call:
    """A function of the binding. `parameters` are in the C code's order, as PyTorch declares them.

    Its first argument decides the device.
    """

    def __init__(self, function: Callable[..., int | None], parameters: Sequence[str]) -> None:
        self.parameters = parameters
        self._function = function
        self.names = [parameter.partition("=")[0].split()[-1] for parameter in parameters]
        self._array_slots = [
            (at, self.names[at], "!" in parameter)
            for at, parameter in enumerate(parameters)
            if parameter.startswith("Tensor")
        ]
        self._arrays_in = operator.itemgetter(*(at for at, _, _ in self._array_slots))
        self.outputs = [at for at, _, written in self._array_slots if written]
        self._numbers = [
            at for at, text in enumerate(parameters) if text.startswith(("int", "SymInt"))
        ]
        self._switches = [at for at, text in enumerate(parameters) if text.startswith("bool")]

    def with_plain_numbers(self, args: Sequence[Any]) -> list[Any]:
        """An op would read a tensor in a number's place, and a trace would keep that value."""
        plain = list(args)
        for at in self._numbers:
            if _arrays.is_torch(args[at]):
                raise TypeError(
                    f"{self.names[at]} must be an integer, but is a tensor, as is any size under "
                    "torch.jit.trace: convert it with int()"
                )
            if isinstance(args[at], _arrays.TRACED_NUMBER):
                plain[at] = operator.index(args[at].item())
        return plain

    def run(self, args: Sequence[Any]) -> None:
        """Calls with arrays of any library."""
        exported = list(args)
        for at, name, written in self._array_slots:
            if args[at] is not None:
                exported[at] = _arrays.export(name, args[at], written=written)
        for at in self._switches:
            exported[at] = _arrays.plain_bool(args[at])
        stream = None
        if not _arrays.library_of(args[0], "numpy"):
            arrays = ((name, args[at], exported[at]) for at, name, _ in self._array_slots)
            stream = _streams.shared_by(arrays)
        exported.append(stream)
        self._supply(self._function(*exported), args, exported)
        for at in self.outputs:
            if args[at] is not None and _arrays.is_torch(args[at]):
                mark_written((args[at],))

    def run_on_tensors(self, args: Sequence[Any]) -> None:
        """The quick way for PyTorch, whose tensors and stream tvm_ffi reads by itself."""
        outputs = []
        try:
            for array in self._arrays_in(args):
                if array is not None and is_negated(array):
                    raise BufferError  # as DLPack should, since it has no such bit
            for at in self.outputs:
                if (array := args[at]) is not None:
                    if array.requires_grad:
                        _arrays.check_written(self.names[at], array)
                    outputs.append(array)
            need = self._function(*args)
        except (BufferError, TypeError):
            pass  # a value needs help, or an error that names it
        except RuntimeError:
            for at, name, _ in self._array_slots:
                _arrays.check_tensor(name, args[at])
            raise
        else:
            if need is not None:
                self.resume_on_tensors(need, args)
            mark_written(outputs)
            return
        self.run(args)

    def resume_on_tensors(self, need: int, args: Sequence[Any]) -> None:
        """Completes a call that asked for a handle, a copy or a workspace."""
        self._supply(need, args, [*args, None])

    def _supply(self, need: int | None, given: Sequence[Any], args: list[Any]) -> None:
        """Repeats the call, whose `args` end with its stream, until it needs nothing more."""
        met, wide_offsets = set(), None
        while need is not None:
            if need in met and need != _NEEDS_HANDLE:  # configure() may drop a handle at any time
                raise RuntimeError("an array's library made a copy that is not packed and aligned")
            met.add(need)
            at = _NEEDS_COPY - need
            if at < 0:
                self._provide(need, given, args)
            elif self.names[at] == "offsets" and _copies.has_wide_offsets(self._by_name(given)):
                args[at], wide_offsets = None, _copies.snapshot(given[at], given[0])
            else:
                args[at] = _copies.readable(self.names[at], self._by_name(given))
            need = self._function(*args)
        if wide_offsets is not None:
            _copies.add_offsets(wide_offsets, self._by_name(given))

    def _by_name(self, given: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self.names, given, strict=True))

    def _provide(self, need: int, given: Sequence[Any], args: list[Any]) -> None:
        if need == _NEEDS_HANDLE:
            _open(args[0])
        else:
            args.append(_arrays.new_workspace(given[0], need))


class IndexCall(Call):
    """A call of the indexer. Its arrays may be fp8, and its workspace is a parameter."""

    _WEIGHTS, _KEY_SCALES, _WORKSPACE = 2, 3, 6

    def __init__(self, name: str, own: Sequence[str], options: Sequence[str]) -> None:
        inputs = ("Tensor q", "Tensor keys", "Tensor weights")
        keys = ("Tensor? key_scales=None", "Tensor? key_table=None")
        # The shape of q may give next_n.
        options = ["int? next_n=None" if " next_n=" in option else option for option in options]
        super().__init__(_binding[name], (*inputs, *keys, *own, *options))

    def run(self, args: Sequence[Any]) -> None:
        q, keys, *others = args
        super().run((_arrays.fp8_as_bits("q", q), _arrays.fp8_as_bits("keys", keys), *others))

    def _provide(self, need: int, given: Sequence[Any], args: list[Any]) -> None:
        q = given[0]
        if need == _NEEDS_HANDLE:
            _open(args[self._WEIGHTS])  # unlike q, always a matrix
        elif need == _NEEDS_ALIGNED_SCALES:
            args[self._KEY_SCALES] = _copies.aligned("key_scales", given[self._KEY_SCALES], q)
        elif (workspace := _arrays.new_workspace(q, need)) is not None:
            args[self._WORKSPACE] = workspace
        else:
            raise TypeError(
                f"workspace is needed, at best of {need} bytes, since q is a "
                f"{type(q).__name__} and not a PyTorch, NumPy or CuPy array"
            )


_OPTIONS: list[str] = _binding["declare"](False).splitlines()
_WINDOW: list[str] = _binding["declare"](True).splitlines()

SELECT = Call(_binding["select"], ("Tensor scores", "SymInt k", *_OPTIONS))
_PAIRS = ("bool largest", "bool sorted", "Tensor(a!) values", "Tensor(b!) indices")
SELECT_PAIRS = Call(select_pairs, ("Tensor scores", "SymInt k", *_PAIRS))
PLAN = Call(
    _binding["plan"],
    ("Tensor(a!) out", "SymInt k", *_WINDOW[:6], "SymInt width", "str dtype", *_WINDOW[6:]),
)
INDEX_SCORES = IndexCall(
    "index_scores",
    ("Tensor? row_to_batch=None", "Tensor(a!) out"),
    (*_WINDOW, "bool release_early=True"),
)
INDEX_TOPK = IndexCall("index_topk", ("SymInt k", "Tensor(w!)? workspace=None"), _OPTIONS)


def _open(array: Any) -> None:
    with _handles_lock:
        warning = _binding["open"](array, *_options)
    if warning:
        warnings.warn(f"topkgen: {warning}", RuntimeWarning, stacklevel=1)


def share_gpu() -> bool:
    """Turns `shared_gpu` on unless the user has set it either way, and says whether it did."""
    with _handles_lock:
        if _options[3] != _SETTINGS[None] or os.environ.get("TOPKGEN_SHARED_GPU"):
            return False
        _options[3] = _SETTINGS[True]
        _binding["forget"]()
    return True


def configure(
    *,
    cpu_threads: int = 1,
    pdl: bool | None = None,
    table: str | os.PathLike[str] | None = None,
    shared_gpu: bool | None = None,
) -> None:
    """Sets how later calls run, in every thread. No setting changes a result.

    Call it once, at start-up: each GPU loads its kernels again, and keeps the old ones for
    graphs already captured. A setting that is left out returns to its default.

    Args:
        cpu_threads: Threads that share the rows of a call on the CPU. They stay between calls,
            until they have had no work for a second.
        pdl: Whether to use programmatic dependent launch; None leaves it to the tuning table.
        table: A file from `topkgen tune`; None means $TOPKGEN_TABLE, else the built-in table.
        shared_gpu: Whether to take only routes that can finish beside a kernel that holds up to
            64 SMs; where there are at most 64, fewer than half of them. None means
            $TOPKGEN_SHARED_GPU, else off.
    """
    if not isinstance(cpu_threads, int) or not 1 <= cpu_threads < 2**31:
        raise ValueError(f"cpu_threads is {cpu_threads!r}, but must be a positive integer")
    for name, setting in (("pdl", pdl), ("shared_gpu", shared_gpu)):
        if setting not in (None, False, True):
            raise ValueError(f"{name} is {setting!r}, but must be True, False or None")
    path = None if table is None else os.path.abspath(table)
    if path is not None and not os.path.isfile(path):
        raise FileNotFoundError(f"table {path} is not a file")
    with _handles_lock:
        _options[:] = int(cpu_threads), _SETTINGS[pdl], path, _SETTINGS[shared_gpu]
        _binding["forget"]()
