"""NVIDIA's architectures."""

from collections.abc import Iterable
from dataclasses import dataclass

Capability = tuple[int, int]

# Jetson's Orin, and its Thor as CUDA 12 numbers it. NVIDIA promises no machine code in common
# between them and the other GPUs of their major version.
_APART = ((8, 7), (10, 1))
_MINORS = range(10)


@dataclass(frozen=True)
class Arch:
    """Machine code, which serves a family of GPUs, and PTX, which serves every later one."""

    name: str
    major: int
    minor: int
    shared_per_block: int  # bytes, with the opt-in
    threads_per_sm: int
    later_minors: tuple[int, ...] = ()  # the family's other GPUs, whose names choose it too
    old_names: tuple[str, ...] = ()  # in stored tables, and on archives

    @property
    def capability(self) -> Capability:
        return self.major, self.minor

    @property
    def clusters(self) -> bool:
        return self.major >= 9

    @property
    def pdl(self) -> bool:
        return self.major >= 9

    @property
    def ptx_name(self) -> str:
        return f"compute_{self.major}{self.minor}"

    @property
    def minors(self) -> list[int]:
        """Those of its major version on which the machine code runs."""
        if self.name.endswith("a") or self.capability in _APART:
            return [self.minor]
        return [minor for minor in _MINORS[self.minor :] if (self.major, minor) not in _APART]

    @property
    def names(self) -> list[str]:
        """All that --arch takes for it. The suffixes are nvcc's, and change nothing here."""
        suffixes = ("", "a", "f") if self.major >= 10 else ("", "a") if self.major == 9 else ("",)
        minors = (self.minor, *self.later_minors)
        return [f"sm_{self.major}{minor}{suffix}" for minor in minors for suffix in suffixes]

    def gencode(self, *, with_ptx: bool) -> str:
        """With PTX, the machine code is made from that PTX, so the front end still runs once."""
        if with_ptx:
            return f"arch={self.ptx_name},code=[{self.name},{self.ptx_name}]"
        return f"arch={self.name.replace('sm_', 'compute_')},code={self.name}"

    def runs_on(self, major: int, minor: int) -> bool:
        return major == self.major and minor in self.minors


ARCHS = {
    arch.name: arch
    for arch in (
        Arch("sm_80", 8, 0, 163 << 10, 2048),
        Arch("sm_86", 8, 6, 99 << 10, 1536, (8,)),
        Arch("sm_87", 8, 7, 163 << 10, 1536),
        Arch("sm_89", 8, 9, 99 << 10, 1536),
        Arch("sm_90a", 9, 0, 227 << 10, 2048),
        Arch("sm_100", 10, 0, 227 << 10, 2048, (3, 7), ("sm_100a", "sm_103a")),
        Arch("sm_101", 10, 1, 227 << 10, 1536),
        Arch("sm_110", 11, 0, 227 << 10, 1536),
        Arch("sm_120", 12, 0, 99 << 10, 1536, (1,), ("sm_120a",)),
    )
}
BY_ANY_NAME = {name: arch for arch in ARCHS.values() for name in arch.names}
DEFAULT_ARCH = ARCHS["sm_90a"]


def arch_for_gpu(major: int, minor: int, archs: Iterable[Arch] = ARCHS.values()) -> Arch | None:
    """The closest whose machine code runs on this GPU; else the closest whose PTX does."""
    older = [arch for arch in archs if arch.capability <= (major, minor)]
    return max(older, key=lambda arch: (arch.runs_on(major, minor), arch.capability), default=None)
