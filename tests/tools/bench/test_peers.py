"""The parts of the peer benchmark and of the plot that need no GPU."""

import csv
import io
import math
import os
import signal
import subprocess
import sys
from array import array
from pathlib import Path

import pytest

from src.tools.bench import plot
from src.tools.bench.peers import contenders, inputs
from src.tools.bench.peers.cases import CACHES, Case, all_cases, all_suites, choose_cases
from src.tools.bench.peers.results import Key, Results
from src.tools.bench.peers.worker import Job, SetupError, run_jobs, time_jobs

ROOT = Path(__file__).parents[3]
CASES, SUITES = all_cases(), all_suites()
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
                mistake = "row 3 is amiss" if job.name == "sglang_wrong" else None
                yield "timing", key, job.name, TIMES[job.name], mistake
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


def test_the_cases_are_the_standard_suites_and_the_pools():
    assert SUITES == ["grid", "reported", "serving", "prefill", "indexer", "hard", "pools"]
    assert [len(choose_cases([suite])) for suite in SUITES] == [55, 7, 6, 3, 2, 18, 4]
    assert Case("prefill", 2048, 8192, "causal", "indexer") in CASES
    assert Case("", 3, 1 << 17, "mixed").row_lengths() == [130800, 2000, 2000]
    assert Case("", 3, 100, "causal").row_lengths() == [98, 99, 100]


def test_each_row_gets_its_own_scores_up_to_its_length():
    def generate(distribution, lengths):
        scores = array("f", [-math.inf] * 4 * len(lengths))
        inputs.fill_scores(distribution, scores.buffer_info()[0], 4, lengths)
        return scores.tolist()

    assert generate("ramp", [2, 0, 4]) == [0, 1, *[-math.inf] * 6, 0, 1, 2, 3]
    normal = generate("normal", [4] * 50)
    assert len(set(normal)) == 200 and normal == generate("normal", [4] * 50)
    with pytest.raises(ValueError, match="no distribution 'odd'"):
        generate("odd", [4])
    with pytest.raises(ValueError, match="no pattern 'odd'"):
        inputs.row_lengths("odd", 1, 4)


def test_a_missing_build_says_what_to_run(tmp_path):
    done = subprocess.run(
        [sys.executable, "-B", "-m", "src.tools.bench.peers"],
        cwd=ROOT,
        env={**os.environ, "TOPKGEN_BUILD_DIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert str(tmp_path) in done.stderr and "ninja peer-inputs" in done.stderr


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
    assert "serving 8 x 262144 serving indexer k=2048 cold: row 3 is amiss" in results.summary()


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
    from src.tools.bench.peers.problem import Problem

    problem, k, pool = Problem(case, "cpu"), 32, case.pool_size
    order = problem.scores.sort(descending=True, stable=True).indices

    def output(indices):
        tokens = (indices[:, :, None] * pool + torch.arange(pool)).flatten(1)
        slots = problem.page_table.gather(1, tokens // 64) * 64 + tokens % 64
        live = (indices < problem.lengths[:, None]).repeat_interleave(pool, 1)
        return slots.masked_fill(~live, -1).int()

    right = output(order[:, :k])
    assert problem.mistake(right, k, paged=True) is None
    assert problem.mistake(right.flip(1), k, paged=True) is None
    assert problem.mistake(right, k, paged=False)
    assert "outside the row" in problem.mistake(right.roll(1, 0), k, paged=True)
    for place, flaw in ((0, "twice"), (400, "not among the best")):
        indices = order[:, :k].clone()
        indices[-1, -1] = order[-1, min(place, problem.lengths[-1] - 1)]
        assert flaw in problem.mistake(output(indices), k, paged=True)
    for garbage in (-1, -7, 1 << 30):
        spoilt = right.clone()
        spoilt[-1, 0] = garbage
        assert problem.mistake(spoilt, k, paged=True).startswith(f"row {case.rows - 1},")


def test_a_peer_that_writes_to_its_scores_spoils_no_other_timing(monkeypatch):
    torch = pytest.importorskip("torch")
    from src.tools.bench.peers import timing

    class EagerTimer(timing.Timer):
        device = device_name = "cpu"

        def __init__(self):
            self._copy_budget = 1 << 20

        def _time(self, launch, launches, cold, replays):
            return 500.0, [launch(index) for index in range(launches)][-1]

    def scribbler(problem, k):
        honest = contenders.PLAIN["torch"](problem, k)

        def run(scores):
            past_the_ends = torch.arange(problem.case.rows), problem.lengths
            scores[past_the_ends] = -torch.inf
            out = honest.run(scores)
            scores[past_the_ends] = torch.nan
            return out

        return honest._replace(run=run)

    monkeypatch.setattr(timing, "Timer", EagerTimer)
    monkeypatch.setitem(contenders.PLAIN, "scribbler", scribbler)
    case = Case("serving", 8, 4096, "serving", "indexer")
    jobs = [Job(case, k, name) for k in (16, 64) for name in ("torch", "scribbler")]
    mistakes = [each[-1] for each in time_jobs(jobs, CACHES) if each[0] == "timing"]
    assert mistakes == [None] * len(jobs) * len(CACHES)


def test_the_plot_shows_the_files_figures(tmp_path):
    with open(tmp_path / "peers.csv", "w") as file:
        timed(list(TIMES)).write_csv(file)
    lines = plot.read_lines(tmp_path / "peers.csv")
    assert plot.speedups(lines, []) == {"serving": [1.5] * 6}
    rivals = [
        {**lines[0], "best_peer_us": "1"},
        *({**one, "best_peer_us": "9"} for one in lines[1:]),
    ]
    assert plot.speedups(lines, rivals) == {"serving": [0.5] + [1.5] * 5}
    assert plot.serving_times(lines, "sglang") == dict.fromkeys((1, 8, 32, 64, 128, 256), 3.0)
    with pytest.raises(ValueError, match="one GPU"):
        plot.draw([{**lines[0], "gpu": "H200"}], lines, tmp_path / "plot.svg")

    pytest.importorskip("matplotlib")
    plot.draw(lines, lines, tmp_path / "plot.svg")
    drawn = (tmp_path / "plot.svg").read_text()
    assert "serving  1.50x" in drawn and "never with a plan" in drawn


def test_the_plots_halves_show_the_same_run_of_topkgen(tmp_path):
    figure = pytest.importorskip("matplotlib.figure")
    with open(tmp_path / "peers.csv", "w") as file:
        timed(list(TIMES)).write_csv(file)
    peers = plot.read_lines(tmp_path / "peers.csv")
    bench = [
        {name: line[name] for name in ("suite", *plot.CASE_COLUMNS)} | {"topkgen_us": "0.5"}
        for line in peers
    ]
    axes = figure.Figure(layout="constrained").subplots()
    plot._draw_serving(axes, bench, peers)
    drawn = {line.get_label(): set(line.get_ydata()) for line in axes.lines}
    assert (drawn["topkgen"], drawn["SGLang"]) == ({0.5}, {3.0})
