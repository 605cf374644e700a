"""What the Python benchmarks load from C: `ninja peer-inputs`, and the CPU's benchmarks."""

from gen.graph import Graph, Source

PEER_INPUTS = "bench/peer_inputs.so"


def _shared_object(graph: Graph, output: str, own: list[Source]) -> str:
    objects = graph.objects([*own, Source(graph.src("src/tools/common/scores.c"))])
    return graph.link(graph.out(output), objects, flags=["-shared", "-Wl,-z,defs"])


def sources(graph: Graph) -> None:
    graph.suite_extras["tests/tools/bench"].needs.append(graph.out(PEER_INPUTS))


def targets(graph: Graph) -> None:
    names = ("peers/inputs", "suites", "index_cases")
    own = [Source(graph.src(f"src/tools/bench/{name}.c")) for name in names]
    graph.defaults.append(graph.alias("peer-inputs", [_shared_object(graph, PEER_INPUTS, own)]))

    rows = Source(graph.src("src/tools/bench/cpu/rows.c"), ("-O3",))
    # With the library inside, because the public API cannot choose an instruction set.
    helper = _shared_object(graph, "bench/cpu_rows.so", [rows, *graph.library, graph.registry])
    for target, script in (("bench-cpu", "compare"), ("bench-cpu-threads", "threads")):
        path = graph.src(f"src/tools/bench/cpu/{script}.py")
        graph.run(
            target,
            [graph.config.python, path, "--build-dir", graph.out()],
            [helper],
            label=f"BENCH {target.removeprefix('bench-')}",
            console=True,
        )
