import re
import tracemalloc
from functools import partial

import numpy as np
import pytest
import topkgen
from index_oracle import (
    assert_same_bits,
    check_error_bound,
    check_index_call,
    exact_operands,
    expect_scores,
    pages_of,
)
from numpy.testing import assert_array_equal
from oracle import expect

Q, KEYS, WEIGHTS, SCALES = exact_operands(np.random.default_rng(0), 4, 8, 192)
CACHE, TABLE = pages_of(KEYS, SCALES), np.tile(np.arange(3, dtype=np.int32), (4, 1))
for frozen in (Q, KEYS, WEIGHTS, SCALES, CACHE, TABLE):
    frozen.flags.writeable = False
DENSE = {"q": Q, "keys": KEYS, "weights": WEIGHTS, "key_scales": SCALES}
PAGED = DENSE | {"keys": CACHE, "key_scales": None, "key_table": TABLE}
SCORES = expect_scores(**DENSE)
BEST = expect(SCORES, 8).out

ints, floats, octets = (partial(np.ones, dtype=dtype) for dtype in (np.int32, np.float32, np.uint8))


def spaced(array, before, after):
    """The same values, with NaN's bits before and after each row."""
    rows = array.reshape(len(array), -1).view(np.uint8)
    wide = np.pad(rows, ((0, 0), (before, after)), constant_values=0xFF)
    view = wide[:, before : before + rows.shape[1]].view(array.dtype).reshape(array.shape)
    assert np.shares_memory(view, wide)
    return view


def check_both_calls(**arguments):
    assert_same_bits(topkgen.index_scores(**arguments), SCORES)
    assert_array_equal(topkgen.index_topk(k=8, **arguments), BEST, strict=True)


class Foreign:
    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__


def test_the_whole_contract():
    for seed in range(120):
        check_index_call(seed, np.asarray, np.asarray)


def test_any_operands_stay_within_float32_rounding():
    check_error_bound(np.asarray, np.asarray, (128 + 16) * 2**-24)


def test_strided_rows_and_blocks_are_read_in_place():
    topkgen.configure()  # such a q may be the first to open its device
    views = {
        "q": spaced(Q, 16, 32).reshape(2, 2, 8, 128),
        "keys": spaced(CACHE, 0, 256).reshape(3, 64, 1, 132),
        "weights": spaced(WEIGHTS, 4, 8).reshape(2, 2, 8),
        "key_table": spaced(TABLE, 4, 0)[:2],
    }
    assert not any(view.flags.c_contiguous for view in views.values())
    check_both_calls(**views, lengths=192 * ints((2, 2)))


def test_unaligned_scales_are_copied():
    scales = spaced(SCALES[None], 4, 0)[0]
    assert scales.ctypes.data % 16 != 0
    check_both_calls(**DENSE | {"key_scales": scales})
    with pytest.raises(ValueError, match=r"^key_scales is not aligned to 16 bytes"):
        topkgen.index_scores(**DENSE | {"key_scales": Foreign(scales)})


def test_next_n_may_repeat_what_the_shape_of_q_gives():
    for keys in (DENSE, PAGED):
        check_both_calls(**keys | {"q": Q.reshape(2, 2, 8, 128)}, next_n=2)


@pytest.mark.parametrize(("keys", "columns"), [(DENSE, 200), (PAGED, 200), (PAGED, 100)])
def test_out_receives_only_the_windows(keys, columns):
    window = {"row_starts": 9 * ints(4), "row_ends": np.array([0, 10, 150, 999], np.int32)}
    buffer = np.full((4, 210), 77, np.float32)
    want, out = buffer.copy(), buffer[:, 1 : 1 + columns]
    assert topkgen.index_scores(**keys, **window, out=out) is out
    scores = expect_scores(**DENSE, **window, outside=77)[:, :columns]
    want[:, 1 : 1 + scores.shape[1]] = scores
    assert_same_bits(buffer, want)


@pytest.mark.parametrize("workspace", [octets(768), ints((2, 3, 100)), np.ones(96, np.float64)])
def test_a_workspace_of_any_type_and_shape_is_used_as_bytes(workspace):
    assert_array_equal(topkgen.index_topk(**DENSE, k=8, workspace=workspace), BEST)
    assert (workspace != 1).any()


def test_the_default_workspace_is_bounded_and_freed():
    rows, table = 1024, np.zeros((1, 4096), np.int32)  # 1 GiB of scores
    q, weights = np.tile(Q[:1], (rows, 1, 1)), np.tile(WEIGHTS[:1], (rows, 1))
    window = {"key_table": table, "next_n": rows, "lengths": 64 * ints(rows)}
    tracemalloc.start()
    out = topkgen.index_topk(q, CACHE, weights, 8, **window)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 1 << 20 < peak < 65 << 20
    assert (out == expect(SCORES[:1, :64], 8).out).all()


def test_empty_arrays():
    for keys in (DENSE, PAGED):
        no_rows = keys | {"q": Q[:0], "weights": WEIGHTS[:0], "lengths": ints(0)}
        assert topkgen.index_scores(**no_rows).shape == (0, 192)
        assert topkgen.index_topk(**no_rows, k=8).shape == (0, 8)
    for no_keys in (
        DENSE | {"keys": KEYS[:0], "key_scales": SCALES[:0]},
        PAGED | {"key_table": TABLE[:, :0]},
    ):
        assert topkgen.index_scores(**no_keys).shape == (4, 0)
        assert topkgen.index_topk(**no_keys, k=2).tolist() == [[-1, -1]] * 4


def test_any_dlpack_array_works_with_out_and_a_workspace():
    inputs = {name: Foreign(array.copy()) for name, array in DENSE.items()}
    scores, out = floats((4, 192)), ints((4, 8))
    topkgen.index_scores(**inputs, out=Foreign(scores))
    assert_same_bits(scores, SCORES)
    with pytest.raises(TypeError, match=r"^workspace is needed"):
        topkgen.index_topk(**inputs, k=8, out=Foreign(out))
    topkgen.index_topk(**inputs, k=8, out=Foreign(out), workspace=Foreign(floats(192)))
    assert_array_equal(out, BEST)


def test_the_fp8_of_ml_dtypes():
    ml_dtypes = pytest.importorskip("ml_dtypes")
    for keys in (DENSE, PAGED):
        fp8 = {name: keys[name].view(ml_dtypes.float8_e4m3fn) for name in ("q", "keys")}
        check_both_calls(**keys | fp8)
    for name in ("float8_e5m2", "float8_e4m3fnuz", "float8_e4m3", "bfloat16"):
        with pytest.raises(TypeError, match=f"^keys is {name}, but must be float8_e4m3fn"):
            topkgen.index_scores(**DENSE | {"keys": KEYS.view(getattr(ml_dtypes, name))})


def check_refusal(call, out, error, message, arguments):
    """Refused with `out`, which is left alone, and also where the call would make its own."""
    for given in ({"out": out}, {}):
        with pytest.raises(error, match="^" + re.escape(message)):
            call(**DENSE | given | arguments)
    assert (out == 1).all()


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (TypeError, "q ", {"q": [1]}),
        (TypeError, "q is float32, but must be float8_e4m3fn", {"q": floats((4, 8, 128))}),
        (ValueError, "q has shape [4, 128], but must be [rows, heads, 128]", {"q": Q[:, 0]}),
        (ValueError, "q has shape [1, 1, 4, 8, 128]", {"q": Q[None, None]}),
        (ValueError, "q has shape [4, 0, 8, 128]", {"q": octets((4, 0, 8, 128))}),
        (ValueError, "q has a head size of 64, but only 128", {"q": Q[..., :64]}),
        (ValueError, "q has 65 heads", {"q": octets((4, 65, 128))}),
        (ValueError, "q has 0 heads", {"q": Q[:, :0]}),
        (ValueError, "q has stride 256 in dimension 1, but needs 128", {"q": Q[:, ::2]}),
        (ValueError, "q has stride -1024", {"q": Q[::-1]}),
        (ValueError, "q_pitch is 1032", {"q": spaced(Q, 0, 8)}),
        (ValueError, "q (0x", {"q": spaced(Q, 8, 8)}),
        (TypeError, "weights is float16, but must be float32", {"weights": WEIGHTS.astype("f2")}),
        (ValueError, "weights has 4 rows of 7, but q has 4 rows of 8", {"weights": WEIGHTS[:, 1:]}),
        (ValueError, "weights has 3 rows", {"weights": WEIGHTS[1:]}),
        (TypeError, "keys must be a PyTorch, NumPy or CuPy array", {"keys": None}),
        (TypeError, "keys is int8", {"keys": KEYS.view(np.int8)}),
        (ValueError, "keys has shape []", {"keys": octets(())}),
        (ValueError, "keys has a head size of 132", {"keys": octets((192, 132))}),
        (ValueError, "keys has stride 144", {"keys": spaced(KEYS, 0, 16)}),
        (ValueError, "keys has 16777217", {"keys": np.broadcast_to(KEYS[0], (2**24 + 1, 128))}),
        (ValueError, "keys has shape [3, 64, 132]", {"keys": CACHE.reshape(3, 64, 132)}),
        (ValueError, "keys need key_scales or key_table", {"key_scales": None}),
        (TypeError, "key_scales is float64", {"key_scales": np.ones(192)}),
        (ValueError, "key_scales has 191 entries, but needs 192", {"key_scales": SCALES[1:]}),
        (ValueError, "key_scales has gaps", {"key_scales": floats((192, 33))[:, :1]}),
        (ValueError, "key_scales and key_table exclude", {"key_table": TABLE}),
        (ValueError, "keys has a page size of 32", PAGED | {"keys": CACHE.reshape(6, 32, 1, 132)}),
        (ValueError, "keys has shape [3, 64, 1, 68]", PAGED | {"keys": octets((3, 64, 1, 68))}),
        (ValueError, "keys has shape [3, 64, 2, 132]", PAGED | {"keys": octets((3, 64, 2, 132))}),
        (ValueError, "keys has shape [192, 128]", PAGED | {"keys": KEYS}),
        (ValueError, "keys has stride 144", PAGED | {"keys": octets((3, 64, 144))[..., :132]}),
        (ValueError, "key_page_pitch is 8452", PAGED | {"keys": spaced(CACHE, 0, 4)}),
        (TypeError, "key_table is int16", PAGED | {"key_table": TABLE.astype(np.int16)}),
        (ValueError, "key_table has 262145 pages", PAGED | {"key_table": ints((4, 2**18 + 1))}),
        (ValueError, "key_table has 2 rows for 4 requests", PAGED | {"key_table": TABLE[:2]}),
        (ValueError, "row_to_batch has 2 entries", PAGED | {"row_to_batch": ints(2)}),
        (ValueError, "row_to_batch needs key_table", {"row_to_batch": ints(4)}),
        (ValueError, "lengths has 2 entries, but needs 4", {"lengths": ints(2)}),
        (ValueError, "lengths and row_ends", {"lengths": ints(4), "row_ends": ints(4)}),
        (ValueError, "seq_lens has 4 entries, but needs 1", {"q": Q[None], "seq_lens": ints(4)}),
        (ValueError, "next_n is 1, but the shape of q makes it 4", {"q": Q[None], "next_n": 1}),
        (ValueError, "next_n needs seq_lens or key_table", {"next_n": 2}),
        (ValueError, "next_n is 0", PAGED | {"next_n": 0}),
        (TypeError, "next_n must be an integer", {"next_n": 1.0}),
        (ValueError, "rows (4) is not a multiple of next_n (3)", PAGED | {"next_n": 3}),
        (ValueError, "compress_ratio needs seq_lens", {"compress_ratio": 4}),
        (ValueError, "out is read-only", {"out": SCALES}),
    ],
)
def test_both_calls_name_a_bad_argument_and_write_nothing(error, message, arguments):
    check_refusal(topkgen.index_scores, floats((4, 192)), error, message, arguments)
    check_refusal(partial(topkgen.index_topk, k=8), ints((4, 8)), error, message, arguments)


@pytest.mark.parametrize(
    ("error", "message", "out"),
    [
        (TypeError, "out is float16, but must be float32", np.ones((4, 192), np.float16)),
        (ValueError, "out has 4 rows of 191, but needs 4 rows of at least 192", floats((4, 191))),
        (ValueError, "out has 3 rows", floats((3, 192))),
    ],
)
def test_index_scores_names_a_bad_out(error, message, out):
    check_refusal(topkgen.index_scores, out, error, message, {"out": out})


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (ValueError, "k is 0", {"k": 0}),
        (ValueError, "ties is 'highest'", {"ties": "highest"}),
        (ValueError, "page_table has 2 rows", {"page_table": ints((2, 3)), "page_size": 64}),
        (TypeError, "out_values is int32, but must be float32", {"out_values": ints((4, 8))}),
        (TypeError, "workspace must be a", {"workspace": 1 << 20}),
        (ValueError, "workspace is read-only", {"workspace": CACHE}),
        (ValueError, "workspace has stride 2", {"workspace": ints(999)[::2]}),
        (ValueError, "workspace has stride 200", {"workspace": ints((4, 200))[:, :192]}),
        (ValueError, "workspace (0x", {"workspace": ints(999)[1:]}),
        (ValueError, "workspace_bytes is 767", {"workspace": octets(767)}),
        (ValueError, "workspace_bytes is 0", {"workspace": octets(0)}),
    ],
)
def test_index_topk_names_a_bad_argument_of_its_own(error, message, arguments):
    check_refusal(partial(topkgen.index_topk, k=8), ints((4, 8)), error, message, arguments)
