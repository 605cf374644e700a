"""The committed tuning tables."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
TABLES = sorted((ROOT / "autotune/tables").glob("*.txt"))


@pytest.mark.parametrize("table", TABLES, ids=lambda path: path.stem)
def test_a_table_is_short_current_and_what_its_timings_give(cli, table):
    shutil.copy(table.with_suffix(".csv.xz"), ".")
    subprocess.run([sys.executable, ROOT / "gen", "tune", cli.program, ".", "--refit"], check=True)
    assert Path(table.name).read_text() == table.read_text(), "run `ninja refit`"
    assert len(table.read_text().splitlines()) <= 150
    info = cli("info", "--table", table, env={"CUDA_VISIBLE_DEVICES": ""}).stdout.decode()
    assert "thresholds" in info
    assert "warning" not in info
