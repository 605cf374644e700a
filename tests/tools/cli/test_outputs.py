"""No command destroys an input, mixes two outputs, or leaves a part of one."""

import os
import pty
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

FIXTURES = Path(__file__).parents[2] / "fixtures"
BENCH = "bench --rows 2 --width 4K -k 512 --launches 1 --replays 1 --no-floor"
TUNE = "tune --quick --max-rows 1 --max-width 2048 -k 512 --seconds 1"
SMALL_GPU = {"TKG_FAKE_GRAPH_LAUNCHES": "1", "TKG_FAKE_SMS": "2"}


@pytest.fixture(autouse=True)
def inputs(in_empty_folder):
    np.save("s.npy", np.array([[3, 9, 1]], np.float32))
    Path("l.txt").write_text("2\n")
    Path("b.csv").write_text("gpu,rows,width,lengths,scores,k,cache,best_peer_us\n")
    shutil.copy(FIXTURES / "format-1.txt", "t.txt")
    shutil.copy(FIXTURES / "synthetic-timings.csv", "t.csv")
    shutil.copy(FIXTURES / "index-timings.csv", "i.csv")
    Path("old").write_text("precious")


@pytest.fixture
def shell(emulated_cli):
    def run(line, **options):
        path = f"{emulated_cli.program.parent}:{os.environ['PATH']}"
        env = {**os.environ, **SMALL_GPU, "PATH": path}
        done = subprocess.run(line, shell=True, env=env, capture_output=True, **options)
        assert b"Sanitizer" not in done.stderr
        return done

    return run


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize(
    ("victim", "command"),
    [
        ("s.npy", "topkgen select s.npy -k 1 -o {}"),
        ("s.npy", "topkgen select - -k 1 -o {} < s.npy"),
        ("s.npy", "topkgen select /dev/stdin -k 1 --values {} < s.npy"),
        ("s.npy", "topkgen select s.npy -k 1 >> {}"),
        ("l.txt", "topkgen select s.npy -k 1 --lengths - --counts {} < l.txt"),
        ("t.txt", "TOPKGEN_TABLE=t.txt topkgen select s.npy -k 1 -o {}"),
        ("b.csv", f"topkgen {BENCH} --baselines b.csv --csv {{}}"),
        ("b.csv", f"topkgen {BENCH} --baselines /dev/stdin --csv {{}} < b.csv"),
        ("t.txt", f"topkgen {BENCH} --table t.txt -o {{}}"),
        ("t.txt", f"TOPKGEN_TABLE=t.txt topkgen {BENCH} -o {{}}"),
        ("t.txt", f"topkgen {TUNE} --table t.txt --save-timings {{}} -o new"),
        ("t.txt", "TOPKGEN_TABLE=t.txt topkgen tune --seconds 1 --save-index-timings {} -o new"),
        ("t.txt", "topkgen tune --from-timings t.csv --table t.txt -o - >> {}"),
        ("t.csv", "topkgen tune --from-timings - -o {} < t.csv"),
        ("i.csv", "topkgen tune --from-index-timings i.csv -o {}"),
    ],
)
def test_no_spelling_of_an_input_is_overwritten(shell, victim, command):
    os.link(victim, "hard")
    os.symlink(victim, "soft")
    before = contents()
    for spelling in (victim, Path(victim).resolve(), "hard", "soft"):
        done = shell(command.format(spelling))
        assert done.returncode == 2 and b"would overwrite" in done.stderr, done.stderr
        assert contents() == before


@pytest.mark.parametrize(
    "command",
    [
        "select s.npy -k 1 --values /dev/stdout",
        "select s.npy -k 1 -o - --counts /dev/fd/1",
        "select s.npy -k 1 --values old >> old",
        "select s.npy -k 1 -o new --values dangling",
        "select s.npy -k 1 -o fifo --values ./fifo",
        f"{TUNE} -o - --save-timings /dev/stdout",
        f"{TUNE} --save-timings emulated-h100-2sm.txt",
    ],
)
def test_two_outputs_never_share_a_file(shell, command):
    os.symlink("new", "dangling")
    os.mkfifo("fifo")
    before = contents()
    done = shell(f"exec topkgen {command}", timeout=60)
    assert done.returncode == 2 and b"only one result" in done.stderr, done.stderr
    assert done.stdout == b"" and contents() == before


def test_what_may_be_shared(shell):
    both = "--starts l.txt --ends l.txt -o /dev/null --values /dev/null"
    assert shell(f"topkgen select s.npy -k 1 {both}").returncode == 0
    assert shell("topkgen select s.npy -k 1 -o /dev/stdout > out.npy").returncode == 0
    assert np.load("out.npy").tolist() == [[1]]


@pytest.mark.parametrize(
    "command", ["topkgen {} --table t.txt -o t.txt", "TOPKGEN_TABLE=t.txt topkgen {} -o ./t.txt"]
)
def test_a_table_is_still_improved_in_place(shell, command):
    done = shell(command.format("tune --from-timings t.csv"))
    assert done.returncode == 0, done.stderr
    assert "Example GPU 80GB" in Path("t.txt").read_text()
    assert Path("t.txt").read_bytes() != (FIXTURES / "format-1.txt").read_bytes()


def test_messages_for_a_closed_stream_stay_out_of_the_output(shell):
    assert shell("topkgen tune --from-timings t.csv -o new 2>&-").returncode == 0
    assert Path("new").read_bytes() == shell("topkgen tune --from-timings t.csv -o -").stdout


def test_a_link_to_a_new_file_is_followed(cli):
    os.mkdir("folder")
    os.symlink("../new.npy", "folder/link")
    cli("generate", 1, 8, "-o", "folder/link")
    assert np.load("new.npy").shape == (1, 8) and os.path.islink("folder/link")


@pytest.mark.parametrize("command", [("generate", "1", "8"), ("select", "s.npy", "-k", "1")])
@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_a_terminal_gets_no_binary(cli, command, output):
    ours, theirs = pty.openpty()
    done = subprocess.run(
        [cli.program, *command, "-o", output], stdout=theirs, stderr=subprocess.PIPE
    )
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 2 and b"not for a terminal" in done.stderr


@pytest.mark.parametrize("output", ["-", "/dev/stdout"])
def test_a_csv_has_standard_output_to_itself(shell, output):
    done = shell(f"topkgen {BENCH} --csv {output}")
    lines = done.stdout.decode().splitlines()
    assert len(lines) == 3 and len({line.count(",") for line in lines}) == 1
    assert b"timed outputs were right" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("command", ["bench -q --csv old", "tune -o new --save-timings old"])
def test_a_signal_changes_nothing(emulated_cli, command, number):
    before = contents()
    with subprocess.Popen(
        [emulated_cli.program, *command.split()],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        assert process.stderr.readline()  # the first line of progress
        process.send_signal(number)
    assert process.returncode == -number and contents() == before


@pytest.mark.parametrize(
    "command",
    [
        "generate 4 4K -o old",
        f"{BENCH} --csv old",
        f"{TUNE} -o new --save-timings old",
        "tune --from-timings t.csv -o old",
    ],
)
def test_a_full_disk_changes_nothing(shell, command):
    before = contents()
    done = shell(
        f"topkgen {command}",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert done.returncode == 1 and b"cannot write old: File too large" in done.stderr
    assert contents() == before


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{BENCH} --rows 1,1024M --width 4K --csv old", b"the GPU has"),
        (f"{BENCH} --route 'trivial threads=256' --csv old", b"fits none"),
        (f"{TUNE} --save-timings old -o /dev/full", b"No space left"),
    ],
)
def test_a_failure_midway_changes_nothing(shell, command, cause):
    before = contents()
    done = shell(f"topkgen {command}")
    assert done.returncode == 1 and cause in done.stderr
    assert contents() == before
