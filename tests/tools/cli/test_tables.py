"""The committed tuning tables."""

import lzma
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
TABLES = sorted((ROOT / "autotune/tables").glob("*.txt"))


@pytest.mark.parametrize("table", TABLES, ids=lambda path: path.stem)
def test_a_table_is_short_current_and_what_its_timings_give(cli, table):
    for timings in table.parent.glob(f"{table.stem}.*.xz"):
        shutil.copy(timings, ".")
    subprocess.run([sys.executable, ROOT / "gen", "tune", cli.program, ".", "--refit"], check=True)
    assert Path(table.name).read_text() == table.read_text(), "run `ninja refit`"
    topk, _, indexer = table.read_text().partition("\n[indexer]\n")
    topk, _, shared = topk.partition("\n[topk shared_gpu]\n")
    assert len(topk.splitlines()) <= 150 and 0 < len(shared.splitlines()) <= 150
    assert len(indexer.splitlines()) <= 11
    info = cli("info", "--table", table, env={"CUDA_VISIBLE_DEVICES": ""}).stdout.decode()
    assert "thresholds" in info
    assert "warning" not in info


def test_a_refit_that_fails_midway_replaces_no_table(cli):
    timings = (ROOT / "tests/fixtures/synthetic-timings.csv").read_bytes()
    Path("a.csv.xz").write_bytes(lzma.compress(timings))
    Path("b.csv.xz").write_bytes(lzma.compress(timings)[:-20])
    command = [sys.executable, ROOT / "gen", "tune", cli.program, ".", "--refit"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "b.csv.xz: " in done.stderr
    assert sorted(os.listdir()) == ["a.csv.xz", "b.csv.xz"]


def test_a_users_table_lends_no_part_to_a_committed_one(monkeypatch):
    tuner = Path("tuner")
    tuner.write_text('#!/bin/sh\necho "table: ${TOPKGEN_TABLE-built in}"\n')
    tuner.chmod(0o755)
    monkeypatch.setenv("TOPKGEN_TABLE", str(TABLES[0]))
    command = [sys.executable, ROOT / "gen", "tune", tuner, ".", "--operator", "indexer"]
    assert subprocess.check_output(command, text=True) == "table: built in\n"
