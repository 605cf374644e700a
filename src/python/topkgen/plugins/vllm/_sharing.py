"""Chooses the routes for a shared GPU, if vLLM will run other kernels beside the indexer."""

from collections.abc import Callable
from typing import Any

from topkgen.plugins import _running
from topkgen.plugins.vllm._step import vllm_module


def start_worker(original: Callable[..., None], self: Any, *args: Any, **kwargs: Any) -> None:
    original(self, *args, **kwargs)
    parallel = self.vllm_config.parallel_config
    reasons = {
        "overlapped micro-batches": parallel.use_ubatching,
        "VLLM_USE_LOCALITY_DOMAINS": vllm_module("envs").VLLM_USE_LOCALITY_DOMAINS,
        # These leave a communication kernel waiting for its peer on another stream.
        "pipeline parallelism": parallel.pipeline_parallel_size > 1,
        "asynchronous EPLB": parallel.enable_eplb and parallel.eplb_config.use_async,
    }
    if found := [reason for reason, holds in reasons.items() if holds]:
        _running.share_gpu(" and ".join(found))
