"""`ninja tune`, `tune-PART` and `refit`, which write tables for the next `ninja`."""

from gen.edges import library, tables
from gen.graph import Graph
from gen.tune import TIMINGS


def targets(graph: Graph) -> None:
    program = graph.out(library.PROGRAM)
    command = graph.step("tune", program, graph.src(tables.TABLES))
    graph.run("tune", command, [program], label="TUNE", console=True)
    for name in TIMINGS:
        only = [*command, "--operator", name]
        graph.run(f"tune-{name}", only, [program], label=f"TUNE {name}", console=True)
    graph.run("refit", [*command, "--refit"], [program], label="REFIT", console=True)
