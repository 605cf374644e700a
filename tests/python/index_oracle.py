"""The indexer's scores in NumPy, and seeded calls that cover them."""

from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_array_equal
from oracle import expect, random_call, random_out_dtype, window_of

WINDOW = ("lengths", "row_starts", "row_ends", "seq_lens", "next_n", "compress_ratio")
NAN = np.int32(0x7FFFFFFF).view(np.float32)
NAN_BITS = 0x7F


def _e4m3(bits):
    exponent, fraction = bits >> 3 & 15, bits & 7
    size = fraction * 2.0**-9 if exponent == 0 else (8 + fraction) * 2.0 ** (exponent - 10)
    return np.nan if bits & 0x7F == NAN_BITS else -size if bits & 0x80 else size


E4M3 = np.array([_e4m3(bits) for bits in range(256)])
SMALL_INTEGERS = np.flatnonzero(np.isin(E4M3, range(-3, 4))).astype(np.uint8)
FINITE = np.flatnonzero(~np.isnan(E4M3)).astype(np.uint8)
POWERS = np.array([-2, -0.5, 0, 0.25, 1, 1, 4], np.float32)


def exact_operands(rng, rows, heads, width):
    """q, keys, weights and scales, for which no sum rounds."""
    q, keys = (rng.choice(SMALL_INTEGERS, (*shape, 128)) for shape in ((rows, heads), (width,)))
    return q, keys, rng.choice(POWERS, (rows, heads)), rng.choice(POWERS, width)


def pages_of(keys, scales):
    """The engines' cache, as `[blocks, 8448]`."""
    return np.hstack([keys.reshape(-1, 64 * 128), scales.reshape(-1, 64).view(np.uint8)])


def row_scores(q, keys, weights, scales):
    """One row of exact operands. The order of the sum decides only the signs of zeros."""
    padding = -len(q) % 32
    values = E4M3.astype(np.float32)
    # Not `@`, whose threads make such small products slow on a busy machine.
    relu = np.maximum(np.einsum("hd,jd->hj", values[q], values[keys]), 0) + 0.0
    terms = np.pad(relu * weights[:, None], ((0, padding), (0, 0))).reshape(-1, 4, 2, len(keys))
    parts = terms.sum((0, 2), initial=-0.0) * scales
    scores = parts.sum(0, initial=-0.0).astype(np.float32)
    return np.where(np.isnan(scores), NAN, scores)


def expect_scores(q, keys, weights, outside=-np.inf, **o):
    table = o.get("key_table")
    width = len(keys) if table is None else 64 * table.shape[1]
    q, weights = q.reshape(-1, *q.shape[-2:]), weights.reshape(-1, q.shape[-2])
    scores = np.full((len(q), width), outside, np.float32)
    for row in range(len(q)):
        if table is None:
            own_keys, scales = keys, o["key_scales"].ravel()
        else:
            blocks = table[
                o["row_to_batch"][row] if "row_to_batch" in o else row // o.get("next_n", 1)
            ]
            missing = (blocks < 0) | (blocks >= len(keys))
            pages = keys.reshape(len(keys), -1)[blocks * ~missing]
            pages[missing] = NAN_BITS
            own_keys = pages[:, : 64 * 128].reshape(-1, 128)
            scales = pages[:, 64 * 128 :].copy().view(np.float32).ravel()
        start, length = window_of(row, width, o)
        window = slice(start, start + length)
        scores[row, window] = row_scores(q[row], own_keys, weights[row], scales)[window]
    return scores


def random_index_call(seed, rows=6):
    """Returns q, keys and weights, k, and the options of `index_scores` and of `topk`."""
    rng = np.random.default_rng([seed, 1])
    paged = rng.integers(2)
    width = 320 if paged else int(rng.integers(200, 400))
    _, k, selecting = random_call(seed, rows, width)
    scoring = {name: selecting[name] for name in WINDOW if name in selecting}
    heads = rng.choice([1, 7, 32, 33, 64])
    q, keys, weights, scales = exact_operands(rng, rows, heads, 448 if paged else width)
    keys[rng.integers(len(keys)), rng.integers(128)] = NAN_BITS
    if paged:
        keys = pages_of(keys, scales).reshape(7, *[(64, 1, 132), (64, 132), (-1,)][rng.integers(3)])
        scoring["key_table"] = rng.integers(-1, 8, (rows, width // 64), np.int32)
        scoring.setdefault("next_n", int(rng.choice([1, 3])))
        if "row_to_batch" in selecting:
            scoring["row_to_batch"] = selecting["row_to_batch"]
        elif "page_table" not in selecting and rng.integers(2):
            scoring["row_to_batch"] = rng.integers(0, rows, rows, np.int32)
    else:
        scoring["key_scales"] = scales.reshape(-1, *[1] * rng.integers(2))
    return (q, keys, weights), k, scoring, selecting


def assert_same_bits(actual, wanted, message=""):
    assert_array_equal(actual.view(np.int32), wanted.view(np.int32), message, strict=True)
    assert actual.dtype == wanted.dtype


def check_index_call(seed, put, get):
    """Runs a random call through arrays that `put` makes from NumPy's and `get` turns back."""
    import topkgen

    def put_all(options):
        return {name: put(x) if isinstance(x, np.ndarray) else x for name, x in options.items()}

    def check(actual, wanted):
        assert_same_bits(get(actual), wanted, f"seed {seed}")

    (q, keys, weights), k, scoring, selecting = random_index_call(seed)
    want_scores = expect_scores(q, keys, weights, **scoring)
    want = expect(want_scores, k, **selecting)
    both = scoring | selecting
    if seed % 3 == 0:  # as engines hold it
        q = q.reshape(-1, scoring.pop("next_n", 2 if "key_scales" in both else 1), *q.shape[1:])
        both.pop("next_n", None)
    inputs = put(q), put(keys), put(weights)

    scores = topkgen.index_scores(*inputs, **put_all(scoring))
    assert type(scores) is type(inputs[0])
    check(scores, want_scores)
    check(topkgen.topk(scores, k, **put_all(selecting)), want.out)
    check(topkgen.index_topk(*inputs, k, **put_all(both)), want.out)

    given = {
        "out_indices": np.full_like(want.indices, -7),
        "out_values": np.ones_like(want.values),
        "workspace": np.ones(416 * (1 + seed % 5), np.float32),  # from one row up
    }
    given = SimpleNamespace(**put_all(given))
    check(topkgen.index_topk(*inputs, k, **put_all(both), **vars(given)), want.out)
    check(given.out_indices, want.indices)
    check(given.out_values, want.values)

    if out_dtype := random_out_dtype(seed):
        want = expect(want_scores, k, out_dtype, **selecting)
        out, counts = put(np.full_like(want.out, -7)), put(np.full_like(want.counts, -7))
        outputs = {"out": out, "out_counts": counts, "workspace": given.workspace}
        topkgen.index_topk(*inputs, k, **put_all(both), **outputs)
        check(out, want.out)
        check(counts, want.counts)


def check_error_bound(put, get, relative):
    """Any finite operands, against a float64 sum and in proportion to the sizes of its terms."""
    import topkgen

    rng = np.random.default_rng(0)
    q, keys = rng.choice(FINITE, (5, 64, 128)), rng.choice(FINITE, (700, 128))
    weights, scales = (rng.standard_normal(shape, np.float32) for shape in ((5, 64), 700))
    got = get(topkgen.index_scores(put(q), put(keys), put(weights), key_scales=put(scales)))
    want = np.einsum("rh,rhj->rj", weights, np.maximum(E4M3[q] @ E4M3[keys].T, 0)) * scales
    size = np.einsum("rh,rhj->rj", abs(weights), abs(E4M3[q]) @ abs(E4M3[keys].T)) * abs(scales)
    assert (abs(got - want) <= relative * size).all()


def tensor_on(device):
    """A `put` for PyTorch, which gives bytes the type that engines give q."""
    import torch

    def put(array):
        tensor = torch.from_numpy(array).to(device)
        return tensor.view(torch.float8_e4m3fn) if array.dtype == np.uint8 else tensor

    return put


def from_tensor(tensor):
    return tensor.cpu().numpy()


def check_compiled(device, backend):
    """One graph serves every batch and width, of decode and of prefill."""
    import topkgen
    import torch

    def layer(q, keys, weights, scales, cache, table, lengths, workspace):
        dense = topkgen.index_scores(q, keys[1:], weights, key_scales=scales[1:], lengths=lengths)
        paged = {"key_table": table, "lengths": lengths}
        best = topkgen.index_topk(q, cache, weights, 16, **paged)
        high = topkgen.index_topk(q, cache, weights, 16, ties="high", workspace=workspace, **paged)
        return dense, best, high

    torch.compiler.reset()
    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend=backend)
    rng = np.random.default_rng(0)
    with torch._dynamo.config.patch(error_on_recompile=device == "cpu"):
        for requests, blocks, pages in ((3, 7, 5), (4, 9, 11)):
            q, keys, weights, scales = exact_operands(rng, 2 * requests, 32, 64 * blocks)
            q, cache = q.reshape(requests, 2, 32, 128), pages_of(keys, scales)
            table = rng.integers(0, blocks, (requests, pages), np.int32)
            lengths = rng.integers(20, 64 * pages, (requests, 2), np.int32)
            arrays = (q, keys, weights, scales, cache, table, lengths, np.ones(1500, np.float32))
            dense, best, high = map(from_tensor, compiled(*map(tensor_on(device), arrays)))

            window = {"lengths": lengths.ravel()}
            assert_same_bits(
                dense, expect_scores(q, keys[1:], weights, key_scales=scales[1:], **window)
            )
            scores = expect_scores(q, cache, weights, key_table=table, next_n=2, **window)
            assert_array_equal(best, expect(scores, 16, **window).out)
            assert_array_equal(high, expect(scores, 16, ties="high", **window).out)
