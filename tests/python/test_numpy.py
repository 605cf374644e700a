import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import topkgen
from numpy.testing import assert_array_equal
from oracle import check_call, expect

SCORES = np.random.default_rng(0).standard_normal((4, 300), np.float32)
SCORES.flags.writeable = False
BEST = expect(SCORES, 8).out


def ints(*shape):
    return np.ones(shape, np.int32)


PAGED, WIDE = {"page_table": ints(4, 5), "page_size": 64}, np.ones((4, 8), np.int64)


def test_the_whole_contract():
    for seed in range(300):
        check_call(seed, np.asarray, np.asarray)


def test_the_pool_example():
    one = ints(1)
    out = topkgen.topk(
        SCORES[:1], 3, lengths=2 * one, pool_size=4, token_lens=11 * one, offsets=100 * one
    )
    assert out.tolist() == [[*range(100, 111), -1, -1, -1, -1]]


def test_leading_dimensions_are_rows():
    assert_array_equal(topkgen.topk(SCORES[1], 8), BEST[1], strict=True)
    lengths = np.full((2, 2), 300, np.int32)
    out = topkgen.topk(SCORES.reshape(2, 2, 300), np.int64(8), lengths=lengths)
    assert_array_equal(out, BEST.reshape(2, 2, 8), strict=True)


def test_views_are_used_in_place_and_spare_columns_are_left_alone():
    view, buffer = SCORES[::2, 3:-2], np.full((2, 20), 77, np.int32)
    out = buffer[:, 1:]
    assert topkgen.topk(view, 8, out=out) is out
    assert_array_equal(buffer[:, 1:9], expect(view, 8).out)
    assert (np.delete(buffer, slice(1, 9), axis=1) == 77).all()


def test_a_memory_mapped_file(tmp_path):
    np.save(tmp_path / "scores.npy", SCORES)
    assert_array_equal(topkgen.topk(np.load(tmp_path / "scores.npy", mmap_mode="r"), 8), BEST)


def test_empty_arrays():
    assert topkgen.topk(SCORES[:0], 8, lengths=ints(0), plan=topkgen.plan(ints(0))).shape == (0, 8)
    assert topkgen.topk(SCORES[:, :0], 2).tolist() == [[-1, -1]] * 4
    assert topkgen.topk(SCORES, 2, page_table=ints(4, 0), page_size=1).tolist() == [[-1, -1]] * 4


def test_any_dlpack_array_works_with_out():
    class Foreign:
        def __init__(self, array):
            self.__dlpack__ = array.__dlpack__

    out = ints(4, 8)
    topkgen.topk(Foreign(SCORES.copy()), 8, out=Foreign(out))
    assert_array_equal(out, BEST)
    with pytest.raises(ValueError, match=r"^lengths must be contiguous int32, since this call"):
        topkgen.topk(SCORES, 8, lengths=Foreign(np.ones(4, np.int64)))


def test_the_largest_k_on_a_small_input():
    out = topkgen.topk(SCORES[0], 2**24, order="score", pool_size=1)
    assert_array_equal(out[:300], np.argsort(-SCORES[0]))
    assert out.shape == (2**24,)
    assert (out[300:] == -1).all()
    assert topkgen.plan(ints(4), k=2**24).shape == (5, 2)


def test_a_plan_has_a_row_more_and_changes_no_result():
    assert topkgen.plan(seq_lens=ints(2), next_n=3, dtype=np.float16).shape == (7, 2)
    plan = ints(5, 2)
    assert topkgen.plan(ints(4), k=8, width=300, dtype=SCORES.dtype, out=plan) is plan
    assert_array_equal(topkgen.topk(SCORES, 8, plan=plan), BEST)


def test_threads_share_a_handle_that_they_race_to_open():
    topkgen.configure(cpu_threads=2)
    with ThreadPoolExecutor(4) as pool:
        outs = list(pool.map(lambda _: topkgen.topk(SCORES, 8), range(40)))
    topkgen.configure()
    assert_array_equal(outs, [BEST] * 40)


def test_shared_gpu_follows_the_environment_only_when_it_is_none(monkeypatch):
    monkeypatch.setenv("TOPKGEN_SHARED_GPU", "perhaps")
    for shared_gpu in (True, False):
        topkgen.configure(shared_gpu=shared_gpu)
        assert_array_equal(topkgen.topk(SCORES, 8), BEST)
    topkgen.configure()
    with pytest.raises(ValueError, match="TOPKGEN_SHARED_GPU is 'perhaps'"):
        topkgen.topk(SCORES, 8)


@pytest.mark.parametrize(
    ("error", "message", "arguments"),
    [
        (TypeError, "scores is a list", {"scores": [1.0], "out": None}),
        (TypeError, "scores must be a PyTorch, NumPy or CuPy array", {"scores": None}),
        (TypeError, "scores is float64", {"scores": SCORES.astype(np.float64)}),
        (TypeError, "scores cannot be read", {"scores": SCORES.astype(">f4")}),
        (TypeError, "scores cannot be read", {"scores": SCORES.astype(object)}),
        (ValueError, "scores must have at least one", {"scores": np.ones((), np.float32)}),
        (ValueError, "scores has 16777217", {"scores": np.empty((0, 2**24 + 1), np.float16)}),
        (ValueError, "k is 0", {"k": 0}),
        (ValueError, "k is -1", {"k": -1, "out": None}),
        (ValueError, "k is 16777217", {"k": 2**24 + 1, "out": None}),
        (ValueError, "k is 4294967304", {"k": 2**32 + 8, "out": None}),
        (TypeError, "k must be an integer", {"k": 8.0, "out": None}),
        (TypeError, "k must be an integer", {"k": "8", "out": None}),
        (TypeError, "lengths is int16, but must be int32", {"lengths": np.ones(4, np.int16)}),
        (TypeError, "lengths must be a", {"lengths": [1, 2, 3, 4]}),
        (ValueError, "lengths has 3 entries, but needs 4", {"lengths": ints(3)}),
        (ValueError, "lengths and row_ends", {"lengths": ints(4), "row_ends": ints(4)}),
        (ValueError, "row_starts has 5", {"row_starts": ints(5)}),
        (ValueError, "row_ends has 5", {"row_ends": ints(5)}),
        (ValueError, "seq_lens has 4 entries, but needs 2", {"seq_lens": ints(4), "next_n": 2}),
        (ValueError, "next_n is 3", {"seq_lens": ints(1), "next_n": 3}),
        (ValueError, "next_n is 0", {"seq_lens": ints(4), "next_n": 0}),
        (ValueError, "compress_ratio needs seq_lens", {"compress_ratio": 4}),
        (ValueError, "offsets has 1", {"offsets": ints(1)}),
        (ValueError, "page_table needs page_size", {"page_table": ints(4, 5)}),
        (ValueError, "page_size needs page_table", {"page_size": 64}),
        (ValueError, "page_size is 48", {"page_table": ints(4, 5), "page_size": 48}),
        (ValueError, "page_table has 2 rows", {"page_table": ints(2, 5), "page_size": 64}),
        (ValueError, "row_to_batch has 2", {"row_to_batch": ints(2)}),
        (ValueError, "table_starts needs page_table", {"table_starts": ints(4)}),
        (ValueError, "pool_size is 0", {"pool_size": 0, "out": None}),
        (ValueError, "pool_size is 1073741824", {"pool_size": 2**30, "out": None}),
        (ValueError, "token_lens needs pool_size", {"token_lens": ints(4)}),
        (ValueError, "tail is 'end'", {"tail": "end"}),
        (ValueError, "ties is 'highest', but must be 'low' or 'high'", {"ties": "highest"}),
        (ValueError, "zeros is 'not one of the two'", {"zeros": "not one of the two"}),
        (TypeError, "zeros must be", {"zeros": True}),
        (ValueError, "plan has 8 entries, but needs 10", {"plan": ints(4, 2)}),
        (ValueError, "out has 4 rows of 8, but needs 4 rows of at least 9", {"k": 9}),
        (ValueError, "out has 5 rows", {"out": ints(5, 8)}),
        (ValueError, "out is read-only", {"out": np.broadcast_to(ints(4, 8), (4, 8))}),
        (TypeError, "out is int16", {"out": np.ones((4, 8), np.int16)}),
        (ValueError, "out has stride 2", {"out": ints(4, 16)[:, ::2]}),
        (ValueError, "out has stride -8", {"out": ints(4, 8)[::-1]}),
        (TypeError, "out_indices is int64", {"out_indices": np.ones((4, 8), np.int64)}),
        (TypeError, "out_counts is int64", {"out_counts": np.ones(4, np.int64)}),
        (ValueError, "out_counts has 3 entries", {"out_counts": ints(3)}),
        (ValueError, "out_counts has stride 2", {"out_counts": ints(8)[::2]}),
        (ValueError, "order is 'value'", {"order": "value"}),
        (TypeError, "largest must be True or False", {"largest": None}),
        (TypeError, "drop_masked must be True or False", {"drop_masked": 2}),
        (TypeError, "release_early must be True or False", {"release_early": None}),
        (ValueError, "keep_last is -1", {"keep_last": -1}),
        (ValueError, "keep_first (5) and keep_last (4)", {"keep_first": 5, "keep_last": 4}),
        (ValueError, "page_stride needs page_table", {"page_stride": 64}),
        (ValueError, "page_stride is 63", PAGED | {"page_stride": 63}),
        (ValueError, "offsets has 3", {"offsets": np.ones(3, np.int64), "out": WIDE}),
        (ValueError, "offsets and page_table", PAGED | {"offsets": WIDE[:, 0], "out": WIDE}),
        (ValueError, "pool_size is 0", {"pool_size": 0, "token_lens": np.ones(4, np.int64)}),
        (ValueError, "out_indices has 4 rows of 7", {"out_indices": ints(4, 7)}),
        (TypeError, "out_values is int32, but must be float32", {"out_values": ints(4, 8)}),
    ],
)
def test_a_bad_argument_is_named_and_nothing_is_written(error, message, arguments):
    out = ints(4, 8)
    with pytest.raises(error, match="^" + re.escape(message)):
        topkgen.topk(**{"scores": SCORES, "k": 8, "out": out, **arguments})
    assert (out == 1).all()


@pytest.mark.parametrize(
    ("call", "error", "message", "arguments"),
    [
        (topkgen.plan, TypeError, "plan needs lengths", {}),
        (topkgen.plan, TypeError, "lengths is a list", {"lengths": [1]}),
        (topkgen.plan, ValueError, "out has 8", {"lengths": ints(4), "out": ints(4, 2)}),
        (topkgen.plan, ValueError, "row_starts has", {"lengths": ints(4), "row_starts": ints(3)}),
        (topkgen.plan, ValueError, "next_n is -1", {"seq_lens": ints(4), "next_n": -1}),
        (topkgen.plan, ValueError, "width is -1", {"lengths": ints(4), "width": -1}),
        (topkgen.plan, ValueError, "dtype is 'float'", {"lengths": ints(4), "dtype": float}),
        (topkgen.configure, ValueError, "cpu_threads is 0", {"cpu_threads": 0}),
        (topkgen.configure, ValueError, "pdl is 'on'", {"pdl": "on"}),
        (topkgen.configure, ValueError, "shared_gpu is 'on'", {"shared_gpu": "on"}),
        (topkgen.configure, FileNotFoundError, "table /no/such", {"table": "/no/such"}),
    ],
)
def test_the_other_calls_name_bad_arguments_too(call, error, message, arguments):
    with pytest.raises(error, match="^" + re.escape(message)):
        call(**arguments)
