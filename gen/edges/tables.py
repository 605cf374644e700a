"""Tuning tables: the dispatch header, and the check that keeps a damaged one out of a library."""

import shlex
from pathlib import Path

from gen.edges import registry
from gen.graph import RELEASE, Flavour, Graph, Source

TABLES = "autotune/tables"


def checked(graph: Graph) -> str:
    """A file that can be made only if every table loads."""
    return graph.out("tables/checked")


def sources(graph: Graph) -> None:
    tables = {Path(path).name: path for path in graph.glob(TABLES, "*.txt")}
    graph.headers.append(
        graph.render("registry/dispatch_tables.h.j2", "dispatch_tables.h", {"tables": tables})
    )


def targets(graph: Graph) -> None:
    build_cc = graph.config.build_cc
    flavour = Flavour("for-build", ("-O0",), build_cc) if build_cc else RELEASE
    parts = [
        Source(graph.src("autotune/check/main.c")),
        *(source for source in graph.library if not graph.is_generated(source)),
        registry.without_kernels(graph),
    ]
    checker = graph.link(graph.out("tables/check"), graph.objects(parts, flavour), flavour)
    tables = graph.glob(TABLES, "*.txt")
    shell = f"{shlex.join([checker, *tables])} && touch {shlex.quote(checked(graph))}"
    graph.run(checked(graph), ["sh", "-c", shell], [checker, *tables], label="CHECK tuning tables")
