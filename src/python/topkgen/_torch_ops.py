"""The PyTorch custom ops, which tracing records in place of a direct call."""

from collections.abc import Callable
from typing import Any

import torch

from topkgen import _native

_library = torch.library.Library("topkgen", "DEF")


def _define(name: str, call: _native.Call) -> Any:
    def real(*args: Any) -> None:
        call.run_on_tensors(args)

    def fake(*_args: Any) -> None:
        """The op only writes into arrays that its caller made."""

    _library.define(
        f"{name}({', '.join(call.parameters)}) -> ()", tags=[torch.Tag.pt2_compliant_tag]
    )
    _library.impl(name, real, "CompositeExplicitAutograd")
    torch.library.register_fake(f"topkgen::{name}", fake, lib=_library)
    return getattr(torch.ops.topkgen, name).default


topk_out: Callable[..., None] = _define("topk_out", _native.SELECT)
plan_out: Callable[..., None] = _define("plan_out", _native.PLAN)
