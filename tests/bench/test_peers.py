"""The parts of the peer benchmark and of the plot that need no GPU."""

import csv
import io
import os
import signal

import pytest

from src.bench import plot
from src.bench.peers.cases import CASES, SUITES, Case, choose_cases
from src.bench.peers.results import Key, Results
from src.bench.peers.worker import Job, SetupError, run_jobs

TIMES = {"topkgen": 2.0, "sglang_v2": 3.0, "sglang_wrong": 1.0, "torch": 20.0}


def pretend_to_time(jobs, caches):
    yield "device", "NVIDIA H100 80GB HBM3", "versions"
    for job in jobs:
        yield "start", job
        if job.name == "crashes":
            os._exit(1)
        if job.name == "hangs":
            signal.pause()
        if job.name == "breaks":
            raise RuntimeError("illegal address")
        if job.name == "absent":
            yield "failure", job.name, "no such module"
        else:
            for cache in caches:
                key = Key(job.case, job.k, cache)
                yield "timing", key, job.name, TIMES[job.name], job.name != "sglang_wrong"
        yield ("end",)


def fail_to_start(jobs, caches):
    raise RuntimeError("no driver")


def timed(names, patience=60):
    results = Results(names)
    jobs = [Job(case, 2048, name) for case in choose_cases(["serving"]) for name in names]
    run_jobs(jobs, ["cold"], results, patience, pretend_to_time)
    return results


def test_the_quick_sample_has_some_of_every_suite():
    quick = choose_cases(["quick"])
    assert {case.suite for case in quick} == set(SUITES) and len(quick) < len(CASES) / 3 + 1


def test_no_peer_stops_the_others_and_a_wrong_one_is_not_the_best():
    results = timed(
        ["topkgen", "crashes", "absent", "sglang_v2", "breaks", "sglang_wrong", "torch"]
    )
    file = io.StringIO()
    results.write_csv(file)
    lines = list(csv.DictReader(file.getvalue().splitlines()))
    assert len(lines) == 6
    for line in lines:
        assert (line["gpu"], line["best_peer_us"], line["torch_us"]) == ("H100", "3.00", "20.00")
        assert (line["wrong"], line["sglang_wrong_us"]) == ("sglang_wrong", "")
    assert [len(results.failures[name]) for name in ("crashes", "breaks", "absent")] == [1, 1, 6]
    assert "1.50" in results.summary() and "illegal address" in results.summary()


def test_a_peer_that_hangs_is_dropped():
    results = timed(["hangs", "topkgen"], patience=5)
    assert len(results.times) == 6 and "no answer" in results.failures["hangs"][0]


def test_a_failed_start_blames_no_peer():
    with pytest.raises(SetupError, match="no driver"):
        run_jobs([Job(CASES[0], 512, "torch")], ["warm"], Results(["torch"]), 60, fail_to_start)


@pytest.mark.parametrize(
    "case",
    [Case("hard", 3, 640, "full", scores) for scores in ("normal", "ties", "neginf70")]
    + [Case(suite, 8, 1024, "serving", "indexer") for suite in ("serving", "pools")],
)
def test_the_check_takes_any_top_k_and_nothing_else(case):
    torch = pytest.importorskip("torch")
    from src.bench.peers.problem import Problem

    problem, k, pool = Problem(case, "cpu"), 32, case.pool_size
    order = problem.scores.sort(descending=True, stable=True).indices

    def output(indices):
        tokens = (indices[:, :, None] * pool + torch.arange(pool)).flatten(1)
        slots = problem.page_table.gather(1, tokens // 64) * 64 + tokens % 64
        live = (indices < problem.lengths[:, None]).repeat_interleave(pool, 1)
        return slots.masked_fill(~live, -1).int()

    right = output(order[:, :k])
    assert problem.is_right(right, k, paged=True)
    assert problem.is_right(right.flip(1), k, paged=True)
    assert not problem.is_right(right, k, paged=False)
    assert not problem.is_right(right.roll(1, 0), k, paged=True)
    for stranger in (order[:, :1], order[:, 400:401]):
        assert not problem.is_right(output(torch.cat([order[:, : k - 1], stranger], 1)), k, True)
    for garbage in (-1, -7, 1 << 30):
        spoilt = right.clone()
        spoilt[-1, 0] = garbage
        assert not problem.is_right(spoilt, k, paged=True)


def test_the_plot_shows_the_files_figures(tmp_path):
    with open(tmp_path / "peers.csv", "w") as file:
        timed(list(TIMES)).write_csv(file)
    lines = plot.read_lines(tmp_path / "peers.csv")
    assert plot.speedups(lines) == {"serving": [1.5] * 6}
    assert plot.serving_times(lines, "sglang") == dict.fromkeys((1, 8, 32, 64, 128, 256), 3.0)
    with pytest.raises(ValueError, match="one GPU"):
        plot.draw([{**lines[0], "gpu": "H200"}], lines, tmp_path / "plot.svg")

    pytest.importorskip("matplotlib")
    plot.draw(lines, lines, tmp_path / "plot.svg")
    assert "serving  1.50x" in (tmp_path / "plot.svg").read_text()
