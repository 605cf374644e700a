"""Scratch copies of the source tree, and a stand-in for the CUDA Toolkit."""

import os
import re
import shutil
import subprocess
import sys

from gen import ROOT

# Writes the preprocessed unit as its image, so it has nvcc's dependencies at none of its cost.
STUB_NVCC = """#!/bin/sh
case $1 in
--version) echo "Cuda compilation tools, V{version}"; exit ;;
--list-gpu-code) echo {codes}; exit ;;
esac
for word; do
    case $word in -I*) include=$word ;; -o) break ;; esac
    shift
done
exec cc -E -P -x c -D__CUDA_ARCH__=900 "$include" -MD -MF "$2.d" -MT "$2" -o "$2" "$3"
"""


def attempt(*command, cwd=None, **environment):
    return subprocess.run(
        command,
        cwd=cwd,
        env={**os.environ, "PYTHON": sys.executable, "NINJA_STATUS": "> ", **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run(*command, **how):
    done = attempt(*command, **how)
    assert done.returncode == 0, done.stdout
    return done.stdout


def stub_toolkit(folder, version="13.0.88", include="include", codes="sm_80 sm_90 sm_100"):
    (folder / "bin").mkdir(parents=True)
    (folder / include).mkdir(parents=True)
    (folder / include / "cuda.h").touch()
    (folder / "bin/nvcc").write_text(STUB_NVCC.format(version=version, codes=codes))
    (folder / "bin/nvcc").chmod(0o755)
    return folder


def copy_tree(tree):
    for folder in ("autotune", "docs", "gen", "src", "templates", "tests"):
        shutil.copytree(ROOT / folder, tree / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("configure", "build.ninja.in", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, tree)
    return tree


def ninja(tree, *targets):
    """The steps that ran, as {"CC": {"api.c.o", ...}, ...}."""
    steps = {}
    for step, output in re.findall(r"^> (\w+) ?(.*)$", run("ninja", *targets, cwd=tree), re.M):
        steps.setdefault(step, set()).add(os.path.basename(output))
    return steps
