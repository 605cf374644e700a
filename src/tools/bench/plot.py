"""Draws the plot of the docs from the CSV files of `topkgen bench` and of the peer benchmark."""

import argparse
import io
import math
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from gen.output_files import check_output, is_standard_output, write_output

from .saved_lines import Line, read_saved_lines

LIBRARIES = {
    "torch": ("torch.topk", "#8c8c8c"),
    "flashinfer": ("FlashInfer", "#009e73"),
    "sglang": ("SGLang", "#e69f00"),
    "topkgen": ("topkgen", "#0072b2"),
}
SUITES = ("serving", "grid", "prefill", "indexer", "reported", "hard", "pools")
CASE_COLUMNS = ("rows", "width", "lengths", "scores", "k", "cache", "variation")
SERVING_K, SERVING_CACHE = "2048", "cold"


def read_lines(path: Path) -> list[Line]:
    """The lines of the public call whose output was right."""
    return [
        line
        for line in read_saved_lines(path)
        if line.get("picked_by", "table") == "table" and line.get("right", "1") == "1"
    ]


def serving_times(lines: list[Line], library: str) -> dict[int, float]:
    """A library's best time, by rows."""
    best = {}
    for line in lines:
        if (line["suite"], line["k"], line["cache"]) == ("serving", SERVING_K, SERVING_CACHE):
            own = [name for name in line if name.startswith(f"{library}_") and line[name]]
            if own:
                best[int(line["rows"])] = min(float(line[name]) for name in own)
    return best


def _case(line: Line) -> tuple[str, ...]:
    return tuple(line[column] for column in CASE_COLUMNS)


def speedups(lines: list[Line], peers: list[Line]) -> dict[str, list[float]]:
    """Over each line's own best peer, or that of the same case in `peers` if it is faster."""
    others = {_case(line): float(line["best_peer_us"] or "inf") for line in peers}
    by_suite = defaultdict(list)
    for line in lines:
        if line["best_peer_us"] and line["topkgen_us"] and line["cache"] != "produced":
            best = min(float(line["best_peer_us"]), others.get(_case(line), math.inf))
            by_suite[line["suite"]].append(best / float(line["topkgen_us"]))
    return {suite: by_suite[suite] for suite in SUITES if suite in by_suite}


def _draw_serving(axes: Any, bench: list[Line], peers: list[Line]) -> None:
    for library, (label, colour) in LIBRARIES.items():
        times = serving_times(bench, library) or serving_times(peers, library)
        if times:
            axes.plot(list(times), list(times.values()), "o-", label=label, color=colour, ms=4)
    if floor := serving_times(bench, "floor"):
        axes.plot(list(floor), list(floor.values()), "k:", label="only reading the scores")
    axes.set(xscale="log", yscale="log", xlabel="rows of 2K to 128K scores", ylabel="µs a call")
    axes.set_title(f"Serving batches, k = {SERVING_K}, {SERVING_CACHE} (lower is better)")
    axes.set_xticks(sorted(serving_times(peers, "topkgen")))
    axes.yaxis.get_major_locator().set_params(subs=(1, 2, 5))
    axes.minorticks_off()
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    axes.figure.legend(loc="outside lower left", ncols=5, frameon=False)


def _draw_speedups(axes: Any, by_suite: dict[str, list[float]]) -> None:
    colour = LIBRARIES["topkgen"][1]
    for place, ratios in enumerate(by_suite.values()):
        heights = [place + 0.5 * ((i + 0.5) / len(ratios) - 0.5) for i in range(len(ratios))]
        axes.scatter(ratios, heights, s=10, color=colour, alpha=0.5, linewidths=0)
        axes.vlines(geometric_mean(ratios), place - 0.35, place + 0.35, color="black")
    axes.axvline(1, color="#8c8c8c", linewidth=1)
    labels = [f"{suite}  {geometric_mean(ratios):.2f}x" for suite, ratios in by_suite.items()]
    axes.set_yticks(range(len(labels)), labels)
    axes.invert_yaxis()
    axes.set_title("Speed-up over the best peer on each case")
    axes.set_xlabel("a dot for each case; the bar is the geometric mean")


def _way_of_calling(bench: list[Line]) -> str:
    planned = sum(line.get("plan") == "1" for line in bench)
    return f"with a plan on {planned} of {len(bench)} cases" if planned else "never with a plan"


def draw(bench: list[Line], peers: list[Line], output: Path) -> None:
    gpus = sorted({line["gpu"] for line in bench + peers})
    if len(gpus) != 1 or not serving_times(peers, "topkgen"):
        raise ValueError(f"both files must hold the serving suite on one GPU; found GPUs {gpus}")
    from matplotlib import figure, rc_context

    # A fixed salt and no date, so that the same data gives the same file.
    style = {"svg.hashsalt": "topkgen", "svg.fonttype": "none", "font.size": 9}
    with rc_context({**style, "axes.spines.top": False, "axes.spines.right": False}):
        plot = figure.Figure(figsize=(10, 3.8), layout="constrained")
        left, right = plot.subplots(1, 2)
        _draw_serving(left, bench, peers)
        _draw_speedups(right, speedups(bench, peers) or speedups(peers, []))
        plot.suptitle(f"Exact top-k on one {gpus[0]}, {_way_of_calling(bench)}", fontweight="bold")
        image, kind = io.BytesIO(), output.suffix[1:].lower() or "svg"
        plot.savefig(image, format=kind, metadata={"Date": None} if kind == "svg" else None)
    write_output(output, image.getvalue())


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m src.tools.bench.plot", description=__doc__)
    parser.add_argument("bench", type=Path, help="from `topkgen bench --csv`")
    parser.add_argument("peers", type=Path, help="from `python -m src.tools.bench.peers --csv`")
    parser.add_argument("-o", "--output", type=Path, required=True, help="an .svg or .png file")
    options = parser.parse_args()
    if not options.output.suffix and not is_standard_output(options.output):
        options.output = Path(f"{options.output}.png")
    try:
        check_output(options.output, (options.bench, options.peers))
        draw(read_lines(options.bench), read_lines(options.peers), options.output)
    except KeyError as error:
        print(f"plot: a file has no column {error}", file=sys.stderr)
    except ImportError:
        print("plot: needs Matplotlib: pip install matplotlib", file=sys.stderr)
    except (OSError, ValueError) as error:
        print(f"plot: {error}", file=sys.stderr)
    else:
        return 0
    return 1


if __name__ == "__main__":
    sys.exit(main())
