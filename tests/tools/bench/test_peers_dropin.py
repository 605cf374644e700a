"""The drop-in's benchmark, with a graph that replays on the CPU."""

import csv
from itertools import groupby
from types import SimpleNamespace

import pytest

from src.tools.bench.peers.dropin import __main__ as command
from src.tools.bench.peers.dropin.cases import Case, all_cases
from src.tools.bench.peers.dropin.results import Result, summary

CASE = Case(3, 50, "f32", 4, "sorted")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def timer(torch):
    from src.tools.bench.peers.timing import Timer

    class HostTimer(Timer):
        device, device_name = "cpu", "NVIDIA H100 80GB HBM3"
        replays_write = True

        def __init__(self):
            self._copy_budget = 1 << 30

        def check_health(self):
            pass

        def _capture(self, launch, launches):
            out = launch(launches - 1)
            written = [tensor.clone() for tensor in out]

            def replay():
                for tensor, right in zip(out, written, strict=True):
                    if self.replays_write:
                        tensor.copy_(right)

            return SimpleNamespace(replay=replay), out

        def _replay_us(self, graph, cold):
            graph.replay()
            return 300.0

    return HostTimer()


def mistakes(timer, topk, cases):
    from src.tools.bench.peers.dropin.race import run_cases

    return [result.mistake for result in run_cases(timer, topk, cases, ["cold"])]


def test_the_grid_spans_its_ranges_and_makes_each_input_once():
    cases = all_cases()
    assert len(set(cases)) == len(cases) == 244
    for field, least, most in (("rows", 1, 2**20), ("width", 8, 2**24), ("k", 1, 16384)):
        values = [getattr(case, field) for case in cases]
        assert (min(values), max(values)) == (least, most)
    assert all(case.k <= case.width and case.rows * case.width <= 2**28 for case in cases)
    inputs = [key for key, _ in groupby(case[:3] for case in cases)]
    assert len(set(inputs)) == len(inputs)


def test_the_summary_leaves_out_failures_and_counts_slower_cases():
    wide = CASE._replace(width=2**20, order="unsorted")
    results = [Result(CASE, "cold", 1, 8), Result(wide, "cold", 4, 2)]
    text = summary([*results, Result(CASE, "warm", 1, 1000, "amiss")])
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert lines[1:6] == [
        "all 2 2.00 0.50 1",
        "sorted 1 8.00 8.00 0",
        "unsorted 1 0.50 0.50 1",
        "width 33 to 1024 1 8.00 8.00 0",
        "width 32769 to 16777216 1 0.50 0.50 1",
    ]
    assert lines[lines.index("The worst cases") + 1].startswith(str(wide))
    assert "1 of 3 failed" in lines and lines[-1].endswith("FAILED: amiss")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda values, indices: (values, indices.int()), "another shape or type"),
        (lambda values, indices: (values, indices - 50), "outside its row"),
        (lambda values, indices: (values, indices * 0), "repeated"),
        (lambda values, indices: (values, indices.flip(1)), "not the score at its index"),
        (lambda values, indices: (values.flip(1), indices.flip(1)), "not PyTorch's"),
    ],
)
def test_names_a_mistake(torch, timer, spoil, cause):
    [mistake] = mistakes(timer, lambda scores, **how: spoil(*scores.topk(**how)), [CASE])
    assert cause in mistake


def test_an_unsorted_result_may_have_any_order_but_no_loser(timer):
    def reversed_topk(scores, k, sorted, skipped=0):
        return tuple(each[:, skipped:].flip(1) for each in scores.topk(k + skipped))

    cases = [CASE._replace(order="unsorted")]
    assert mistakes(timer, reversed_topk, cases) == [""]
    [mistake] = mistakes(
        timer, lambda scores, **how: reversed_topk(scores, **how, skipped=1), cases
    )
    assert "not PyTorch's" in mistake


def test_only_what_the_timed_replays_write_counts(torch, timer):
    timer.replays_write = False
    assert mistakes(timer, torch.topk, [CASE]) == ["an index lies outside its row"]


def test_a_failed_call_costs_only_its_case(torch, timer):
    failed, right = mistakes(timer, torch.topk, [CASE._replace(k=51), CASE])
    assert "out of range" in failed and right == ""


def test_the_command_times_a_subset_of_the_real_drop_in(
    torch, timer, monkeypatch, tmp_path, capsys
):
    pytest.importorskip("topkgen.compat.torch")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr("src.tools.bench.peers.timing.Timer", lambda: timer)
    path = tmp_path / "out.csv"
    path.write_text("old\n")
    subset = ["--rows", "32", "--width", "256", "-k", "8,256", "--cache", "warm,cold"]
    assert command.main([*subset, "--csv", str(path)]) == 0
    lines = list(csv.DictReader(path.read_text().splitlines()))
    assert len(lines) == 16 and {line["dtype"] for line in lines} == {"f32", "bf16"}
    assert {(line["gpu"], line["speedup"]) for line in lines} == {("H100", "1.000")}
    assert "Speed-up over torch.topk" in capsys.readouterr().out


def test_the_command_keeps_an_old_file_when_nothing_runs(tmp_path, capsys):
    path = tmp_path / "out.csv"
    path.write_text("old\n")
    assert command.main(["--width", "8", "-k", "16384", "--csv", str(path)]) == 1
    assert "no case" in capsys.readouterr().err and path.read_text() == "old\n"
