"""Packaging, as a user meets it. Nothing here needs the network."""

import importlib.metadata
import os
import subprocess
import sys
import tarfile
import venv
from pathlib import Path

import pytest
import topkgen

ROOT = Path(__file__).resolve().parents[2]
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
PIP_WHEEL = (*PIP, "wheel", "-q", "--no-index", "--no-deps", "--no-build-isolation")

MAIN_JOB = """
import sys
import numpy as np
import topkgen

scores = np.random.default_rng(0).standard_normal((3, 9000), np.float32)
lengths = np.array([9000, 4000, 5], np.int32)
table = np.arange(3 * 141, dtype=np.int32)[::-1].reshape(3, 141).copy()
out = topkgen.topk(scores, 512, lengths=lengths, page_table=table, page_size=64)
for row, length in enumerate(lengths):
    best = np.sort(np.argsort(-scores[row, :length], kind="stable")[:512])
    want = (table[row, best // 64] * 64 + best % 64).tolist()
    assert out[row].tolist() == want + [-1] * (512 - len(want))
assert topkgen.__file__.startswith(sys.prefix) and "torch" not in sys.modules
print(topkgen.__version__)
"""


def run(*command, cwd, succeeds=True):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout if succeeds else done.stderr


def fresh_environment(folder):
    """It holds links to this interpreter's NumPy and tvm-ffi, and nothing else."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/python*/site-packages")
    for name in ("numpy", "apache-tvm-ffi", "typing_extensions"):
        package = importlib.metadata.distribution(name)
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            (site / top).symlink_to(package.locate_file(top))
    return folder / "bin"


def check_installed(wheel, folder):
    assert "-py3-none-linux_" in wheel.name
    programs = fresh_environment(folder / "environment")
    run(*PIP, "--python", programs / "python", "install", "--no-index", wheel, cwd=folder)
    assert run(programs / "python", "-c", MAIN_JOB, cwd=folder).strip() == topkgen.__version__
    assert topkgen.__version__ in run(programs / "topkgen", "--version", cwd=folder)


def test_ninjas_wheel_runs_in_a_fresh_environment(tmp_path):
    if "TOPKGEN_BUILD_DIR" not in os.environ:
        pytest.skip("run this with `ninja test-python`")
    dist = Path(os.environ["TOPKGEN_BUILD_DIR"], "dist")
    (wheel,) = dist.glob(f"topkgen-{topkgen.__version__}-*.whl")
    check_installed(wheel, tmp_path)


def test_pip_builds_a_wheel_from_the_source_archive(tmp_path, monkeypatch):
    build_sdist = f"from gen.pep517 import build_sdist; print(build_sdist({str(tmp_path)!r}))"
    sdist = tmp_path / run(sys.executable, "-B", "-c", build_sdist, cwd=ROOT).strip()
    with tarfile.open(sdist) as archive:
        assert f"topkgen-{topkgen.__version__}/PKG-INFO" in archive.getnames()
    monkeypatch.setenv("CFLAGS", "-O0")  # quicker to compile
    run(*PIP_WHEEL, "--config-settings=cuda=none", sdist, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    check_installed(wheel, tmp_path)


def test_wrong_build_settings_are_named(tmp_path, monkeypatch):
    errors = run(*PIP_WHEEL, "--config-settings=gpu=h100", ROOT, cwd=tmp_path, succeeds=False)
    assert "unknown config setting 'gpu'" in errors
    monkeypatch.setenv("TOPKGEN_ARCH", "sm_13")
    assert "unknown --arch 'sm_13'" in run(*PIP_WHEEL, ROOT, cwd=tmp_path, succeeds=False)


def test_the_binding_exports_nothing_of_the_library(tmp_path):
    binding = Path(topkgen.__file__).with_name("_binding.so")
    symbols = run("nm", "-D", "--defined-only", "-j", binding, cwd=tmp_path).split()
    assert "__tvm_ffi_select" in symbols
    assert [name for name in symbols if not name.startswith("__tvm_ffi_")] == []
