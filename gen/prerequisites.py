"""What the build, the tests and the linters need: checks for it, and installs it on request."""

import importlib.util
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from gen import ROOT, BuildError, tools
from gen.config import Config
from gen.targets import host, nvcc

# Program: its Debian and Ubuntu package.
BUILD_PROGRAMS = {"ninja": "ninja-build", "ar": "binutils", "objcopy": "binutils"}
COMPILERS = {"cc": "build-essential", "g++": "build-essential"}
TEST_PROGRAMS = {"pkg-config": "pkg-config", "cmake": "cmake", "git": "git"}
LINT_PROGRAMS = {"clang-format-22": "clang-format-22", "clang-tidy-22": "clang-tidy-22"}

# Module: its requirement on PyPI.
BUILD_MODULES = {"jinja2": "jinja2>=3"}
TEST_MODULES = {
    "pytest": "pytest",
    "numpy": "numpy",
    "tvm_ffi": "apache-tvm-ffi>=0.1.11,<0.2",
    "wrapt": "wrapt>=1.15",
    "hatchling": "hatchling>=1.27",
}
# Tests that need one of these are skipped without it. .ci/install-pytorch installs them all.
OPTIONAL_TEST_MODULES = ("torch", "expecttest", "matplotlib", "ml_dtypes")
LINT_MODULES = {"ruff": "ruff==0.17.*", "mypy": "mypy==2.5.*"}

PIP_TOOLKIT_MAJOR = 13
PIP_TOOLKIT_REQUIREMENT = f"cuda-toolkit[nvcc,nvvm,crt,cudart,cccl]=={PIP_TOOLKIT_MAJOR}.0.*"


def _missing_programs(programs: dict[str, str]) -> dict[str, str]:
    return {name: package for name, package in programs.items() if not shutil.which(name)}


def _missing_modules(modules: dict[str, str]) -> dict[str, str]:
    return {name: wanted for name, wanted in modules.items() if not importlib.util.find_spec(name)}


def require(programs: dict[str, str], modules: dict[str, str], option: str) -> None:
    for name, package in _missing_programs(programs).items():
        raise BuildError(f"{name} not found: install {package}, or run ./configure {option}")
    for name, wanted in _missing_modules(modules).items():
        pip = shlex.join([sys.executable, "-m", "pip", "install", wanted])
        raise BuildError(f"{name} not found: run {pip}, or ./configure {option}")


def _compiles(command: list[str], *, and_runs: bool = False) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "probe.c")
        source.write_text("#include <stdlib.h>\nint main(void) { return EXIT_SUCCESS; }\n")
        program = source.with_suffix("")
        if tools.output_of(*command, source, "-o", program) is None:
            return False
        return not and_runs or tools.output_of(program) is not None


def check(config: Config) -> None:
    """Fails, with a remedy, unless plain `ninja` has all that it needs."""
    for_nvcc = {"g++": "g++"} if config.toolkit else {}
    require(BUILD_PROGRAMS | for_nvcc, BUILD_MODULES, "--install-missing")
    command = [*config.cc, "-std=c11", *config.cflags, *config.ldflags]
    if not _compiles(command):
        raise BuildError(
            f"`{shlex.join(command)}` cannot build a C program: "
            "correct --cc, --cflags and --ldflags, or run ./configure --install-missing"
        )
    if config.build_cc and not _compiles([*config.build_cc], and_runs=True):
        raise BuildError(
            f"`{shlex.join(config.build_cc)}` cannot build a C program that runs here: "
            "give --build-cc a compiler for this machine"
        )
    if host.machine_of([*config.cc, *config.cflags]) != config.machine:
        raise BuildError("--cflags names another machine than --cc does: move that into --cc")
    for name, tool in (("ar", config.ar), ("objcopy", config.objcopy)):
        if tools.output_of(*tool, "--version") is None:
            raise BuildError(
                f"`{shlex.join(tool)}` does not run: "
                f"install binutils for {config.machine}, or correct --{name}"
            )


def _apt_install(packages: set[str]) -> None:
    if not packages:
        return
    is_root = os.geteuid() == 0
    if not shutil.which("apt-get") or not (is_root or shutil.which("sudo")):
        names = " ".join(sorted(packages))
        raise BuildError(f"cannot run apt-get as root: install these, or their like: {names}")
    apt = [*([] if is_root else ["sudo"]), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
    tools.run(*apt, "update", "-qq")
    tools.run(*apt, "install", "-qqy", "--no-install-recommends", *sorted(packages))


def _tidy_has_sanitizer_headers() -> bool:
    """The emulator includes them, and Debian packages them apart from clang-tidy."""
    tidy = shutil.which("clang-tidy-22")
    return bool(
        tidy and any(Path(tidy).resolve().parents[1].glob("lib*/clang/*/include/sanitizer"))
    )


def install(*, linters: bool) -> str:
    """Returns the Python that has the modules. The system's own is never changed."""
    programs = BUILD_PROGRAMS | COMPILERS | TEST_PROGRAMS | (LINT_PROGRAMS if linters else {})
    packages = set(_missing_programs(programs).values())
    if not tools.have_criterion():
        packages.add("libcriterion-dev")
    if linters and not _tidy_has_sanitizer_headers():
        packages.add("libclang-rt-22-dev")
    if not importlib.util.find_spec("ensurepip"):
        packages.add("python3-venv")
    _apt_install(packages)

    python = sys.executable
    modules = _missing_modules(BUILD_MODULES | TEST_MODULES | (LINT_MODULES if linters else {}))
    if modules:
        if sys.prefix == sys.base_prefix:
            tools.run(python, "-m", "venv", "--system-site-packages", str(ROOT / ".venv"))
            python = str(ROOT / ".venv/bin/python")
        tools.run(python, "-m", "pip", "install", "-q", *modules.values())
        importlib.invalidate_caches()
    return python


def install_toolkit_if_missing() -> None:
    """Installs NVIDIA's compiler wheels inside the source tree."""
    folder = nvcc.default_toolkit_dir()
    try:
        if folder and nvcc.toolkit_in(folder):
            return
    except BuildError as unusable:
        print(unusable)
    driver = nvcc.driver_version()
    if driver is not None and driver[0] < PIP_TOOLKIT_MAJOR:
        raise BuildError(
            f"the driver runs CUDA {driver[0]}, and pip's nvcc needs {PIP_TOOLKIT_MAJOR}: "
            "install CUDA Toolkit 12.9 and give it to --cuda, or use --cuda=none"
        )
    pip = [sys.executable, "-m", "pip", "install", "-q", "--upgrade"]
    tools.run(*pip, f"--target={nvcc.PIP_TOOLKIT}", PIP_TOOLKIT_REQUIREMENT)


def main(_: list[str]) -> None:
    """For .ci/install-pytorch."""
    print(*OPTIONAL_TEST_MODULES)
