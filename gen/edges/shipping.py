"""`ninja install` and `ninja dist`, which lay out the same files."""

import os
from pathlib import Path

from gen.config import version
from gen.edges import library, registry
from gen.graph import SYSTEM_LIBRARIES, Graph
from gen.targets.cuda import BY_ANY_NAME, Arch

# Rendered from templates/package/. All find the prefix from their own place, so a tree can move.
PACKAGE_FILES = (
    "lib/pkgconfig/topkgen.pc",
    "lib/cmake/topkgen/topkgen-config.cmake",
    "lib/cmake/topkgen/topkgen-config-version.cmake",
)


def _common_files(graph: Graph) -> dict[str, str]:
    context = {
        "version": version(),
        "shared": library.SHARED_NAME,
        "soname": library.SONAME,
        "static": library.STATIC_NAME,
        "system_libraries": SYSTEM_LIBRARIES,
    }
    files = {"include/topkgen.h": graph.src("src/topkgen.h")}
    for place in PACKAGE_FILES:
        name = Path(place).name
        files[place] = graph.render(f"package/{name}.j2", f"package/{name}", context)
    for example in graph.glob("docs/examples", "*.c"):
        files[f"share/doc/topkgen/examples/{Path(example).name}"] = example
    return files


def _placed(products: list[str]) -> dict[str, str]:
    return {os.path.join(*Path(path).parts[-2:]): path for path in products}


def _products_for(graph: Graph, arch: Arch) -> list[str]:
    """Links the same objects again, with registries that hold one architecture."""
    registries = registry.pair(graph, f"_{arch.name}", [arch])
    return library.products(graph, f"arch/{arch.name}", *registries)


def _package(graph: Graph, output: str, action: str, target: str, files: dict[str, str]) -> str:
    return graph.run(
        output,
        graph.step("package", action, target, *(f"{at}={file}" for at, file in files.items())),
        [graph.src("gen/package.py"), *files.values()],
        label=f"{action.upper()} {target}",
    )


def sources(graph: Graph) -> None:
    graph.suite_extras["tests/build"].needs.append("dist")


def targets(graph: Graph) -> None:
    config = graph.config
    common = _common_files(graph)
    everything = library.product_paths(graph, ".")
    _package(graph, "install", "install", config.prefix, common | _placed(everything))

    of_arch = {arch: _products_for(graph, arch) for arch in config.archs}
    editions = {name: of_arch[BY_ANY_NAME[name]] for name in config.arch_names}
    editions["all" if config.archs else "cpu"] = everything
    archives = []
    for edition, products in editions.items():
        path = graph.out(f"dist/topkgen-{version()}-linux-{config.machine}-{edition}.tar.gz")
        archives.append(_package(graph, path, "archive", path, common | _placed(products)))
    sums = graph.out("dist/SHA256SUMS")
    graph.run(sums, graph.step("package", "checksums", sums, *archives), archives, label="SHA256")
    graph.alias("dist", [sums])
