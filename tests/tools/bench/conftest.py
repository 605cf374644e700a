import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[3]))


@pytest.fixture
def bench(tmp_path):
    if "TOPKGEN_BUILD_DIR" not in os.environ:
        pytest.skip("run this with `ninja test-tools-bench`")

    def run(*arguments, **environment):
        program = Path(os.environ["TOPKGEN_BUILD_DIR"], "tests/fake-sanitized/topkgen").absolute()
        path = tmp_path / "out.csv"
        usual = {"--launches": "2", "--replays": "1", "--csv": path, "-k": "512"}
        quick = [word for pair in usual.items() if pair[0] not in arguments for word in pair]
        done = subprocess.run(
            [program, "bench", *quick, *arguments],
            env={**os.environ, "TKG_FAKE_SMS": "16", **environment},
            capture_output=True,
            text=True,
        )
        assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr
        done.lines = list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []
        return done

    return run
