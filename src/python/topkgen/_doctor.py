"""Says what topkgen would do on this machine. Each part returns whether it found all well."""

import importlib.metadata
import importlib.util
import os
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING

import topkgen_plugin

import topkgen
from topkgen import _native

if TYPE_CHECKING:
    from topkgen.plugins._calls import Call


def _is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def _list(heading: str, names: Iterable[str]) -> None:
    text = f"  {heading}: {', '.join(sorted(set(names)))}"
    print(textwrap.fill(text, 100, subsequent_indent=" " * 6))


def _list_calls(heading: str, calls: "list[Call]", *, one_by_one: bool) -> None:
    if one_by_one:
        print(f"  {heading}:", *calls, sep="\n      ")
    else:
        _list(heading, (call.last_name for call in calls))


def _gpu(device: int) -> bool:
    try:
        name, code, table, warning = _native.describe(device).split("\n", 3)
    except (RuntimeError, ValueError) as error:
        print(f"GPU {device}: cannot be used: {error}")
        return False
    print(f"GPU {device}: {name}")
    print(f"  built: yes, it runs {code}")
    print(f"  tuned: {f'yes, by {table}' if table else 'no, see `topkgen tune --help`'}")
    if warning:
        print(f"  warning: {warning}")
    return True


def _engine(package: str, mode: str | None, lists_calls: bool) -> bool:
    from topkgen import plugins
    from topkgen.plugins._survey import survey

    engine = plugins.engine(package)
    found = survey(engine, scoring=mode != "topk")
    problems = list(found.mismatches)
    if not importlib.metadata.entry_points(value=f"topkgen_plugin:{package}"):
        problems.append("topkgen's entry point is missing: install topkgen with pip")
    allowed = os.environ.get(engine.allow_list)
    is_limited = bool(allowed) or (allowed == "" and package == "vllm")  # which then loads none
    if is_limited and "topkgen" not in map(str.strip, (allowed or "").split(",")):
        problems.append(f"${engine.allow_list} leaves topkgen out: add it")
    if problems:
        print(f"{engine}: cannot be switched; the plugin was tested with {engine.tested}")
        print(*(f"  {problem}" for problem in problems), sep="\n")
        return False
    print(f"{engine}: {'is' if mode else f'with {topkgen_plugin.VARIABLE}=1, would be'} switched")
    if lists_calls:
        _list_calls("replaced", found.replaced, one_by_one=True)
    else:
        _list("replaced", (hook.name for hook in found.hooks if hook.job == "top-k"))
        if scoring := [call.last_name for call in found.replaced if "logits" in call.last_name]:
            _list("replaced on Hopper", scoring)
    for reason, calls in found.left_alone.items():
        _list_calls(f"left alone ({reason})", calls, one_by_one=lists_calls)
    return True


def _transformers() -> bool:
    from topkgen.compat import transformers

    title = f"transformers {importlib.metadata.version('transformers')}"
    if models := transformers.models():
        print(f"{title}: topkgen.compat.transformers.enable() would switch it")
        _list("select_topk_indices of", models)
    else:  # an engine may well need this version, so it is no fault
        print(f"{title}: has no model to switch; {transformers.TESTED_VERSION} has")
    return True


def examine(device: int, *, lists_calls: bool) -> bool:
    mode = topkgen_plugin.setting()
    setting = f"{topkgen_plugin.VARIABLE}={os.environ.get(topkgen_plugin.VARIABLE, '')}"
    print(f"topkgen {topkgen.__version__}, with {setting if mode else 'its plugins off'}")
    findings = [_gpu(device)]
    for package in (*topkgen_plugin.ENGINES, "transformers"):
        if not _is_installed(package):
            print(f"{package}: not installed")
        elif not _is_installed("torch"):
            print(f"{package}: cannot be switched, since PyTorch is not installed")
            findings.append(False)
        elif package == "transformers":
            findings.append(_transformers())
        else:
            findings.append(_engine(package, mode, lists_calls))
    return all(findings)
