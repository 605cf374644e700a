"""The one way in which engines' drop-ins select, so that a plugin can put off the scoring."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

import topkgen
from topkgen._native import HAS_ANY_K

_ROW_ALIGNMENT = 256  # DeepGEMM's, on which engines' asserts rely


def row_pitch(width: int) -> int:
    return -(-width // _ROW_ALIGNMENT) * _ROW_ALIGNMENT


class DeferredLogits:
    """Stands for float32 logits on their way from an engine's scoring call to its top-k call.

    If that is a drop-in, one `index_topk` does both. Any other use computes the logits first.
    Since this is no tensor, compiled code cannot take it for one and read what was never written.

    Attributes:
        inputs: The arguments of `index_topk` that describe the queries and keys, or None if only
            `compute` may score. With a window among them, the logits hold it from column 0 on.
        options: More options for the selection, which stand for `edits`.
        edits: What the engine does to the logits in place, if they are computed.
    """

    dtype, ndim = torch.float32, 2

    def __init__(
        self,
        shape: Sequence[int],
        device: torch.device,
        compute: Callable[[], torch.Tensor],
        inputs: Mapping[str, Any] | None,
    ) -> None:
        self.shape, self.device, self.is_cuda = torch.Size(shape), device, device.type == "cuda"
        self.inputs = inputs
        self.options: dict[str, Any] = {}
        self.edits: list[Callable[[torch.Tensor], object]] = []
        self._compute = compute
        self._tensor: torch.Tensor | None = None

    @property
    def is_computed(self) -> bool:
        return self._tensor is not None

    def tensor(self) -> torch.Tensor:
        if self._tensor is None:
            self._tensor = self._compute()
        while self.edits:
            self.edits.pop(0)(self._tensor)
        self.options = {}
        return self._tensor

    def select(self, k: int, options: dict[str, Any]) -> torch.Tensor:
        options |= self.options
        if self.inputs is not None and not self.is_computed and self._can_fuse(options):
            if "row_starts" in self.inputs:
                options = self._from_row_starts(options)
            return topkgen.index_topk(k=k, **{**self.inputs, **options})
        if self._tensor is None:
            self._tensor = self._compute()
        return topkgen.topk(self._tensor, k, **options)

    def _from_row_starts(self, options: dict[str, Any]) -> dict[str, Any]:
        """The selection's lengths count: an engine may leave a row of at most k unscored."""
        options.pop("row_starts", None)
        lengths, ends = options.pop("lengths", None), options.pop("row_ends", None)
        lengths = ends if lengths is None else lengths
        return options if lengths is None else {**options, "lengths": lengths, "row_ends": None}

    def _can_fuse(self, options: Mapping[str, Any]) -> bool:
        """`index_topk` has one `row_to_batch` for both tables, and one `next_n`."""
        inputs = self.inputs or {}
        if "row_starts" in inputs:
            return options.get("row_starts") is None and options.get("seq_lens") is None
        if "key_table" not in inputs:
            return True
        next_n = inputs["q"].shape[1]
        return options.get("row_to_batch") is None and options.get("next_n", next_n) == next_n

    def dim(self) -> int:
        return self.ndim

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def stride(self, dim: int | None = None) -> Any:
        strides = (row_pitch(self.shape[1]), 1) if self._tensor is None else self._tensor.stride()
        return strides if dim is None else strides[dim]

    def element_size(self) -> int:
        return int(self.dtype.itemsize)

    def new_empty(self, size: Sequence[int], *, dtype: torch.dtype | None = None) -> torch.Tensor:
        return torch.empty(size, dtype=dtype or self.dtype, device=self.device)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.tensor(), name)

    def __getitem__(self, index: Any) -> torch.Tensor:
        return self.tensor()[index]

    @classmethod
    def __torch_function__(
        cls, function: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        args, kwargs = tree_map_only(cls, cls.tensor, (args, kwargs or {}))
        return function(*args, **kwargs)


def select(scores: Any, k: int, *, release_early: bool = False, **options: Any) -> torch.Tensor:
    """`topkgen.topk`, but like the engines' kernels it holds a PDL dependent back by default."""
    if not HAS_ANY_K and scores.is_cuda:
        options.pop("nan", None)  # only the kernels for any k rank it high
    if type(scores) is DeferredLogits:
        return scores.select(k, {**options, "release_early": release_early})
    return topkgen.topk(scores, k, release_early=release_early, **options)
