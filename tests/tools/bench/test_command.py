"""`topkgen bench` on the fake driver, whose times mean nothing."""

import re

import pytest

SHAPE = ("--rows", "2", "--width", "4K")
BASELINES_HEADER = "gpu,rows,width,lengths,scores,k,cache,best_peer_us"


@pytest.mark.parametrize("gpu", ["h100", "a100"])
def test_times_every_k_warm_and_cold_against_the_floor(bench, gpu):
    done = bench("--rows", "2", "--width", "4K,9001", "-k", "16,512", TKG_FAKE_GPU=gpu)
    assert done.returncode == 0, done.stderr
    assert [(line["width"], line["k"], line["cache"]) for line in done.lines] == [
        (width, k, cache)
        for width in ("4096", "9001")
        for k in ("16", "512")
        for cache in ("warm", "cold")
    ]
    assert all(line["right"] == "1" and float(line["floor_us"]) > 0 for line in done.lines)
    assert "time / floor" in done.stdout and "case 1 of 2" in done.stderr


@pytest.mark.parametrize(
    "options",
    [
        "--variation unaligned --dtype f16",
        "--variation pools-of-4",
        "--variation ties-high --scores ties",
        "--variation sampled-win",
        "--variation sampled-lose",
        "--lengths serving --scores indexer --dtype bf16",
    ],
)
def test_other_calls_are_right(bench, options):
    done = bench("--rows", "2", "--width", "40K", "--cache", "cold", *options.split())
    assert done.returncode == 0, done.stderr
    [line] = done.lines
    assert line["right"] == "1"
    assert line["plan"] == str(int("serving" in options))


@pytest.mark.parametrize(
    "options",
    [
        "--variation nan-high --scores nan83",
        "--variation smallest",
        "--variation drop-masked --scores neginf97 --dtype bf16",
        "--variation kept-ends",
        "--variation int64",
        "--variation counts --lengths ragged",
        "--variation page-stride",
        "--variation score-order",
        "--variation bare-kept-ends --lengths ragged -k 2",
        "--variation unsorted --dtype f16 -k 3",
        "--variation sorted",
        "--variation sorted -k 4097",
    ],
)
def test_full_calls_are_right(bench, options):
    done = bench("--rows", "3", "--width", "5001", "--cache", "warm", *options.split())
    assert done.returncode == 0, done.stderr
    [line] = done.lines
    assert (line["right"], line["variation"]) == ("1", options.split()[1])
    assert float(line["floor_us"]) > 0


def test_a_suite_with_its_own_ks_times_a_sorted_call_beside_the_bare_one(bench):
    done = bench("--suite", "sorted", "-k", "20", "--cache", "warm", "--launches", "1")
    assert done.returncode == 0, done.stderr
    bare, ordered = done.lines
    assert [(line["width"], line["k"], line["variation"]) for line in done.lines] == [
        ("151936", "20", "bare"),
        ("151936", "20", "sorted"),
    ]
    over_bare = float(ordered["topkgen_us"]) / float(bare["topkgen_us"])
    assert float(ordered["relative"]) == pytest.approx(over_bare, abs=0.01)
    assert "sorted / base" in done.stdout


@pytest.mark.parametrize(
    ("options", "flat_grid"),
    [
        ("--rows 70 --width 64", "2"),  # 1120 vectors, in tiles of 1024
        ("--rows 50 --width 200 --lengths ragged", "4"),  # 64 slots a row
        ("--rows 3 --width 50 --dtype bf16", "1"),
    ],
)
def test_short_rows_have_a_floor_with_many_rows_a_block(bench, options, flat_grid):
    call = ("--variation", "bare", "-k", "2", "--cache", "warm", "--launches", "1")
    done = bench(*options.split(), *call, TKG_FAKE_TRACE="1")
    assert done.returncode == 0, done.stderr
    [line] = done.lines
    assert (line["right"], line["plan"]) == ("1", "0") and float(line["floor_us"]) > 0
    assert re.search(rf"flat_floor\S* grid={flat_grid}x1 threads=256", done.stderr)


def test_an_output_that_was_not_written_fails_the_run(bench):
    done = bench(*SHAPE, "--quiet", TKG_FAKE_GRAPH_LAUNCHES="0")
    assert done.returncode == 1
    assert "WRONG OUTPUT" in done.stdout and "2 of 2 timed outputs were wrong" in done.stderr
    assert {line["right"] for line in done.lines} == {"0"}


@pytest.mark.parametrize("variation", ["plain", "sorted"])
def test_sweeps_routes_and_forces_them(bench, variation):
    call = (*SHAPE, "--variation", variation, "--cache", "warm", "--no-floor")
    swept = bench(*call, "--all-routes")
    assert swept.returncode == 0, swept.stderr
    routes = [line["route"] for line in swept.lines if line["picked_by"] == "sweep"]
    assert len(set(routes)) == len(routes) > 2
    assert {"pdl=1" in route for route in routes} == {True, False}

    forced = bench(*call, "--route", ";".join(routes[-2:]))
    assert [line["route"] for line in forced.lines] == routes[-2:]
    unfit = bench(*SHAPE, "--route", "trivial threads=256")
    assert unfit.returncode == 1 and "fits none" in unfit.stderr


def test_joins_the_baselines_of_the_same_gpu_and_call(bench, tmp_path):
    path = tmp_path / "baselines.csv"
    path.write_text(
        f"\ufeff{BASELINES_HEADER},variation\r\n"
        "H200,2,4096,full,normal,512,warm,1,\r\n"
        "Emulated H100,2,4096,full,normal,512,warm,2,pools-of-4\r\n"
        '"Emulated H100", 2,4096,full,normal,512,warm,7.5,plain\r\n\r\n'
        "Emulated H100,2,4096,full,normal,512,cold,,\r\n"
    )
    done = bench(*SHAPE, "--no-floor", "--baselines", path)
    assert [line["best_peer_us"] for line in done.lines] == ["7.500", ""]
    assert "speed-up over the best peer" in done.stdout


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gpu,rows\n", "no column 'width'"),
        (f"{BASELINES_HEADER}\nH200,1\n", ":2: 2 fields"),
        (f"{BASELINES_HEADER}\nH200,1,1,full,normal,1,warm,1\n", "no line has gpu"),
        (f"{BASELINES_HEADER}\nEmulated H100,1,1,full,normal,1,warm,fast\n", "'fast'"),
    ],
)
def test_refuses_bad_baselines_and_keeps_the_old_csv(bench, tmp_path, text, cause):
    (tmp_path / "baselines.csv").write_text(text)
    (tmp_path / "out.csv").write_text("old\nresults\n")
    done = bench(*SHAPE, "--baselines", tmp_path / "baselines.csv")
    assert done.returncode == 1 and cause in done.stderr
    assert done.lines == [{"old": "results"}]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("--suite grid,nope", 2, "'nope'"),
        ("--rows 4", 2, "--width"),
        ("--suite grid --rows 1 --width 1", 2, "no --suite"),
        ("--rows 1,,2 --width 8", 2, "--rows"),
        ("--rows 1 --width 17M", 2, "--width"),
        ("-k 17M", 2, "-k"),
        ("--suite short -k 3", 2, "no case of --suite has such a k"),
        ("--route fastest", 2, "--route"),
        ("--rows 1M --width 16M", 1, "the GPU has"),
    ],
)
def test_names_a_bad_argument(bench, arguments, status, cause):
    done = bench(*arguments.split())
    assert done.returncode == status and cause in done.stderr
