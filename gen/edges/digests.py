"""`ninja digests`, which shows whether a change is neutral."""

from gen.graph import Graph, Source


def targets(graph: Graph) -> None:
    objects = graph.objects(
        [Source(graph.src("src/tools/launches/main.c")), *graph.library, graph.registry]
    )
    printer = graph.link(graph.out("digests/launches"), objects)
    command = graph.step("digests", printer, *graph.images)
    graph.run("digests", command, [printer, *graph.images], label="DIGESTS", console=True)
