"""What configure decided."""

import re
from dataclasses import dataclass
from pathlib import Path

from gen import ROOT
from gen.targets.cpu import Isa
from gen.targets.cuda import Arch


@dataclass(frozen=True)
class Toolkit:
    nvcc: Path
    version: str
    include_dir: Path


@dataclass(frozen=True)
class Config:
    ninja_dir: Path  # holds build.ninja; every command runs there
    build_dir: Path  # holds the outputs
    archs: tuple[Arch, ...]  # empty in a CPU-only build
    arch_names: tuple[str, ...]  # by which they were chosen; `ninja dist` has an archive for each
    isas: tuple[Isa, ...]
    ks: tuple[int, ...]
    toolkit: Toolkit | None
    prefix: str
    python: str
    cc: tuple[str, ...]
    cflags: tuple[str, ...]
    ldflags: tuple[str, ...]
    ar: tuple[str, ...]
    objcopy: tuple[str, ...]
    machine: str  # that cc compiles for, as `uname -m` names it
    build_cc: tuple[str, ...]  # for programs that the build runs; empty if those of cc run here
    werror: bool
    arguments: tuple[str, ...]  # repeat these decisions when Ninja runs configure again


def version() -> str:
    """The project's version, which the public header defines."""
    header = (ROOT / "src/topkgen.h").read_text(encoding="utf-8")
    return ".".join(re.findall(r"#define TOPKGEN_VERSION_\w+ (\d+)", header))
