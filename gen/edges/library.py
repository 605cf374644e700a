"""libtopkgen and the command line."""

from gen.config import version
from gen.graph import Graph, Source

LIBRARY_FOLDERS = ("src", "src/dispatch", "src/cuda", "src/cpu")
TOOL_FOLDERS = ("src/cli", "src/check", "src/bench", "autotune")
MAIN = "src/cli/main.c"

STATIC_NAME = "libtopkgen.a"
LINK_NAME = "libtopkgen.so"
SONAME = f"{LINK_NAME}.{version().split('.')[0]}"
SHARED_NAME = f"{LINK_NAME}.{version()}"


def _c_files(graph: Graph, folders: tuple[str, ...]) -> list[Source]:
    paths = (path for folder in folders for path in graph.glob(folder, "*.c"))
    return [Source(path) for path in paths if path != graph.src(MAIN)]


def sources(graph: Graph) -> None:
    graph.library += _c_files(graph, LIBRARY_FOLDERS)
    graph.tools += _c_files(graph, TOOL_FOLDERS)


def products(graph: Graph, folder: str, library: list[Source], tools: list[Source]) -> list[str]:
    """Adds FOLDER/lib/libtopkgen.* and FOLDER/bin/topkgen, and returns their paths."""
    objects = graph.objects(library)
    shared = graph.link(
        graph.out(f"{folder}/lib/{SHARED_NAME}"),
        objects,
        flags=["-shared", f"-Wl,-soname,{SONAME}", "-Wl,-z,defs"],
    )
    links = [
        graph.edge(
            "symlink",
            graph.out(f"{folder}/lib/{name}"),
            [shared],
            variables={"target": SHARED_NAME},
        )
        for name in (SONAME, LINK_NAME)
    ]
    sealed = graph.seal(graph.out(f"{folder}/obj/topkgen.o"), objects)
    static = graph.edge("archive", graph.out(f"{folder}/lib/{STATIC_NAME}"), [sealed])
    if not graph.glob("src/cli", "main.c"):
        return [shared, *links, static]
    program = graph.link(
        graph.out(f"{folder}/bin/topkgen"),
        [*graph.objects([Source(graph.src(MAIN)), *tools]), *objects],
    )
    return [shared, *links, static, program]


def targets(graph: Graph) -> None:
    graph.defaults.append(graph.alias("all", products(graph, ".", graph.library, graph.tools)))
