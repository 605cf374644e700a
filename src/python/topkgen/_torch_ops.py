"""The PyTorch custom ops, which tracing records in place of a direct call."""

import ast
from collections.abc import Callable
from typing import Any

import torch

from topkgen import _arrays, _native

_library = torch.library.Library("topkgen", "DEF")


def _refuse_vmap(*_args: Any) -> None:
    raise RuntimeError(
        "topkgen does not run under torch.vmap: pass the whole batch, whose leading dimensions "
        "are rows, or use topkgen.compat.torch.topk"
    )


def _define(name: str, call: _native.Call, required: int) -> Any:
    """Parameters past the `required` keep their defaults, so that older graphs still run."""
    parameters = [
        parameter.partition("=")[0] if at < required else parameter
        for at, parameter in enumerate(call.parameters)
    ]
    defaults = [
        ast.literal_eval(parameter.partition("=")[2]) for parameter in parameters[required:]
    ]

    def real(*args: Any) -> None:
        # The dispatcher drops the last arguments where they have their default values.
        call.run_on_tensors((*args, *defaults[len(args) - required :]))

    def resolve_negative_bits(*args: Any) -> None:
        """PyTorch's own way fails on an op that writes and returns nothing."""
        for at in call.outputs:
            if at < len(args):
                _arrays.check_written(call.names[at], args[at])
        op(*(arg.resolve_neg() if _arrays.is_torch(arg) else arg for arg in args))

    def fake(*_args: Any) -> None:
        """The op only writes into arrays that its caller made."""

    _library.define(f"{name}({', '.join(parameters)}) -> ()", tags=[torch.Tag.pt2_compliant_tag])
    _library.impl(name, real, "CompositeExplicitAutograd")
    _library.impl(name, _refuse_vmap, "FuncTorchBatched")
    _library.impl(name, resolve_negative_bits, "Negative")
    torch.library.register_fake(f"topkgen::{name}", fake, lib=_library)
    op = getattr(torch.ops.topkgen, name).default
    return op


topk_out: Callable[..., None] = _define("topk_out", _native.SELECT, required=22)
plan_out: Callable[..., None] = _define("plan_out", _native.PLAN, required=10)
index_scores_out: Callable[..., None] = _define(
    "index_scores_out", _native.INDEX_SCORES, required=13
)
index_topk_out: Callable[..., None] = _define("index_topk_out", _native.INDEX_TOPK, required=27)
