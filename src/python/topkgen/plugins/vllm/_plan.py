"""Makes a plan in a step's first layer, for all that share its lengths.

A full graph thus captures the plan's kernel, and every replay plans for its own lengths.
"""

from typing import Any

import torch

import topkgen
from topkgen.plugins.vllm._step import Step, is_captured

# Where a plan paid on an H100: elsewhere it cost equal rows more than unequal ones gained.
_ROWS, _LEAST_WIDTH = range(64, 257), 131072
_LEAST_LAYERS = 4  # a draft has fewer, and would not earn the launch back


def _layers_with(lengths: torch.Tensor, step: Step) -> int:
    # Layers share their metadata, so each is looked at once.
    every = list(map(id, step.metadata.values()))
    count = 0
    for key, metadata in dict(zip(every, step.metadata.values(), strict=True)).items():
        theirs = getattr(getattr(metadata, "decode", None), "seq_lens", None)
        if isinstance(theirs, torch.Tensor) and theirs.data_ptr() == lengths.data_ptr():
            count += every.count(key)
    return count


def plan_for(step: Step, logits: Any, lengths: torch.Tensor, k: int) -> torch.Tensor | None:
    rows, width = logits.shape
    if rows not in _ROWS or width < _LEAST_WIDTH:
        return None
    # A graph must not read a plan that a warm-up made, and that is freed with the step.
    key = (lengths.data_ptr(), rows, width, k, is_captured(lengths))
    if key not in step.plans:
        step.plans[key] = (
            topkgen.plan(lengths, k=k, width=width, dtype=logits.dtype)
            if _layers_with(lengths, step) >= _LEAST_LAYERS
            else None
        )
    return step.plans[key]
