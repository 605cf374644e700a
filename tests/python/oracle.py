"""The contract in NumPy, one row at a time, and seeded calls that cover it."""

from types import SimpleNamespace

import numpy as np


def window_of(row, width, o):
    start = min(max(int(o["row_starts"][row]), 0), width) if "row_starts" in o else 0
    length = width
    if "lengths" in o:
        length = int(o["lengths"][row])
    if "row_ends" in o:
        length = int(o["row_ends"][row]) - start
    if "seq_lens" in o:
        next_n = o.get("next_n", 1)
        tokens = int(o["seq_lens"][row // next_n]) - next_n + row % next_n + 1
        length = tokens // o.get("compress_ratio", 1)
    return start, min(max(length, 0), width - start)


def _winners(window, k, o):
    index, nan = np.arange(len(window)), np.isnan(window)
    score = np.where(nan, -np.inf, window)
    high_nan = nan & (o.get("nan") == "high")
    minus_zero = np.signbit(score) & (score == 0) & (o.get("zeros") == "ordered")
    sign = -1 if o.get("largest", True) else 1
    tie = -index if o.get("ties") == "high" else index
    ranked = np.lexsort((tie, -sign * minus_zero, sign * score, sign * high_nan))

    kept = (index < o.get("keep_first", 0)) | (index >= len(window) - o.get("keep_last", 0))
    dropped = (score == -np.inf) & ~high_nan & o.get("drop_masked", False)
    wins = kept.copy()
    wins[ranked[~(kept | dropped)[ranked]][: k - kept.sum()]] = True
    return ranked[wins[ranked]] if o.get("order") == "score" else index[wins]


def _translated(row, indices, o):
    result = indices
    if "offsets" in o:
        result = indices + o["offsets"][row]
    if "page_table" in o:
        table = o["page_table"][o["row_to_batch"][row] if "row_to_batch" in o else row]
        page, slot = np.divmod(indices, o["page_size"])
        page += o["table_starts"][row] if "table_starts" in o else 0
        inside = page < len(table)
        first_slot = table[page * inside].astype(np.int64) * o.get("page_stride", o["page_size"])
        result = np.where(inside, first_slot + slot, -1)
    return np.where(indices < 0, -1, result)


def expect(scores, k, out_dtype=np.int32, **o):
    rows, width = scores.shape
    pool = o.get("pool_size", 1)
    indices = np.full((rows, k * pool + (pool - 1) * ("token_lens" in o)), -1, np.int32)
    out, values = indices.astype(out_dtype), np.full((rows, k), -np.inf, scores.dtype)
    for row in range(rows):
        start, length = window_of(row, width, o)
        best = _winners(scores[row, start : start + length], k, o)
        values[row, : len(best)] = scores[row, start + best]
        indices[row, : len(best) * pool] = (best[:, None] * pool + np.arange(pool)).ravel()
        if "token_lens" in o:
            count = max(o["token_lens"][row], 0) % pool
            at = (k if o.get("tail") == "fixed" else len(best)) * pool
            indices[row, at : at + count] = length * pool + np.arange(count)
        out[row] = _translated(row, indices[row].astype(np.int64), o).astype(out_dtype)
    counts = (out != -1).sum(1, np.int32)
    return SimpleNamespace(out=out, indices=indices, values=values, counts=counts)


def random_call(seed, rows=6, width=700):
    """Returns scores, k and options. Few distinct scores make every rule matter."""
    rng = np.random.default_rng(seed)

    def ints(low, high, shape=rows):
        return rng.integers(low, high, shape, dtype=np.int32)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    def maybe(**options):
        return one_of({}, options)

    levels = np.array([-np.inf, np.nan, -1, 0.0, -0.0, 0.0, -0.0, 0.0, -0.0, 2], np.float32)
    scores = rng.choice(levels, (rows, width)).astype(one_of(np.float32, np.float16))
    paged = {"page_table": ints(0, 999, (rows, width // 5)), "page_size": one_of(1, 4, 64)}
    paged |= maybe(row_to_batch=ints(0, rows)) | maybe(table_starts=ints(0, 9))
    options = {
        **maybe(ties="high"),
        **maybe(zeros="ordered"),
        **maybe(row_starts=ints(-5, width // 2)),
        **one_of(
            {},
            {"lengths": ints(-5, width + 9)},
            {"row_ends": ints(-5, width + 9)},
            {"seq_lens": ints(0, 4 * width, rows // 2), "next_n": 2, "compress_ratio": 4},
        ),
        **one_of({}, {"offsets": ints(0, 9999)}, paged),
        **maybe(pool_size=4, **maybe(token_lens=ints(-2, 99), **maybe(tail="fixed"))),
    }
    k = one_of(1, 16, 100, 512)
    if is_plain(seed):
        return scores, k, options

    scores[rng.random(scores.shape) < 0.01] = np.inf
    scores[rng.random(scores.shape) < 0.01] = -np.nan
    scores[0] = rng.standard_normal(width)
    k = one_of(k, k, k, k, 5000)
    first = int(rng.integers(min(k, 9) + 1))
    options |= {
        **maybe(order="score"),
        **maybe(largest=False),
        **maybe(nan="high"),
        **maybe(drop_masked=True),
        **maybe(keep_first=first),
        **maybe(keep_last=int(rng.integers(k - first + 1))),
    }
    if "page_table" in options:
        options |= maybe(page_stride=one_of(options["page_size"] + 3, 2**31 - 1))
    if "offsets" in options:
        options |= maybe(offsets=one_of(ints(-9, 0), ints(2**31 - 9, 2**31)))
    return scores, k, options


def is_plain(seed):
    """Every third call stays within what the plain GPU kernels do."""
    return seed % 3 == 1


def check(scores, k, options, put, get, out_dtype=None, note=""):
    """Runs a call through arrays that `put` makes from NumPy's and `get` turns back.

    With `out_dtype`, the call is also given `out` and `out_counts`.
    """
    import topkgen

    want = expect(scores, k, out_dtype or np.int32, **options)
    given = {name: put(x) if isinstance(x, np.ndarray) else x for name, x in options.items()}
    indices, values = put(np.full_like(want.indices, -7)), put(np.ones_like(want.values))
    if out_dtype:
        given["out"] = put(np.full_like(want.out, -7))
        given["out_counts"] = put(np.full_like(want.counts, -7))
    out = topkgen.topk(put(scores), k, out_indices=indices, out_values=values, **given)
    assert type(out) is type(indices)
    np.testing.assert_array_equal(get(out), want.out, note, strict=True)
    np.testing.assert_array_equal(get(indices), want.indices, note)
    assert get(values).tobytes() == want.values.tobytes(), note
    if out_dtype:
        np.testing.assert_array_equal(get(given["out_counts"]), want.counts, note)
    return want


def random_out_dtype(seed):
    return None if is_plain(seed) else (None, np.int32, np.int64, np.int64)[seed % 4]


def check_call(seed, put, get, **shape):
    check(*random_call(seed, **shape), put, get, random_out_dtype(seed), f"seed {seed}")


def by_stable_sort(scores, k, lengths=None):
    """The main job in PyTorch."""
    import torch

    width = scores.shape[1]
    live = width if lengths is None else lengths[:, None]
    masked = scores.masked_fill(torch.arange(width, device=scores.device) >= live, -torch.inf)
    best = masked.sort(descending=True, stable=True).indices[:, :k].sort().values
    return best.masked_fill(best >= live, -1).int()
