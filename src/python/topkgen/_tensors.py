"""The duties of PyTorch's dispatcher. It would cost more than all the rest of an eager call."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

# A call has a few microseconds in all, so these are looked up once.
is_compiling = torch.compiler.is_dynamo_compiling
dispatch_modes = torch._C._len_torch_dispatch_stack
under_functorch = torch._C._are_functorch_transforms_active
under_jit_trace = torch._C._is_tracing
function_modes = torch._C._is_torch_function_mode_enabled

# It raises TypeError for anything but a tensor, which also finds another library's array.
is_negated: Callable[[Any], bool] = torch.Tensor.is_neg


def _mark_each_written(tensors: Sequence[torch.Tensor]) -> None:
    for tensor in tensors:
        torch.autograd.graph.increment_version(tensor)


# Autograd then refuses a backward pass that needs what the tensors held before.
mark_written: Callable[[Sequence[Any]], None] = (
    torch._C._increment_version if torch.__version__ >= "2.5" else _mark_each_written
)


def under_pre_dispatch() -> bool:
    """Such a tracer also sets a function mode, which is quicker to ask for first."""
    return bool(torch._C._dispatch_tls_is_dispatch_key_included(torch._C.DispatchKey.PreDispatch))


def is_traced() -> bool:
    """Whether a tracer or a transform has to see the call."""
    return bool(
        is_compiling() or dispatch_modes() or under_functorch() or under_jit_trace()
        or (function_modes() and under_pre_dispatch())
    )  # fmt: skip
