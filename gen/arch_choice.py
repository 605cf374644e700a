"""What --arch means: which architectures to build, and whether the local driver can load them."""

from collections.abc import Callable

from gen import BuildError
from gen.config import Toolkit
from gen.targets import cuda, nvcc
from gen.targets.cuda import ARCHS, BY_ANY_NAME, Arch

Notice = Callable[[str], None]


def _names_of(archs: list[Arch]) -> list[str]:
    """Archives are named after these, so an architecture that had other names keeps them."""
    return [name for arch in archs for name in arch.old_names or (arch.name,)]


def _for_local_gpus(toolkit: Toolkit, available: list[Arch], notice: Notice) -> list[Arch]:
    found = set()
    for major, minor in sorted(set(nvcc.local_gpus())):
        gpu = f"the GPU of compute capability {major}.{minor}"
        arch = cuda.arch_for_gpu(major, minor, available)
        if arch is None:
            notice(f"{gpu} is older than Ampere, and is left out")
            continue
        if not arch.runs_on(major, minor):
            notice(f"{gpu} has no --arch with nvcc {toolkit.version}, so it will run PTX, untuned")
        found.add(arch)
    return [arch for arch in available if arch in found]


def _driver_complaint(toolkit: Toolkit, archs: list[Arch]) -> str | None:
    """An old driver loads machine code of a later minor release, but not its PTX."""
    driver = nvcc.driver_version()
    runs_ptx = any(
        (arch := cuda.arch_for_gpu(*gpu, archs)) and not arch.runs_on(*gpu)
        for gpu in nvcc.local_gpus()
    )
    needed = nvcc.oldest_driver(toolkit.version, ptx=runs_ptx)
    if driver is None or driver >= needed:
        return None
    return (
        f"the driver here is for CUDA {nvcc.dotted(driver)}, and {'PTX' if runs_ptx else 'code'} "
        f"from nvcc {toolkit.version} needs one for {nvcc.dotted(needed)} or later: update it"
        + (", or give --cuda an older toolkit" if driver >= nvcc.OLDEST_DRIVER else "")
    )


def archs_named(names: list[str]) -> list[Arch]:
    return [arch for arch in ARCHS.values() if any(BY_ANY_NAME[name] is arch for name in names)]


def choose(given: set[str], toolkit: Toolkit, notice: Notice) -> list[str]:
    """The names to build, for those given: none, or some of BY_ANY_NAME and "all"."""
    available = nvcc.archs_of(toolkit)
    local = [] if given else _for_local_gpus(toolkit, available, notice)
    implied = available if "all" in given else [] if given else local or [cuda.DEFAULT_ARCH]
    names = [name for name in BY_ANY_NAME if name in given or name in _names_of(implied)]
    for name in names:
        if BY_ANY_NAME[name] not in available:
            raise BuildError(
                f"nvcc {toolkit.version} cannot compile {name}: give --cuda another toolkit, or "
                f"choose from {', '.join(arch.name for arch in available)}"
            )
    complaint = _driver_complaint(toolkit, archs_named(names))
    if complaint and local:
        raise BuildError(f"{complaint}. To build for another machine, name its --arch")
    if complaint:
        notice(f"this build will not run on this machine's GPUs: {complaint}")
    return names
