"""Tuning tables: the dispatch header, and `ninja tune`."""

from pathlib import Path

from gen.graph import Graph

TABLES = "autotune/tables"


def sources(graph: Graph) -> None:
    tables = {Path(path).name: path for path in graph.glob(TABLES, "*.txt")}
    graph.headers.append(
        graph.render("registry/dispatch_tables.h.j2", "dispatch_tables.h", {"tables": tables})
    )
