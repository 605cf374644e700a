"""Times the indexer beside DeepGEMM followed by top-k, and compares their bits."""

import argparse
import csv
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from ..arguments import list_of
from ..inputs import NotBuiltError
from ..worker import SetupError
from .cases import CONTENDERS, Case, all_cases
from .results import COLUMNS, Result, summary
from .runner import run_cases, work_on

FILTERS = ("suite", "phase", "heads", "requests", "rows", "keys")


def _parse(arguments: Sequence[str] | None, cases: list[Case]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m src.tools.bench.peers.indexer", description=__doc__
    )
    known = {
        name: [*map(str, sorted({getattr(case, name) for case in cases}))] for name in FILTERS
    } | {"contenders": list(CONTENDERS)}
    for name, values in known.items():
        some = f"comma-separated: {', '.join(values)} (default all)"
        parser.add_argument(f"--{name}", type=list_of(values), default=values, help=some)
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
    parser.add_argument("-o", "--csv", metavar="FILE", help="write each case as it ends")
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    results: list[Result] = []
    status = 0
    try:
        cases = all_cases()
        options = _parse(arguments, cases)
        for name in FILTERS:
            cases = [case for case in cases if str(getattr(case, name)) in getattr(options, name)]
        if not cases:
            raise SetupError("no case has all that the options ask for")
        work = partial(
            work_on,
            names=options.contenders,
            seconds=options.seconds,
            precompile=options.precompile,
        )
        # Opened now to fail early, and emptied only once there is something to write.
        with open(options.csv or os.devnull, "a", buffering=1) as file:
            writer = csv.writer(file, lineterminator="\n")
            for gpu, result in run_cases(cases, work, options.timeout):
                if not results:
                    with suppress(OSError):  # it may be a pipe
                        file.truncate(0)
                    writer.writerow(COLUMNS)
                writer.writerow(result.cells(gpu))
                results.append(result)
                print(result, flush=True)
    except (NotBuiltError, OSError, SetupError) as error:
        print(f"indexer: {error}", file=sys.stderr)
        status = 1
    except KeyboardInterrupt:
        status = 130
    if results:
        print(summary(results))
    return status or int(any(result.failures or result.differs for result in results))


if __name__ == "__main__":
    sys.exit(main())
