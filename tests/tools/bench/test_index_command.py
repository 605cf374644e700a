"""`topkgen bench` of the indexer on the fake driver, whose times mean nothing."""

import csv
from pathlib import Path

import pytest

BASELINES = Path(__file__).parents[3] / "docs/results/indexer-baselines.csv"
SHAPE = ("--heads", "32", "--rows", "2", "--width", "200", "-k", "16")
SMALL_GPU = {"TKG_FAKE_SMS": "2"}


@pytest.mark.parametrize(
    ("options", "requests", "timed"),
    [
        ("--heads 64 --rows 6 --next-n 3", 2, "floor_us"),
        ("--heads 20 --rows 6 --requests 3 --phase prefill", 3, "small_workspace_us"),
        ("--heads 32 --rows 6 --requests 2 --phase paged-prefill", 2, "small_workspace_us"),
    ],
)
def test_times_and_checks_each_phase(bench, options, requests, timed):
    done = bench(*options.split(), "--width", "900", "--lengths", "serving", "-k", "8", **SMALL_GPU)
    assert done.returncode == 0, done.stderr
    [line] = done.lines
    assert (line["right"], line["cache"], int(line["requests"])) == ("1", "cold", requests)
    assert float(line["topkgen_us"]) > float(line["scores_us"]) > 0
    assert {name for name in ("floor_us", "small_workspace_us") if line[name]} == {timed}


@pytest.mark.parametrize(("launches", "wrong"), [("0", "2 of 2"), ("1", "1 of 2")])
def test_scores_or_winners_that_were_not_written_fail_the_run(bench, launches, wrong):
    done = bench(*SHAPE, "--quiet", TKG_FAKE_GRAPH_LAUNCHES=launches, **SMALL_GPU)
    assert done.returncode == 1
    assert "WRONG OUTPUT" in done.stdout and f"{wrong} timed outputs were wrong" in done.stderr
    assert [line["right"] for line in done.lines] == ["0"]


def test_sweeps_routes_and_forces_them(bench):
    swept = bench(*SHAPE, "--only-topk", "--all-routes", "--launches", "1", **SMALL_GPU)
    assert swept.returncode == 0, swept.stderr
    routes = [line["route"] for line in swept.lines if line["picked_by"] == "sweep"]
    assert len(set(routes)) == len(routes) == swept.stdout.count("x the best") > 2
    assert {"pdl=1" in route for route in routes} == {True, False}
    assert not any(line["scores_us"] for line in swept.lines)

    forced = bench(*SHAPE, "--route", ";".join(routes[-2:]), **SMALL_GPU)
    assert [line["route"] for line in forced.lines] == routes[-2:]


def test_results_serve_as_the_next_baselines(bench, tmp_path):
    path = tmp_path / "baselines.csv"
    path.write_text(
        "gpu,phase,heads,requests,rows,keys,k,pair_us,deepgemm_us\n"
        "H200,decode,32,2,2,200,16,1,1\n"
        "Emulated H100,decode,32,2,2,200,,2,2\n"
        "Emulated H100,decode,32,1,2,200,16,3,3\n"
        "Emulated H100,decode,32,2,2,200,16,70,50\n"
    )
    for _ in range(2):
        done = bench(*SHAPE, "--baselines", path, **SMALL_GPU)
        [line] = done.lines
        assert (line["pair_us"], line["deepgemm_us"]) == ("70.000", "50.000")
        [summary] = [text for text in done.stdout.splitlines() if "over the pair" in text]
        assert float(summary.split()[6]) == pytest.approx(70 / float(line["topkgen_us"]), rel=0.01)
        path.write_text((tmp_path / "out.csv").read_text())


def test_a_baseline_with_a_misspelt_word_is_named(bench, tmp_path):
    path = tmp_path / "baselines.csv"
    path.write_text(
        "gpu,heads,requests,rows,keys,k,phase,lengths,cache,pair_us\n"
        "Emulated H100,32,2,2,200,16,decode.,,,1\n"
        "Emulated H100,32,2,2,200,16,decode,ful,,2\n"
        "Emulated H100,32,2,2,200,16,decode,,hot,3\n"
        "Emulated H100,32,2,2,200,16,Decode,FULL,cold,70\n"
    )
    done = bench(*SHAPE, "--only-topk", "--baselines", path, **SMALL_GPU)
    assert [line["pair_us"] for line in done.lines] == ["70.000"]
    assert done.stderr.count("left out") == 3
    for cause in (":2: phase 'decode.'", ":3: lengths 'ful'", ":4: cache 'hot'"):
        assert cause in done.stderr


def test_a_filtered_suite_finds_its_recorded_baseline(bench, tmp_path):
    path = tmp_path / "baselines.csv"
    path.write_text(BASELINES.read_text().replace("\nH100,", "\nEmulated H100,"))
    shape = ("--heads", "32", "--rows", "1", "--width", "8K", "--launches", "1", "-k", "2048")
    done = bench("--suite", "index", *shape, "--only-topk", "--baselines", path, **SMALL_GPU)
    assert done.returncode == 0, done.stderr
    recorded = csv.reader(BASELINES.read_text().splitlines())
    [pair_us] = [r[-1] for r in recorded if r[:6] == ["H100", "decode", "32", "1", "1", "8192"]]
    [line] = done.lines
    assert (line["suite"], float(line["pair_us"])) == ("index-decode", float(pair_us))
    assert "decode of one request" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("--suite grid,index-decode", 2, "a run each"),
        ("--suite grid --heads 64", 2, "the indexer's"),
        ("--suite index --rows 3", 2, "no case"),
        ("--suite index --dtype f16", 2, "top-k's"),
        ("--heads 64 --rows 1", 2, "--width"),
        ("--heads 65 --rows 1 --width 8", 2, "--heads"),
        ("--heads 64 --rows 3 --width 8 --next-n 2", 2, "multiple of --next-n"),
        ("--heads 64 --rows 2 --width 8 --route resident", 2, "--route"),
        ("--heads 64 --rows 2 --width 16M --phase prefill --requests 2", 1, "dense keys"),
        ("--heads 64 --rows 1K --width 16M", 1, "the GPU has"),
    ],
)
def test_names_a_bad_argument(bench, arguments, status, cause):
    done = bench(*arguments.split())
    assert done.returncode == status and cause in done.stderr
