"""The public calls. They are on an engine's critical path, so the binding does the checking."""

import math
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from topkgen import _arrays, _native

Array = TypeVar("Array")
Ties = Literal["low", "high"]
Zeros = Literal["equal", "ordered"]

# Defaults are known by identity, so that 1.0 or True still reaches the binding to be refused.
_ZERO, _ONE, _PACKED, _LOW, _EQUAL, _INDEX = 0, 1, "packed", "low", "equal", "index"

_select_usual = _native.select_usual
_Tensor: object = None
if _arrays.torch is not None:
    from topkgen import _tensors, _torch_ops

    _Tensor = _arrays.torch.Tensor
    _is_traced, _is_negated = _tensors.is_traced, _tensors.is_negated
    _mark_written = _tensors.mark_written


def _new_output(
    name: str, like: Any, shape: tuple[int, ...], new: Callable[..., Any] = _arrays.new_ints
) -> Any:
    out = new(like, shape)
    if out is None:
        raise TypeError(
            f"{name} is a {type(like).__name__}, but must be a PyTorch, NumPy or CuPy array"
        )
    return out


def _run(call: _native.Call, op: str, args: tuple[Any, ...]) -> None:
    """Makes the call directly, or through the PyTorch op of that name while tracing."""
    if type(args[0]) is _Tensor and not _is_traced():
        call.run_on_tensors(args)
    elif _arrays.is_torch(args[0]):
        getattr(_torch_ops, op)(*call.with_plain_numbers(args))
    else:
        call.run(args)


def topk(
    scores: Array,
    k: int,
    *,
    lengths: Array | None = None,
    row_starts: Array | None = None,
    row_ends: Array | None = None,
    seq_lens: Array | None = None,
    next_n: int = 1,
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
) -> Array:
    """Returns the int32 indices of each row's k largest scores, ascending, then -1.

    On a GPU the call only enqueues work on the current stream of the scores' device, and may be
    captured in a graph. Every other array is on that device too, and has one integer a row unless
    said otherwise. An input that is int64, or that no kernel can read in place, is copied first.

    Args:
        scores: `[..., width]` float32, bfloat16 or float16, with any strides.
        k: Scores to select from each row, 1 to 2^24.
        lengths: Live scores of each row, clamped to what the row has.
        row_starts: The column where each row's window starts. Indices are relative to it.
        row_ends: The column where each row's window ends, in place of `lengths`.
        seq_lens: One entry for every `next_n` rows, in place of `lengths`. Row `r` has
            `(seq_lens[r // next_n] - next_n + r % next_n + 1) // compress_ratio` scores.
        next_n: Rows a request, with `seq_lens`.
        compress_ratio: Tokens a score, with `seq_lens`.
        offsets: Added to each row's indices.
        page_table: `[table_rows, pages]`, in place of `offsets`. Index `i` becomes
            `page_table[r, i // page_size] * page_stride + i % page_size`, or -1 outside the table.
        page_size: A power of two; required with `page_table`.
        row_to_batch: The table row of each score row.
        table_starts: The table column of each row's first page.
        pool_size: Each score stands for this many tokens, and the result holds `k * pool_size`.
        token_lens: Adds each row's incomplete last pool, in `pool_size - 1` more columns.
        tail: Whether that pool follows the last winner, or is fixed at column `k * pool_size`.
        ties: Whether the low or the high index wins between equal scores.
        zeros: Whether +0 and -0 are equal, or +0 ranks first.
        plan: From `topkgen.plan`. It changes speed alone, even if stale.
        out: int32, or int64 to translate in 64 bits; receives the result and is returned. Columns
            past the result are left alone.
        out_indices: int32, shaped like `out`; receives the result before offsets or the page table.
        out_values: `[..., k]` of the scores' dtype; receives the winners' scores, then -inf.
        order: Whether the winners are listed by ascending index, or the best score first.
        largest: False selects the smallest scores.
        nan: Whether NaN counts as -inf, or as greater than +inf.
        drop_masked: Never select a score that counts as -inf.
        keep_first: So many scores at the window's start always win, and count towards k.
        keep_last: The same at its end.
        page_stride: Slots from one page to the next; None means `page_size`.
        out_counts: int32; receives each row's number of entries that are not -1.
        release_early: Whether the stream's next kernel, if launched with PDL, may start at once.
            Pass False if that kernel reads the result before its own PDL wait.

    Raises:
        TypeError: An argument has the wrong type or dtype.
        ValueError: An argument has the wrong value, shape, stride, device or stream, or an
            output overlaps another array.
        RuntimeError: CUDA failed, or this build has no code for the GPU or for this k.
    """
    is_new = out is None
    if out is None:
        columns = _arrays.columns(k, pool_size, token_lens is not None)
        out = _new_output("scores", scores, (*getattr(scores, "shape", ())[:-1], columns))
    eager = type(scores) is _Tensor and not _is_traced()
    need = None
    if (
        eager
        and row_starts is None and row_ends is None and seq_lens is None and offsets is None
        and row_to_batch is None and table_starts is None and pool_size is None
        and token_lens is None and out_indices is None and out_values is None
        and next_n is _ONE and compress_ratio is _ONE
        and tail is _PACKED and ties is _LOW and zeros is _EQUAL
        and order is _INDEX and largest is True and nan is _LOW and drop_masked is False
        and keep_first is _ZERO and keep_last is _ZERO
        and page_stride is None and out_counts is None and release_early is not None
    ):  # fmt: skip
        try:
            if not (
                _is_negated(scores) or (not is_new and _is_negated(out))
                or (lengths is not None and _is_negated(lengths))
                or (page_table is not None and _is_negated(page_table))
                or (plan is not None and _is_negated(plan))
            ):  # fmt: skip
                need = _select_usual(
                    scores, k, lengths, page_table, page_size, plan, out, release_early
                )
                if need is None:
                    if not is_new:
                        _mark_written((out,))
                    return out
        except (BufferError, RuntimeError, TypeError):
            pass  # the full call converts the argument, or names it in its error
    args = (
        scores, k, lengths, row_starts, row_ends, seq_lens, next_n, compress_ratio,
        offsets, page_table, page_size, row_to_batch, table_starts,
        pool_size, token_lens, tail, ties, zeros, plan, out, out_indices, out_values,
        order, largest, nan, drop_masked, keep_first, keep_last, page_stride, out_counts,
        release_early,
    )  # fmt: skip
    if need is not None:
        _native.SELECT.resume_on_tensors(need, args)
        _mark_written((out,))
    elif eager:
        _native.SELECT.run_on_tensors(args)
    else:
        _run(_native.SELECT, "topk_out", args)
    return out


def plan(
    lengths: Array | None = None,
    *,
    k: int = 2048,
    width: int = 262144,
    dtype: object = "float32",
    row_starts: Array | None = None,
    row_ends: Array | None = None,
    seq_lens: Array | None = None,
    next_n: int = 1,
    compress_ratio: int = 1,
    out: Array | None = None,
) -> Array:
    """Schedules a batch of unequal rows, and returns int32 `[rows + 1, 2]` for `topk(plan=...)`.

    Run it whenever the lengths change, and pass the result to every layer's call. A plan that is
    stale, or made for other arguments, costs time and never changes a result.

    Args:
        lengths: As for `topk`, and so are the other window arguments.
        k: The k of the calls to come.
        width: The last dimension of their scores.
        dtype: The dtype of their scores, or its name.
        out: Receives the plan and is returned.
    """
    windows = {
        "lengths": lengths,
        "row_ends": row_ends,
        "seq_lens": seq_lens,
        "row_starts": row_starts,
    }
    given = [name for name in windows if windows[name] is not None]
    if not given:
        raise TypeError("plan needs lengths, row_ends, seq_lens or row_starts")
    if out is None:
        window = windows[given[0]]
        rows = math.prod(getattr(window, "shape", ()))
        if given[0] == "seq_lens" and hasattr(next_n, "__index__") and next_n > 0:
            rows *= next_n
        out = _new_output(given[0], window, (rows + 1, 2))
    dtype_name = (dtype.__name__ if isinstance(dtype, type) else str(dtype)).removeprefix("torch.")
    args = (
        out, k, lengths, row_starts, row_ends, seq_lens, next_n, compress_ratio, width, dtype_name,
    )  # fmt: skip
    _run(_native.PLAN, "plan_out", args)
    return out
