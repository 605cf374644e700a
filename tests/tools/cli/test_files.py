"""Files as NumPy writes them, and what becomes of damaged ones and of failed runs."""

import gzip
import io
import os
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.lib import format as npy

ROW = np.array([3, 9, 1, 7, 5], np.float32)


def scores_of(shape, dtype="f4"):
    return np.random.default_rng(0).standard_normal(shape, np.float32).astype(dtype)


def top(scores, k):
    rows = scores.reshape(-1, scores.shape[-1]).astype(np.float32)
    return np.sort(np.argsort(-rows, axis=1, kind="stable")[:, :k])


def saved(array, version=None):
    file = io.BytesIO()
    npy.write_array(file, array, version=version)
    return file.getvalue()


def written_by(save, *arrays):
    file = io.BytesIO()
    save(file, *arrays)
    return file.getvalue()


def header(shape, descr="<f4", fortran=False):
    fields = {"descr": descr, "fortran_order": fortran, "shape": shape}
    return written_by(npy.write_array_header_1_0, fields)


def with_header(text, data):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + data


@pytest.mark.parametrize("dtype", ["<f2", ">f2", "<f4", ">f4", "<f8", ">f8"])
@pytest.mark.parametrize("order", "CF")
def test_every_layout_and_version(cli, dtype, order):
    shapes = [(50,), (7, 50), (2, 3, 4, 50), (1, 3, 1, 50), (3, 2, 9000), (1, 50)]
    for number, shape in enumerate(shapes):
        scores = np.asarray(scores_of(shape, dtype), order=order)
        data = saved(scores, (number % 3 + 1, 0))
        Path("in.npy").write_bytes(data)
        assert np.array_equal(cli.select("in.npy", 6), top(scores, 6))
        assert np.array_equal(cli.select("-", 6, stdin=data), top(scores, 6))


@pytest.mark.parametrize("shape", [(9000, 600), (30, 100, 1500), (5, 1 << 20)])
def test_fortran_order_over_several_chunks(cli, shape):
    scores = scores_of(shape)
    assert np.array_equal(cli.select(np.asfortranarray(scores), 3), cli.select(scores, 3))


@pytest.mark.parametrize("shape", [(2, 63), (513, 65), (2049, 3), (70, 70, 2), (3, 5, 700, 130)])
def test_fortran_order_at_the_edges_of_tiles_and_bands(emulated_cli, shape):
    scores = scores_of(shape)
    emulated_cli.select(np.asfortranarray(scores), shape[-1], "--values", "values.npy")
    assert np.array_equal(np.load("values.npy").reshape(shape), scores)


def test_fortran_order_takes_few_reads(cli):
    def reads():
        return int(Path("/proc/self/io").read_text().split()[5])  # with those of ended children

    npy.open_memmap("wide.npy", "w+", np.float32, (1024, 1 << 16), fortran_order=True).flush()
    before = reads()
    cli.select("wide.npy", 1)
    assert 0 < reads() - before < 2 << 16


def test_float64_gets_a_notice(cli):
    done = cli("select", np.array([1, 1 + 1e-12, 1e300]), "-k", 2, "--backend", "cpu")
    assert done.stdout == b"0 2\n"
    assert "scores.npy: narrowing float64 to float32" in done.stderr


@pytest.mark.parametrize("dtype", ["<u2", ">u2", "<i2", "V2"])
def test_bfloat16(cli, dtype):
    bits = (np.array([1e30, -2, 3e38, 5], np.float32).view(np.uint32) >> 16).astype(np.uint16)
    scores = bits.view(dtype) if dtype == "V2" else bits.astype(dtype)
    assert cli.select(scores, 2, "--bf16", "--values", "values.npy").tolist() == [[0, 2]]
    assert np.load("values.npy").tobytes() == bits[[0, 2]].tobytes()
    assert "add --bf16" in cli.refuses(scores, "-k", 2)


@pytest.mark.parametrize("dtype", [o + t + s for o in "<>" for t in "iu" for s in "1248"])
def test_lengths_of_any_integer_type(cli, dtype):
    limits = np.iinfo(dtype)
    lengths = np.array([3, limits.max, limits.min], dtype)
    out = cli.select(np.tile(ROW, (3, 1)), 2, "--lengths", lengths)
    assert out.tolist() == [[0, 1], [1, 3], [-1, -1]]


def test_lengths_in_any_matching_shape(cli):
    ramps = np.tile(np.arange(9, dtype=np.float32), (2, 3, 1))
    lengths = np.arange(1, 7).reshape(2, 3)
    for given in (lengths, np.asfortranarray(lengths), lengths.ravel(), lengths[..., None]):
        for scores in (ramps, ramps.reshape(6, 9)):
            assert cli.select(scores, 1, "--lengths", given).ravel().tolist() == list(range(6))
    assert cli.select(ROW, 1, "--lengths", np.array(1)).tolist() == [[0]]
    assert cli.select(ROW, 1, "--lengths", "-", stdin=saved(np.array([1]))).tolist() == [[0]]
    assert "(3, 2) does not match" in cli.refuses(ramps, "-k", 1, "--lengths", lengths.T)


def test_nothing_to_select_from(cli):
    assert cli.select(np.zeros((0, 9), "f4"), 4, "--lengths", np.array([])).shape == (0, 4)
    assert cli.select(np.zeros((2, 0), "f4"), 1).tolist() == [[-1], [-1]]


@pytest.mark.parametrize(
    "text",
    [
        "{'descr': '<f4', 'fortran_order': False, 'shape': (1L, 5L), }\n",
        '{"shape":(5,),"fortran_order":False,"descr":"<f4"}',
    ],
)
def test_headers_from_other_writers(cli, text):
    assert cli.select("-", 2, stdin=with_header(text, ROW.tobytes())).tolist() == [[1, 3]]


def test_the_first_of_several_arrays(cli):
    done = cli("select", "-", "-k", 1, "--backend", "cpu", stdin=saved(ROW) + saved(-ROW))
    assert done.stdout == b"1\n"
    assert "several arrays" in done.stderr


BAD_FILES = {
    "empty": b"",
    "not a .npy file": b"1.0,2.0,3.0\n",
    "truncated inside": saved(ROW)[:40],
    "but only 19 follow": saved(ROW)[:-1],
    "but only 8 follow": header((1 << 30, 1 << 24)) + bytes(8),
    "but only 4 follow": header((1 << 30, 1 << 24), fortran=True) + bytes(4),
    "more data than": saved(ROW) + b"\r\n",
    "impossibly large": header((1 << 40, 1 << 40)),
    ".npz": written_by(np.savez, ROW),
    "gzip": gzip.compress(saved(ROW), mtime=0),
    "object array": saved(np.array([[1.0], None], object)),
    "structured": saved(np.zeros(3, "f4,f4")),
    "text": saved(np.array(["a"])),
    "int64": saved(np.arange(4, dtype=np.int64)),
    "complex64": saved(ROW.astype(np.complex64)),
    "bool": saved(ROW > 2),
    "one number": saved(np.array(1, np.float32)),
    "version": b"\x93NUMPY\x04\x00" + saved(ROW)[8:],
    "header is damaged": header((-1, 5)),
    "too long": b"\x93NUMPY\x02\x00\xff\xff\xff\xff",
    "the limit is 16777216": header((0, (1 << 24) + 1)),
    "the limit is 2147483647": header((1 << 31, 0)),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_bad_files(cli, cause):
    Path("bad.npy").write_bytes(BAD_FILES[cause])
    from_file = cli.refuses("bad.npy", "-k", 2)
    from_pipe = cli.refuses("-", "-k", 2, stdin=BAD_FILES[cause])
    assert "bad.npy: " in from_file
    assert cause in from_file
    assert from_pipe == from_file.replace("bad.npy", "standard input")


def test_bad_paths(cli):
    assert "missing.npy: No such file" in cli.refuses("missing.npy", "-k", 1)
    assert ".: Is a directory" in cli.refuses(".", "-k", 1)
    assert "cannot write no/v.npy: No such" in cli.refuses(ROW, "-k", 1, "--values", "no/v.npy")
    assert "cannot write .: Is a directory" in cli.refuses(ROW, "-k", 1, "--values", ".")


def test_bad_integer_arrays(cli):
    def message(option, array):
        return cli.refuses(np.zeros((2, 5), "f4"), "-k", 1, option, array)

    assert "lengths.npy: its shape (3,) does not match" in message("--lengths", np.arange(3))
    assert "lengths.npy: it holds float64" in message("--lengths", np.ones(2))
    assert "offsets.npy: its entry 1 does not fit" in message("--offsets", np.array([0, 1 << 31]))


def test_nothing_is_printed_before_a_late_failure(cli):
    data = header((3, 1 << 22)) + bytes(2 << 24)
    assert cli("select", "-", "-k", 1, "--backend", "cpu", stdin=data, status=1).stdout == b""


def test_a_failed_write_changes_nothing(cli):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    assert "cannot write kept.npy" in cli.refuses(ROW, "-k", 4096, preexec_fn=limit_files)
    assert "No space left" in cli.refuses(ROW, "-k", 1, "--values", "/dev/full")


def test_an_interrupted_run_leaves_nothing(cli):
    command = [cli.program, "select", "-", "-k", "1", "--backend", "cpu", "-o", "out.npy"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        # A pipe holds far less, so once this is written the output is open.
        process.stdin.write(header((2, 1 << 20)) + bytes(1 << 22))
        process.stdin.flush()
        assert os.listdir()
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert not os.listdir()


def test_output_keeps_a_link_and_a_mode(cli):
    Path("real.npy").touch(0o600)
    Path("out.npy").symlink_to("real.npy")
    cli.select(ROW, 2)
    assert Path("out.npy").is_symlink()
    assert Path("real.npy").stat().st_mode & 0o777 == 0o600
    assert Path("real.npy").read_bytes() == saved(np.array([[1, 3]], np.int32))


def test_no_input_or_other_output_is_overwritten(cli):
    assert "overwrite" in cli.refuses(ROW, "-k", 1, "--values", "./scores.npy", status=2)
    assert "overwrite" in cli.refuses(ROW, "-k", 1, "--values", "a", "--indices", "./a", status=2)


@pytest.mark.parametrize("fortran", [False, True])
def test_a_file_larger_than_memory(cli, fortran):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (64 << 20, 64 << 20))

    scores = npy.open_memmap("big.npy", "w+", np.float32, (96, 1 << 18), fortran_order=fortran)
    scores[range(96), range(5, 101)] = 1
    scores.flush()
    out = cli.select("big.npy", 1, preexec_fn=limit_memory)
    assert out.ravel().tolist() == list(range(5, 101))
