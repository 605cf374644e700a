"""What depends on how SGLang runs: whose plan is made, and whether the GPU is shared."""

from collections.abc import Callable
from typing import Any

import torch

from topkgen.compat import sglang
from topkgen.plugins import _running
from topkgen.plugins._engine import Hook

_has_foreign_kernels = False


def _plan(
    original: Callable[..., torch.Tensor],
    seq_lens: torch.Tensor,
    static_threshold: int = -1,
    *,
    out: torch.Tensor | None = None,
) -> torch.Tensor:
    """Any plan is safe with our kernels, but only SGLang's own with others."""
    make = original if _has_foreign_kernels else sglang.plan_topk_v2
    return make(seq_lens, static_threshold, out=out)


def _bind_megakernel(
    original: Callable[..., None], /, self: Any, *args: Any, **kwargs: Any
) -> None:
    """A megakernel, which is installed as its model loads, may read the plan by itself."""
    global _has_foreign_kernels
    if not _has_foreign_kernels:
        _running.say("leaving the top-k plan to SGLang, since a megakernel may read it")
    _has_foreign_kernels = True
    original(self, *args, **kwargs)


def _publish(original: Callable[..., Any], server_args: Any, *, role: str, **more: Any) -> Any:
    context = original(server_args, role=role, **more)
    if role == "tokenizer" and context.config_bag("device").use_ray:
        raise SystemExit(
            "topkgen: SGLang's Ray schedulers load no plugins: drop --use-ray, or unset "
            "TOPKGEN_PLUGIN"
        )
    if role == "scheduler":
        # Each of these runs communication kernels, which wait, beside the indexer.
        overlap, parallel = context.config_bag("exec").overlap, context.parallel
        reasons = {
            "--enable-two-batch-overlap": overlap.enable_two_batch_overlap,
            "--enable-single-batch-overlap": overlap.enable_single_batch_overlap,
            "--dcp-size": parallel.dcp_size > 1,
            "--pp-size": parallel.pp_size > 1,
        }
        if given := [flag for flag in reasons if reasons[flag]]:
            _running.share_gpu(" and ".join(given))
    return context


HOOKS = (
    Hook("sglang.kernels.ops.attention.dsv4.topk", "plan_topk_v2", _plan, wraps=True),
    Hook(
        "sglang.srt.kernel_plugins.nvidia.binding",
        "_Dispatch.__init__",
        _bind_megakernel,
        job="support",
        wraps=True,
    ),
    Hook("sglang.srt.runtime_context", "publish", _publish, job="support", wraps=True),
)

# Any other file that came by a plan might hand it to a foreign kernel.
PLAN_USERS = dict.fromkeys(
    ("plan_topk_v2", "topk_v2_plan", ".topk_metadata"),
    (
        "kernels/ops/attention/dsv4/*",
        "srt/kernel_plugins/nvidia/kimi_k31_*",
        "srt/layers/attention/*",
        "test/*",
    ),
)
