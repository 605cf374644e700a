"""Runs the timings in a process of their own, which a peer may crash or hang."""

import multiprocessing
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import metadata
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from . import contenders
from .cases import Case
from .results import Key, Results, gpu_label

Message = tuple[Any, ...]


class Job(NamedTuple):
    case: Case
    k: int
    name: str


Work = Callable[[list[Job], list[str]], Iterator[Message]]


class SetupError(Exception):
    """No contender is at fault."""


def reason_of(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:200]


def version_of(library: str) -> str:
    try:
        return metadata.version(contenders.DISTRIBUTIONS.get(library, library))
    except metadata.PackageNotFoundError:
        return "(no version)"


def time_jobs(jobs: list[Job], caches: list[str]) -> Iterator[Message]:
    from .problem import Problem
    from .timing import Timer

    timer, problem = Timer(), None
    libraries = dict.fromkeys(contenders.library_of(job.name) for job in jobs)
    yield "device", timer.device_name, ", ".join(f"{each} {version_of(each)}" for each in libraries)
    for job in jobs:
        case, k, name = job
        if problem is None or problem.case != case:
            problem = Problem(case, timer.device)
            timer.load(problem)
        yield "start", job
        try:
            call = {**contenders.PLAIN, **contenders.POOLED}[name](problem, k)
            launches = timer.prepare(call)
            for cache in caches:
                us, out = timer.measure(call, cache, launches)
                mistake = problem.mistake(call.pad(out), k, call.paged)
                yield "timing", Key(case, k, cache), name, us, mistake
        except Exception as error:
            yield "failure", name, reason_of(error)
            # Raises if the failure broke the context or a capture, and so ends the process.
            timer.check_health()
        yield ("end",)


def _serve(work: Callable[[], Iterator[Message]], parent: Connection) -> None:
    try:
        for message in work():
            parent.send(message)
    except Exception as error:
        parent.send(("fatal", reason_of(error)))


def messages_of(work: Callable[[], Iterator[Message]], patience: float) -> Iterator[Message]:
    """The worker's messages, and then a last one that says why it stopped."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_serve, args=(work, sender))
    process.start()
    sender.close()
    try:
        while receiver.poll(patience):
            yield receiver.recv()
        yield "fatal", f"no answer in {patience:g} s"
    except EOFError:
        yield "fatal", "the process died"
    finally:
        process.kill()
        process.join()


def run_jobs(
    jobs: list[Job], caches: list[str], results: Results, patience: float, work: Work = time_jobs
) -> None:
    """Drops a contender that takes its process down, and carries on with the others."""
    cases = list(dict.fromkeys(job.case for job in jobs))
    jobs, shown = list(jobs), None
    while jobs:
        running = None
        for kind, *fields in messages_of(partial(work, list(jobs), caches), patience):
            if kind == "device":
                results.gpu = gpu_label(fields[0])
                print(*fields, sep=": ", flush=True)
            elif kind == "start":
                running = fields[0]
                if running.case != shown:
                    shown = running.case
                    print(
                        f"{shown.suite}: case {cases.index(shown) + 1} of {len(cases)}",
                        end="\033[K\r" if sys.stderr.isatty() else "\n",
                        file=sys.stderr,
                    )
            elif kind == "timing":
                results.add(*fields)
            elif kind == "failure":
                results.failures[fields[0]].append(fields[1])
            elif kind == "end":
                running = None
                del jobs[0]
                if not jobs:
                    return
            elif running is None:
                raise SetupError(fields[0])
            else:
                results.failures[running.name].append(f"{fields[0]}; dropped from then on")
                jobs = [job for job in jobs if job.name != running.name]
                break
