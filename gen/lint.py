"""Runs the formatters and linters: `python gen lint [FILE...]`, in the folder of build.ninja.

clang-tidy takes each file's flags from the build. It reads headers through the files that include
them, so device headers are checked through one generated unit of each template.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from gen import ROOT, BuildError, prerequisites

SOURCE_FOLDERS = ("autotune", "docs", "gen", "src", "templates", "tests")
_TIDY = ("clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}")
# One cannot see what inline PTX writes, and the other takes __shared__ for a C++ static.
_NOT_FOR_CUDA = "--checks=-bugprone-infinite-loop,-bugprone-dynamic-static-initializers"
# Counts of system headers' warnings, and the analyzer's path, which can run to hundreds of lines.
_NOISE = re.compile(r"^\d+ warnings? generated.*\n|^.*: note: .*\n( +\d* \|.*\n)*", re.MULTILINE)

Job = tuple[list[str], Path]  # a command and the folder to run it in


def _ninja(*arguments: str) -> str:
    done = subprocess.run(["ninja", *arguments], capture_output=True, text=True)
    if done.returncode != 0:
        raise BuildError(f"ninja failed; has ./configure run here?\n{done.stdout}{done.stderr}")
    return done.stdout


def _is_source(path: str | Path) -> bool:
    return any(Path(path).resolve().is_relative_to(ROOT / folder) for folder in SOURCE_FOLDERS)


def _c_flags(command: list[str]) -> list[str]:
    return command[
        next(i for i, word in enumerate(command) if word[0] == "-") : command.index("-MMD")
    ]


def _cuda_flags(command: list[str]) -> list[str]:
    code = next(word for word in command if word.startswith("-gencode")).split("=")[-1]
    arch = code.strip("[]").split(",")[0]
    return [
        *("-x", "cuda", "--cuda-device-only", "-nocudalib", "-Wno-unknown-cuda-version"),
        *("-Wall", "-Wextra"),
        f"--cuda-gpu-arch={arch}",
        f"--cuda-path={Path(command[0]).parent.parent}",
        *(word for word in command if word.startswith(("-I", "-std"))),
    ]


def _flags_by_file() -> dict[str, list[str]]:
    """Every source, and a sample of the generated units."""
    flags: dict[str, list[str]] = {}
    for rule, read in (("cc", _c_flags), ("nvcc", _cuda_flags)):
        for entry in json.loads(_ninja("-t", "compdb", rule)):
            flags.setdefault(entry["file"], read(shlex.split(entry["command"])))
    template_of = {
        entry["output"]: entry["file"] for entry in json.loads(_ninja("-t", "compdb", "render"))
    }
    # A kernel template's last unit is the most general (nvcc's, any k, PDL), and stands for all.
    # Other templates get one unit for each set of flags: the CPU's instruction sets.
    samples = {
        (template_of[file], *(() if file.endswith(".cu") else flags[file])): file
        for file in flags
        if file in template_of
    }.values()
    return {file: flags[file] for file in flags if _is_source(file) or file in samples}


def _tidy_jobs(files: list[Path], everything: bool) -> Iterator[Job]:
    flags = _flags_by_file()
    wanted = {os.path.relpath(file) for file in files if file.suffix == ".c"}
    if everything or any(file.is_relative_to(ROOT / "templates") for file in files):
        wanted |= {file for file in flags if not _is_source(file)}
    _ninja("headers", *(file for file in wanted if not _is_source(file)))
    library_flags = flags[os.path.relpath(ROOT / "src/core/error.c")]
    has_toolkit = "-isystem" in library_flags
    for file in sorted(wanted, key=lambda file: (_is_source(file), file)):
        if has_toolkit or "<cuda_runtime" not in Path(file).read_text(encoding="utf-8"):
            options = [_NOT_FOR_CUDA] if file.endswith(".cu") else []
            yield [*_TIDY, *options, file, "--", *flags.get(file, library_flags)], Path.cwd()


def _jobs(files: list[Path], everything: bool) -> Iterator[Job]:
    c_files = [str(file) for file in files if file.suffix in {".c", ".h"}]
    python_files = [file for file in files if file.suffix in {".py", ".pyi"}]
    typed = [str(file) for file in python_files if not file.is_relative_to(ROOT / "tests")]
    python = [sys.executable, "-B", "-m"]
    if c_files:
        yield ["clang-format-22", "--dry-run", "--Werror", *c_files], ROOT
    if python_files:
        yield [*python, "ruff", "check", "-q", *map(str, python_files)], ROOT
        yield [*python, "ruff", "format", "-q", "--diff", *map(str, python_files)], ROOT
    if typed:
        yield [*python, "mypy", "--no-error-summary", *typed], ROOT
    if len(python_files) < len(files):
        yield from _tidy_jobs(files, everything)


def _passes(job: Job) -> bool:
    command, folder = job
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    print(_NOISE.sub("", done.stdout + done.stderr), end="", flush=True)
    return done.returncode == 0


def _expand(paths: list[Path]) -> list[Path]:
    for path in paths:
        if not path.exists():
            raise BuildError(f"{path} does not exist")
    found = (file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]))
    return sorted(file for file in found if file.suffix in {".c", ".h", ".j2", ".py", ".pyi"})


def main(arguments: list[str]) -> None:
    prerequisites.require(
        prerequisites.LINT_PROGRAMS, prerequisites.LINT_MODULES, "--install-linters"
    )
    paths = [Path(argument).resolve() for argument in arguments]
    files = _expand(paths or [ROOT / name for name in SOURCE_FOLDERS])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(_passes, list(_jobs(files, everything=not paths))))
    if not all(results):
        raise BuildError(f"{results.count(False)} of {len(results)} checks failed")
    print(f"lint: {len(results)} checks of {len(files)} files found nothing")
