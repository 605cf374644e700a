"""The registry: one C file that lists a program's operators, back ends and kernels."""

from collections.abc import Callable, Iterable, Mapping

from gen.edges import cpu, cuda
from gen.graph import Graph, Source
from gen.ops import OPERATORS, WITH_TOOLS
from gen.targets.cuda import Arch
from gen.variants import Operator, Unit


def _describe(operators: Iterable[Operator]) -> list[dict[str, object]]:
    return [
        {
            "name": operator.name,
            "epoch": operator.epoch,
            "ks": operator.ks,
            "max_k": operator.max_k,
            "in_library": operator.in_library,
            "levels": [level.name for level in operator.levels],
        }
        for operator in operators
    ]


def of_units(
    graph: Graph, name: str, units: Mapping[Arch, list[Unit]], image: Callable[[Unit], str]
) -> Source:
    targets = [cuda.target(graph, units, image), cpu.target(graph)]
    context = {"operators": _describe(WITH_TOOLS), "targets": targets}
    images = sorted({image(unit) for built in units.values() for unit in built})
    return Source(graph.render("registry/registry.c.j2", f"{name}.c", context), needs=tuple(images))


def pair(graph: Graph, suffix: str, archs: Iterable[Arch]) -> tuple[Source, Source]:
    """Those of the library and of the command line, for some of the configured architectures."""

    def one(name: str, operators: Iterable[Operator]) -> Source:
        units = {arch: cuda.configured_units(graph, operators, arch) for arch in archs}
        return of_units(graph, name + suffix, units, lambda unit: cuda.image_path(graph, unit))

    return one("registry", OPERATORS), one("registry_with_tools", WITH_TOOLS)


def without_kernels(graph: Graph) -> Source:
    """For a program that only reads tables. Any machine can compile it."""
    context = {"operators": _describe(WITH_TOOLS), "targets": [cuda.target(graph, {}, str)]}
    return Source(graph.render("registry/registry.c.j2", "registry_without_kernels.c", context))


def sources(graph: Graph) -> None:
    context = {"operators": _describe(WITH_TOOLS)}
    graph.headers.append(graph.render("registry/variants.h.j2", "variants.h", context))
    graph.registry, graph.registry_with_tools = pair(graph, "", graph.config.archs)
