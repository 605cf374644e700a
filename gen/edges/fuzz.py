"""`ninja fuzz`: libFuzzer on the file readers. `ninja test` only replays their corpus."""

import shutil
from pathlib import Path

from gen.graph import SANITIZED, Flavour, Graph, Source

FOLDER = "tests/fuzz"
TARGETS = ("npy", "table")
SECONDS = 30


def _targets_source(graph: Graph) -> Source:
    return Source(graph.src(f"{FOLDER}/targets.c"), ("-UNDEBUG",))


def sources(graph: Graph) -> None:
    extras = graph.suite_extras[FOLDER]
    extras.sources.append(_targets_source(graph))
    extras.flags.append(f'-DCORPUS="{graph.src(f"{FOLDER}/corpus")}"')


def targets(graph: Graph) -> None:
    clang = shutil.which("clang-22") or "clang"
    flavour = Flavour("fuzz", (*SANITIZED.flags, "-fsanitize=fuzzer-no-link"), (clang,))
    readers = [source for source in graph.tools if Path(source.path).parent.name == "cli"]
    archive = graph.edge(
        "archive",
        graph.out("fuzz/libreaders.a"),
        graph.objects([_targets_source(graph), *readers, *graph.library, graph.registry], flavour),
    )
    runs = []
    for name in TARGETS:
        entry = graph.compile(Source(graph.src(f"{FOLDER}/fuzz_{name}.c")), flavour)
        program = graph.out(f"fuzz/{name}")
        graph.link(program, [entry, archive], flavour, ["-fsanitize=fuzzer"])
        # libFuzzer adds to its first folder, which keeps the committed one as it is.
        grown = graph.run(f"{program}-corpus", ["mkdir", "-p", f"{program}-corpus"], label="MKDIR")
        options = [f"-max_total_time={SECONDS}", "-timeout=5", "-close_fd_mask=2"]
        seeds = graph.src(f"{FOLDER}/corpus/{name}")
        command = [program, *options, f"-artifact_prefix={program}-", grown, seeds]
        label = f"FUZZ {name}"
        runs.append(graph.run(f"fuzz-{name}", command, [program, grown], label=label, console=True))
    graph.alias("fuzz", runs)
