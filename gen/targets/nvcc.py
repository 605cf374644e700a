"""Finds the CUDA Toolkit and the local GPUs."""

import ctypes
import os
import re
import shutil
from pathlib import Path

from gen import ROOT, BuildError
from gen.config import Toolkit
from gen.targets.cuda import ARCHS, Arch
from gen.tools import output_of

Version = tuple[int, int]

OLDEST_TOOLKIT = (12, 8)  # the first with --compress-mode and Blackwell
OLDEST_DRIVER = (12, 4)  # the first that reads images of --compress-mode=size
PIP_TOOLKIT = ROOT / ".cuda"  # --install-missing puts one there if none is usable


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def default_toolkit_dir() -> Path | None:
    nvcc = shutil.which("nvcc")
    folders = (
        PIP_TOOLKIT / "nvidia/cu13",
        os.environ.get("CUDA_HOME"),
        os.environ.get("CUDA_PATH"),
        nvcc and Path(nvcc).resolve().parent.parent,
        "/usr/local/cuda",
    )
    return next((Path(path) for path in folders if path and Path(path, "bin/nvcc").exists()), None)


def toolkit_in(folder: Path) -> Toolkit:
    """Reads NVIDIA's layout, conda's and that of the PyPI wheels."""
    nvcc = folder / "bin/nvcc"
    found = re.search(r"V((\d+)\.(\d+)\.\d+)", output_of(nvcc, "--version") or "")
    if not found:
        raise BuildError(f"{nvcc} is missing or does not run: give --cuda a CUDA Toolkit's folder")
    if (int(found[2]), int(found[3])) < OLDEST_TOOLKIT:
        raise BuildError(
            f"{nvcc} is {found[1]}: give --cuda a toolkit of "
            f"{dotted(OLDEST_TOOLKIT)} or later, or use --cuda=none"
        )
    for include_dir in (folder / "include", *sorted(folder.glob("targets/*/include"))):
        if (include_dir / "cuda.h").exists():
            return Toolkit(nvcc, found[1], include_dir)
    raise BuildError(f"{folder} has nvcc but no cuda.h: install the toolkit's cudart headers")


def archs_of(toolkit: Toolkit) -> list[Arch]:
    """Those that it can compile."""
    listed = (output_of(toolkit.nvcc, "--list-gpu-code") or "").split()
    return [arch for arch in ARCHS.values() if arch.name.removesuffix("a") in listed]


def _driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


def driver_version() -> Version | None:
    """The newest CUDA release that the installed driver runs."""
    driver, version = _driver(), ctypes.c_int()
    if driver is None or driver.cuDriverGetVersion(ctypes.byref(version)) or not version.value:
        return None
    return version.value // 1000, version.value % 1000 // 10


def oldest_driver(toolkit_version: str, *, ptx: bool) -> Version:
    """That loads this toolkit's machine code, or compiles its PTX."""
    major, minor = map(int, toolkit_version.split(".")[:2])
    return max(OLDEST_DRIVER, (major, minor if ptx else 0))


def local_gpus() -> list[tuple[int, int]]:
    """The compute capability of each GPU that the driver sees."""
    driver, count = _driver(), ctypes.c_int()
    if driver is None or driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []

    def attribute(device: int, number: int) -> int:
        value = ctypes.c_int()
        driver.cuDeviceGetAttribute(ctypes.byref(value), number, device)
        return value.value

    major, minor = 75, 76  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*
    return [(attribute(device, major), attribute(device, minor)) for device in range(count.value)]
