"""The side-by-side benchmark with DeepGEMM, with stand-ins for it and for the GPU."""

import csv
import os
import sys
from types import SimpleNamespace

import pytest

from src.tools.bench.peers.indexer import __main__ as command
from src.tools.bench.peers.indexer.cases import CONTENDERS, Case, all_cases
from src.tools.bench.peers.indexer.runner import MOST_CRASHES, run_cases
from src.tools.bench.peers.worker import SetupError

SMALL_CASES = [
    Case("", "decode", 32, 2, 2, 2304, "serving", (2300, 70)),
    Case("", "decode", 64, 2, 4, 2304, "serving", (2100, 2304)),
    Case("", "decode", 32, 2, 8, 2304, "serving", (64, 2200)),
    Case("", "prefill", 32, 2, 10, 2304, "serving", (333, 2200)),
    Case("", "paged-prefill", 32, 2, 10, 2304, "serving", (2200, 333)),
]
TIMES = [("deepgemm", 5), ("pair", 8), ("pair", 6), ("pair", 7), ("index_scores", 4)]


def pretend_to_race(cases, **_):
    yield "device", "NVIDIA H100 80GB HBM3", "versions"
    for case in cases:
        yield from (("timing", *each) for each in TIMES)
        yield "doing", "index_topk"
        if case.keys == 32768:
            os._exit(1)
        yield "timing", "index_topk", 3 if case.keys == 8192 else 12
        yield "counts", {"scores_compared": 9, "unlike_paged": int(case.heads == 32)}
        yield ("end",)


def run_command(monkeypatch, *arguments):
    monkeypatch.setattr(command, "work_on", pretend_to_race)
    return command.main(["--suite", "index-decode", "--rows", "1", *arguments])


def test_the_cases_are_those_of_topkgen_bench():
    cases = all_cases()
    assert all(len(case.request_keys) == case.requests for case in cases)
    assert Case("index-prefill", "prefill", 64, 1, 4096, 8192, "full", (8192,)) in cases
    assert {case.phase for case in cases} == {"decode", "prefill", "paged-prefill"}
    assert SMALL_CASES[1].row_lengths() == [2099, 2100, 2303, 2304]


def test_a_crash_costs_one_case_and_the_summary_has_the_rest(monkeypatch, tmp_path, capsys):
    path = tmp_path / "times.csv"
    path.write_text("an older run\n")
    assert run_command(monkeypatch, "--heads", "64", "--csv", str(path)) == 1
    lines = list(csv.DictReader(path.read_text().splitlines()))
    assert [(line["gpu"], line["pair_us"]) for line in lines] == [("H100", "6.00")] * 3
    assert [line["index_topk_us"] for line in lines] == ["3.00", "", "12.00"]
    assert lines[1]["failures"] == "index_topk: the process died"
    output = " ".join(capsys.readouterr().out.split())
    assert "index-decode, one request 2 1.00 0.50 decode 1x1x131072 h64" in output


@pytest.mark.parametrize(("heads", "status"), [("64", 0), ("32", 1)])
def test_one_differing_score_fails_the_command(monkeypatch, heads, status):
    assert run_command(monkeypatch, "--keys", "8192", "--heads", heads) == status


def test_options_that_leave_no_case_are_refused(monkeypatch, capsys):
    assert run_command(monkeypatch, "--requests", "8") == 1
    assert "no case" in capsys.readouterr().err


def test_crash_after_crash_ends_the_run():
    cases = [SMALL_CASES[0]._replace(keys=32768)] * (MOST_CRASHES + 2)
    with pytest.raises(SetupError, match="2 cases were not run"):
        list(run_cases(cases, pretend_to_race, 60))


def imitate_deepgemm(torch, topkgen):
    """With its shapes and limits, and the CPU's bits. It leaves garbage past a window."""

    def dense(q, kv, weights, starts, ends, *, max_seqlen_k):
        scores = torch.full((len(starts), max_seqlen_k), torch.inf)
        for row, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
            keys, scales = (each[start:end] for each in kv)
            one = slice(row, row + 1)
            out = scores[one, : end - start]
            topkgen.index_scores(q[0][one], keys, weights[one], key_scales=scales, out=out)
        return scores

    def paged(q, cache, weights, lengths, table, metadata, width):
        assert q[0].shape[:2] == lengths.shape and lengths.shape[1] <= 2 and metadata is lengths
        assert lengths.is_contiguous() and len(table) == len(lengths)
        out = torch.full((lengths.numel(), width), torch.inf)
        return topkgen.index_scores(
            q[0], cache, weights, key_table=table, lengths=lengths.flatten(), out=out
        )

    return SimpleNamespace(
        fp8_fp4_mqa_logits=dense,
        fp8_fp4_paged_mqa_logits=paged,
        get_paged_mqa_logits_metadata=lambda lengths, page_size, sms: lengths,
        get_num_sms=lambda: 132,
        set_pdl=lambda is_on: None,
    )


@pytest.fixture
def bench(monkeypatch):
    """`race(case)` gives the messages of one case by kind, from graphs that run eagerly."""
    torch, topkgen = pytest.importorskip("torch"), pytest.importorskip("topkgen")
    from src.tools.bench.peers import timing
    from src.tools.bench.peers.indexer import problem, race

    class EagerTimer(timing.Timer):
        device = device_name = "cpu"

        def __init__(self):
            self._flush = torch.zeros(1)

        def _capture(self, launch, launches, own_pool=False):
            return lambda: [launch(index) for index in range(launches)], None

        def _replay_us(self, graph, cold):
            return 500.0 * len(graph())

    def messages(case):
        by_kind = {"timing": [], "counts": [], "failure": []}
        for kind, *fields in race.race_cases([case], list(CONTENDERS), 0, precompile=False):
            by_kind.setdefault(kind, []).append(fields)
        counts = {name: count for [each] in by_kind["counts"] for name, count in each.items()}
        return by_kind["timing"], counts, by_kind["failure"]

    module = imitate_deepgemm(torch, topkgen)
    monkeypatch.setitem(sys.modules, "deep_gemm", module)
    monkeypatch.setattr(timing, "Timer", EagerTimer)
    monkeypatch.setattr(timing, "MOST_LAUNCHES", 2)
    monkeypatch.setattr(timing, "LEAST_ROUNDS", 1)
    monkeypatch.setattr(problem, "MOST_SCORE_BYTES", 0)
    monkeypatch.setattr(problem, "CHUNK_BYTES", 64 << 10)
    return SimpleNamespace(race=messages, deep_gemm=module)


@pytest.mark.parametrize("case", SMALL_CASES, ids=str)
def test_all_contenders_do_the_same_work(bench, case):
    times, counts, failures = bench.race(case)
    assert failures == []
    assert dict(times) == dict.fromkeys(CONTENDERS[: 4 if case.is_decode else 5], 500)
    assert counts.pop("scores_compared") > 900
    assert list(counts.values()) == [0] * 4


def test_a_kernel_with_other_bits_is_counted(bench):
    paged = bench.deep_gemm.fp8_fp4_paged_mqa_logits
    bench.deep_gemm.fp8_fp4_paged_mqa_logits = lambda *arguments: -paged(*arguments)
    assert bench.race(SMALL_CASES[0])[1] == {
        "scores_compared": 2370,
        "unlike_dense": 0,
        "unlike_paged": 2370,
        "dense_unlike_paged": 2370,
        "rows_selected_unlike": 1,  # the other has fewer than k keys
    }


def test_topkgen_is_timed_without_deepgemm(bench, monkeypatch):
    monkeypatch.setitem(sys.modules, "deep_gemm", None)
    times, _, failures = bench.race(SMALL_CASES[0])
    assert list(dict(times)) == ["index_scores", "index_topk"]
    assert len(failures) == 2 and "deep_gemm" in failures[0][0]
