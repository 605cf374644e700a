"""Times topkgen beside torch.topk, SGLang and FlashInfer, and checks everyone's output."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from gen.output_files import reports_beside, text_output

from . import contenders
from .arguments import list_of
from .cases import CACHES, POOL_K, all_suites, choose_cases
from .inputs import NotBuiltError
from .results import Results
from .worker import Job, SetupError, run_jobs


def _ks(text: str) -> list[int]:
    if not all(word.isdecimal() and 1 <= int(word) <= 4096 for word in text.split(",")):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of numbers from 1 to 4096")
    return [int(word) for word in text.split(",")]


def _parse(arguments: Sequence[str] | None, suites: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m src.tools.bench.peers", description=__doc__)
    peers = [name for name in contenders.NAMES if name != "topkgen"]
    libraries = list(dict.fromkeys(map(contenders.library_of, peers)))
    parser.add_argument(
        "--suite",
        type=list_of(("quick", "all", *suites)),
        default=["quick"],
        help=f"comma-separated: {', '.join(suites)}, all, or quick for a sample (default)",
    )
    parser.add_argument(
        "--peers",
        type=list_of(list(dict.fromkeys(libraries + peers))),
        default=libraries,
        help=f"comma-separated libraries or single ones of: {', '.join(peers)} (default all)",
    )
    parser.add_argument("-k", type=_ks, default=[512, 2048], help="default 512,2048")
    parser.add_argument(
        "--cache", type=list_of(CACHES), default=list(CACHES), help=f"default {','.join(CACHES)}"
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=900,
        metavar="SECONDS",
        help="drop a peer that is silent for this long; its first call may compile (default 900)",
    )
    parser.add_argument("-o", "--csv", type=Path, metavar="FILE", help="write every timing")
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        suites = all_suites()
    except NotBuiltError as error:
        print(f"peers: {error}", file=sys.stderr)
        return 1
    options = _parse(arguments, suites)
    chosen = {"topkgen", *options.peers}
    names = [name for name in contenders.NAMES if chosen & {name, contenders.library_of(name)}]
    jobs = [
        Job(case, k, name)
        for case in choose_cases(options.suite)
        for k in ([POOL_K] if case.pool_size > 1 else options.k)
        for name in (contenders.POOLED if case.pool_size > 1 else contenders.PLAIN)
        if name in names
    ]
    results, status = Results(names), 0
    with reports_beside(options.csv):
        try:
            with text_output(options.csv) as file:
                run_jobs(jobs, options.cache, results, options.timeout)
                if not results.times:
                    raise SetupError(f"nothing was timed\n{results.summary()}")
                results.write_csv(file)
        except (OSError, SetupError) as error:
            hint = "" if results.gpu or isinstance(error, OSError) else " (needs PyTorch and a GPU)"
            print(f"peers: {error}{hint}", file=sys.stderr)
            status = 1
        except KeyboardInterrupt:
            status = 130
        if results.times:
            print(results.summary())
    if "topkgen" in results.failures or any("topkgen" in each for each in results.wrong.values()):
        print("peers: topkgen failed, or gave a wrong output", file=sys.stderr)
        return 1
    return status


if __name__ == "__main__":
    sys.exit(main())
