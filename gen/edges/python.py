"""`ninja python` lays the package out under python/, and `ninja wheel` has Hatchling pack it."""

import importlib.util
import os
import shlex
from pathlib import Path

from gen.config import version
from gen.edges import emulator
from gen.edges.library import PROGRAM
from gen.graph import Graph, Source

SOURCES = "src/python"
STAGE = "python"
BINDING = "topkgen/_binding.so"

# What gen/wheel_hook.py needs of a build: a target, and a file of it that holds the wheel's tag.
WHEEL_PARTS = "wheel-parts"
TAG_FILE = "gen/wheel_tag"
BUILT_VARIABLE = "_TOPKGEN_BUILT"  # a folder that has them, so that the hook compiles nothing


def _ffi_headers() -> Path | None:
    spec = importlib.util.find_spec("tvm_ffi")
    return Path(spec.origin).parent / "include" if spec and spec.origin else None


def _have_hatchling() -> bool:
    return importlib.util.find_spec("hatchling") is not None


def _add_failure(graph: Graph, target: str, missing: str) -> None:
    remedy = f"{missing} not found: run ./configure --install-missing"
    graph.run(target, ["sh", "-c", f"echo {remedy} >&2; exit 1"], label=f"FIND {missing}")


def sources(graph: Graph) -> None:
    wheel = ["wheel"] if _have_hatchling() else []
    graph.suite_extras["tests/python"].needs += ["python-fake", *wheel]
    for folder in ("tests/python", "tests/engines", "tests/tools/bench"):
        graph.suite_extras[folder].needs.append("python")
        graph.suite_extras[folder].environment["PYTHONPATH"] = str(graph.config.build_dir / STAGE)


def _package(graph: Graph, stage: str, library: list[Source], headers: Path) -> list[str]:
    """tvm-ffi's own symbols stay undefined: `import tvm_ffi` has loaded them for all to see."""
    own = [Source(path, ("-isystem", str(headers))) for path in graph.glob(SOURCES, "*.c")]
    exports = graph.src(f"{SOURCES}/exports.map")
    binding = graph.link(
        graph.out(f"{stage}/{BINDING}"),
        graph.objects([*own, *library]),
        flags=["-shared", f"-Wl,--version-script={exports}"],
        needs=[exports],
    )
    files = [binding]
    for path in (*graph.glob(SOURCES, "**/*.py"), graph.src(f"{SOURCES}/topkgen/py.typed")):
        copy = graph.out(f"{stage}/{os.path.relpath(path, graph.src(SOURCES))}")
        files.append(graph.run(copy, ["cp", path, copy], [path], label=f"CP {copy}"))
    return files


def _add_fake_package(graph: Graph, headers: Path) -> None:
    """For tests: beside the fake driver, and with its kernels in place of the built ones."""
    library = [*graph.library, emulator.registry_source(graph)]
    package = _package(graph, f"{emulator.PLAIN_FOLDER}/{STAGE}", library, headers)
    graph.alias("python-fake", [*package, emulator.plain_driver(graph)])


def _add_wheel(graph: Graph, package: list[str]) -> None:
    # The binding uses tvm-ffi's C ABI and none of Python's.
    tag = f"py3-none-linux_{graph.config.machine}"
    tag_file = graph.out(TAG_FILE)
    graph.run(tag_file, ["sh", "-c", f"echo {tag} > {shlex.quote(tag_file)}"], label=f"TAG {tag}")
    parts = [*package, graph.out(PROGRAM), tag_file]
    graph.alias(WHEEL_PARTS, parts)
    if not _have_hatchling():
        _add_failure(graph, "wheel", "hatchling")
        return
    built = graph.config.build_dir
    wheel = graph.out(f"dist/topkgen-{version()}-{tag}.whl")
    graph.run(
        wheel,
        [
            *("env", "-C", graph.src(), f"{BUILT_VARIABLE}={built}", graph.config.python, "-B"),
            *("-m", "hatchling", "build", "-t", "wheel", "-d", str(built / "dist")),
        ],
        # build.ninja is new whenever the hook changes or a module goes.
        [*parts, graph.src("pyproject.toml"), graph.src("README.md"), "build.ninja"],
        label=f"WHEEL {wheel}",
    )
    graph.alias("wheel", [wheel])


def targets(graph: Graph) -> None:
    headers = _ffi_headers()
    if headers is None:
        _add_failure(graph, "python", "apache-tvm-ffi")
        for target in ("wheel", WHEEL_PARTS, "python-fake"):
            graph.alias(target, ["python"])
        return
    package = _package(graph, STAGE, [*graph.library, graph.registry], headers)
    graph.alias("python", package)
    _add_fake_package(graph, headers)
    _add_wheel(graph, package)
