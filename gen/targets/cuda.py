"""NVIDIA's architectures."""

from dataclasses import dataclass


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


def arch_for_gpu(major: int, minor: int) -> Arch | None:
    """The closest architecture whose code runs on this compute capability."""
    fitting = (arch for arch in ARCHS.values() if arch.runs_on(major, minor))
    return max(fitting, key=lambda arch: arch.minor, default=None)
