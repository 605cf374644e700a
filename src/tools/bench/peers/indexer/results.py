"""What each case gave: as a line of CSV, as a line of text, and in the summary."""

from collections import Counter
from dataclasses import dataclass, field
from statistics import geometric_mean

from .cases import CONTENDERS, Case, K

CASE_COLUMNS = Case._fields[:-1]
DIFFERENCES = {
    "unlike_dense": "scores unlike those of DeepGEMM's dense kernel",
    "unlike_paged": "scores unlike those of DeepGEMM's paged kernel",
    "dense_unlike_paged": "scores that differ between DeepGEMM's kernels",
    "rows_selected_unlike": "rows whose selections differ",
}
COUNTS = ("scores_compared", *DIFFERENCES)
COLUMNS = ("gpu", *CASE_COLUMNS, "k", *(f"{name}_us" for name in CONTENDERS), *COUNTS, "failures")
# The first's time over the second's.
RATIOS = (("pair", "index_topk"), ("deepgemm", "index_scores"), ("index_topk", "index_topk_64mib"))
HEADING = f"{'requests x rows x keys, heads':42}" + "".join(
    f"{head:>10}" for head in ("deepgemm", "pair", "scores", "topk", "64 MiB", "speed-up")
)


@dataclass
class Result:
    case: Case
    times: dict[str, float] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    @property
    def differs(self) -> bool:
        return any(self.counts.get(name) for name in DIFFERENCES)

    def ratio(self, over: str, under: str) -> float | None:
        both = over in self.times and under in self.times
        return self.times[over] / self.times[under] if both else None

    def cells(self, gpu: str) -> list[object]:
        times = (f"{self.times[name]:.2f}" if name in self.times else "" for name in CONTENDERS)
        counts = (self.counts.get(name, "") for name in COUNTS)
        return [gpu, *self.case[: len(CASE_COLUMNS)], K, *times, *counts, "; ".join(self.failures)]

    def __str__(self) -> str:
        figures = (*map(self.times.get, CONTENDERS), self.ratio(*RATIOS[0]))
        cells = "".join(f"{figure:10.2f}" if figure else f"{'-':>10}" for figure in figures)
        return (
            f"{self.case!s:42}{cells}{' differs' * self.differs}{' failed' * bool(self.failures)}"
        )


def _groups_of(case: Case) -> list[str]:
    if case.suite == "index-mixed":
        kind = "next_n > 2" if case.is_decode and case.request_rows > 2 else case.phase
        return [f"{case.suite}, {kind}"]
    is_alone = case.is_decode and case.requests == 1
    return [case.suite, *[f"{case.suite}, one request"] * is_alone]


def summary(results: list[Result]) -> str:
    lines = []
    for over, under in RATIOS:
        groups: dict[str, dict[Case, float]] = {}
        for result in results:
            if ratio := result.ratio(over, under):
                for group in _groups_of(result.case):
                    groups.setdefault(group, {})[result.case] = ratio
        if groups:
            lines.append(f"{f'{over} / {under}':32}cases   mean  worst")
        for group, ratios in groups.items():
            worst = min(ratios, key=ratios.__getitem__)
            mean = geometric_mean(ratios.values())
            lines.append(f"  {group:30}{len(ratios):5}{mean:7.2f}{ratios[worst]:7.2f}  {worst}")
    for name, meaning in {"scores_compared": "scores compared", **DIFFERENCES}.items():
        counts = [result.counts[name] for result in results if name in result.counts]
        lines.append(f"{meaning}: " + (f"{sum(counts)} in {len(counts)} cases" if counts else "-"))
    failures = Counter(failure for result in results for failure in result.failures)
    lines += [f"failed in {count} cases: {failure}" for failure, count in failures.items()]
    return "\n".join(lines)
