"""Tests that need a GPU have "cuda" in their name: `-k cuda` picks them."""

import os
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# What .ci/install-engines installed, if it was for this Python. Child processes need it too.
_prefix = dict.fromkeys(("base", "platbase"), str(ROOT / "build/engines"))
if os.path.isdir(_engines := sysconfig.get_path("platlib", "posix_prefix", _prefix)):
    sys.path.insert(0, _engines)
    _paths = (os.environ.get("PYTHONPATH"), _engines)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, _paths))


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    torch = pytest.importorskip("torch")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    torch.manual_seed(0)
    return request.param


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """Gives the environment of a process in which pyproject.toml's entry points are installed."""
    tomllib = pytest.importorskip("tomllib")
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    info = tmp_path_factory.mktemp("site") / "topkgen-0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: topkgen\nVersion: 0\n")
    sections = (
        f"[{group}]\n" + "".join(f"{name} = {value}\n" for name, value in points.items())
        for group, points in groups.items()
    )
    (info / "entry_points.txt").write_text("".join(sections))

    def environment(*first_paths, **variables):
        paths = (*first_paths, info.parent, os.environ.get("PYTHONPATH"))
        inherited = {name: text for name, text in os.environ.items() if name != "TOPKGEN_PLUGIN"}
        return (
            inherited | {"PYTHONPATH": os.pathsep.join(map(str, filter(None, paths)))} | variables
        )

    return environment
