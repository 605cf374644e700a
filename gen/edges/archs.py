"""`ninja check-archs`: every level compiles for every architecture, configured or not."""

from dataclasses import replace

from gen.graph import Graph
from gen.ops import WITH_TOOLS
from gen.targets import nvcc
from gen.targets.cuda import Arch
from gen.variants import Unit


def _samples(arch: Arch) -> list[Unit]:
    """For each level, a unit that is quick to compile: plain if it can be, and of one shape."""
    units = [unit for operator in WITH_TOOLS for unit in operator.units(arch)]
    by_level: dict[str, Unit] = {}
    for unit in sorted(units, key=lambda unit: (unit.full, not unit.pdl)):
        by_level.setdefault(unit.level.name, unit)
    return [
        replace(unit, level=replace(unit.level, shapes=unit.level.shapes[:1]))
        for unit in by_level.values()
    ]


def targets(graph: Graph) -> None:
    toolkit = graph.config.toolkit
    if toolkit is None:
        return
    cubins = [
        graph.edge(
            "cubin",
            graph.out(f"archs/{unit.name}.cubin"),
            [graph.render(unit.template, f"archs/{unit.name}.cu", unit.context())],
            needs=[str(toolkit.nvcc)],
            variables={"gencode": arch.gencode(with_ptx=False)},
        )
        for arch in nvcc.archs_of(toolkit)
        for unit in _samples(arch)
    ]
    command = graph.step("check_cubins", *cubins)
    graph.run("check-archs", command, cubins, label=f"CHECK {len(cubins)} cubins")
