"""Hooks for what an assignment cannot replace."""

import hashlib
import importlib.machinery
import mmap
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from topkgen.compat.torch import topk
from topkgen.plugins import _source
from topkgen.plugins._engine import Hook
from topkgen.plugins.vllm import _step

_libraries: list[torch.library.Library] = []  # a kernel stays registered while its library lives


def _override(namespace: str, name: str, function: Any, *keys: str) -> None:
    _libraries.append(library := torch.library.Library(namespace, "IMPL"))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for key in keys:
            library.impl(name, function, key, allow_override=True)


def schema_in(module: str, name: str) -> str | None:
    """Reads an op's schema from an extension's file, since loading it takes a CUDA driver."""
    package, stem = module.split(".")
    folder = _source.folder_of(package)
    for suffix in importlib.machinery.EXTENSION_SUFFIXES if folder else ():
        path = folder and folder / f"{stem}{suffix}"
        if path and path.is_file() and path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
                start = data.find(f"\0{name}(Tensor".encode()) + 1
                return data[start : data.find(b"\0", start)].decode() if start else None
    return None


@dataclass(frozen=True)
class CompiledOp(Hook):
    """An op of `torch.ops._C`, with its schema's digest. If `is_optional`, some builds lack it."""

    is_optional: bool = False

    def __str__(self) -> str:
        return f"torch.ops._C.{self.name}"

    def mismatches(self) -> Iterator[str]:
        if (schema := schema_in(self.module, self.name)) is None:
            if not self.is_optional:
                yield f"{self} is missing from {self.module}"
        elif hashlib.sha256(schema.encode()).hexdigest()[:12] != self.digest:
            yield f"{self} has a new schema, {schema}"

    def apply(self, module: ModuleType) -> None:
        if not self.is_optional or hasattr(torch.ops._C, self.name):
            _override("_C", self.name, self.function, "CUDA", "CPU")


@dataclass(frozen=True)
class IndexerFunction(Hook):
    """One that scores and then selects. If `is_op`, it is also the kernel of `torch.ops.vllm`'s."""

    folds: bool = False
    is_op: bool = False

    def apply(self, module: ModuleType) -> None:
        # A breakable graph replays only what lies inside this decorator.
        inner = getattr(module, self.name).__wrapped__
        new = module.eager_break_during_capture(_step.around_indexer(inner, folds=self.folds))
        Hook(self.module, self.name, new).apply(module)
        if self.is_op:
            _override("vllm", self.name, new, module.current_platform.dispatch_key)


class _OurTopk(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return (topk if function is torch.Tensor.topk else function)(*args, **(kwargs or {}))


def with_our_topk(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    with _OurTopk():
        return original(*args, **kwargs)
