"""`ninja python` lays the package out under python/, and `ninja wheel` packs it into dist/."""

import importlib.util
import os
from pathlib import Path

from gen import pack_wheel
from gen.edges import emulator
from gen.edges.library import PROGRAM
from gen.graph import Graph, Source

SOURCES = "src/python"
STAGE = "python"


def _ffi_headers() -> Path | None:
    spec = importlib.util.find_spec("tvm_ffi")
    return Path(spec.origin).parent / "include" if spec and spec.origin else None


def sources(graph: Graph) -> None:
    graph.suite_extras["tests/python"].needs += ["wheel", "python-fake"]
    for folder in ("tests/python", "tests/tools/bench"):
        graph.suite_extras[folder].needs.append("python")
        graph.suite_extras[folder].environment["PYTHONPATH"] = str(graph.config.build_dir / STAGE)


def _package(graph: Graph, stage: str, library: list[Source], headers: Path) -> list[str]:
    """tvm-ffi's own symbols stay undefined: `import tvm_ffi` has loaded them for all to see."""
    own = [Source(path, ("-isystem", str(headers))) for path in graph.glob(SOURCES, "*.c")]
    exports = graph.src(f"{SOURCES}/exports.map")
    binding = graph.link(
        graph.out(f"{stage}/topkgen/_binding.so"),
        graph.objects([*own, *library]),
        flags=["-shared", f"-Wl,--version-script={exports}"],
        needs=[exports],
    )
    files = [binding]
    for path in (*graph.glob(SOURCES, "topkgen/**/*.py"), graph.src(f"{SOURCES}/topkgen/py.typed")):
        copy = graph.out(f"{stage}/{os.path.relpath(path, graph.src(SOURCES))}")
        files.append(graph.run(copy, ["cp", path, copy], [path], label=f"CP {copy}"))
    return files


def _add_fake_package(graph: Graph, headers: Path) -> None:
    """For tests: beside the fake driver, and with its kernels in place of the built ones."""
    library = [*graph.library, emulator.registry_source(graph)]
    package = _package(graph, f"{emulator.PLAIN_FOLDER}/{STAGE}", library, headers)
    graph.alias("python-fake", [*package, emulator.plain_driver(graph)])


def targets(graph: Graph) -> None:
    headers = _ffi_headers()
    if headers is None:
        remedy = "apache-tvm-ffi not found: run ./configure --install-missing"
        graph.run("python", ["sh", "-c", f"echo {remedy} >&2; exit 1"], label="FIND tvm_ffi")
        graph.alias("wheel", ["python"])
        graph.alias("python-fake", ["python"])
        return
    package = _package(graph, STAGE, [*graph.library, graph.registry], headers)
    graph.alias("python", package)
    _add_fake_package(graph, headers)

    wheel, program = graph.out(f"dist/{pack_wheel.file_name()}"), graph.out(PROGRAM)
    graph.run(
        wheel,
        graph.step("pack_wheel", wheel, program, graph.out(STAGE), *package),
        [program, *package, graph.src("gen/pack_wheel.py")],
        label=f"WHEEL {wheel}",
    )
    graph.alias("wheel", [wheel])
