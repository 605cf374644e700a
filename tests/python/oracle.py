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
    score = np.where(np.isnan(window), -np.inf, window)
    minus_zero = np.signbit(score) & (score == 0) & (o.get("zeros") == "ordered")
    index = np.arange(len(window)) * (-1 if o.get("ties") == "high" else 1)
    return np.sort(np.lexsort((index, minus_zero, -score))[:k])


def _translated(row, indices, o):
    result = indices
    if "offsets" in o:
        result = indices + o["offsets"][row]
    if "page_table" in o:
        table = o["page_table"][o["row_to_batch"][row] if "row_to_batch" in o else row]
        page, slot = np.divmod(indices, o["page_size"])
        page += o["table_starts"][row] if "table_starts" in o else 0
        inside = page < len(table)
        result = np.where(inside, table[page * inside] * o["page_size"] + slot, -1)
    return np.where(indices < 0, -1, result)


def expect(scores, k, **o):
    rows, width = scores.shape
    pool = o.get("pool_size", 1)
    indices = np.full((rows, k * pool + (pool - 1) * ("token_lens" in o)), -1, np.int32)
    out, values = indices.copy(), np.full((rows, k), -np.inf, scores.dtype)
    for row in range(rows):
        start, length = window_of(row, width, o)
        best = _winners(scores[row, start : start + length], k, o)
        values[row, : len(best)] = scores[row, start + best]
        indices[row, : len(best) * pool] = (best[:, None] * pool + np.arange(pool)).ravel()
        if "token_lens" in o:
            count = max(o["token_lens"][row], 0) % pool
            at = (k if o.get("tail") == "fixed" else len(best)) * pool
            indices[row, at : at + count] = length * pool + np.arange(count)
        out[row] = _translated(row, indices[row], o)
    return SimpleNamespace(out=out, indices=indices, values=values)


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
    return scores, one_of(1, 16, 100, 512), options


def check_call(seed, put, get, **shape):
    """Runs a random call through arrays that `put` makes from NumPy's and `get` turns back."""
    import topkgen

    scores, k, options = random_call(seed, **shape)
    want = expect(scores, k, **options)
    given = {name: put(x) if isinstance(x, np.ndarray) else x for name, x in options.items()}
    indices, values = put(np.full_like(want.indices, -7)), put(np.ones_like(want.values))
    out = topkgen.topk(put(scores), k, out_indices=indices, out_values=values, **given)
    assert type(out) is type(indices)
    np.testing.assert_array_equal(get(out), want.out, f"seed {seed}", strict=True)
    np.testing.assert_array_equal(get(indices), want.indices, f"seed {seed}")
    assert get(values).tobytes() == want.values.tobytes(), f"seed {seed}"


def by_stable_sort(scores, k, lengths=None):
    """The main job in PyTorch."""
    import torch

    width = scores.shape[1]
    live = width if lengths is None else lengths[:, None]
    masked = scores.masked_fill(torch.arange(width, device=scores.device) >= live, -torch.inf)
    best = masked.sort(descending=True, stable=True).indices[:, :k].sort().values
    return best.masked_fill(best >= live, -1).int()
