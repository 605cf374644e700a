"""The CPU's instruction sets."""

from collections.abc import Iterable
from dataclasses import dataclass

from gen.tools import output_of


@dataclass(frozen=True)
class Isa:
    name: str
    features: tuple[str, ...] = ()  # as both -m and __builtin_cpu_supports() spell them
    macros: tuple[str, ...] = ()  # those of a compiler that can target it

    @property
    def flags(self) -> tuple[str, ...]:
        # Most loops are plain C, and GCC vectorises few of them below -O3.
        return ("-O3", *(f"-m{feature}" for feature in self.features))

    @property
    def test(self) -> str:
        """C that is true on a processor that has it."""
        return " && ".join(f'__builtin_cpu_supports("{name}")' for name in self.features) or "true"


_AVX2 = ("avx2", "bmi", "bmi2", "popcnt", "fma")

# Slowest first.
ISAS = (
    Isa("portable"),
    Isa("avx2", _AVX2, ("__x86_64__",)),
    Isa("avx512", (*_AVX2, "avx512f", "avx512bw", "avx512vl"), ("__x86_64__",)),
    Isa("neon", macros=("__AARCH64EL__", "__ARM_NEON")),  # every such processor has it
)


def isas_of(compiler: Iterable[str]) -> tuple[Isa, ...]:
    defined = set((output_of(*compiler, "-dM", "-E", "-x", "c", "/dev/null") or "").split())
    return tuple(isa for isa in ISAS if defined.issuperset(isa.macros))
