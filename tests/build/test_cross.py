"""What a compiler for another machine changes. `.ci/test-arm` builds with a real one."""

import re
import shutil

import pytest
from trees import attempt, copy_tree, run

from gen import ROOT

# Names another machine and its tools, and makes programs that cannot run here.
STUB_COMPILER = """#!/bin/sh
case $1 in
-dumpmachine) echo powerpc64le-linux-gnu; exit ;;
-print-prog-name=*) echo "$0-${1#*=}"; exit ;;
esac
cc "$@" || exit
for word; do
    [ "$last" = -o ] && chmod -x "$word"
    last=$word
done
"""


@pytest.fixture
def compiler(tmp_path):
    path = tmp_path / "cross"
    path.write_text(STUB_COMPILER)
    path.chmod(0o755)
    for tool in ("ar", "objcopy"):
        (tmp_path / f"cross-{tool}").symlink_to(shutil.which(tool))
    return path


@pytest.fixture
def tree(tmp_path, compiler):
    tree = copy_tree(tmp_path / "tree")
    message = run("./configure", "--cuda=none", f"--cc={compiler}", cwd=tree)
    assert "cross-compiled for ppc64le" in message
    return tree


def test_archives_are_made_with_the_targets_tools_and_bear_its_name(tree, compiler):
    commands = run("ninja", "-t", "commands", "dist", cwd=tree)
    assert f"{compiler}-ar rcsD" in commands
    assert f"{compiler}-objcopy --localize-hidden" in commands
    assert "-linux-ppc64le-cpu.tar.gz" in commands


def test_the_tables_are_still_checked(tree):
    run("ninja", "build/tables/checked", cwd=tree)
    (tree / "autotune/tables/damaged.txt").write_text("nonsense\n")
    done = attempt("ninja", "build/tables/checked", cwd=tree)
    assert done.returncode != 0
    assert re.search(r"damaged\.txt\D+1\b", done.stdout)


def test_a_build_compiler_whose_programs_cannot_run_is_refused(tmp_path, compiler):
    done = attempt(ROOT / "configure", "--cuda=none", f"--build-cc={compiler}", cwd=tmp_path)
    assert "cannot build a C program that runs here" in done.stdout
