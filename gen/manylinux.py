"""`python3 gen manylinux` builds the wheel to publish: every architecture, for glibc 2.28 on.

Its tools and objects stay in the build folder, so running it again resumes.
"""

import argparse
import os
import platform
import shlex
import shutil
import sys
from pathlib import Path

from gen import ROOT, BuildError, prerequisites, tools
from gen.config import version
from gen.targets import host, nvcc

GLIBC = "2.28"
GCC = "14"  # as in PyPA's manylinux_2_28 image
CONDA_PROGRAMS = ("micromamba", "mamba", "conda")
CONDA_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
REQUIREMENTS = (
    *prerequisites.BUILD_MODULES.values(),
    *(prerequisites.TEST_MODULES[name] for name in ("tvm_ffi", "hatchling")),
    *("ninja>=1.10", "auditwheel>=6.3", "patchelf", "twine>=6.1"),
)


def _parse(arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="python3 gen manylinux",
        description=__doc__,
        epilog="Other options go to configure, such as --arch, --k and --cuda.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "--build-dir",
        metavar="DIR",
        type=Path,
        default=ROOT / "build/manylinux",
        help="the wheel goes into DIR/wheelhouse (default: build/manylinux)",
    )
    add("--cc", help=f"a compiler for glibc {GLIBC} or older (default: install conda-forge's)")
    add("--cuda", help=argparse.SUPPRESS)
    return parser.parse_known_args(arguments)


def _toolkit(option: str | None) -> str:
    """Unlike configure, never settles for a CPU-only build."""
    folder = option or nvcc.default_toolkit_dir()
    if not folder:
        raise BuildError(
            "no nvcc found: give --cuda a toolkit or none, "
            "or run ./configure --install-missing --arch=all"
        )
    return str(folder)


def _install_compiler(prefix: Path) -> str:
    gcc = prefix / f"bin/{platform.machine()}-conda-linux-gnu-gcc"
    finished = prefix / f"gcc-{GCC}-glibc-{GLIBC}"
    if not finished.exists():
        conda = next(filter(None, map(shutil.which, CONDA_PROGRAMS)), None)
        subdir = CONDA_PLATFORMS.get(platform.machine())
        if not conda or not subdir:
            raise BuildError(
                f"fetching a compiler needs one of {', '.join(CONDA_PROGRAMS)}, on "
                f"{' or '.join(CONDA_PLATFORMS)}: or give --cc one for glibc {GLIBC}"
            )
        shutil.rmtree(prefix, ignore_errors=True)
        tools.run(
            *(conda, "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge"),
            *(f"gcc_impl_{subdir}={GCC}", f"sysroot_{subdir}={GLIBC}"),
        )
        finished.touch()
    # Conda's own specs would write this folder into each binary's library search path.
    return shlex.join([str(gcc), "-specs=builtin.specs"])


def _install_python_tools(environment: Path) -> Path:
    python = environment / "bin/python"
    if not (environment / "bin/pip").exists():
        tools.run(sys.executable, "-m", "venv", environment)
    pip = (python, "-m", "pip", "--disable-pip-version-check")
    tools.run(*pip, "install", "-q", "--no-compile", *REQUIREMENTS)
    os.environ["PATH"] = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
    return python


def main(arguments: list[str]) -> None:
    options, for_configure = _parse(arguments)
    folder = options.build_dir.expanduser().resolve()
    cuda = _toolkit(options.cuda)
    cc = options.cc or _install_compiler(folder / "manylinux-gcc")
    if (machine := host.machine_of(shlex.split(cc))) != platform.machine():
        raise BuildError(f"auditwheel cannot tag for {machine} here: run this on such a machine")
    python = _install_python_tools(folder / "manylinux-venv")

    # $CFLAGS and $LDFLAGS are meant for this machine, and the wheel is not.
    defaults = ["--arch=all", "--cflags=", "--ldflags=", f"--cc={cc}", f"--cuda={cuda}"]
    tools.configure(python, folder, [*defaults, *for_configure])
    tools.ninja(folder, "wheel")

    stem = f"topkgen-{version()}-py3-none"
    tag = f"manylinux_{GLIBC.replace('.', '_')}_{platform.machine()}"
    wheel = folder / f"wheelhouse/{stem}-{tag}.whl"
    tools.run(
        *(python, "-m", "auditwheel", "repair", "--only-plat", "--plat", tag, "-w", wheel.parent),
        folder / f"dist/{stem}-linux_{platform.machine()}.whl",
    )
    tools.run(python, "-m", "twine", "check", "--strict", wheel)
    print(f"Wrote {wheel} ({wheel.stat().st_size / 2**20:.1f} MiB)")
