"""The indexer's public calls. As for `topk`, the binding does the checking."""

import math
from typing import Any, Literal

from topkgen import _arrays, _native
from topkgen._api import Array, Ties, Zeros, _new_output, _run

_PAGE_KEYS = 64
_MAX_WIDTH = 1 << 24


def _rows(q: Any) -> int:
    """The output's height, or 0 for a shape that the binding is about to refuse."""
    shape: tuple[int, ...] = getattr(q, "shape", ())
    return math.prod(shape[:-2]) if 3 <= len(shape) <= 4 else 0


def _width(keys: Any, key_table: Any) -> int:
    """The keys that a row can have, or 0 likewise."""
    shape: tuple[int, ...] = getattr(keys if key_table is None else key_table, "shape", ())
    if len(shape) == 0:
        return 0
    width = shape[0] if key_table is None else shape[-1] * _PAGE_KEYS
    return width if width <= _MAX_WIDTH else 0


def index_scores(
    q: Array,
    keys: Array,
    weights: Array,
    *,
    key_scales: Array | None = None,
    key_table: Array | None = None,
    lengths: Array | None = None,
    row_starts: Array | None = None,
    row_ends: Array | None = None,
    seq_lens: Array | None = None,
    next_n: int | None = None,
    compress_ratio: int = 1,
    row_to_batch: Array | None = None,
    out: Array | None = None,
    release_early: bool = True,
) -> Array:
    """Returns float32 `[rows, width]`, with the score of key `j` at column `j` of each window.

        score[r, j] = scale[j] * sum(weights[r, h] * max(0, q[r, h] . key[j]) for h in heads)

    It runs as `topk` does, on the device of `q`, and raises the same errors.

    Args:
        q: `[rows, heads, 128]` or `[requests, next_n, heads, 128]`, with 1 to 64 heads. It and the
            keys are float8_e4m3fn, or those bits as uint8. Rows may be any multiple of 16 apart.
        keys: `[width, 128]` with `key_scales`. With `key_table`, the paged cache
            `[blocks, 64, 1, 132]`, `[blocks, 64, 132]` or `[blocks, 8448]`: a block is 64 keys and
            then their float32 scales, and blocks may be any multiple of 16 bytes apart.
        weights: float32 `[rows, heads]`.
        key_scales: float32 `[width]` or `[width, 1]`. It is copied unless aligned to 16 bytes.
        key_table: `[requests, pages]`, the blocks of each request; the width is `64 * pages`.
            The keys of a block that is not in the cache score NaN.
        lengths: As for `topk`, and so are the other window arguments.
        next_n: Rows a request, with `seq_lens` or `key_table`. None means what the shape of `q`
            gives, or else 1.
        row_to_batch: Each row's row of `key_table`, in place of `r // next_n`.
        out: Receives the windows alone, and is returned. It may be wider than the keys; with
            `key_table` it may be narrower, and then sets the width. Without it, columns outside
            the windows are -inf.
        release_early: As for `topk`.
    """
    if out is None:
        out = _new_output("q", q, (_rows(q), _width(keys, key_table)), _arrays.new_scores)
    args = (
        q, keys, weights, key_scales, key_table, row_to_batch, out,
        lengths, row_starts, row_ends, seq_lens, next_n, compress_ratio, release_early,
    )  # fmt: skip
    _run(_native.INDEX_SCORES, "index_scores_out", args)
    return out


def index_topk(
    q: Array,
    keys: Array,
    weights: Array,
    k: int,
    *,
    key_scales: Array | None = None,
    key_table: Array | None = None,
    lengths: Array | None = None,
    row_starts: Array | None = None,
    row_ends: Array | None = None,
    seq_lens: Array | None = None,
    next_n: int | None = None,
    compress_ratio: int = 1,
    offsets: Array | None = None,
    page_table: Array | None = None,
    page_size: int | None = None,
    row_to_batch: Array | None = None,
    table_starts: Array | None = None,
    pool_size: int | None = None,
    token_lens: Array | None = None,
    tail: Literal["packed", "fixed"] = "packed",
    ties: Ties = "low",
    zeros: Zeros = "equal",
    plan: Array | None = None,
    out: Array | None = None,
    out_indices: Array | None = None,
    out_values: Array | None = None,
    order: Literal["index", "score"] = "index",
    largest: bool = True,
    nan: Literal["low", "high"] = "low",
    drop_masked: bool = False,
    keep_first: int = 0,
    keep_last: int = 0,
    page_stride: int | None = None,
    out_counts: Array | None = None,
    release_early: bool = True,
    workspace: Array | None = None,
) -> Array:
    """Returns the bytes of `topk(index_scores(q, keys, weights, ...), k, ...)`, in bounded memory.

    Every argument is that of `index_scores` or of `topk`, but for these.

    Args:
        row_to_batch: Each row's row of `key_table` and of `page_table`. Without it, row `r` has row
            `r // next_n` of `key_table` but, as in `topk`, row `r` of `page_table`.
        workspace: Scratch for the scores: any contiguous array that is aligned to 16 bytes and
            holds at least one row of them. Calls that may overlap must not share it. Without it,
            the call takes up to 512 MiB from the allocator of `q`.
    """
    if out is None:
        columns = _arrays.columns(k, pool_size, token_lens is not None)
        out = _new_output("q", q, (_rows(q), columns))
    args = (
        q, keys, weights, key_scales, key_table, k, workspace,
        lengths, row_starts, row_ends, seq_lens, next_n, compress_ratio,
        offsets, page_table, page_size, row_to_batch, table_starts,
        pool_size, token_lens, tail, ties, zeros, plan, out, out_indices, out_values,
        order, largest, nan, drop_masked, keep_first, keep_last, page_stride, out_counts,
        release_early,
    )  # fmt: skip
    _run(_native.INDEX_TOPK, "index_topk_out", args)
    return out
