"""The variant space: its axes, which combinations are legal, and their names."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import NamedTuple

ANY_K = 0
MAX_K = 4096
KS = (512, 1024, 2048, ANY_K)
# Raise it when a change may alter which route is fastest: older tables then load with a warning.
EPOCH = 1


@dataclass(frozen=True)
class Arch:
    name: str
    major: int
    minor: int
    shared_per_block: int  # bytes, with the opt-in
    threads_per_sm: int

    @property
    def clusters(self) -> bool:
        return self.major >= 9

    @property
    def pdl(self) -> bool:
        return self.major >= 9

    @property
    def exact(self) -> bool:
        """Code for an "a" architecture runs on that compute capability alone."""
        return self.name.endswith("a")

    @property
    def gencode(self) -> str:
        return f"arch={self.name.replace('sm_', 'compute_')},code={self.name}"

    def runs_on(self, major: int, minor: int) -> bool:
        return major == self.major and (minor == self.minor if self.exact else minor >= self.minor)


ARCHS = {
    arch.name: arch
    for arch in (
        Arch("sm_80", 8, 0, 163 << 10, 2048),
        Arch("sm_86", 8, 6, 99 << 10, 1536),
        Arch("sm_89", 8, 9, 99 << 10, 1536),
        Arch("sm_90a", 9, 0, 227 << 10, 2048),
        Arch("sm_100a", 10, 0, 227 << 10, 2048),
        Arch("sm_103a", 10, 3, 227 << 10, 2048),
        Arch("sm_120a", 12, 0, 99 << 10, 1536),
    )
}
DEFAULT_ARCH = ARCHS["sm_90a"]


class Shape(NamedTuple):
    threads: int
    vectors: int  # of four scores, in each thread's registers
    occupancy: int  # the launch bound, in blocks an SM


@dataclass(frozen=True)
class Level:
    name: str
    shapes: tuple[Shape, ...]
    needs_clusters: bool = False
    specialised: bool = True  # if not, one unit an architecture serves every k, without PDL

    @property
    def template(self) -> str:
        return f"ops/topk/{self.name}.cu.j2"


def _shapes(*triples: tuple[int, int, int]) -> tuple[Shape, ...]:
    return tuple(Shape(*triple) for triple in triples)


LEVELS = {
    level.name: level
    for level in (
        Level("trivial", _shapes((256, 0, 6))),
        Level("resident", _shapes((256, 4, 4), (512, 4, 2), (1024, 4, 1))),
        Level(
            "cluster",
            _shapes((256, 2, 4), (256, 4, 4), (512, 4, 2), (1024, 4, 1)),
            needs_clusters=True,
        ),
        Level("sieve", _shapes((256, 4, 3), (384, 4, 2), (512, 4, 1))),
        Level("pool", _shapes((256, 4, 2), (512, 4, 1))),
        Level("plan", _shapes((1024, 0, 1)), specialised=False),
    )
}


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

    level: Level
    k: int
    arch: Arch
    pdl: bool

    @property
    def legal(self) -> bool:
        return (
            (self.arch.clusters or not self.level.needs_clusters)
            and (self.arch.pdl or not self.pdl)
            and (self.level.specialised or (self.k == ANY_K and not self.pdl))
        )

    @property
    def name(self) -> str:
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
                "level": self.level.name,
                "k": self.k,
                "max_k": self.k or MAX_K,
                "pdl": self.pdl,
                "arch": self.arch.name,
                "clusters": self.arch.clusters,
            },
            "kernels": [asdict(kernel) for kernel in self.kernels],
        }


def units(arch: Arch, ks: Iterable[int] = KS) -> list[Unit]:
    """The legal units of one architecture for these values of k."""
    wanted = set(ks)
    combinations = (
        Unit(level, k, arch, pdl)
        for level in LEVELS.values()
        for k in KS
        if k in wanted or not level.specialised
        for pdl in (False, True)
    )
    return [unit for unit in combinations if unit.legal]


def arch_for_gpu(major: int, minor: int) -> Arch | None:
    """The closest architecture whose code runs on this compute capability."""
    fitting = (arch for arch in ARCHS.values() if arch.runs_on(major, minor))
    return max(fitting, key=lambda arch: arch.minor, default=None)
