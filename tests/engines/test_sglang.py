"""Runs sglang_cases.py in a process of its own for each mode, since a plugin is for good."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import sglang_stand_ins

torch = pytest.importorskip("torch")
sglang = pytest.importorskip("sglang")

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


def test_the_loader_stops_on_a_changed_sglang(installed, tmp_path):
    """SGLang's loader would only log an ordinary exception."""
    shutil.copytree(Path(sglang.__file__).parent, tmp_path / "sglang", copy_function=os.symlink)
    changed = tmp_path / "sglang/kernels/ops/attention/dsv4/topk.py"
    text = changed.read_text().replace("    metadata: torch.Tensor,\n", "    metadata, hint,\n", 1)
    changed.unlink()
    changed.write_text(text)
    load = [sys.executable, "-c", "from sglang.srt.plugins import load_plugins; load_plugins()"]
    done = subprocess.run(load, env=installed(tmp_path), capture_output=True, text=True)
    assert (done.returncode, "topkgen" in done.stderr) == (0, False)
    environment = installed(tmp_path, TOPKGEN_PLUGIN="topk")
    done = subprocess.run(load, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert "topk_transform_paged_v2 has a new parameter `hint`" in done.stderr
    assert "tested with SGLang 1.0.1" in done.stderr
