"""How to call each library. All are imported late, so that any may be absent."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from .cases import PAGE_SIZE

if TYPE_CHECKING:
    from torch import Tensor

    from .problem import Problem

SGLANG_V2 = "sglang.kernels.ops.attention.dsv4.topk"
SGLANG_KPOOL = "sglang.kernels.ops.attention.dsa.kpool_topk_transform"
SGLANG_DEEPSELECT = "sglang.kernels.ops.attention.deep_select"
DISTRIBUTIONS = {"flashinfer": "flashinfer-python", "deep_gemm": "sgl-deep-gemm"}


class Call(NamedTuple):
    run: Callable[[Tensor], Tensor]  # from a copy of the scores to the output
    paged: bool = True  # a peer that has no such page table is spared the lookup
    pad: Callable[[Tensor], Tensor] = lambda out: out  # adds the -1s, outside the timing


def _topkgen(problem: Problem, k: int) -> Call:
    topkgen, case = import_module("topkgen"), problem.case
    return Call(
        partial(
            topkgen.topk,
            k=k,
            lengths=problem.lengths,
            page_table=problem.page_table,
            page_size=PAGE_SIZE,
            pool_size=case.pool_size if case.pool_size > 1 else None,
            out=problem.new_out(k),
        )
    )


def _torch(problem: Problem, k: int) -> Call:
    columns = max(problem.longest, k)
    return Call(
        lambda scores: scores[:, :columns].topk(k, sorted=False).indices,
        paged=False,
        pad=lambda out: out.masked_fill(out >= problem.lengths[:, None], -1),
    )


def _sglang_v2(problem: Problem, k: int, **options: bool) -> Call:
    module, out = import_module(SGLANG_V2), problem.new_out(k)
    plan = module.plan_topk_v2(problem.lengths)

    def run(scores: Tensor) -> Tensor:
        module.topk_transform_paged_v2(
            scores, problem.lengths, problem.page_table, out, PAGE_SIZE, plan, **options
        )
        return out

    return Call(run)


def _sglang_deepselect(problem: Problem, k: int) -> Call:
    return Call(
        partial(
            import_module(SGLANG_DEEPSELECT).topk_page_transform,
            topk=k,
            page_table=problem.page_table,
            page_size=PAGE_SIZE,
            end=problem.lengths,
            output_idx=problem.new_out(k),
        )
    )


def _sglang_kpool_v2(problem: Problem, k: int) -> Call:
    module, out = import_module(SGLANG_V2), problem.new_out(k)
    plan = module.plan_topk_v2(problem.lengths)

    def run(scores: Tensor) -> Tensor:
        module.topk_transform_kpool_v2(
            scores,
            problem.lengths,
            out,
            problem.case.pool_size,
            plan,
            page_table=problem.page_table,
            page_size=PAGE_SIZE,
        )
        return out

    return Call(run)


def _sglang_kpool(problem: Problem, k: int) -> Call:
    fused, pool = (
        import_module(SGLANG_KPOOL).fast_kpool_topk_transform_fused,
        problem.case.pool_size,
    )
    return Call(lambda scores: fused(scores, problem.lengths, pool, k * pool), paged=False)


def _choose_flashinfer_algorithm(algorithm: str | None) -> None:
    if algorithm is None:
        os.environ.pop("FLASHINFER_TOPK_ALGO", None)
    else:
        os.environ["FLASHINFER_TOPK_ALGO"] = algorithm


def _flashinfer(problem: Problem, k: int, algorithm: str | None) -> Call:
    _choose_flashinfer_algorithm(algorithm)
    return Call(
        partial(
            import_module("flashinfer.topk").top_k_page_table_transform,
            src_page_table=problem.page_table,
            lengths=problem.lengths,
            k=k,
            page_size=PAGE_SIZE,
            out=problem.new_out(k),
        )
    )


def _flashinfer_clusters(problem: Problem, k: int) -> Call:
    """The public calls keep this back end for Blackwell, but it runs on Hopper."""
    select = import_module("flashinfer.topk").topk_clusters_ragged_transform
    offsets = problem.lengths * 0
    return Call(lambda scores: select(scores, problem.lengths, offsets, k, pdl=True), paged=False)


def _flashinfer_sampled(problem: Problem, k: int) -> Call:
    module, offsets = import_module("flashinfer.topk"), problem.lengths * 0
    if not module.can_use_sampled_topk_sm90("sampled", problem.scores, k, False, 0):
        raise NotImplementedError("needs Hopper, k = 512 and nvidia-cutlass-dsl")
    _choose_flashinfer_algorithm("sampled")
    return Call(
        lambda scores: module.top_k_ragged_transform(
            scores, offsets, problem.lengths, k, row_starts=offsets
        ),
        paged=False,
    )


# A name starts with its library's. A Call is good until the next one is prepared.
PLAIN: dict[str, Callable[[Problem, int], Call]] = {
    "topkgen": _topkgen,
    "torch": _torch,
    "sglang_v2": _sglang_v2,
    "sglang_v2_early": partial(_sglang_v2, trigger_at_entry=True),
    "sglang_deepselect": _sglang_deepselect,
    "flashinfer_default": partial(_flashinfer, algorithm=None),
    "flashinfer_filtered": partial(_flashinfer, algorithm="filtered"),
    "flashinfer_multi_cta": partial(_flashinfer, algorithm="multi_cta"),
    "flashinfer_cub": partial(_flashinfer, algorithm="cub"),
    "flashinfer_clusters": _flashinfer_clusters,
    "flashinfer_sampled": _flashinfer_sampled,
}
POOLED: dict[str, Callable[[Problem, int], Call]] = {
    "topkgen": _topkgen,
    "sglang_kpool_v2": _sglang_kpool_v2,
    "sglang_kpool": _sglang_kpool,
}
NAMES = tuple({**PLAIN, **POOLED})


def library_of(name: str) -> str:
    return name.split("_")[0]
