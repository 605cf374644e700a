"""Every module here is found by itself, and may define either of two functions.

sources(graph) adds to graph.library, .tools, .headers and .suite_extras.
targets(graph) runs after every sources(), and adds what is built from those lists.
"""

import importlib
from pathlib import Path

from gen.graph import HEADERS_TARGET, Graph


def add_all(graph: Graph) -> None:
    modules = [
        importlib.import_module(f"{__name__}.{Path(path).stem}")
        for path in graph.glob("gen/edges", "[!_]*.py")
    ]
    for phase in ("sources", "targets"):
        for module in modules:
            if hasattr(module, phase):
                getattr(module, phase)(graph)
    graph.alias(HEADERS_TARGET, graph.headers)
    summary = graph.step("skips", *graph.skip_records)
    graph.run("test", summary, graph.tests, label="SUMMARY", console=True)
