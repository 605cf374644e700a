"""What the command line's tests need beyond the product."""

from gen.edges import emulator
from gen.graph import Graph


def sources(graph: Graph) -> None:
    graph.suite_extras["tests/cli"].needs.append(graph.out(f"{emulator.SANITIZED_FOLDER}/topkgen"))
