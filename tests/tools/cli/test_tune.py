"""topkgen tune and topkgen info."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[2] / "fixtures"
FROZEN = FIXTURES / "format-1.txt"
TIMINGS = FIXTURES / "synthetic-timings.csv"
TINY = ("--quick", "--max-rows", 1, "--max-width", 2048, "--seconds", 1000)
SMALL_GPU = {"TKG_FAKE_GRAPH_LAUNCHES": "1", "TKG_FAKE_SMS": "2"}
NO_GPU = {"TKG_FAKE_GPU": "none"}


def test_a_tuned_table_is_used_and_can_be_refitted_and_extended(emulated_cli):
    emulated_cli("tune", *TINY, "-k", 512, "--save-timings", "t.csv", env=SMALL_GPU)
    table = Path("emulated-h100-2sm.txt")
    first = table.read_text()
    assert first.count("[k=512") == 4

    refitted = emulated_cli("tune", "--from-timings", "t.csv", "-o", "-", env=NO_GPU)
    assert refitted.stdout.decode() == first
    all_but_a_row = b"".join(Path("t.csv").read_bytes().splitlines(keepends=True)[:-1])
    cut = emulated_cli("tune", "--from-timings", "-", stdin=all_but_a_row, status=1)
    assert "is cut short" in cut.stderr

    shape = ("--rows", 1, "--width", 2000, "-k", 512)
    info = emulated_cli("info", "--table", table, *shape, env=SMALL_GPU).stdout.decode()
    assert "warning" not in info
    assert re.search(r"route: +(.*)", info)[1] == re.search(r"width<=2K +(.*)", first)[1]

    assert "kept 4 sections" in emulated_cli("tune", *TINY, "-k", "any", env=SMALL_GPU).stderr
    assert table.read_text().count("[k=") == 8
    assert first[first.index("[") : first.index("end")] in table.read_text()


def test_routes_for_a_shared_gpu_are_a_part_of_their_own(emulated_cli):
    gpu = SMALL_GPU | {"TKG_FAKE_SMS": "4"}
    table = Path("emulated-h100-4sm.txt")
    emulated_cli("tune", *TINY, "-k", 512, env=gpu | {"TOPKGEN_SHARED_GPU": "1"})
    alone = table.read_text()
    assert "shared_gpu" not in alone

    emulated_cli("tune", *TINY, "-k", 512, "--shared-gpu", "--save-timings", "t.csv", env=gpu)
    both = table.read_text()
    assert both.startswith(alone.removesuffix("end\n") + "[topk shared_gpu]\n")
    table.write_text(alone)
    emulated_cli("tune", "--from-timings", "t.csv", env=NO_GPU)
    assert table.read_text() == both


def test_a_gpu_without_clusters_has_no_shared_routes_to_tune(emulated_cli):
    done = emulated_cli("tune", "--shared-gpu", env={"TKG_FAKE_GPU": "a100"})
    assert "rules out no route" in done.stderr and not os.listdir()


def test_check_reports_held_out_shapes(emulated_cli):
    limits = ("--max-rows", 1, "--max-width", 2048, "--seconds", 1)
    report = emulated_cli("tune", "--check", "-k", 512, *limits, env=SMALL_GPU).stdout.decode()
    assert re.search(r"untuned, on \d+ held-out shapes: [\d.]+% .* [\d.]+% at worst", report)
    assert not os.listdir()


def test_an_interrupted_run_leaves_the_old_table(emulated_cli):
    Path("old.txt").write_text("precious")
    command = [emulated_cli.program, "tune", "-o", "old.txt"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as tuner:
        assert b"0%" in tuner.stderr.readline()
        tuner.send_signal(signal.SIGTERM)
    assert os.listdir() == ["old.txt"]
    assert Path("old.txt").read_text() == "precious"


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (("-k", "511"), 2, "'any'"),
        (("-k", "512,"), 2, "-k"),
        (("-k", "512 1024"), 2, "list"),
        (("-o", "absent/t.txt"), 1, "absent/t.txt"),
        (("-o", "same", "--save-timings", "same"), 2, "both"),
        (("--check", "-o", "t.txt"), 2, "--check"),
        (("--from-timings", TIMINGS, "--quick"), 2, "--from-timings"),
        (("--from-timings", "absent.csv"), 1, "absent.csv"),
        (("--from-timings", FROZEN), 1, "line 1"),
        (("--table", TIMINGS), 1, "line 6"),
    ],
)
def test_bad_requests_are_refused_before_any_timing(emulated_cli, arguments, status, cause):
    message = emulated_cli("tune", *arguments, status=status).stderr
    assert cause in message
    assert message.count("\n") == 1
    assert not os.listdir()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("3.01", "nan", "line 9"),
        ("3.01", "-3", "line 9"),
        ("pool blocks=4\n", "pool", "cut short"),
        ("resident threads=1024", "resident threads=512", "twice"),
        ("# sms = 132\n", "", "sms"),
    ],
)
def test_damaged_timings_are_refused(emulated_cli, old, new, cause):
    Path("t.csv").write_text(TIMINGS.read_text().replace(old, new))
    assert cause in emulated_cli("tune", "--from-timings", "t.csv", status=1).stderr
    assert os.listdir() == ["t.csv"]


def test_timings_without_a_last_newline_give_the_same_table_and_a_warning(cli):
    whole = cli("tune", "--from-timings", TIMINGS, "-o", "-")
    saved = cli("tune", "--from-timings", "-", "-o", "-", stdin=TIMINGS.read_bytes().rstrip())
    assert saved.stdout == whole.stdout
    assert "line 25: warning" in saved.stderr and "warning" not in whole.stderr


def test_info_without_a_gpu_says_why_and_still_reads_a_table(emulated_cli):
    assert b"device:     none: " in emulated_cli("info", env=NO_GPU).stdout
    assert "GPU" in emulated_cli("info", "--device", 0, env=NO_GPU, status=1).stderr
    shape = ("--rows", 8, "--width", "64K", "-k", 512)
    info = emulated_cli("info", "--table", FROZEN, *shape, env=NO_GPU).stdout
    assert b"cluster threads=512 vectors=4 blocks=8" in info
    assert "--width" in emulated_cli("info", "--rows", 8, status=2).stderr


def test_info_describes_the_gpu(emulated_cli):
    info = emulated_cli("info", env={"TKG_FAKE_GPU": "l40"}).stdout.decode()
    assert all(
        fact in info for fact in ("sm_89", "99 KiB", "no PDL", "clusters:   none", "untuned")
    )
    future = emulated_cli("info", env={"TKG_FAKE_GPU": "future"}).stdout.decode()
    assert "15.0 (runs PTX for compute_120)" in future
    assert re.search("warning: .*PTX.*untuned.*no --arch", future)


@pytest.mark.parametrize(("gpu", "arch"), [("l40", "sm_89"), ("b200", "sm_100")])
def test_a_gpu_without_code_names_the_arch_to_add(cli, emulated_cli, gpu, arch):
    driver = emulated_cli.program.parents[1] / "fake"
    info = cli("info", env={"TKG_FAKE_GPU": gpu, "LD_LIBRARY_PATH": str(driver)}).stdout.decode()
    built = re.findall(r"built: +(\w+)", info)
    if not built:
        assert "CPU-only build" in info
    else:
        assert (f"--arch={arch}" in info) == (arch not in built)
