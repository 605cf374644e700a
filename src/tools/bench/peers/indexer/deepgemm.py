"""How to call DeepGEMM. Both of its kernels put a window's first score at column 0."""

import multiprocessing
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import TypeAlias

import torch

from ..cases import PAGE_SIZE
from .cases import Case
from .problem import Problem

Scorer = Callable[[], torch.Tensor]
Rows: TypeAlias = slice | torch.Tensor

MOST_NEXT_N = 2  # on Hopper
BATCH_STEP = 32  # its metadata kernel is compiled for each multiple


def set_pdl(is_on: bool) -> None:
    import_module("deep_gemm").set_pdl(is_on)


def _queries(problem: Problem, rows: Rows) -> torch.Tensor:
    return problem.q.view(torch.uint8)[rows].view(problem.q.dtype)


def dense(problem: Problem, rows: Rows) -> Scorer:
    return partial(
        import_module("deep_gemm").fp8_fp4_mqa_logits,
        (_queries(problem, rows), None),
        (problem.keys, problem.scales),
        problem.weights[rows],
        problem.starts[rows],
        problem.ends[rows],
        max_seqlen_k=problem.longest,
    )


def paged(problem: Problem, rows: Rows, next_n: int = 1) -> Scorer:
    """Each `next_n` of the rows are of one request. The metadata is made now."""
    module = import_module("deep_gemm")
    lengths = problem.lengths[rows].view(-1, next_n)
    return partial(
        module.fp8_fp4_paged_mqa_logits,
        (_queries(problem, rows).unflatten(0, (-1, next_n)), None),
        problem.cache,
        problem.weights[rows],
        lengths,
        problem.table[problem.row_to_batch[rows][::next_n].long()],
        module.get_paged_mqa_logits_metadata(lengths, PAGE_SIZE, module.get_num_sms()),
        problem.table.shape[1] * PAGE_SIZE,
    )


def _next_n(case: Case) -> int:
    """More rows a request than it takes are flattened, as SGLang does it."""
    return case.request_rows if case.request_rows <= MOST_NEXT_N else 1


def scorer(problem: Problem, rows: Rows) -> Scorer:
    """The kernel that an engine would run."""
    if problem.case.is_decode:
        return paged(problem, rows, _next_n(problem.case))
    return dense(problem, rows)


def _compile(device: str, phase: str, heads: int, requests: int, next_n: int) -> None:
    with suppress(Exception):  # the timed case meets it again, and reports it
        torch.set_num_threads(1)
        keys = (PAGE_SIZE,) * requests
        case = Case("", phase, heads, requests, requests * next_n, PAGE_SIZE, "full", keys)
        scorer(Problem(case, device), slice(None))().cpu()


def compile_kernels(cases: Iterable[Case], device: str) -> None:
    """Fills its disk cache in parallel, as each kernel takes seconds. It forks, so call it before
    anything starts CUDA."""
    variants = set()
    for case in cases:
        variants |= {(phase, case.heads, BATCH_STEP, 1) for phase in ("prefill", "decode")}
        if case.is_decode:
            batch = -(-case.rows // _next_n(case) // BATCH_STEP) * BATCH_STEP
            variants.add(("decode", case.heads, batch, _next_n(case)))
    context, waiting = multiprocessing.get_context("fork"), sorted(variants)
    cores = len(os.sched_getaffinity(0))
    for first in range(0, len(waiting), cores):
        jobs = waiting[first : first + cores]
        processes = [context.Process(target=_compile, args=(device, *job)) for job in jobs]
        for process in processes:
            process.start()
        for process in processes:
            process.join()
