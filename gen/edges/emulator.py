"""The SIMT emulator and the fake CUDA driver, for tests. Neither needs nvcc."""

import json

from gen import variants
from gen.edges import kernels, library
from gen.graph import RELEASE, SANITIZED, Flavour, Graph, Source
from gen.variants import ANY_K, Arch, Unit

FOLDER = "tests/emulator"
PLAIN_FOLDER = "tests/fake"
SANITIZED_FOLDER = "tests/fake-sanitized"
DRIVER = "libcuda.so.1"

# Device code only asks whether it has clusters, so two architectures stand for all.
WITH_CLUSTERS = variants.ARCHS["sm_90a"]
WITHOUT_CLUSTERS = variants.ARCHS["sm_80"]
DEVICE_FLAGS = ("-x", "c", "-DTKG_EMULATOR", "-O1", "-g1", "-fno-strict-aliasing")


def plain_driver(graph: Graph) -> str:
    """For programs without sanitizers: put its folder in LD_LIBRARY_PATH."""
    return graph.out(f"{PLAIN_FOLDER}/{DRIVER}")


def sanitized_driver(graph: Graph) -> str:
    return graph.out(f"{SANITIZED_FOLDER}/{DRIVER}")


def use_fake_driver(graph: Graph, suites: str) -> None:
    """Gives the Criterion suites of a folder or file a GPU of any architecture and every k."""
    extras = graph.suite_extras[suites]
    extras.sources += [Source(graph.out(f"gen/emulated/{name}.c")) for name in _REGISTRIES]
    extras.needs.append(sanitized_driver(graph))
    extras.environment["LD_LIBRARY_PATH"] = str(graph.config.build_dir / SANITIZED_FOLDER)


_REGISTRIES = ("registry", "tools_registry")


def _stand_in(unit: Unit) -> Unit:
    arch = WITH_CLUSTERS if unit.arch.clusters else WITHOUT_CLUSTERS
    return Unit(unit.level, ANY_K, arch, unit.pdl)


def _context(unit: Unit) -> dict[str, object]:
    """Each unit costs seconds to compile, so one serves every k: the launch sets its constants."""
    context = unit.context()
    constants = context["unit"]
    assert isinstance(constants, dict)
    return {**context, "unit": {**constants, "k": "emu_here.k", "max_k": "emu_here.max_k"}}


def _device_flags(graph: Graph, arch: Arch) -> tuple[str, ...]:
    return (*DEVICE_FLAGS, f"-D__CUDA_ARCH__={arch.major}00", f"-I{graph.src(FOLDER)}")


def _device_sources(graph: Graph, units: list[Unit]) -> list[Source]:
    jobs = [
        (unit.level.template, unit.name, unit.arch, _context(unit))
        for unit in dict.fromkeys(map(_stand_in, units))
    ]
    for arch in (WITH_CLUSTERS, WITHOUT_CLUSTERS):
        name, context = kernels.tools_unit(arch)
        jobs.append((kernels.TOOLS_TEMPLATE, name, arch, context))
    return [
        Source(graph.render(template, f"emulated/{name}.cu", context), _device_flags(graph, arch))
        for template, name, arch, context in jobs
    ]


def _stand_ins(graph: Graph, units: list[Unit]) -> str:
    rows = [
        (own.name, other.name, unit.k, unit.arch.major, unit.arch.minor, unit.arch.exact, unit.pdl)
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
    units = {arch: variants.units(arch) for arch in variants.ARCHS.values()}
    every_unit = [unit for built in units.values() for unit in built]
    include = (f"-I{graph.src(FOLDER)}",)
    driver = [*graph.glob(f"{FOLDER}/driver", "*.c"), _stand_ins(graph, every_unit)]
    parts = [*(Source(path, include) for path in driver), *_device_sources(graph, every_unit)]
    _link_driver(graph, plain_driver(graph), parts, RELEASE)
    _link_driver(graph, sanitized_driver(graph), parts, SANITIZED)

    # The fake driver never reads an image, so any small file will do.
    image = graph.src(".clang-format")
    kernels.registry_of(graph, "emulated/registry", units, lambda _: image)
    tools = {"images": dict.fromkeys(variants.ARCHS, image)}
    graph.render("registry/tools.c.j2", "emulated/tools_registry.c", tools)

    own_suites = graph.suite_extras[FOLDER]
    own_suites.flags += _device_flags(graph, WITH_CLUSTERS)
    own_suites.inputs += _runtime(graph)


def targets(graph: Graph) -> None:
    real = {graph.out(f"gen/{name}.c") for name in _REGISTRIES}
    parts = [
        Source(graph.src(library.MAIN)),
        *(source for source in (*graph.tools, *graph.library) if source.path not in real),
        *(Source(graph.out(f"gen/emulated/{name}.c")) for name in _REGISTRIES),
    ]
    # Linking the driver makes dlopen() find it, and never a real one.
    program = graph.link(
        graph.out(f"{SANITIZED_FOLDER}/topkgen"),
        graph.objects(parts, SANITIZED),
        SANITIZED,
        ["-Wl,--no-as-needed", sanitized_driver(graph), "-Wl,-rpath,$ORIGIN"],
        needs=[sanitized_driver(graph)],
    )
    graph.alias("fake-driver", [plain_driver(graph), program])
