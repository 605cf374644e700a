"""Switches the sparse-attention models of Hugging Face transformers to topkgen.

Each such model's module has its own `select_topk_indices`, which its indexer looks up at every
call. So replacing it there also reaches models that are already built.
"""

import importlib
import importlib.util
import inspect
import math
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import torch

import topkgen
from topkgen.compat import torch as _drop_in

__all__ = ["TESTED_VERSION", "disable", "enable", "models"]

TESTED_VERSION = "5.27.1"

_NAME = "select_topk_indices"
_Select = Callable[..., torch.Tensor]

# Each switched module's own function, and ours.
_switched: dict[ModuleType, tuple[_Select, _Select]] = {}


def models() -> list[str]:
    """The installed models that `enable` would switch, by folder name. Nothing is imported."""
    return sorted({model for model, _ in _find_modules()})


def enable() -> list[str]:
    """Switches every model that has `select_topk_indices`, and returns their names.

    It imports those models' modules, so it may come before or after they are imported or built.
    Calling it again changes nothing.

    Raises:
        ModuleNotFoundError: transformers is not installed.
        RuntimeError: No model has the function, or one cannot be imported, or its function differs
            from the tested one. Nothing has then been switched.
    """
    found = _find_modules()
    if not found:
        raise _mismatch(f"no model has {_NAME}")
    pending = {}
    for model, path in found:
        try:
            module = importlib.import_module(f"transformers.models.{model}.{path}")
        except ImportError as error:
            raise _mismatch(f"{model} cannot be imported ({error})") from error
        if _is_switched(module):
            continue
        original = getattr(module, _NAME, None)
        if not callable(original):
            raise _mismatch(f"{model} calls a {_NAME} that is not a function of its module")
        ours = _replacement(original)
        if difference := _difference(original, ours):
            raise _mismatch(f"{model}'s {_NAME} {difference}")
        pending[module] = (original, ours)
    for module, (_, ours) in pending.items():
        setattr(module, _NAME, ours)
    _switched.update(pending)
    return sorted({model for model, _ in found})


def disable() -> None:
    """Gives each model its own function back, unless something else has replaced ours since."""
    for module, (original, _) in _switched.items():
        if _is_switched(module):
            setattr(module, _NAME, original)


def _is_switched(module: ModuleType) -> bool:
    return module in _switched and getattr(module, _NAME, None) is _switched[module][1]


def _find_modules() -> list[tuple[str, str]]:
    """Reading the sources takes a fraction of a second, and importing all 500 far longer."""
    spec = importlib.util.find_spec("transformers")
    if spec is None:
        raise ModuleNotFoundError("transformers is not installed", name="transformers")
    return sorted(
        (source.parent.name, source.stem)
        for folder in spec.submodule_search_locations or ()
        for source in Path(folder).glob("models/*/modeling_*.py")
        if f" {_NAME}(".encode() in source.read_bytes()
    )


def _mismatch(problem: str) -> RuntimeError:
    installed = getattr(importlib.import_module("transformers"), "__version__", "(unknown version)")
    return RuntimeError(
        f"in transformers {installed}, {problem}. Nothing was switched; "
        f"topkgen was tested with transformers {TESTED_VERSION}"
    )


def _replacement(original: _Select) -> _Select:
    def select_topk_indices(
        scores: torch.Tensor, budget: int, deterministic: bool = False
    ) -> torch.Tensor:
        """The int64 indices of the best scores, best first, with -1 in place of each -inf.

        The low index always wins a tie, which is what `deterministic` asks for.
        """
        if not (
            _drop_in._is_served(scores)
            and scores.dtype in _drop_in._DTYPES
            and scores.dim() > 0
            and not _drop_in._is_transformed()
            and _drop_in._has_work(scores, k := min(budget, scores.shape[-1]), -1)
        ):
            return original(scores, budget, deterministic)
        if scores.requires_grad:
            scores = scores.detach()
        if scores.is_cuda and k > _drop_in._MAX_SORTED_IN_LAUNCH:
            values, best = _drop_in.topk(scores, k)
            return best.masked_fill_(values.isneginf(), -1)
        # -inf sorts last, so dropping it leaves the padding where the original writes -1.
        out = scores.new_empty((*scores.shape[:-1], k), dtype=torch.int64)
        return topkgen.topk(
            scores, k, order="score", nan="high", drop_masked=True, out=out, release_early=False
        )

    return select_topk_indices


def _parameters(function: _Select) -> str:
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(inspect.Signature(bare))


def _difference(original: _Select, ours: _Select) -> str | None:
    """How the original differs from ours. Trying it lets a mere rewording of its source pass."""
    if _parameters(original) != _parameters(ours):
        return f"takes {_parameters(original)} instead of {_parameters(ours)}"
    inf, lowest = math.inf, torch.finfo(torch.float32).min
    trials = (
        ("distinct scores", [2, -3, 7, 0, 5], 3, False),
        ("a budget above the width", [2, -3, 7, 0, 5], 8, False),
        ("masked scores", [-inf, 1, lowest, -inf, 4], 4, False),
        ("NaN and +inf", [1, inf, -inf, math.nan, 4], 3, False),
        ("ties with deterministic=True", [0, 1, 0, 1, 0], 4, True),
    )
    for what, row, budget, deterministic in trials:
        scores = torch.tensor([[row, row[::-1]]], dtype=torch.float32, device="cpu")
        want = ours(scores, budget, deterministic)
        try:
            got = original(scores, budget, deterministic)
        except Exception as error:
            return f"raises {error!r} for {what}"
        if not (isinstance(got, torch.Tensor) and got.dtype == want.dtype and got.equal(want)):
            shown = " ".join(f"{got!r} instead of {want!r}".split())
            return f"returns {shown} for {what}"
    return None
