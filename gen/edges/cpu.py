"""The CPU back end, one unit for each instruction set."""

import subprocess

from gen.graph import Graph, Source

# src/backends/cpu/cpu.c asks the processor for the same features before it calls a unit.
_AVX2 = ("-mavx2", "-mbmi", "-mbmi2", "-mpopcnt")
PORTABLE_ISAS: dict[str, tuple[str, ...]] = {"portable": ()}
X86_ISAS: dict[str, tuple[str, ...]] = {
    "avx2": _AVX2,
    "avx512": (*_AVX2, "-mavx512f", "-mavx512bw", "-mavx512vl"),
}


def _targets_x86_64(graph: Graph) -> bool:
    command = [*graph.config.cc, *graph.config.cflags, "-dM", "-E", "-x", "c", "-"]
    macros = subprocess.run(command, input="", capture_output=True, text=True, check=False)
    return "__x86_64__" in macros.stdout


def sources(graph: Graph) -> None:
    isas = PORTABLE_ISAS | (X86_ISAS if _targets_x86_64(graph) else {})
    for isa, flags in isas.items():
        unit = graph.render("ops/topk/cpu.c.j2", f"cpu_{isa}.c", {"isa": isa})
        # Most loops are plain C, and GCC vectorises few of them below -O3.
        graph.library.append(Source(unit, ("-O3", *flags)))
