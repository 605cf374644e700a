"""Graph timing in PyTorch, by the method of `topkgen bench`."""

import math
import random
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch

from .contenders import Call
from .problem import Problem

REPLAYS, LONG_CALL_REPLAYS = 7, 3
REPLAY_US = 1500
LEAST_LAUNCHES, MOST_LAUNCHES = 3, 50
LEAST_ROUNDS = 3
COLD_BYTES = 256 << 20
POISON = -0x5A5A5A5B

_Out = TypeVar("_Out")


class Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    launches: int
    calls: Sequence[Callable[[], Any]]  # they keep alive what the graph reads


def _poison(out: Any) -> None:
    """A lone floating-point tensor holds the producer's scores, and is no result."""
    if isinstance(out, tuple):
        for tensor in out:
            tensor.fill_(POISON)
    elif not out.is_floating_point():
        out.fill_(POISON)


class Timer:
    """Makes a stream of its own current, since the default one cannot be captured."""

    device = "cuda"

    def __init__(self) -> None:
        torch.cuda.set_stream(torch.cuda.Stream())
        properties = torch.cuda.get_device_properties(torch.cuda.current_device())
        self.device_name: str = properties.name
        self._copy_budget = properties.total_memory // 8
        self._flush = torch.zeros(2 * properties.L2_cache_size, dtype=torch.int8, device="cuda")
        self._events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
        # All graphs share one memory pool, which lasts as long as one of them does.
        self._pool = torch.cuda.graph_pool_handle()
        self._pool_keeper = self._capture(lambda _: self._flush.zero_(), 1)

    def load(self, problem: Problem) -> None:
        self._problem = problem
        self._producer_us: dict[int, float] = {}

    def check_health(self) -> None:
        """Raises if the GPU can no longer capture and run a graph."""
        graph, _ = self._capture(lambda _: self._flush.zero_(), 1)
        self._replay_us(graph, False)

    def _capture(
        self, launch: Callable[[int], _Out], launches: int, own_pool: bool = False
    ) -> tuple[torch.cuda.CUDAGraph, _Out]:
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin(pool=None if own_pool else self._pool)
        try:
            for index in range(launches):
                out = launch(index)
        finally:
            graph.capture_end()
        return graph, out

    def _replay_us(self, graph: torch.cuda.CUDAGraph, cold: bool) -> float:
        begin, end = self._events
        if cold:
            self._flush.zero_()
        begin.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(1e3 * begin.elapsed_time(end))

    def _time(
        self, launch: Callable[[int], _Out], launches: int, cold: bool, replays: int
    ) -> tuple[float, _Out]:
        graph, out = self._capture(launch, launches)
        graph.replay()
        _poison(out)
        times = [self._replay_us(graph, cold) for _ in range(replays)]
        return statistics.median(times) / launches, out

    def record(self, calls: Sequence[Callable[[], Any]], launches: int) -> Recording:
        """The calls in rotation. The graph's memory is its own, so that graphs can take turns."""
        graph, _ = self._capture(lambda index: calls[index % len(calls)](), launches, own_pool=True)
        return Recording(graph, launches, calls)

    def race(self, recordings: Sequence[Recording], seconds: float) -> list[float]:
        """Microseconds a cold call. The graphs take turns in changing order, and the first third
        of the rounds, in which the clocks settle, does not count."""
        rounds: list[dict[int, float]] = []
        shuffler, end = random.Random(1), time.monotonic() + seconds
        while len(rounds) < LEAST_ROUNDS or (recordings and time.monotonic() < end):
            order = shuffler.sample(range(len(recordings)), len(recordings))
            rounds.append({at: self._replay_us(recordings[at].graph, True) for at in order})
        settled = rounds[len(rounds) // 3 :]
        return [
            statistics.median(times[at] for times in settled) / recording.launches
            for at, recording in enumerate(recordings)
        ]

    def _produce(self, _: int = 0) -> torch.Tensor:
        live = slice(0, self._problem.longest)
        torch.mul(self._problem.scores[:, live], 1, out=self._produced[:, live])
        return self._produced

    def _cold_count(self, scores: torch.Tensor, live_bytes: int, launches: int) -> int:
        wanted = math.ceil(COLD_BYTES / live_bytes)
        return int(max(1, min(wanted, launches, self._copy_budget // scores.nbytes)))

    def _cold_copies(self, launches: int) -> list[torch.Tensor]:
        scores = self._problem.scores
        count = self._cold_count(scores, self._problem.live_bytes, launches)
        self._copies += [scores.clone() for _ in range(count - len(self._copies))]
        return self._copies[:count]

    def prepare(self, call: Call) -> int:
        """The launches for a graph, after the eager call in which a library compiles."""
        # SGLang leaves NaN just past a row's end, which the next contender must not inherit.
        self._copies = [self._problem.scores.clone()]
        self._produced = self._problem.scores.clone()
        call.run(self._produce())
        rough_us, _ = self._time(lambda _: call.run(self._copies[0]), 2, False, 1)
        return max(LEAST_LAUNCHES, min(MOST_LAUNCHES, int(REPLAY_US / rough_us)))

    def measure(self, call: Call, cache: str, launches: int) -> tuple[float, torch.Tensor]:
        """Microseconds a call, and the last call's output."""
        if cache != "produced":
            copies = self._cold_copies(launches) if cache == "cold" else self._copies[:1]
            return self._time(
                lambda index: call.run(copies[index % len(copies)]),
                launches,
                cache == "cold",
                REPLAYS,
            )
        if launches not in self._producer_us:
            self._producer_us[launches], _ = self._time(self._produce, launches, False, REPLAYS)
        both_us, out = self._time(lambda _: call.run(self._produce()), launches, False, REPLAYS)
        return both_us - self._producer_us[launches], out

    def measure_on(
        self, run: Callable[[torch.Tensor], _Out], scores: torch.Tensor, cold: bool
    ) -> tuple[float, _Out]:
        """As `measure`, for a call that needs no problem and leaves its scores alone."""
        run(scores)  # a library may load its kernels
        rough_us, _ = self._time(lambda _: run(scores), 1, False, 1)
        launches = max(1, min(MOST_LAUNCHES, int(REPLAY_US / rough_us)))
        count = self._cold_count(scores, scores.nbytes, launches) if cold else 1
        copies = [scores, *(scores.clone() for _ in range(count - 1))]
        replays = LONG_CALL_REPLAYS if rough_us > REPLAY_US else REPLAYS
        return self._time(lambda index: run(copies[index % count]), launches, cold, replays)
