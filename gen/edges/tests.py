"""Criterion suites, tests/**/test_*.c, and pytest folders, tests/**/test_*.py.

Each is a target: tests/core/test_table.c is `test-core-table`, and tests/build/ is `test-build`.
"""

import os
from pathlib import Path

from gen import tools
from gen.graph import SANITIZED, Graph, Source, SuiteExtras


def _extras(graph: Graph, suite: Path) -> list[SuiteExtras]:
    return [extras for key, extras in graph.suite_extras.items() if suite.is_relative_to(key)]


def _with_environment(graph: Graph, suite: Path, command: list[str]) -> list[str]:
    environment = {"TOPKGEN_BUILD_DIR": str(graph.config.build_dir)}
    for extras in _extras(graph, suite):
        environment.update(extras.environment)
    return ["env", *(f"{name}={value}" for name, value in environment.items()), *command]


def _add_suite(graph: Graph, name: str, suite: Path, runner: list[str], built: str) -> None:
    record = graph.out(f"tests/skipped/{name}.json")
    graph.skip_records.append(record)
    graph.test(
        name,
        _with_environment(graph, suite, graph.step("run_tests", *runner, record)),
        [built, *(need for extras in _extras(graph, suite) for need in extras.needs)],
    )


def _add_criterion_suites(graph: Graph) -> None:
    cflags, libs = tools.criterion_flags()
    found = graph.out("tests/criterion.found")
    graph.run(found, graph.step("run_tests", "find-criterion", found), label="FIND criterion")
    flags = (*cflags, f"-I{graph.src('tests')}")
    support = [Source(path, flags, (found,)) for path in graph.glob("tests/support", "*.c")]
    archive = graph.edge(
        "archive",
        graph.out("tests/libsanitized.a"),
        graph.objects(
            [*support, *graph.tools, *graph.library, graph.registry_with_tools], SANITIZED
        ),
    )
    for path in graph.glob("tests", "**/test_*.c"):
        suite = Path(os.path.relpath(path, graph.src()))
        extras = _extras(graph, suite)
        own = Source(path, (*flags, *(flag for more in extras for flag in more.flags)), (found,))
        inputs = [graph.compile(own, SANITIZED)]
        for more in extras:
            inputs += [*graph.objects(more.sources, SANITIZED), *more.inputs]
        program = graph.out(str(suite.with_suffix("")))
        graph.link(program, [*inputs, archive], SANITIZED, libs)
        name = "-".join([*suite.parts[1:-1], suite.stem.removeprefix("test_")])
        _add_suite(graph, name, suite, ["criterion", program, path], program)


def _add_pytest_folders(graph: Graph) -> None:
    for folder in sorted({Path(path).parent for path in graph.glob("tests", "**/test_*.py")}):
        suite = Path(os.path.relpath(folder, graph.src()))
        _add_suite(graph, "-".join(suite.parts[1:]), suite, ["pytest", str(folder)], "all")


def targets(graph: Graph) -> None:
    # Ninja prefers earlier edges, and a pytest folder keeps one core busy for minutes.
    _add_pytest_folders(graph)
    _add_criterion_suites(graph)
