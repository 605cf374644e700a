"""Runs fake_driver_cases.py in a process of its own, which loads the fake CUDA driver."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

# Without PyTorch, which could bring in a real driver.
PYTEST = "import sys; sys.modules['torch'] = None; import pytest; sys.exit(pytest.main())"


def test_the_gpu_path_on_the_emulator():
    if "TOPKGEN_BUILD_DIR" not in os.environ:
        pytest.skip("run this with `ninja test-python`")
    fake = Path(os.environ["TOPKGEN_BUILD_DIR"], "tests/fake")
    cases = Path(__file__).with_name("fake_driver_cases.py")
    subprocess.run(
        [sys.executable, "-B", "-c", PYTEST, "-q", "-p", "no:cacheprovider", cases],
        env={**os.environ, "LD_LIBRARY_PATH": str(fake), "PYTHONPATH": str(fake / "python")},
        check=True,
    )
