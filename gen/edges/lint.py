"""`ninja lint`."""

from gen.graph import Graph


def targets(graph: Graph) -> None:
    graph.run("lint", graph.step("lint"), label="LINT", console=True)
