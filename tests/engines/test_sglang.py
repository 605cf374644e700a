"""Runs sglang_cases.py in a process of its own for each mode, since a plugin is for good."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import sglang_stand_ins

torch = pytest.importorskip("torch")
pytest.importorskip("sglang")

HERE = Path(__file__).resolve().parent


@pytest.mark.parametrize("mode", ["1", "topk"])
def test_the_indexers_under_the_plugin(mode, device, installed, tmp_path):
    paths, variables = [HERE.parents[1]], {"TOPKGEN_PLUGIN": mode}
    if device == "cpu":
        paths.append(sglang_stand_ins.write(tmp_path))
        variables["CUDA_VISIBLE_DEVICES"] = ""
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-qs", "-p", "no:cacheprovider", HERE / "sglang_cases.py"],
        env=installed(*paths, **variables),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    print(done.stdout.splitlines()[-1])
    (line,) = re.findall(r"topkgen \S+: replaced \d+ top-k .* of SGLang 1\.0\.1.*", done.stderr)
    assert ("logits" in line) == (mode == "1")
