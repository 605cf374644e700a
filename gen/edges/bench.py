"""`ninja bench-cpu`."""

from gen.graph import Graph, Source


def targets(graph: Graph) -> None:
    rows = Source(graph.src("src/tools/bench/cpu/rows.c"), ("-O3",))
    helper = graph.link(
        graph.out("bench/cpu_rows.so"),
        graph.objects([rows, Source(graph.src("src/tools/common/scores.c"))]),
        flags=["-shared"],
    )
    library = graph.out("lib/libtopkgen.so")
    script = graph.src("src/tools/bench/cpu/compare.py")
    graph.run(
        "bench-cpu",
        [graph.config.python, script, "--build-dir", graph.out()],
        [helper, library],
        label="BENCH cpu",
        console=True,
    )
