"""Kernel units, their device images, and the registry that embeds them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict

from gen import variants
from gen.graph import Graph, Source
from gen.variants import Arch, Unit

TOOLS_TEMPLATE = "tools/tools.cu.j2"
REGISTRY = "registry"
TOOLS_REGISTRY = "tools_registry"


def _image_path(graph: Graph, name: str) -> str:
    return graph.out(f"images/{name}.fatbin")


def _add_image(
    graph: Graph, template: str, name: str, arch: Arch, context: dict[str, object]
) -> str:
    toolkit = graph.config.toolkit
    assert toolkit is not None
    return graph.edge(
        "nvcc",
        _image_path(graph, name),
        [graph.render(template, f"{name}.cu", context)],
        needs=[str(toolkit.nvcc)],
        variables={"gencode": arch.gencode},
    )


def _arch_context(arch: Arch) -> dict[str, object]:
    return {**asdict(arch), "exact": arch.exact, "clusters": arch.clusters, "pdl": arch.pdl}


def registry(graph: Graph, name: str, archs: Iterable[Arch]) -> Source:
    """A C file that embeds the images of these architectures, which are among those configured."""
    units = {arch: variants.units(arch, graph.config.ks) for arch in archs}
    return registry_of(graph, name, units, lambda unit: _image_path(graph, unit.name))


def registry_of(
    graph: Graph, name: str, units: Mapping[Arch, list[Unit]], image: Callable[[Unit], str]
) -> Source:
    toolkit = graph.config.toolkit
    context = {
        "archs": [
            {
                **_arch_context(arch),
                "units": [{**unit.context(), "image": image(unit)} for unit in built],
            }
            for arch, built in units.items()
        ],
        "known_archs": [_arch_context(arch) for arch in variants.ARCHS.values()],
        "levels": list(variants.LEVELS),
        "epoch": variants.EPOCH,
        "toolkit": toolkit.version if toolkit else "",
    }
    images = sorted({image(unit) for built in units.values() for unit in built})
    return Source(graph.render("registry/registry.c.j2", f"{name}.c", context), needs=tuple(images))


def tools_unit(arch: Arch) -> tuple[str, dict[str, object]]:
    """Its name, and what its template sees."""
    name = f"tools_{arch.name}"
    return name, {
        "unit": {"name": name, "arch": arch.name, "clusters": arch.clusters, "pdl": arch.pdl}
    }


def tools_registry(graph: Graph, name: str, archs: Iterable[Arch]) -> Source:
    images = {arch.name: _image_path(graph, tools_unit(arch)[0]) for arch in archs}
    path = graph.render("registry/tools.c.j2", f"{name}.c", {"images": images})
    return Source(path, needs=tuple(images.values()))


def sources(graph: Graph) -> None:
    images = [
        _add_image(graph, unit.level.template, unit.name, arch, unit.context())
        for arch in graph.config.archs
        for unit in variants.units(arch, graph.config.ks)
    ]
    for arch in graph.config.archs:
        name, context = tools_unit(arch)
        images.append(_add_image(graph, TOOLS_TEMPLATE, name, arch, context))
    graph.alias("kernels", images)
    graph.images += images
    axes = {"levels": list(variants.LEVELS), "ks": [k for k in variants.KS if k != variants.ANY_K]}
    graph.headers += [
        graph.render("registry/variants.h.j2", "variants.h", axes),
        graph.render("registry/registry.h.j2", "registry.h", {}),
    ]
    graph.library.append(registry(graph, REGISTRY, graph.config.archs))
    graph.tools.append(tools_registry(graph, TOOLS_REGISTRY, graph.config.archs))
