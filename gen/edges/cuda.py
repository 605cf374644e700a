"""The GPU's kernels: a unit and a device image for each legal variant."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict

from gen.graph import Graph
from gen.ops import WITH_TOOLS
from gen.targets.cuda import ARCHS, Arch
from gen.variants import Operator, Unit


def image_path(graph: Graph, unit: Unit) -> str:
    return graph.out(f"images/{unit.name}.fatbin")


def configured_units(graph: Graph, operators: Iterable[Operator], arch: Arch) -> list[Unit]:
    return [unit for operator in operators for unit in operator.units(arch, graph.config.ks)]


def _describe(arch: Arch, units: list[Unit], image: Callable[[Unit], str]) -> dict[str, object]:
    facts = ("major", "minor", "exact", "clusters", "pdl", "shared_per_block")
    kernels = [
        {
            "name": kernel.name,
            "operator": unit.operator.name,
            "level": unit.level.name,
            "serves": unit.serves.name,
            "facts": {"image": index, "k": unit.k, "pdl": pdl}
            | {name: value for name, value in asdict(kernel).items() if name != "name"},
        }
        for index, unit in enumerate(units)
        for pdl in unit.launch_settings
        for kernel in unit.kernels
    ]
    return {
        "name": arch.name,
        "facts": {name: getattr(arch, name) for name in facts},
        "images": [{"name": unit.name, "path": image(unit)} for unit in units],
        "kernels": kernels,
    }


def target(
    graph: Graph, units: Mapping[Arch, list[Unit]], image: Callable[[Unit], str]
) -> dict[str, object]:
    """This back end's part of the registry."""
    toolkit = graph.config.toolkit
    return {
        "backend": "cuda",
        "compiler": toolkit.version if toolkit else "",
        "built": [_describe(arch, built, image) for arch, built in units.items()],
        "known": [_describe(arch, [], image) for arch in ARCHS.values()],
    }


def sources(graph: Graph) -> None:
    toolkit = graph.config.toolkit
    for arch in graph.config.archs:
        assert toolkit is not None
        graph.images += (
            graph.edge(
                "nvcc",
                image_path(graph, unit),
                [graph.render(unit.template, f"{unit.name}.cu", unit.context())],
                needs=[str(toolkit.nvcc)],
                variables={"gencode": arch.gencode},
            )
            for unit in configured_units(graph, WITH_TOOLS, arch)
        )
    graph.alias("kernels", graph.images)
