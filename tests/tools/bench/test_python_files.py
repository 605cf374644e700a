"""The files that the Python benchmarks and the plot read and write."""

import csv
import io
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gen.output_files import write_files
from src.tools.bench import plot
from src.tools.bench.peers import __main__ as peers
from src.tools.bench.peers.cases import Case
from src.tools.bench.peers.results import Key

ROOT = Path(__file__).parents[3]
PEERS = next((ROOT / "docs/results").glob("*-peers.csv"))


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old.csv"
    path.write_text("precious")
    return path


def is_untouched(old):
    return list(old.parent.iterdir()) == [old] and old.read_text() == "precious"


def python(*arguments, **options):
    command = [sys.executable, "-B", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, **options)


def run_peers(monkeypatch, path, stop=None):
    def run_jobs(jobs, caches, results, patience):
        print("a report")
        results.add(Key(Case("grid", 1, 8), 512, "warm"), "topkgen", 2.0, None)
        if stop:
            raise stop

    monkeypatch.setattr(peers, "run_jobs", run_jobs)
    return peers.main(["--csv", str(path)])


@pytest.mark.parametrize(("stop", "status"), [(KeyboardInterrupt, 130), (peers.SetupError, 1)])
def test_a_run_that_stops_early_writes_nothing(monkeypatch, old, stop, status):
    assert run_peers(monkeypatch, old, stop) == status and is_untouched(old)


def test_the_table_in_use_is_not_overwritten(monkeypatch, old, capsys):
    monkeypatch.setenv("TOPKGEN_TABLE", str(old))
    assert run_peers(monkeypatch, old) == 1 and is_untouched(old)
    assert "would overwrite" in capsys.readouterr().err


def test_a_bad_path_is_refused_before_any_timing(monkeypatch, tmp_path, capsys):
    for path in (tmp_path, tmp_path / "absent/out.csv"):
        assert run_peers(monkeypatch, path) == 1
        said = capsys.readouterr()
        assert said.out == "" and f"cannot write {path}: " in said.err


@pytest.mark.parametrize("path", ["-", "/dev/stdout"])
def test_a_csv_has_standard_output_to_itself(monkeypatch, capfd, path):
    assert run_peers(monkeypatch, path) == 0
    said = capfd.readouterr()
    assert [line["topkgen_us"] for line in csv.DictReader(said.out.splitlines())] == ["2.00"]
    assert "a report" in said.err


def test_a_link_and_a_mode_are_kept(monkeypatch, old):
    old.chmod(0o640)
    link = old.with_name("link")
    link.symlink_to(old)
    assert run_peers(monkeypatch, link) == 0
    assert old.read_text().startswith("gpu,") and old.stat().st_mode & 0o777 == 0o640


def test_no_file_is_replaced_unless_all_fit_on_the_disk(old):
    code = "write_files({Path(sys.argv[1]): b'', Path(sys.argv[1] + '2'): bytes(200)})"
    done = python(
        "-c",
        f"from gen.output_files import *; {code}",
        old,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert f"cannot write {old}2: File too large" in done.stderr and is_untouched(old)


def test_a_signal_waits_until_all_files_are_in_place(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    seen = []
    before = signal.signal(signal.SIGTERM, lambda *_: seen.append(sorted(os.listdir(tmp_path))))
    write_files({tmp_path / "a": b"1", tmp_path / "b": b"2"})
    signal.signal(signal.SIGTERM, before)
    assert seen == [["a", "b"]] * 2


def test_the_plot_spares_its_inputs(old):
    link = old.parent / "plot.svg"
    link.symlink_to(old)
    done = python("-m", "src.tools.bench.plot", old, PEERS, "-o", link)
    assert done.returncode == 1 and "would overwrite" in done.stderr
    assert old.read_text() == "precious"


def test_the_plot_reads_a_spreadsheets_file(tmp_path):
    header, *rows = csv.reader(PEERS.read_text().splitlines())
    rows = [[f"{cell}.0" if cell.isdigit() else cell for cell in row] for row in rows]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=";", quoting=csv.QUOTE_ALL)
    for row in [["Results"], [], [name.upper() for name in header], [""] * 3, *rows]:
        writer.writerow([*(cell.replace(".", ",") for cell in reversed(row)), "", ""])
    (tmp_path / "saved.csv").write_text(text.getvalue().rstrip(), "utf-16")
    assert plot.read_lines(tmp_path / "saved.csv") == plot.read_lines(PEERS) != []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no line is a header"),
        ("gpu,rows,k\nH100,1", "line 2: 2 fields"),
        ("gpu;rows\n\nH100;1.000\n", "line 3: rows is '1.000'"),
        ('gpu,rows,a_us\nH100,1,"1,234"\n', "a_us is '1,234'"),
    ],
)
def test_the_plot_names_what_is_wrong_with_a_file(old, text, cause):
    old.write_text(text)
    with pytest.raises(ValueError, match=f"old.csv: .*{cause}"):
        plot.read_lines(old)
