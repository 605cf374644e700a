"""Arrays as callers hold them: what is read in place, and what is copied."""

import numpy as np
import pytest
import topkgen
from index_oracle import assert_same_bits, expect_scores, random_index_call
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal
from oracle import check, expect, random_call, random_out_dtype
from topkgen import _copies

SCORES = np.random.default_rng(0).standard_normal((6, 300), np.float32)
TABLE = np.random.default_rng(0).integers(0, 999, (6, 40), np.int32)
LENGTHS = np.arange(18, dtype=np.int32).reshape(6, 3) * 17
FAR = np.array([2**32 + 5, -(2**32) + 5, 2**31, -(2**31) - 1, 2**63 - 1, 3])


@pytest.fixture
def copies(monkeypatch):
    """The shape of each copy that is made."""
    shapes, packed = [], _copies._packed

    def record(array, dtype):
        shapes.append(tuple(array.shape))
        return packed(array, dtype)

    monkeypatch.setattr(_copies, "_packed", record)
    return shapes


def repeated(row):
    return np.broadcast_to(row, (6, len(row)))


@pytest.mark.parametrize(
    ("scores", "copied"),
    [
        pytest.param(SCORES[::2, 3:-2], [], id="a pitch"),
        pytest.param(SCORES.reshape(2, 3, 300)[..., 5:], [], id="3-D with a pitch"),
        pytest.param(SCORES[:, ::300], [], id="one column"),
        pytest.param(repeated(SCORES[1]), [], id="expanded"),
        pytest.param(np.broadcast_to(SCORES[1], (2, 3, 300)), [], id="3-D expanded"),
        pytest.param(repeated(SCORES[1, ::2]), [(1, 150)], id="expanded and stepped"),
        pytest.param(SCORES.T, [(300, 6)], id="transposed"),
        pytest.param(SCORES[:, ::2], [(6, 150)], id="stepped"),
        pytest.param(sliding_window_view(SCORES[0], 290), [(11, 290)], id="overlapping"),
        pytest.param(SCORES.reshape(2, 3, 300)[:, :2], [(2, 2, 300)], id="3-D with a gap"),
        pytest.param(np.broadcast_to(SCORES, (2, 6, 300)), [(2, 6, 300)], id="partly expanded"),
        pytest.param(np.broadcast_to(SCORES[:, :1], (6, 9)), [(6, 9)], id="columns expanded"),
    ],
)
def test_scores(library, copies, scores, copied):
    want = expect(scores.reshape(-1, scores.shape[-1]), 8).out.reshape(*scores.shape[:-1], 8)
    assert_array_equal(library.get(topkgen.topk(library.put(scores), 8)), want, strict=True)
    assert copies == copied


@pytest.mark.parametrize("scores", [SCORES[::-1], SCORES[0, ::-1]], ids=["rows", "columns"])
def test_negative_strides_which_only_numpy_has(copies, scores):
    want = expect(np.atleast_2d(scores), 8).out.reshape(*scores.shape[:-1], 8)
    assert_array_equal(topkgen.topk(scores, 8), want, strict=True)
    assert copies == [scores.shape]


def test_a_field_of_packed_records():
    records = np.zeros((6, 300), [("flag", np.int8), ("score", np.float32)])
    records["score"] = SCORES
    assert_array_equal(topkgen.topk(records["score"], 8), expect(SCORES, 8).out)


@pytest.mark.parametrize(
    ("lengths", "copied"),
    [
        (LENGTHS[:2], []),
        (LENGTHS[:3, :2], [(3, 2)]),
        (LENGTHS[:, 1], [(6,)]),
        (LENGTHS[:, 1:2], [(6, 1)]),
        (np.broadcast_to(LENGTHS[1, 1], 6), [(6,)]),
        (LENGTHS[:2].astype(np.int64), [(2, 3)]),
    ],
)
def test_lengths(library, copies, lengths, copied):
    out = topkgen.topk(library.put(SCORES), 8, lengths=library.put(lengths))
    assert_array_equal(library.get(out), expect(SCORES, 8, lengths=lengths.ravel()).out)
    assert copies == copied
    plans = [library.put(np.zeros((7, 2), np.int32)) for _ in range(2)]
    for plan, given in zip(plans, (lengths, lengths.astype(np.int32, "C")), strict=True):
        topkgen.plan(library.put(given), k=8, width=300, out=plan)
    assert_array_equal(*map(library.get, plans))


@pytest.mark.parametrize(
    ("table", "copied"),
    [
        (TABLE[:, 3:], []),
        (repeated(TABLE[2]), []),
        (repeated(TABLE[2].astype(np.int64)), [(1, 40)]),
        (TABLE.astype(np.int64), [(6, 40)]),
        (TABLE[:, ::2], [(6, 20)]),
        (np.asfortranarray(TABLE), [(6, 40)]),
    ],
)
def test_page_tables(library, copies, table, copied):
    check(SCORES, 8, {"page_table": table, "page_size": 8}, library.put, library.get)
    assert copies == copied


@pytest.mark.parametrize("name", ["lengths", "row_starts", "row_ends", "seq_lens"])
def test_a_window_past_int32_is_clamped(library, name):
    check(SCORES, 8, {name: FAR}, library.put, library.get)


def test_token_lens_past_int32_keep_their_remainder(library):
    check(SCORES, 8, {"pool_size": 7, "token_lens": FAR}, library.put, library.get)


@pytest.mark.parametrize("name", ["row_to_batch", "table_starts"])
def test_a_place_past_int32_is_outside_the_table(library, name):
    arrays = {"page_table": library.put(TABLE), name: library.put(FAR)}
    out = library.get(topkgen.topk(library.put(SCORES), 8, page_size=64, **arrays))
    assert (out[:5] == -1).all()
    assert (out[5] >= 0).all()


def test_entries_past_int32_translate_to_negative_numbers(library):
    scores, table = library.put(SCORES), library.put(FAR[:, None])
    for options in ({"offsets": library.put(FAR)}, {"page_table": table, "page_size": 512}):
        out = library.get(topkgen.topk(scores, 8, **options))
        assert (out[:5] < 0).all()
        assert (out[5] >= 0).all()


def test_int64_offsets_are_exact_in_an_int64_out(library):
    options = {
        "offsets": np.array([2**40, -(2**40), -2, 0, 2**31, 5]),
        "lengths": LENGTHS[:, 0] + 3,
    }
    check(SCORES, 8, options, library.put, library.get, np.int64)
    out = library.put(np.full((6, 9), 77))
    topkgen.topk(library.put(SCORES), 8, offsets=library.put(options["offsets"]), out=out)
    assert (library.get(out)[:, 8] == 77).all()


def held_otherwise(options, seed):
    """The same integers in int64, with gaps, or both."""
    rng = np.random.default_rng(seed)

    def hold(array):
        array = array.astype(np.int64) if rng.integers(2) else array
        return np.stack([array, array], -1)[..., 0] if rng.integers(2) else array

    is_ints = {name: getattr(x, "dtype", None) == np.int32 for name, x in options.items()}
    return {name: hold(x) if is_ints[name] else x for name, x in options.items()}


def test_the_whole_contract(library):
    for seed in range(60):
        scores, k, options = random_call(seed)
        scores = np.asfortranarray(scores) if seed % 2 else scores
        options = held_otherwise(options, seed)
        check(scores, k, options, library.put, library.get, random_out_dtype(seed), f"seed {seed}")


def test_the_indexer(library):
    def put_all(options):
        held = held_otherwise(options, seed).items()
        return {name: library.put(x) if isinstance(x, np.ndarray) else x for name, x in held}

    for seed in range(12):
        arrays, k, scoring, selecting = random_index_call(seed)
        inputs, want = [*map(library.put, arrays)], expect_scores(*arrays, **scoring)
        assert_same_bits(library.get(topkgen.index_scores(*inputs, **put_all(scoring))), want)
        if "page_table" in selecting and seed % 2:
            selecting["page_table"] = repeated(selecting["page_table"][1])
        best = expect(want, k, np.int64, **selecting).out
        outputs = {"out": np.zeros_like(best), "workspace": np.ones(900, np.float32)}
        outputs = {name: library.put(x) for name, x in outputs.items()}
        out = topkgen.index_topk(*inputs, k, **put_all(scoring | selecting), **outputs)
        assert_array_equal(library.get(out), best, f"seed {seed}")
