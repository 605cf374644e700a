"""The benchmark's tests run the command on the fake driver."""

from gen.edges import emulator
from gen.graph import Graph


def sources(graph: Graph) -> None:
    program = graph.out(f"{emulator.SANITIZED_FOLDER}/topkgen")
    graph.suite_extras["tests/bench"].needs.append(program)
