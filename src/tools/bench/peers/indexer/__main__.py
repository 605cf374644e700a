"""Times the indexer beside DeepGEMM followed by top-k, and compares their bits."""

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from gen.output_files import reports_beside

from ..arguments import add_choices, add_filters, filtered
from ..inputs import NotBuiltError
from ..results import csv_lines
from ..worker import SetupError
from .cases import CONTENDERS, Case, all_cases
from .results import COLUMNS, Result, summary
from .runner import run_cases, work_on

FILTERS = ("suite", "phase", "heads", "requests", "rows", "keys")


def _parse(arguments: Sequence[str] | None, cases: list[Case]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m src.tools.bench.peers.indexer", description=__doc__
    )
    add_filters(parser, cases, FILTERS)
    add_choices(parser, "contenders", list(CONTENDERS))
    parser.add_argument("--seconds", type=float, default=0.5, help="to time a case (default 0.5)")
    parser.add_argument(
        "--timeout",
        type=float,
        default=300,
        metavar="SECONDS",
        help="give up a case, or DeepGEMM's compiling, after this much silence (default 300)",
    )
    parser.add_argument(
        "--no-precompile",
        dest="precompile",
        action="store_false",
        help="save a few seconds where DeepGEMM's cache has its kernels already",
    )
    parser.add_argument("-o", "--csv", type=Path, metavar="FILE", help="write every case")
    return parser.parse_args(arguments)


def _run(cases: list[Case], options: argparse.Namespace) -> int:
    results: list[Result] = []
    status = 0
    try:
        if not (cases := filtered(cases, options, FILTERS)):
            raise SetupError("no case has all that the options ask for")
        work = partial(
            work_on,
            names=options.contenders,
            seconds=options.seconds,
            precompile=options.precompile,
        )
        with csv_lines(options.csv, COLUMNS) as write:
            for gpu, result in run_cases(cases, work, options.timeout):
                write(result.cells(gpu))
                results.append(result)
                print(result, flush=True)
    except (OSError, SetupError) as error:
        print(f"indexer: {error}", file=sys.stderr)
        status = 1
    except KeyboardInterrupt:
        status = 130
    if results:
        print(summary(results))
    return status or int(any(result.failures or result.differs for result in results))


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        cases = all_cases()
    except NotBuiltError as error:
        print(f"indexer: {error}", file=sys.stderr)
        return 1
    options = _parse(arguments, cases)
    with reports_beside(options.csv):
        return _run(cases, options)


if __name__ == "__main__":
    sys.exit(main())
