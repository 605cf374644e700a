"""topkgen tune and topkgen info, for the indexer."""

import lzma
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
FIXTURES = ROOT / "tests/fixtures"
TIMINGS = FIXTURES / "index-timings.csv"
TINY = ("--operator", "indexer", "-k", 512, "--max-rows", 1, "--max-width", 520)
SMALL_GPU = {"TKG_FAKE_GRAPH_LAUNCHES": "2", "TKG_FAKE_SMS": "2", "TKG_FAKE_GPU": "a100"}
NO_GPU = {"TKG_FAKE_GPU": "none"}


def timings_of(table):
    """The fixture, as if from the table's GPU."""
    head = re.findall(r"^(?:gpu|arch|sms) = .*\n", table, re.MULTILINE)
    return "# ".join(["", *head]) + "".join(TIMINGS.read_text().partition("# epoch")[1:])


def test_a_run_saves_timings_that_refit_to_its_table(emulated_cli):
    options = ("--quick", "--seconds", 1000, "--save-index-timings", "t.csv", "-o", "-")
    table = emulated_cli("tune", *TINY, *options, env=SMALL_GPU).stdout
    assert b"[indexer]" in table and b"[topk]" not in table
    assert re.findall(r"^(\d+),1,1,520,1,", Path("t.csv").read_text(), re.MULTILINE) == ["64", "32"]
    refitted = emulated_cli("tune", "--from-index-timings", "t.csv", "-o", "-", env=NO_GPU)
    assert refitted.stdout == table


def test_check_reports_held_out_shapes(emulated_cli):
    report = emulated_cli("tune", "--check", *TINY, "--seconds", 1, env=SMALL_GPU).stdout.decode()
    assert re.search(r"untuned, on \d+ held-out shapes of the indexer: [\d.]+% ", report)
    assert not os.listdir()


def test_calls_take_the_fitted_gate_and_others_the_untuned_route(emulated_cli):
    emulated_cli("tune", "--from-index-timings", TIMINGS, "-o", "t.txt", env=NO_GPU)

    def info(*shape, **env):
        done = emulated_cli("info", "--heads", 50, *shape, env={"TKG_FAKE_SMS": "2", **env})
        return done.stdout.decode().partition("table: ")[2]

    decode = ("--table", "t.txt", "--rows", 3, "--width", 5000)
    tuned = info(*decode)
    assert "route:      wgmma threads=384 vectors=2 blocks=1 stages=4 occupancy=1 pdl=1\n" in tuned
    assert "launch:     tkg_wgmma" in tuned and "warning" not in tuned
    assert int(re.search(r"workspace: +(\d+) bytes", tuned)[1]) >= 3 * 5000 * 4
    assert "gate:       scorer_1 " in info(*decode, **NO_GPU)
    assert "gate:" not in info(*decode, "--next-n", 3, **NO_GPU)

    prefill = ("--rows", "4K", "--width", "128K", "--phase", "prefill")
    _, _, untuned = info(*prefill).partition("route: ")
    assert "vectors=8" in untuned and info("--table", "t.txt", *prefill).endswith(untuned)


def test_each_operator_keeps_the_part_of_the_other(emulated_cli):
    emulated_cli("tune", "--from-timings", FIXTURES / "synthetic-timings.csv", "-o", "t.txt")
    topk_alone = Path("t.txt").read_text()
    Path("index.csv").write_text(timings_of(topk_alone))
    emulated_cli("tune", "--from-index-timings", "index.csv", "-o", "t.txt")
    both = Path("t.txt").read_text()
    assert both.startswith(topk_alone.removesuffix("end\n") + "[indexer]\nepoch = 1\nscorer_1 ")
    emulated_cli("tune", "--from-timings", FIXTURES / "synthetic-timings.csv", "-o", "t.txt")
    assert Path("t.txt").read_text() == both

    Path("t.txt").unlink()
    topk = (FIXTURES / "synthetic-timings.csv").read_bytes()
    Path("gpu.csv.xz").write_bytes(lzma.compress(topk))
    Path("gpu.indexer.csv.xz").write_bytes(lzma.compress(Path("index.csv").read_bytes()))
    refit = [sys.executable, ROOT / "gen", "tune", emulated_cli.program, ".", "--refit"]
    subprocess.run(refit, check=True)
    assert [path.read_text() for path in Path().glob("*.txt")] == [both]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (("tune", "-k", 512, "--save-index-timings", "t.csv"), 2, "--operator"),
        (("tune", "--operator", "indexer", "--save-timings", "t.csv"), 2, "--operator"),
        (("tune", "--save-timings", "t.csv", "--save-index-timings", "t.csv"), 2, "both"),
        (("tune", "--from-index-timings", TIMINGS, "--quick"), 2, "time nothing"),
        (("tune", "--from-timings", TIMINGS), 1, "no column"),
        (
            (
                "tune",
                "--from-timings",
                FIXTURES / "h200-timings.csv",
                "--from-index-timings",
                TIMINGS,
            ),
            1,
            "different GPUs",
        ),
        (("info", "--heads", 64, "--rows", 1), 2, "--width"),
        (("info", "--heads", 64, "--rows", 3, "--width", 9, "--next-n", 2), 2, "multiple"),
        (("info", "--phase", "prefill"), 2, "--heads"),
    ],
)
def test_bad_requests_are_refused(emulated_cli, arguments, status, cause):
    assert cause in emulated_cli(*arguments, status=status).stderr
    assert not os.listdir()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("6.25", "", "us is empty"),
        ("stages=4", "stages=10", "twice"),
        (",0,6.25", ",1,6.25", "second untuned"),
        (",1,7.5", ",0,7.5", "start with its untuned"),
        ("64,1,1,8192,1", "48,1,1,8192,1", "heads"),
        ("stages=6 occupancy=1 pdl=1\n", "stages=6", "cut short"),
    ],
)
def test_damaged_timings_are_refused(emulated_cli, old, new, cause):
    Path("t.csv").write_text(TIMINGS.read_text().replace(old, new))
    assert cause in emulated_cli("tune", "--from-index-timings", "t.csv", status=1).stderr
    assert os.listdir() == ["t.csv"]
