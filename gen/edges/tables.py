"""Tuning tables: the dispatch header, and the check that keeps a damaged one out of a library."""

import shlex
from pathlib import Path

from gen.graph import Graph, Source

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
    objects = graph.objects(
        [Source(graph.src("autotune/check/main.c")), *graph.library, graph.registry]
    )
    checker = graph.link(graph.out("tables/check"), objects)
    tables = graph.glob(TABLES, "*.txt")
    shell = f"{shlex.join([checker, *tables])} && touch {shlex.quote(checked(graph))}"
    graph.run(checked(graph), ["sh", "-c", shell], [checker, *tables], label="CHECK tuning tables")
