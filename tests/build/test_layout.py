"""The rules of docs/architecture.md."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

from gen import ROOT
from gen.ops import OPERATORS

SOURCES = {
    path.relative_to(ROOT): path.read_text()
    for folder in ("src", "templates", "autotune")
    for path in (ROOT / folder).rglob("*")
    if path.suffix in {".c", ".h", ".j2"}
}
SEARCHED = (Path("src"), Path("templates"), Path())


def matches(source, name):
    return {folder / name for folder in (source.parent, *SEARCHED)} & SOURCES.keys()


INCLUDES = [
    (source, header)
    for source, text in SOURCES.items()
    for name in re.findall(r'^#include "(.+)"', text, re.M)
    for header in matches(source, name)
]


def under(*folders):
    found = {path: text for path, text in SOURCES.items() if str(path).startswith(folders)}
    assert found
    return found


def naming(pattern, sources):
    code = {path: re.sub(r"/\*.*?\*/", "", text, flags=re.S) for path, text in sources.items()}
    return {str(path): found for path in code if (found := re.findall(pattern, code[path]))}


def part_of(path):
    """An operator's levels are one part with it. A unit's template stands above its folder."""
    if path.suffix == ".j2":
        return path
    return path.parent.parent if path.parent.name == "levels" else path.parent


def test_no_files_and_no_folders_include_in_a_circle():
    files, parts = defaultdict(set), defaultdict(set)
    for source, header in INCLUDES:
        files[source].add(header)
        parts[part_of(source)] |= {part_of(header)} - {part_of(source)}
    assert Path("src/core") in parts[Path("src/ops/topk")]
    for graph in (files, parts):
        TopologicalSorter(graph).prepare()


def test_no_include_could_mean_two_files():
    for source, text in SOURCES.items():
        for name in re.findall(r'^#include "(.+)"', text, re.M):
            assert len(matches(source, name)) <= 1, (source, name)


def test_the_library_includes_no_tool():
    def is_tool(path):
        return bool({"tools", "check", "autotune"} & set(path.parts))

    assert [pair for pair in INCLUDES if is_tool(pair[1]) and not is_tool(pair[0])] == []


def test_core_and_back_ends_name_no_operator_and_no_level():
    shared = under("src/core", "src/backends", "src/tools/check", "templates/blocks")
    assert [pair for pair in INCLUDES if pair[0] in shared and "ops" in pair[1].parts] == []
    operators = "|".join(op.name for op in OPERATORS)
    assert naming(rf"(?i)\btkg_(?:{operators})\w*|\btopkgen_args\b", shared) == {}


def test_only_its_back_end_calls_the_driver():
    call = r"\bcu[A-Z]\w+"
    assert naming(call, under("src/backends/cuda"))
    assert naming(call, under("src/core", "src/ops", "autotune")) == {}
