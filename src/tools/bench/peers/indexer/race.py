"""Times and checks the cases, in a process of its own."""

import math
from collections.abc import Iterator

import torch

from .. import timing
from ..worker import Message, reason_of, version_of
from . import checks, deepgemm
from .cases import DEEPGEMMS, Case
from .contenders import Contender, contenders_of
from .problem import HEAD_DIM, Problem

REPLAY_US = 4000
# Roughly an H100's, only to choose the launches in a graph.
BYTES_PER_US, PRODUCTS_PER_US = 3e6, 5e8


def _launches(problem: Problem) -> int:
    products = sum(problem.case.row_lengths()) * problem.case.heads * HEAD_DIM
    rough_us = max(problem.live_bytes / BYTES_PER_US, products / PRODUCTS_PER_US)
    return max(1, min(timing.MOST_LAUNCHES, int(REPLAY_US / rough_us)))


def _record(
    timer: timing.Timer, contender: Contender, copies: list[Problem], launches: int
) -> timing.Recording:
    calls = [contender.call_for(each) for each in copies]
    calls[0]()  # a library loads its kernels outside the capture
    timer.check_health()
    return timer.record(calls, launches)


def _race(timer: timing.Timer, case: Case, names: list[str], seconds: float) -> Iterator[Message]:
    yield "doing", "inputs"
    problem = Problem(case, timer.device)
    launches = _launches(problem)
    count = min(launches, math.ceil(timing.COLD_BYTES / problem.live_bytes))
    copies = [problem, *(problem.copy() for _ in range(count - 1))]

    entered: list[Contender] = []
    recordings = []
    for name in names:
        yield "doing", name
        try:
            for contender in contenders_of(name, problem):
                recordings.append(_record(timer, contender, copies, launches))
                entered.append(contender)
        except Exception as error:
            yield "failure", reason_of(error)
            timer.check_health()  # raises if the context is broken, and so ends the process

    yield "doing", "timing"
    selections = [each.selection for each in entered if each.selection is not None]
    for index, selection in enumerate(selections):
        selection.fill_(timing.POISON + index)
    for contender, us in zip(entered, timer.race(recordings, seconds), strict=True):
        yield "timing", contender.name, us

    yield "doing", "checks"
    if len(selections) > 1:
        yield "counts", {"rows_selected_unlike": checks.count_differing_rows(selections)}
    timed = {contender.name for contender in entered}
    if timed & DEEPGEMMS and timed - DEEPGEMMS:
        yield "counts", checks.count_differing_scores(problem)


def race_cases(
    cases: list[Case], names: list[str], seconds: float, precompile: bool
) -> Iterator[Message]:
    if precompile and DEEPGEMMS & set(names):
        deepgemm.compile_kernels(cases, timing.Timer.device)
    timer = timing.Timer()
    libraries = ("topkgen", "deep_gemm", "torch")
    yield "device", timer.device_name, ", ".join(f"{each} {version_of(each)}" for each in libraries)
    for case in cases:
        try:
            yield from _race(timer, case, names, seconds)
        except Exception as error:
            yield "failure", reason_of(error)
            timer.check_health()
        yield ("end",)
        torch.cuda.empty_cache()  # a capture cannot free memory when it runs short
