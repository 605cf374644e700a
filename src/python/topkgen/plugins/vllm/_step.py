"""What the plugin remembers during one forward pass.

It lives in vLLM's forward context. So each micro-batch and each draft has its own, and nothing is
left over for a later step.
"""

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch


@dataclass(slots=True)
class Step:
    """`metadata` and `layers` are vLLM's, by layer name.

    Attributes:
        may_defer: Whether the running indexer gives its logits to the selection alone.
        folding_for: The cache name of the running indexer, if its selection is final.
        selected: The last such selection, until it is translated.
    """

    metadata: dict[str, Any]
    layers: dict[str, Any]
    may_defer: bool = False
    folding_for: str | None = None
    selected: Any = None


@functools.cache
def vllm_module(name: str) -> ModuleType:
    return importlib.import_module(f"vllm.{name}")


def is_captured(array: torch.Tensor) -> bool:
    return bool(array.is_cuda and torch.cuda.is_current_stream_capturing())


def current() -> Step | None:
    """None in a profiling run, under a tracer, and outside a model."""
    if torch.compiler.is_compiling():
        return None
    contexts = vllm_module("forward_context")
    if not contexts.is_forward_context_available():
        return None
    context = contexts.get_forward_context()
    if not isinstance(context.attn_metadata, dict):
        return None
    step: Step | None = getattr(context, "topkgen_step", None)
    if step is None or step.metadata is not context.attn_metadata:
        step = context.topkgen_step = Step(context.attn_metadata, context.no_compile_layers)
    return step


def around_indexer(original: Callable[..., Any], *, folds: bool) -> Callable[..., Any]:
    """Tells the scoring and the selection what an indexer will do with their results."""
    names = original.__code__.co_varnames[: original.__code__.co_argcount]
    name_of = vllm_module("utils.torch_utils")._resolve_layer_name

    @functools.wraps(original)
    def indexer(*args: Any, **kwargs: Any) -> Any:
        if (step := current()) is None:
            return original(*args, **kwargs)
        given = dict(zip(names, args, strict=False), **kwargs)
        # DCP's merge reads the logits, and then rewrites the indices.
        is_whole = given.get("dcp_world_size", 1) == 1
        step.may_defer = is_whole and given.get("candidate_blocks") is None
        step.selected = None
        if folds and is_whole and not given["use_pcp"]:
            step.folding_for = name_of(given["k_cache_prefix"])
        try:
            return original(*args, **kwargs)
        finally:
            step.may_defer, step.folding_for = False, None

    return indexer
