"""The timed calls. Each is made for one copy of the inputs, and writes to `out`."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import torch

from . import deepgemm
from .cases import DEEPGEMMS, K
from .problem import Problem

SMALL_WORKSPACE_BYTES = 64 << 20

Call = Callable[[], object]


class Contender(NamedTuple):
    name: str  # those of one name are ways to do the same, and the fastest counts
    call_for: Callable[[Problem], Call]
    selection: torch.Tensor | None = None


def _keys_and_window(problem: Problem, rows: slice) -> dict[str, Any]:
    given = {"q": problem.q[rows], "weights": problem.weights[rows]}
    if problem.case.is_dense:
        window = {"row_starts": problem.starts[rows], "row_ends": problem.ends[rows]}
        return {**given, "keys": problem.keys, "key_scales": problem.scales, **window}
    given |= {"keys": problem.cache, "key_table": problem.table}
    if problem.case.is_decode:
        return {**given, "seq_lens": problem.seq_lens, "next_n": problem.case.request_rows}
    return {**given, "row_to_batch": problem.row_to_batch[rows], "row_ends": problem.lengths[rows]}


def index_scores(problem: Problem, rows: slice, out: torch.Tensor) -> Call:
    arguments = _keys_and_window(problem, rows)
    return partial(
        import_module("topkgen").index_scores, **arguments, out=out[: rows.stop - rows.start]
    )


def new_scores(problem: Problem) -> torch.Tensor:
    """For one chunk. Rows start on cache lines, as DeepGEMM's do."""
    pitch = -(-problem.width // 32) * 32
    return problem.weights.new_empty(problem.chunk_rows, pitch)[:, : problem.width]


def _all_scores(problem: Problem, out: torch.Tensor) -> Call:
    calls = [index_scores(problem, rows, out) for rows in problem.chunks]
    return lambda: [call() for call in calls]


def _index_topk(problem: Problem, **outputs: torch.Tensor) -> Call:
    arguments = _keys_and_window(problem, slice(None))
    return partial(import_module("topkgen").index_topk, **arguments, k=K, **outputs)


def _deepgemm(problem: Problem, pdl: bool, out: torch.Tensor | None) -> Call:
    """With `out`, top-k follows."""
    scorers = [deepgemm.scorer(problem, rows) for rows in problem.chunks]
    topk = import_module("topkgen").topk

    def call() -> None:
        deepgemm.set_pdl(pdl)
        for rows, scorer in zip(problem.chunks, scorers, strict=True):
            if out is None:
                scorer()
            else:
                topk(scorer(), K, lengths=problem.lengths[rows], out=out[rows])

    return call


def contenders_of(name: str, problem: Problem) -> list[Contender]:
    def new_selection() -> torch.Tensor:
        return problem.lengths.new_empty(problem.case.rows, K)

    if name in DEEPGEMMS:
        outs = {pdl: new_selection() if name == "pair" else None for pdl in (False, True)}
        return [
            Contender(name, partial(_deepgemm, pdl=pdl, out=out), out) for pdl, out in outs.items()
        ]
    if name == "index_scores":
        return [Contender(name, partial(_all_scores, out=new_scores(problem)))]
    outputs = {"out": new_selection()}
    if name == "index_topk_64mib":
        if problem.case.is_decode:
            return []
        outputs["workspace"] = problem.weights.new_empty(SMALL_WORKSPACE_BYTES // 4)
    return [Contender(name, partial(_index_topk, **outputs), outputs["out"])]
