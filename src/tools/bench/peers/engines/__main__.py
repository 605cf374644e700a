"""Times a layer's indexer step through an engine's own Python: stock, and with the plugin."""

import argparse
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from gen.output_files import reports_beside

from ..results import csv_lines

ENGINES = ("sglang", "vllm")
MODES = {"stock": "0", "topk": "topk", "plugin": "1"}
COLUMNS = ("gpu", "engine", "case", *(f"{m}{how}_us" for how in ("", "_eager") for m in MODES))
REPEATS, REPLAYS = 15, 8


class Result(NamedTuple):
    graph_us: float
    eager_us: float
    sorted_slots: torch.Tensor


def _median_us(run: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        run()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e6 * statistics.median(times)


def _measure(step: Callable[[], torch.Tensor], layers: int) -> Result:
    step()
    eager_us = _median_us(step)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        slots = step()
    slots.fill_(-2)
    # Back to back, so that the launch of a graph and the wait do not count.
    graph_us = _median_us(lambda: [graph.replay() for _ in range(REPLAYS)]) / REPLAYS
    return Result(graph_us / layers, eager_us / layers, slots.sort().values.cpu())


def _measure_all(name: str, cases: Sequence[str], path: Path) -> None:
    engine = importlib.import_module(f"{__package__}.{name}")
    engine.start()
    if os.environ["TOPKGEN_PLUGIN"] != "0" and f"topkgen.plugins.{name}" not in sys.modules:
        raise SystemExit(f"{name} did not load the plugin: see `topkgen doctor`")
    results = []
    with torch.inference_mode():
        for case in cases:
            torch.manual_seed(0)
            results.append(tuple(_measure(*engine.layers_for(case))))
    torch.save(results, path)


def _in_own_process(setting: str, arguments: Sequence[str]) -> list[Result]:
    """A plugin lasts as long as its process."""
    with tempfile.NamedTemporaryFile() as file:
        command = [sys.executable, "-m", str(__package__), *arguments, f"--child={file.name}"]
        environment = os.environ | {"TOPKGEN_PLUGIN": setting}
        if subprocess.run(command, env=environment, stdout=sys.stderr).returncode != 0:
            raise SystemExit(f"engines: the run with TOPKGEN_PLUGIN={setting} failed")
        return [Result(*result) for result in torch.load(file.name)]


def _most_swapped(ours: torch.Tensor, theirs: torch.Tensor) -> int:
    """The most slots of one sorted row that the other lacks."""
    at = torch.searchsorted(theirs, ours).clamp_(max=theirs.shape[1] - 1)
    return int((theirs.gather(1, at) != ours).sum(1).max())


def main() -> int:
    parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
    parser.add_argument("engine", choices=ENGINES)
    parser.add_argument("--case", default="", help="only those with this in their name")
    parser.add_argument("-o", "--csv", type=Path, metavar="FILE", help="write every case")
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    known = importlib.import_module(f"{__package__}.{options.engine}").CASES
    if not (cases := [case for case in known if options.case in case]):
        parser.error(f"no case has {options.case!r} in its name")
    if not torch.cuda.is_available():
        parser.error("this needs a GPU")
    if options.child:
        _measure_all(options.engine, cases, options.child)
        return 0

    status = 0
    with reports_beside(options.csv), csv_lines(options.csv, COLUMNS) as write:
        arguments = (options.engine, f"--case={options.case}")
        runs = [_in_own_process(setting, arguments) for setting in MODES.values()]
        print("case", *COLUMNS[3:], sep="\t")
        for case, *results in zip(cases, *runs, strict=True):
            graph_us, eager_us, (stock, topk, plugin) = zip(*results, strict=True)
            times = [f"{us:.1f}" for us in (*graph_us, *eager_us)]
            write([torch.cuda.get_device_name(), options.engine, case, *times])
            print(case, *times, sep="\t")
            swapped = _most_swapped(topk, stock)  # an engine leaves a tie at the cut open
            if swapped > 1 or not torch.equal(topk, plugin):
                print(
                    f"  differs: {swapped} slots from stock, {_most_swapped(topk, plugin)} by mode"
                )
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
