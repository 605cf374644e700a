"""libtopkgen and the command line."""

from collections.abc import Iterable

from gen.config import version
from gen.edges import tables
from gen.graph import Graph, Source

# (folder, pattern)
LIBRARY = (
    ("src/core", "*.c"),
    ("src/backends", "*/*.c"),
    ("src/ops", "*/*.c"),
    ("src/ops", "*/levels/*.c"),
)
TOOLS = (
    *((f"src/tools/{name}", "*.c") for name in ("bench", "check", "cli", "common")),
    ("src/ops", "*/check/*.c"),
    ("autotune", "*.c"),
)
MAIN = "src/tools/cli/main.c"

PROGRAM = "bin/topkgen"
STATIC_NAME = "libtopkgen.a"
LINK_NAME = "libtopkgen.so"
SONAME = f"{LINK_NAME}.{version().split('.')[0]}"
SHARED_NAME = f"{LINK_NAME}.{version()}"


def _c_files(graph: Graph, patterns: Iterable[tuple[str, str]]) -> list[Source]:
    paths = (path for folder, pattern in patterns for path in graph.glob(folder, pattern))
    return [Source(path) for path in paths if path != graph.src(MAIN)]


def sources(graph: Graph) -> None:
    graph.library += _c_files(graph, LIBRARY)
    graph.tools += _c_files(graph, TOOLS)


def product_paths(graph: Graph, folder: str) -> list[str]:
    libraries = (f"lib/{name}" for name in (SHARED_NAME, SONAME, LINK_NAME, STATIC_NAME))
    return [graph.out(f"{folder}/{place}") for place in (*libraries, PROGRAM)]


def products(graph: Graph, folder: str, registry: Source, registry_with_tools: Source) -> list[str]:
    """Adds FOLDER/lib/libtopkgen.* and FOLDER/bin/topkgen, and returns their paths."""
    paths = product_paths(graph, folder)
    shared, *links, static, program = paths
    objects = graph.objects([*graph.library, registry])
    needs = [tables.checked(graph)]
    graph.link(
        shared, objects, flags=["-shared", f"-Wl,-soname,{SONAME}", "-Wl,-z,defs"], needs=needs
    )
    for link in links:
        graph.edge("symlink", link, [shared], variables={"target": SHARED_NAME})
    graph.edge(
        "archive", static, [graph.seal(graph.out(f"{folder}/obj/topkgen.o"), objects)], needs=needs
    )
    parts = [Source(graph.src(MAIN)), *graph.tools, *graph.library, registry_with_tools]
    graph.link(program, graph.objects(parts), needs=needs)
    return paths


def targets(graph: Graph) -> None:
    everything = products(graph, ".", graph.registry, graph.registry_with_tools)
    graph.defaults.append(graph.alias("all", everything))
