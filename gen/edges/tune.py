"""`ninja tune` and `ninja refit`, which write tables where the next `ninja` finds them."""

from gen.edges import library, tables
from gen.graph import Graph


def targets(graph: Graph) -> None:
    program = graph.out(library.PROGRAM)
    command = graph.step("tune", program, graph.src(tables.TABLES))
    graph.run("tune", command, [program], label="TUNE", console=True)
    graph.run("refit", [*command, "--refit"], [program], label="REFIT", console=True)
