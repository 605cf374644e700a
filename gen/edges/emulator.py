"""The SIMT emulator and the fake CUDA driver, for tests. Neither needs nvcc."""

import json

from gen.edges import cuda, library, registry
from gen.graph import RELEASE, SANITIZED, Flavour, Graph, Source
from gen.ops import WITH_TOOLS
from gen.targets.cuda import ARCHS, Arch
from gen.variants import ANY_K, Unit

FOLDER = "tests/emulator"
PLAIN_FOLDER = "tests/fake"
SANITIZED_FOLDER = "tests/fake-sanitized"
DRIVER = "libcuda.so.1"

# Device code only asks whether it has clusters, so two architectures stand for all.
WITH_CLUSTERS = ARCHS["sm_90a"]
WITHOUT_CLUSTERS = ARCHS["sm_80"]
DEVICE_FLAGS = ("-x", "c", "-DTKG_EMULATOR", "-O1", "-g1", "-fno-strict-aliasing", "-Wno-psabi")


def plain_driver(graph: Graph) -> str:
    """For programs without sanitizers: put its folder in LD_LIBRARY_PATH."""
    return graph.out(f"{PLAIN_FOLDER}/{DRIVER}")


def sanitized_driver(graph: Graph) -> str:
    return graph.out(f"{SANITIZED_FOLDER}/{DRIVER}")


def registry_source(graph: Graph) -> Source:
    """Lists the kernels of every architecture and k, in place of the built ones."""
    return Source(graph.out("gen/emulated/registry.c"))


def use_fake_driver(graph: Graph, suites: str) -> None:
    """Gives the Criterion suites of a folder or file a GPU of any architecture and every k."""
    extras = graph.suite_extras[suites]
    extras.sources.append(registry_source(graph))
    extras.needs.append(sanitized_driver(graph))
    extras.environment["LD_LIBRARY_PATH"] = str(graph.config.build_dir / SANITIZED_FOLDER)


def _stand_in(unit: Unit) -> Unit:
    arch = WITH_CLUSTERS if unit.arch.clusters else WITHOUT_CLUSTERS
    return Unit(unit.operator, unit.level, ANY_K, arch, unit.pdl, unit.full)


def _context(unit: Unit) -> dict[str, object]:
    """Each unit costs seconds to compile, so one serves every k: the launch sets its constants."""
    context = unit.context()
    constants = context["unit"]
    assert isinstance(constants, dict)
    return {**context, "unit": {**constants, "k": "emu_here.k", "max_k": "emu_here.max_k"}}


def _device_flags(graph: Graph, arch: Arch) -> tuple[str, ...]:
    return (*DEVICE_FLAGS, f"-D__CUDA_ARCH__={arch.major}00", f"-I{graph.src(FOLDER)}")


def _device_sources(graph: Graph, units: list[Unit]) -> list[Source]:
    return [
        Source(
            graph.render(unit.template, f"emulated/{unit.name}.cu", _context(unit)),
            _device_flags(graph, unit.arch),
        )
        for unit in dict.fromkeys(map(_stand_in, units))
    ]


def _stand_ins(graph: Graph, units: list[Unit]) -> str:
    rows = [
        (
            *(own.name, other.name, unit.k, unit.arch.major, unit.arch.minor),
            *(cuda.minors_mask(unit.arch), unit.level.only_for is None, unit.pdl),
        )
        for unit in units
        for own, other in zip(unit.kernels, _stand_in(unit).kernels, strict=True)
    ]
    return graph.edge(
        "render",
        graph.out("gen/emulated/stand_ins.c"),
        [graph.src(f"{FOLDER}/driver/stand_ins.c.j2")],
        needs=[graph.src("gen/render.py")],
        variables={"context": json.dumps({"kernels": rows})},
    )


def _runtime(graph: Graph) -> list[str]:
    """The scheduler is the hot loop and not under test, so it is never sanitized."""
    paths = [path for path in graph.glob(FOLDER, "*.c") if "/test_" not in path]
    return graph.objects(map(Source, paths), RELEASE)


def _link_driver(graph: Graph, output: str, parts: list[Source], flavour: Flavour) -> str:
    inputs = [*graph.objects(parts, flavour), *_runtime(graph)]
    return graph.link(output, inputs, flavour, ["-shared", f"-Wl,-soname,{DRIVER}"])


def sources(graph: Graph) -> None:
    units = {
        arch: [unit for operator in WITH_TOOLS for unit in operator.units(arch)]
        for arch in ARCHS.values()
    }
    every_unit = [unit for built in units.values() for unit in built]
    include = (f"-I{graph.src(FOLDER)}",)
    driver = [*graph.glob(f"{FOLDER}/driver", "*.c"), _stand_ins(graph, every_unit)]
    parts = [*(Source(path, include) for path in driver), *_device_sources(graph, every_unit)]
    _link_driver(graph, plain_driver(graph), parts, RELEASE)
    _link_driver(graph, sanitized_driver(graph), parts, SANITIZED)

    # The fake driver never reads an image, so any small file will do.
    image = graph.src(".clang-format")
    registry.of_units(graph, "emulated/registry", units, lambda _: image)

    own_suites = graph.suite_extras[FOLDER]
    own_suites.flags += _device_flags(graph, WITH_CLUSTERS)
    own_suites.inputs += _runtime(graph)


def targets(graph: Graph) -> None:
    parts = [Source(graph.src(library.MAIN)), *graph.tools, *graph.library, registry_source(graph)]
    # Linking the driver makes dlopen() find it, and never a real one.
    program = graph.link(
        graph.out(f"{SANITIZED_FOLDER}/topkgen"),
        graph.objects(parts, SANITIZED),
        SANITIZED,
        ["-Wl,--no-as-needed", sanitized_driver(graph), "-Wl,-rpath,$ORIGIN"],
        needs=[sanitized_driver(graph)],
    )
    graph.alias("fake-driver", [plain_driver(graph), program])
