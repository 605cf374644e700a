"""What the command line's tests need beyond the product."""

from gen.edges import emulator
from gen.graph import Graph


def sources(graph: Graph) -> None:
    needs = graph.suite_extras["tests/cli"].needs
    needs += [graph.out(f"{emulator.SANITIZED_FOLDER}/topkgen"), emulator.plain_driver(graph)]
