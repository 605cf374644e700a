"""What the suites of the library and the tuner need."""

from gen.edges import emulator
from gen.graph import Graph

FOLDER = "tests/host"


def sources(graph: Graph) -> None:
    graph.suite_extras[FOLDER].flags.append(f'-DFIXTURES="{graph.src(f"{FOLDER}/fixtures")}"')
    for suite in ("test_gpu.c", "test_sweep.c"):
        emulator.use_fake_driver(graph, f"{FOLDER}/{suite}")
    if graph.config.toolkit:
        include = graph.config.toolkit.include_dir
        graph.suite_extras[f"{FOLDER}/test_driver_abi.c"].flags += ["-isystem", str(include)]
