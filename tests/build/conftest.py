import os
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from gen import ROOT


@pytest.fixture(scope="session")
def built():
    """The output folder of the build under test."""
    return Path(os.environ.get("TOPKGEN_BUILD_DIR", ROOT / "build"))
