"""The CPU's kernels: a unit for each level and instruction set."""

from gen.graph import Graph, Source
from gen.ops import OPERATORS
from gen.targets.cpu import Isa
from gen.variants import Level, Operator

_LEVELS = [(op, level) for op in OPERATORS for level in op.levels if level.on_cpu]


def _kernel(operator: Operator, level: Level, isa: Isa) -> dict[str, object]:
    name = f"tkg_{level.name}_{isa.name}"
    return {"name": name, "operator": operator.name, "level": level.name, "isa": isa.name}


def target(graph: Graph) -> dict[str, object]:
    """This back end's part of the registry."""
    built = [
        {
            "name": isa.name,
            "facts": {},
            "test": isa.test,
            "images": [],
            "kernels": [_kernel(operator, level, isa) for operator, level in _LEVELS],
        }
        for isa in graph.config.isas
    ]
    return {"backend": "cpu", "compiler": "", "built": built, "known": []}


def sources(graph: Graph) -> None:
    for isa in graph.config.isas:
        for operator, level in _LEVELS:
            template = f"{operator.templates}/{level.name}.c.j2"
            unit = graph.render(
                template, f"{level.name}_{isa.name}.c", _kernel(operator, level, isa)
            )
            graph.library.append(Source(unit, isa.flags))
