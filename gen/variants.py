"""The variant space: an operator's axes, which combinations are legal, and their names."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from enum import Enum, auto
from typing import NamedTuple

from gen.targets.cuda import Arch

ANY_K = 0


class Shape(NamedTuple):
    threads: int
    vectors: int  # how much each thread holds in registers, in the operator's unit
    occupancy: int  # the launch bound, in blocks an SM


def shapes(*triples: tuple[int, int, int]) -> tuple[Shape, ...]:
    return tuple(Shape(*triple) for triple in triples)


class Pdl(Enum):
    """How a level is built where the architecture has programmatic dependent launch."""

    BOTH_WAYS = auto()
    WITH = auto()
    WITHOUT = auto()


class Calls(Enum):
    """What a kernel serves. Plain ones leave out the dearer options, and are the leaner for it."""

    ALL = auto()
    PLAIN = auto()
    FULL = auto()


@dataclass(frozen=True)
class Level:
    """Its kernels are NAME.cu.j2, and NAME.c.j2 on the CPU, among its operator's templates."""

    name: str
    shapes: tuple[Shape, ...] = ()  # a GPU kernel for each
    needs_clusters: bool = False
    only_for: Arch | None = None  # the one architecture that has its instructions
    specialised: bool = True  # if not, one unit serves every k
    pdl: Pdl = Pdl.BOTH_WAYS
    plain: bool = True  # whether it has plain kernels
    full: bool = False  # whether it has kernels with every option, which come with "any" k
    on_cpu: bool = False

    def is_built_for(self, arch: Arch) -> bool:
        has_features = arch.clusters or not self.needs_clusters
        return bool(self.shapes) and has_features and self.only_for in (None, arch)

    def pdl_settings(self, arch: Arch) -> tuple[bool, ...]:
        if not arch.pdl or self.pdl is Pdl.WITHOUT:
            return (False,)
        return (True,) if self.pdl is Pdl.WITH else (False, True)


@dataclass(frozen=True)
class Operator:
    name: str
    levels: tuple[Level, ...]
    ks: tuple[int, ...] = ()  # those that get kernels of their own
    max_k: int = 0
    # Raise it when a change may alter which route is fastest. Older tables then bring a warning.
    epoch: int = 1
    in_library: bool = True

    @property
    def templates(self) -> str:
        return f"ops/{self.name}" if self.in_library else self.name

    def units(self, arch: Arch, ks: Iterable[int] | None = None) -> list["Unit"]:
        """The legal units of one architecture, for these values of k or for all."""
        wanted = [k for k in (*self.ks, ANY_K) if ks is None or k in ks]
        levels = [level for level in self.levels if level.is_built_for(arch)]
        plain = [
            Unit(self, level, k, arch, pdl)
            for level in levels
            if level.plain
            for k in (wanted if level.specialised else [ANY_K])
            for pdl in level.pdl_settings(arch)
        ]
        full = [Unit(self, level, ANY_K, arch, arch.pdl, True) for level in levels if level.full]
        return plain + full if ANY_K in wanted else plain


def ptx_units(units: list["Unit"]) -> list["Unit"]:
    """Those of an architecture's units that carry PTX. The driver compiles them all when a handle
    is made, so each level has only its most general ones."""

    def generality(unit: Unit) -> tuple[bool, bool]:
        return unit.full, unit.k == ANY_K

    return [
        unit
        for unit in units
        if unit.level.only_for is None
        and generality(unit) == max(generality(own) for own in units if own.level is unit.level)
    ]


def k_name(k: int) -> str:
    return "any" if k == ANY_K else str(k)


@dataclass(frozen=True)
class Kernel:
    name: str
    threads: int
    vectors: int
    occupancy: int


@dataclass(frozen=True)
class Unit:
    """One translation unit and device image, with a kernel for each shape of its level."""

    operator: Operator
    level: Level
    k: int
    arch: Arch
    pdl: bool
    full: bool = False

    @property
    def serves(self) -> Calls:
        if self.full:
            return Calls.FULL if self.level.plain else Calls.ALL
        return Calls.PLAIN if self.level.specialised else Calls.ALL

    @property
    def launch_settings(self) -> tuple[bool, ...]:
        """Of PDL. A full kernel is slow to compile, so it takes its setting from the launch."""
        return self.level.pdl_settings(self.arch) if self.full else (self.pdl,)

    @property
    def template(self) -> str:
        return f"{self.operator.templates}/{self.level.name}.cu.j2"

    @property
    def name(self) -> str:
        if self.full:
            return f"{self.level.name}_full_{self.arch.name}"
        pdl = "_pdl" if self.pdl else ""
        return f"{self.level.name}_k{k_name(self.k)}_{self.arch.name}{pdl}"

    @property
    def kernels(self) -> list[Kernel]:
        return [self._kernel(shape) for shape in self.level.shapes]

    def _kernel(self, shape: Shape) -> Kernel:
        occupancy = min(shape.occupancy, self.arch.threads_per_sm // shape.threads)
        name = f"tkg_{self.name}_t{shape.threads}_v{shape.vectors}_o{occupancy}"
        return Kernel(name, shape.threads, shape.vectors, occupancy)

    def context(self) -> dict[str, object]:
        """What the level's template sees."""
        return {
            "unit": {
                "name": self.name,
                "operator": self.operator.name,
                "level": self.level.name,
                "k": self.k,
                "max_k": self.k or self.operator.max_k,
                "pdl": self.pdl,
                "full": self.full,
                "arch": self.arch.name,
                "clusters": self.arch.clusters,
            },
            "kernels": [asdict(kernel) for kernel in self.kernels],
        }
