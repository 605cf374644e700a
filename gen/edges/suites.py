"""What some suites need beyond the product."""

from gen.edges import emulator
from gen.graph import Graph

ON_THE_FAKE_DRIVER = (
    "tests/autotune/test_sweep.c",
    "tests/backends/test_code.c",
    "tests/backends/test_contexts.c",
    "tests/backends/test_gpu.c",
    "tests/backends/test_sharing.c",
    "tests/backends/test_tile_maps.c",
    "tests/core/test_gates.c",
    "tests/ops/indexer/test_gpu.c",
    "tests/ops/indexer/test_mma.c",
    "tests/ops/indexer/test_routes.c",
    "tests/tools/check",
)


def sources(graph: Graph) -> None:
    extras = graph.suite_extras
    extras["tests"].flags.append(f'-DFIXTURES="{graph.src("tests/fixtures")}"')
    extras["tests/tools/check"].flags.append(f'-DTEMPLATES="{graph.src("templates")}"')
    for suites in ON_THE_FAKE_DRIVER:
        emulator.use_fake_driver(graph, suites)
    program = graph.out(f"{emulator.SANITIZED_FOLDER}/topkgen")
    extras["tests/tools/bench"].needs.append(program)
    extras["tests/tools/cli"].needs += [program, emulator.plain_driver(graph)]
