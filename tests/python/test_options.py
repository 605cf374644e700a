"""The contract's examples, and the calls for which engines need its options."""

import numpy as np
import pytest
import topkgen
from oracle import check


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({}, [0, 2, 4]),
        ({"lengths": np.array([2], np.int32)}, [0, 1, -1]),
        ({"lengths": np.array([2], np.int32), "drop_masked": True}, [0, -1, -1]),
        ({"order": "score"}, [4, 2, 0]),
        ({"order": "score", "nan": "high"}, [1, 4, 2]),
        ({"order": "score", "largest": False}, [1, 0, 3]),
        ({"order": "score", "largest": False, "nan": "high"}, [0, 3, 2]),
        ({"keep_first": 2}, [0, 1, 4]),
        ({"keep_first": 2, "order": "score"}, [4, 0, 1]),
    ],
    ids=str,
)
def test_the_contracts_examples(library, options, wanted):
    scores = np.array([[3, np.nan, 7, 3, 9]], np.float32)
    assert check(scores, 3, options, library.put, library.get).out.tolist() == [wanted]


def test_an_int64_out_translates_in_64_bits(library):
    scores, offsets = np.array([[0, 1]], np.float32), np.array([2**31 - 1], np.int32)
    out = library.put(np.zeros((1, 1), np.int64))
    assert topkgen.topk(library.put(scores), 1, offsets=library.put(offsets), out=out) is out
    assert out.tolist() == [[2147483648]]


@pytest.mark.parametrize("order", ["index", "score"])
@pytest.mark.parametrize("k", [4097, 8192, 16383, 16384, 40000])
def test_a_large_k(library, k, order):
    scores = np.random.default_rng(k).standard_normal((4, 131072), np.float32)
    check(scores, k, {"order": order}, library.put, library.get)


@pytest.mark.parametrize("order", ["index", "score"])
def test_masked_scores_are_dropped(library, order):
    rng, live = np.random.default_rng(0), [0, 80, 504, 512]
    scores = np.full((4, 16384), -np.inf, np.float32)
    for row, count in zip(scores, live, strict=True):
        row[rng.choice(16384, count, replace=False)] = rng.standard_normal(count)
    options = {"drop_masked": True, "order": order}
    assert check(scores, 512, options, library.put, library.get, np.int32).counts.tolist() == live


def test_the_ends_of_every_length_are_kept(library):
    scores = np.random.default_rng(0).standard_normal((128, 1024), np.float32)
    for lengths in (np.arange(1, 129, dtype=np.int32), np.arange(1, 1025, 8, dtype=np.int32)):
        options = {"lengths": lengths, "keep_first": 1, "keep_last": 2}
        out = check(scores, 16, options, library.put, library.get).out
        for row, length in zip(out, lengths, strict=True):
            assert {0, max(length - 2, 0), length - 1} <= set(row)


def test_numpy_scalars_serve_as_options(library):
    scores = library.put(np.array([[3, -np.inf, 7, 1]], np.float32))
    out = topkgen.topk(scores, np.int64(2), largest=np.False_, drop_masked=np.True_)
    assert out.tolist() == [[0, 3]]


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_one_row_takes_arrays_without_dimensions(library, dtype):
    scores = library.put(np.array([3, 5, 7, 1], np.float32))
    lengths, offsets = (library.put(np.array([n], dtype)).reshape(()) for n in (2, 10))
    counts = library.put(np.zeros(1, np.int32)).reshape(())
    for out in (None, library.put(np.zeros(3, np.int64))):
        got = topkgen.topk(scores, 3, lengths=lengths, offsets=offsets, out=out, out_counts=counts)
        assert (got.tolist(), counts.tolist()) == ([10, 11, -1], 2)
