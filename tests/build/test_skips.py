"""How `ninja test` runs a suite, and what it says of skipped tests."""

import shlex
import sys

import pytest
from trees import run

from gen import BuildError, run_tests, skips, tools
from gen.skips import Skip

SOME_SKIPS = """
import pathlib, pytest

def test_passes():
    with open(pathlib.Path(__file__).with_name("runs"), "a") as runs:
        runs.write("once")

@pytest.mark.xfail
def test_is_known_to_fail():
    assert False

@pytest.mark.skipif(True, reason="needs a GPU")
def test_cuda(): pass

@pytest.mark.parametrize("form", ["a b", "c::d"])
def test_imports(form):
    assert pytest.importorskip("optional").WORKS
"""
WHOLE_FILE = "import pytest\npytest.importorskip('optional')\ndef test_it(): pass\n"


def criterion_suite(folder, *bodies):
    tests = (f"Test(suite, t{i}) {{ {body} }}" for i, body in enumerate(bodies))
    (folder / "suite.c").write_text("\n".join(["#include <criterion/criterion.h>", *tests]))
    cflags, libs = tools.criterion_flags()
    run("cc", *cflags, "suite.c", "-o", "suite", *libs, cwd=folder)
    return str(folder / "suite"), "suite.c"


@pytest.mark.parametrize(
    ("body", "complaint"), [("cr_skip_test();", "ran no test"), ("cr_assert(0);", "failed")]
)
def test_a_suite_passes_only_if_a_test_ran_and_passed(tmp_path, body, complaint):
    with pytest.raises(BuildError, match=complaint):
        run_tests.criterion(*criterion_suite(tmp_path, body))


def test_criterions_skips_are_found_with_or_without_a_reason(tmp_path):
    bodies = ("cr_assert(1);", 'cr_skip_test("needs a GPU");', "cr_skip_test();")
    found = dict(run_tests.criterion(*criterion_suite(tmp_path, *bodies)))
    assert found.keys() == {"suite.c::t1", "suite.c::t2"}
    assert found["suite.c::t1"] == "needs a GPU"


@pytest.fixture
def pytest_skips(tmp_path, monkeypatch):
    """Runs a suite, given the text of the module that only the second Python has."""
    monkeypatch.chdir(tmp_path)
    for folder in ("suite", "second/bin"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "suite/test_some.py").write_text(SOME_SKIPS)
    (tmp_path / "suite/test_whole.py").write_text(WHOLE_FILE)
    python = tmp_path / "second/bin/python"
    python.write_text(f'#!/bin/sh\nPYTHONPATH=second exec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    monkeypatch.setenv("TORCH_ENVIRONMENT", "second")

    def run_with(module):
        if module:
            (tmp_path / "second/optional.py").write_text(module)
        return {skip.test: skip.missing_module or skip.reason for skip in run_tests.pytest("suite")}

    return run_with


def test_pytests_skips_are_found(pytest_skips):
    assert pytest_skips(None) == {
        "suite/test_some.py::test_cuda": "needs a GPU",
        "suite/test_some.py::test_imports[a b]": "optional",
        "suite/test_some.py::test_imports[c::d]": "optional",
        "suite/test_whole.py": "optional",
    }


def test_the_second_python_runs_only_what_lacked_a_module(pytest_skips, tmp_path):
    assert pytest_skips("WORKS = True") == {"suite/test_some.py::test_cuda": "needs a GPU"}
    assert (tmp_path / "suite/runs").read_text() == "once"


def test_a_failure_on_the_second_python_fails_the_suite(pytest_skips):
    with pytest.raises(BuildError, match="failed"):
        pytest_skips("WORKS = False")


def test_a_named_environment_must_exist(pytest_skips, monkeypatch):
    monkeypatch.setenv("TORCH_ENVIRONMENT", "misspelt")
    with pytest.raises(BuildError, match="misspelt/bin/python"):
        pytest_skips(None)


def summarise(folder, *suites):
    records = [folder / f"{number}.json" for number in range(len(suites))]
    for record, skipped in zip(records, suites, strict=True):
        skips.save(record, skipped)
    skips.main([str(record) for record in records])


def test_the_summary_groups_by_reason_and_gives_remedies(tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("TOPKGEN_TEST_STRICT", raising=False)
    summarise(
        tmp_path,
        [Skip("a.py", "could not import 'torch': No module"), Skip("b.py::x", "needs a GPU")],
        [Skip("c.c::y", "needs a GPU"), Skip("c.c::z", "needs a GPU")],
    )
    _, gpu, torch = (group.splitlines() for group in capsys.readouterr().out.split("\n\n"))
    assert "needs a GPU: run `ninja test` on" in gpu[0]
    assert gpu[1:] == ["    b.py::x", "    c.c (2 tests)"]
    assert "needs torch: run .ci/install-pytorch" in torch[0]
    assert torch[1:] == ["    a.py (all)"]


@pytest.mark.parametrize("reason", ["could not import 'matplotlib'", "needs a GPU or luck", ""])
def test_ci_allows_only_skips_for_want_of_a_gpu(tmp_path, monkeypatch, reason):
    monkeypatch.setenv("TOPKGEN_TEST_STRICT", "1")
    allowed = [Skip("a.py::x", "needs a GPU"), Skip("a.py::y", "needs a Hopper GPU with PDL")]
    summarise(tmp_path, allowed)
    with pytest.raises(BuildError, match=r"see b\.py$"):
        summarise(tmp_path, allowed, [Skip("b.py::z", reason)])
