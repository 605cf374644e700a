"""Turns the worker's messages into results, and outlives its crashes."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from ..results import gpu_label
from ..worker import Message, SetupError, messages_of
from .cases import Case
from .results import HEADING, Result

MOST_CRASHES = 3

Work = Callable[[list[Case]], Iterator[Message]]


def work_on(cases: list[Case], **options: Any) -> Iterator[Message]:
    from .race import race_cases  # only the worker needs PyTorch

    return race_cases(cases, **options)


def run_cases(cases: list[Case], work: Work, patience: float) -> Iterator[tuple[str, Result]]:
    """The GPU's name and each result. After a crash, a new process goes on with the next case."""
    waiting, crashes = list(cases), 0
    while waiting and crashes < MOST_CRASHES:
        gpu, doing, result = "", "", Result(waiting[0])
        for kind, *fields in messages_of(partial(work, list(waiting)), patience):
            if kind == "device":
                gpu = gpu_label(fields[0])
                print(f"{fields[0]}: {fields[1]}\n{HEADING}", flush=True)
            elif kind == "doing":
                doing = fields[0]
            elif kind == "timing":
                name, us = fields
                result.times[name] = min(float(us), result.times.get(name, math.inf))
            elif kind == "counts":
                result.counts |= fields[0]
            elif kind == "fatal" and not gpu:
                raise SetupError(f"{fields[0]} (needs PyTorch and a GPU)")
            elif kind in ("failure", "fatal"):
                result.failures.append(f"{doing}: {fields[0]}")
            if kind in ("end", "fatal"):
                yield gpu, result
                del waiting[0]
                crashes += kind == "fatal"
                if kind == "fatal" or not waiting:
                    break
                result = Result(waiting[0])
    if waiting:
        raise SetupError(f"after {crashes} crashes, {len(waiting)} cases were not run")
