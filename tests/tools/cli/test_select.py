"""The command line's frame, and each option of select, on the CPU and on the emulated GPU."""

import io
import re

import numpy as np
import pytest

ROWS = np.array([[3, 9, 1, 7, 5, 0], [2, 2, 8, 2, -0.0, 0]], np.float32)
TABLE = np.array([[7, 3, 5], [10, 20, 30]])


def ints(*values):
    return np.array(values)


OPTIONS = [
    (2, [], [[1, 3], [0, 2]]),
    (2, ["--ties", "high"], [[1, 3], [2, 3]]),
    (1, ["--starts", ints(4, 4)], [[0], [0]]),
    (1, ["--starts", ints(4, 4), "--zeros=ordered"], [[0], [1]]),
    (2, ["--starts", ints(2, 0), "--lengths", ints(2, 1)], [[0, 1], [0, -1]]),
    (2, ["--starts", ints(2, 0), "--ends", ints(3, 4)], [[0, -1], [0, 2]]),
    (1, ["--seq-lens", ints(6), "--next-n", 2, "--compress-ratio", 2], [[1], [2]]),
    (2, ["--offsets", ints(100, -7)], [[101, 103], [-7, -5]]),
    (2, ["--page-table", TABLE, "--page-size", 2], [[15, 7], [20, 40]]),
    (
        2,
        ["--page-table", TABLE[1], "--page-size", 2, "--row-to-batch", ints(0, 1)],
        [[21, 41], [-1, -1]],
    ),
    (
        2,
        ["--page-table", TABLE, "--page-size", 2, "--table-starts", ints(2, 1)],
        [[11, -1], [40, 60]],
    ),
    (1, ["--pool-size", 2, "--token-lens", ints(13, 12)], [[2, 3, 12], [4, 5, -1]]),
    (
        1,
        ["--pool-size", 2, "--token-lens", ints(1, 3), "--lengths", ints(0, 1), "--tail", "fixed"],
        [[-1, -1, 0], [0, 1, 2]],
    ),
    (3, ["--order", "score"], [[1, 3, 4], [2, 0, 1]]),
    (3, ["--order", "score", "--smallest"], [[5, 2, 0], [4, 5, 0]]),
    (3, ["--keep-first", 1, "--keep-last", 1], [[0, 1, 5], [0, 2, 5]]),
    (2, ["--page-table", TABLE, "--page-size", 2, "--page-stride", 10], [[71, 31], [100, 200]]),
    (1, ["--offsets", ints(2**31 - 1, -7), "--int64"], [[2**31], [-5]]),
]


@pytest.mark.parametrize(("k", "options", "wanted"), OPTIONS)
def test_options(cli, emulated_cli, k, options, wanted):
    assert cli.select(ROWS, k, *options).tolist() == wanted
    assert emulated_cli.select(ROWS, k, *options, backend="cuda").tolist() == wanted


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_indices_and_values(emulated_cli, backend):
    options = [
        "--lengths",
        ints(6, 1),
        "--offsets",
        ints(10, 20),
        "--indices",
        "i",
        "--values",
        "v",
    ]
    out = emulated_cli.select(ROWS.astype("f2"), 2, *options, backend=backend)
    assert out.tolist() == [[11, 13], [20, -1]]
    assert np.load("i").tolist() == [[1, 3], [0, -1]]
    assert np.load("v").dtype == np.float16
    assert np.load("v").tolist() == [[9, 7], [2, -np.inf]]


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_nan_masks_and_counts(emulated_cli, backend):
    scores = np.array([[1, np.nan, -np.inf, 2], [-np.inf, np.nan, -np.inf, -np.inf]], np.float32)
    options = ["--drop-masked", "--counts", "c"]
    out = emulated_cli.select(scores, 3, *options, backend=backend)
    assert (out.tolist(), np.load("c").tolist()) == ([[0, 3, -1], [-1, -1, -1]], [2, 0])
    out = emulated_cli.select(scores, 3, *options, "--nan", "high", backend=backend)
    assert (out.tolist(), np.load("c").tolist()) == ([[0, 1, 3], [1, -1, -1]], [3, 1])
    assert np.load("c").dtype == np.int32


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_a_large_k_sorts_whole_rows(emulated_cli, backend):
    scores = np.random.default_rng(1).standard_normal((2, 5000), np.float32)
    out = emulated_cli.select(scores, "8K", "--order", "score", backend=backend)
    assert np.array_equal(out[:, :5000], np.argsort(-scores, kind="stable"))
    assert (out[:, 5000:] == -1).all()


def test_int64_and_counts_stay_in_step_over_chunks(cli):
    lengths = np.arange(5)
    options = ["--lengths", lengths, "--int64", "--counts", "c"]
    out = cli.select(np.zeros((5, 4), np.float32), "1M", *options)
    assert np.array_equal(np.load("c"), lengths)
    assert np.array_equal(out.max(axis=1), lengths - 1)


@pytest.mark.parametrize(
    ("options", "full"),
    [
        (["-k", 512], False),
        (["-k", 512, "--full"], True),
        (["-k", 512, "--order", "score"], True),
        (["-k", "16K"], True),
    ],
)
def test_info_shows_which_calls_take_full_kernels(emulated_cli, options, full):
    info = emulated_cli("info", "--rows", 4, "--width", "128K", *options).stdout.decode()
    assert ("_full_" in re.findall(r"launch: +(\w+)", info)[0]) == full


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
@pytest.mark.parametrize("shared_table", [False, True])
def test_arrays_stay_in_step_over_chunks(emulated_cli, backend, shared_table):
    rows = np.arange(15)
    scores = np.zeros((15, 1 << 19), np.float32)
    scores[:, :100] = np.arange(100)
    table = np.arange(15 * 120).reshape(15, 120)
    batches = rows[::-1] if shared_table else rows
    options = ["--seq-lens", np.arange(1, 6) * 10, "--next-n", 3, "--starts", rows]
    options += ["--page-table", table, "--page-size", 1, "--table-starts", rows * 2]
    options += ["--row-to-batch", batches] if shared_table else []
    last = (rows // 3 + 1) * 10 - 3 + rows % 3
    out = emulated_cli.select(scores, 1, *options, backend=backend)
    assert np.array_equal(out.ravel(), table[batches, rows * 2 + last])


def test_printing_and_piping(cli):
    done = cli("select", ROWS, "-k3", "--lengths", ints(6, 2), "--backend", "cpu", "--threads", 2)
    assert (done.stdout, done.stderr) == (b"1 3 4\n0 1 -1\n", "")
    wide = cli("select", ROWS, "-k1", "--offsets", ints(2**31 - 1, -3), "--int64", "--backend=cpu")
    assert wide.stdout == b"2147483648\n-1\n"
    piped = cli("select", ROWS, "-k", 1, "--backend", "cpu", "-o", "-").stdout
    assert np.load(io.BytesIO(piped)).tolist() == [[1], [2]]


def test_auto_says_only_what_is_news(emulated_cli):
    assert emulated_cli("select", ROWS, "-k", 1).stderr == ""
    assert "on the GPU" in emulated_cli("select", ROWS, "-k", 1, "-v").stderr
    fallback = emulated_cli("select", ROWS, "-k", 1, "--device", 99)
    assert fallback.stdout == b"1\n2\n"
    assert "using the CPU: " in fallback.stderr
    assert "99" in emulated_cli.refuses(ROWS, "-k", 1, "--device", 99, "--backend", "cuda")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "-k is required"),
        (["-k"], "-k needs a value"),
        (["-k", "0"], "from 1 to 16777216, not '0'"),
        (["-k", "17M"], "not '17M'"),
        (["-k2", "--keep-first", "1", "--keep-last", "2"], "more than -k"),
        (["-k1", "--smallest=1"], "takes no value"),
        (["-k1", "--page-stride", "4"], "needs --page-table"),
        (["-k1", "--page-table", "a", "--page-size", "8", "--page-stride", "4"], "at least"),
        (["-k1", "--counts", "scores.npy"], "would overwrite"),
        (["-k", "2x"], "not '2x'"),
        (["-k", "-1"], "not '-1'"),
        (["-k1", "--lenghts", "a"], "unknown option '--lenghts'"),
        (["-k1", "more.npy"], "unexpected argument 'more.npy'"),
        (["-k1", "--ties", "lo"], "one of low|high"),
        (["-k1", "--bf16=1"], "takes no value"),
        (["-k1", "--lengths", "--ties", "low"], "--lengths needs a value"),
        (["-k1", "--lengths", "a", "--ends", "b"], "only one of --lengths"),
        (["-k1", "--next-n", "2"], "needs --seq-lens"),
        (["-k1", "--page-table", "a"], "needs --page-size"),
        (["-k1", "--page-table", "a", "--page-size", "3"], "power of two"),
        (["-k1", "--token-lens", "a"], "needs --pool-size"),
        (["-k1", "--starts", "-", "--ends", "-"], "standard input"),
        (["-k1", "--values", "-", "--indices", "-"], "standard output"),
    ],
)
def test_usage_errors(cli, options, message):
    assert message in cli.refuses(ROWS, *options, status=2)


def test_calls_that_do_not_fit_their_files(cli):
    assert "--next-n 3" in cli.refuses(ROWS, "-k1", "--seq-lens", ints(1), "--next-n", 3)
    assert "--row-to-batch" in cli.refuses(ROWS, "-k1", "--page-table", TABLE[0], "--page-size", 1)
    assert "exceeds the limit" in cli.refuses(ROWS, "-k", 4096, "--pool-size", "1M")


def test_verbose_says_why_it_took_the_cpu(emulated_cli):
    no_gpu = {"TKG_FAKE_GPU": "none"}
    assert emulated_cli("select", ROWS, "-k1", env=no_gpu).stderr == ""
    said = emulated_cli("select", ROWS, "-k1", "-v", env=no_gpu).stderr
    assert "using the CPU: no usable GPU" in said


def test_a_driver_that_fails_is_news(emulated_cli):
    said = emulated_cli("select", ROWS, "-k1", env={"TKG_FAKE_GPU": "unusable"}).stderr
    assert "using the CPU: no usable GPU" in said and "OUT_OF_MEMORY" in said


def test_help_and_version(cli):
    assert re.fullmatch(rb"topkgen \d+\.\d+\.\d+\n", cli("--version").stdout)
    commands = re.findall(r"^  ([a-z]+) ", cli("--help").stdout.decode(), re.MULTILINE)
    assert {"select", "generate"} <= set(commands)
    for command in commands:
        text = cli(command, "--help").stdout.decode()
        assert text.startswith(f"Usage: topkgen {command}")
        assert text == cli("help", command).stdout.decode()
    assert "Usage" in cli(status=2).stderr
    assert "unknown command 'sellect'" in cli("sellect", status=2).stderr


def test_generate_feeds_select(cli):
    data = cli("generate", 3, "2K").stdout
    scores = np.load(io.BytesIO(data))
    assert (scores.shape, scores.dtype) == ((3, 2048), np.float32)
    assert not np.array_equal(scores[0], scores[1])
    assert data == cli("generate", 3, 2048).stdout != cli("generate", 3, 2048, "--seed", 1).stdout
    assert np.array_equal(cli.select("-", 1, stdin=data).ravel(), scores.argmax(axis=1))
    cli("generate", 3, "2K", "--dtype", "f16", "-o", "half.npy")
    assert np.array_equal(np.load("half.npy"), scores.astype(np.float16))
