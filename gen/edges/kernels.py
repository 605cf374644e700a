"""Kernel units, their device images, and the registry that embeds them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from pathlib import Path

from gen import variants
from gen.graph import Graph, Source
from gen.variants import Arch, Unit

TOOLS_TEMPLATE = "tools.cu.j2"
REGISTRY = "registry"
TOOLS_REGISTRY = "tools_registry"


def _templates(graph: Graph) -> set[str]:
    return {Path(path).name for path in graph.glob("templates", "*.cu.j2")}


def _units(graph: Graph, arch: Arch) -> list[Unit]:
    present = _templates(graph)
    return [
        unit for unit in variants.units(arch, graph.config.ks) if unit.level.template in present
    ]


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


def _hash_context(graph: Graph) -> dict[str, object]:
    """What a tuning table's hash covers. It does not depend on --arch or --k."""
    entry_points = graph.glob("templates", "*.j2")
    return {
        "files": graph.glob("templates/device", "*.*")
        + [path for path in entry_points if _is_kernel_template(Path(path).name)],
        "shapes": repr(
            [(level.name, [tuple(s) for s in level.shapes]) for level in variants.LEVELS.values()]
        ),
    }


def _is_kernel_template(name: str) -> bool:
    return name != TOOLS_TEMPLATE and not name.endswith(".c.j2")


def registry(graph: Graph, name: str, archs: Iterable[Arch]) -> Source:
    """A C file that embeds the images of these architectures, which are among those configured."""
    units = {arch: _units(graph, arch) for arch in archs}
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
            if built
        ],
        "known_archs": [_arch_context(arch) for arch in variants.ARCHS.values()],
        "levels": list(variants.LEVELS),
        "hashed": _hash_context(graph),
        "toolkit": toolkit.version if toolkit else "",
    }
    images = sorted({image(unit) for built in units.values() for unit in built})
    return Source(graph.render("registry/registry.c.j2", f"{name}.c", context), needs=tuple(images))


def _tools_archs(graph: Graph, archs: Iterable[Arch]) -> dict[str, Arch]:
    """The tools' units, by name."""
    return {f"tools_{arch.name}": arch for arch in archs if TOOLS_TEMPLATE in _templates(graph)}


def tools_registry(graph: Graph, name: str, archs: Iterable[Arch]) -> Source:
    images = {
        arch.name: _image_path(graph, unit) for unit, arch in _tools_archs(graph, archs).items()
    }
    path = graph.render("registry/tools.c.j2", f"{name}.c", {"images": images})
    return Source(path, needs=tuple(images.values()))


def sources(graph: Graph) -> None:
    images = [
        _add_image(graph, unit.level.template, unit.name, arch, unit.context())
        for arch in graph.config.archs
        for unit in _units(graph, arch)
    ]
    for name, arch in _tools_archs(graph, graph.config.archs).items():
        unit = {"name": name, "arch": arch.name, "clusters": arch.clusters, "pdl": arch.pdl}
        images.append(_add_image(graph, TOOLS_TEMPLATE, name, arch, {"unit": unit}))
    graph.alias("kernels", images)
    axes = {"levels": list(variants.LEVELS), "ks": [k for k in variants.KS if k != variants.ANY_K]}
    graph.headers += [
        graph.render("registry/variants.h.j2", "variants.h", axes),
        graph.render(
            "registry/registry.h.j2", "registry.h", {"have_cuda": bool(graph.config.toolkit)}
        ),
    ]
    graph.library.append(registry(graph, REGISTRY, graph.config.archs))
    graph.tools.append(tools_registry(graph, TOOLS_REGISTRY, graph.config.archs))
