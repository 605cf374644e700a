"""The GPU's kernels: a unit and a device image for each legal variant."""

import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict

from gen.graph import Graph
from gen.ops import WITH_TOOLS
from gen.targets import nvcc
from gen.targets.cuda import ARCHS, Arch
from gen.variants import Calls, Operator, Unit, ptx_units


def image_path(graph: Graph, unit: Unit) -> str:
    return graph.out(f"images/{unit.name}.fatbin")


def configured_units(graph: Graph, operators: Iterable[Operator], arch: Arch) -> list[Unit]:
    return [unit for operator in operators for unit in operator.units(arch, graph.config.ks)]


def _code(units: list[Unit], image: Callable[[Unit], str], *, ptx: bool) -> dict[str, object]:
    kernels = [
        {
            "name": kernel.name,
            "operator": unit.operator.name,
            "level": unit.level.name,
            # In PTX, a full unit has no plain one beside it.
            "serves": (Calls.ALL if ptx and unit.full else unit.serves).name,
            "facts": {"image": index, "k": unit.k, "pdl": pdl}
            | {name: value for name, value in asdict(kernel).items() if name != "name"},
        }
        for index, unit in enumerate(units)
        for pdl in unit.launch_settings
        for kernel in unit.kernels
    ]
    images = [{"name": unit.name, "path": image(unit)} for unit in units]
    return {"images": images, "kernels": kernels}


def minors_mask(arch: Arch) -> int:
    return sum(1 << minor for minor in arch.minors)


def target(
    graph: Graph, units: Mapping[Arch, list[Unit]], image: Callable[[Unit], str]
) -> dict[str, object]:
    """This back end's part of the registry."""
    toolkit = graph.config.toolkit

    def describe(arch: Arch, built: list[Unit], *, ptx: bool = False) -> dict[str, object]:
        # The fake driver's registry lists kernels even in a build with no toolkit.
        driver = nvcc.oldest_driver(toolkit.version, ptx=ptx) if toolkit else nvcc.OLDEST_DRIVER
        own = ("major", "minor", "clusters", "pdl", "shared_per_block")
        facts = {name: getattr(arch, name) for name in own} | {
            "minors": 0 if ptx else minors_mask(arch),
            "is_ptx": ptx,
            "oldest_driver": 1000 * driver[0] + 10 * driver[1],
        }
        return {
            "name": arch.ptx_name if ptx else arch.name,
            "old_names": () if ptx else arch.old_names,
            "facts": facts,
        } | _code(built, image, ptx=ptx)

    return {
        "backend": "cuda",
        "compiler": toolkit.version if toolkit else "",
        "built": [describe(arch, built) for arch, built in units.items()],
        "portable": [describe(arch, ptx_units(built), ptx=True) for arch, built in units.items()],
        "known": [describe(arch, []) for arch in ARCHS.values()],
    }


def sources(graph: Graph) -> None:
    toolkit = graph.config.toolkit
    for arch in graph.config.archs:
        assert toolkit is not None
        units = configured_units(graph, WITH_TOOLS, arch)
        with_ptx = ptx_units(units)
        graph.images += (
            graph.edge(
                "nvcc",
                image_path(graph, unit),
                [graph.render(unit.template, f"{unit.name}.cu", unit.context())],
                needs=[str(toolkit.nvcc)],
                variables={"gencode": shlex.quote(arch.gencode(with_ptx=unit in with_ptx))},
            )
            for unit in units
        )
    graph.alias("kernels", graph.images)
