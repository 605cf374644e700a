"""Holds an installed engine against its plugin's description, for start-up and for the doctor."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

import torch

from topkgen import _native
from topkgen.plugins import _source
from topkgen.plugins._calls import Call, calls_in
from topkgen.plugins._engine import Engine, Hook


@dataclass
class Survey:
    hooks: list[Hook]
    mismatches: list[str] = field(default_factory=list)
    replaced: list[Call] = field(default_factory=list)
    left_alone: dict[str, list[Call]] = field(default_factory=dict)  # by reason


def _package(name: str) -> str:
    return name.partition(".")[0]


def _reaches(call: Call, hook: Hook) -> bool:
    """A package may export one function from several modules."""
    package = _package(call.name) if "." in call.name else call.path.parts[0]
    is_named = (package, call.last_name) == (_package(hook.module), hook.name)
    return hook.job != "support" and (is_named or call.name in hook.covers)


def _never_runs(call: Call, hook: Hook) -> bool:
    """Whether it stands in a function that is replaced whole."""
    names = tuple(hook.name.split("."))
    return (
        hook.function is not None
        and not hook.wraps
        and call.callers[: len(names)] == names
        and call.path.with_suffix("") == PurePath(*hook.module.split("."))
    )


def _matches(call: Call, patterns: Sequence[str]) -> bool:
    return any(call.matches(pattern) for pattern in patterns)


def _strays(engine: Engine, folder: Path) -> Iterator[str]:
    for path in sorted(folder.rglob("*.py")) if engine.confined else ():
        text, name = path.read_bytes(), path.relative_to(folder).as_posix()
        for word, known in engine.confined.items():
            if word.encode() in text and not any(fnmatchcase(name, each) for each in known):
                yield f"{folder.name}/{name} is new among the files that use `{word}`"


def survey(engine: Engine, *, scoring: bool) -> Survey:
    folder = _source.folder_of(engine.package)
    if folder is None:
        return Survey([], [f"{engine.package} is not installed"])
    absent = [package for package in engine.companions if _source.folder_of(package) is None]
    hooks = [hook for hook in engine.hooks if scoring or hook.job != "scoring"]
    found = Survey([hook for hook in hooks if _package(hook.module) not in absent])
    if torch.version.hip is not None:
        found.mismatches.append("PyTorch is built for ROCm, but topkgen's kernels are CUDA's")
    if not _native.HAS_ANY_K:
        found.mismatches.append("this topkgen was built without k=any, which the default build has")
    for hook in found.hooks:
        found.mismatches += hook.mismatches()
    found.mismatches += _strays(engine, folder)

    named = {pattern for patterns in engine.left_alone.values() for pattern in patterns}
    for call, is_plain in calls_in(folder, engine.sparse_code):
        if any(_never_runs(call, hook) for hook in hooks):
            continue
        reasons = [why for why, patterns in engine.left_alone.items() if _matches(call, patterns)]
        if any(_reaches(call, hook) for hook in hooks):
            found.replaced.append(call)
        elif any(_reaches(call, hook) for hook in engine.hooks):
            found.left_alone.setdefault("scoring, with TOPKGEN_PLUGIN=topk", []).append(call)
        elif _matches(call, engine.unrelated) or (is_plain and call.last_name not in named):
            continue
        elif reasons:
            found.left_alone.setdefault(reasons[0], []).append(call)
        else:
            found.mismatches.append(f"{call} is a top-k or logits call that topkgen does not know")
    return found
