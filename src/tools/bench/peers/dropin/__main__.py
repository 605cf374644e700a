"""Times topkgen.compat.torch.topk beside torch.topk on a GPU, and checks its results."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from gen.output_files import reports_beside

from ..arguments import add_filters, filtered, list_of
from ..results import csv_lines, gpu_label
from .cases import Case, all_cases
from .results import COLUMNS, Result, summary


def _parse(arguments: Sequence[str] | None, cases: list[Case]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m src.tools.bench.peers.dropin", description=__doc__
    )
    add_filters(parser, cases, Case._fields)
    parser.add_argument(
        "--cache", type=list_of(("warm", "cold")), default=["cold"], help="warm,cold (default cold)"
    )
    parser.add_argument("-o", "--csv", type=Path, metavar="FILE", help="write every case")
    parser.add_argument("-q", "--quiet", action="store_true", help="print only the summary")
    return parser.parse_args(arguments)


def _start(cases: list[Case], caches: list[str]) -> tuple[str, Iterator[Result]]:
    """The GPU's label and its results. The imports are late, so that --help needs no PyTorch."""
    import torch
    from topkgen.compat.torch import topk

    from ..timing import Timer
    from .race import run_cases

    if not torch.cuda.is_available():
        raise RuntimeError(f"PyTorch {torch.__version__} finds no GPU")
    timer = Timer()
    print(f"{timer.device_name}, PyTorch {torch.__version__}, {len(cases)} cases", flush=True)
    return gpu_label(timer.device_name), run_cases(timer, topk, cases, caches)


def _run(cases: list[Case], options: argparse.Namespace) -> int:
    results: list[Result] = []
    status = 0
    try:
        if not (cases := filtered(cases, options, Case._fields)):
            raise RuntimeError("no case has all that the options ask for")
        with csv_lines(options.csv, COLUMNS) as write:
            gpu, running = _start(cases, options.cache)
            for result in running:
                write(result.cells(gpu))
                results.append(result)
                if not options.quiet:
                    print(result, flush=True)
    except (ImportError, OSError, RuntimeError) as error:
        print(f"dropin: {error}", file=sys.stderr)
        status = 1
    except KeyboardInterrupt:
        status = 130
    if results:
        print(f"\n{summary(results)}")
    return status or int(any(result.mistake for result in results))


def main(arguments: Sequence[str] | None = None) -> int:
    cases = all_cases()
    options = _parse(arguments, cases)
    with reports_beside(options.csv):
        return _run(cases, options)


if __name__ == "__main__":
    sys.exit(main())
