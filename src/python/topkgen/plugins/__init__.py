"""Puts topkgen in place of an engine's own calls, all or none. Nothing here is public.

An engine's source is checked without importing it, and each module is changed as it is imported:
so the plugin alters neither the order of imports, nor when CUDA starts.
"""

import functools
import importlib
from collections.abc import Sequence
from types import ModuleType

import wrapt

import topkgen
from topkgen.plugins._engine import Engine, Hook
from topkgen.plugins._running import say
from topkgen.plugins._survey import survey

_installed: set[str] = set()


def engine(name: str) -> Engine:
    found: Engine = importlib.import_module(f"{__name__}.{name}").ENGINE
    return found


def refusal(engine: Engine, mismatches: Sequence[str]) -> str:
    return "\n".join(
        [
            f"topkgen {topkgen.__version__} cannot switch {engine}:",
            *(f"  {mismatch}" for mismatch in mismatches),
            f"It was tested with {engine.tested}. Install that, or unset TOPKGEN_PLUGIN.",
        ]
    )


def _apply(engine: Engine, hooks: Sequence[Hook], module: ModuleType) -> None:
    try:
        for hook in hooks:
            hook.apply(module)
    except Exception as error:
        # Engines import much inside `try`, and would go on half replaced.
        raise SystemExit(refusal(engine, [f"{module.__name__}: {error!r}"])) from error


def install(engine: Engine, *, scoring: bool) -> None:
    """Ends the process, with nothing replaced, unless the engine is as expected."""
    if engine.package in _installed:
        return
    found = survey(engine, scoring=scoring)
    if found.mismatches:
        raise SystemExit(refusal(engine, found.mismatches))
    _installed.add(engine.package)
    for module in dict.fromkeys(hook.module for hook in found.hooks):
        hooks = [hook for hook in found.hooks if hook.module == module]
        wrapt.register_post_import_hook(functools.partial(_apply, engine, hooks), module)

    count = sum(hook.job == "top-k" for hook in found.hooks)
    replaced = f"{count} top-k functions" + (" and, on Hopper, the fp8 logits" if scoring else "")
    say(f"replaced {replaced} of {engine}; `topkgen doctor` lists them")
