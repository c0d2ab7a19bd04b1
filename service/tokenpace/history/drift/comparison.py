"""Two selections side by side."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tokenpace.analysis.change import (
    Change,
    MedianEstimate,
    change_between,
    over_days,
    over_requests,
    over_runs,
)
from tokenpace.analysis.headline import error_rate
from tokenpace.analysis.statistics import enough_valid
from tokenpace.history.periods import SeriesPeriod, caveats_in
from tokenpace.metrics import HEADLINE_METRICS, SIDES, MetricName, Side, column
from tokenpace.records import Method

_COLUMNS = {column(side, metric): (side, metric) for side in SIDES for metric in HEADLINE_METRICS}


class Difference(NamedTuple):
    """Something other than the thing compared that may explain the result."""

    what: str  # a field of the method, or workload, vantage, origin, server_source, several_…
    baseline: object = None
    other: object = None


class ComparedSeries:
    def __init__(self, label: str, stretches: list[SeriesPeriod]) -> None:
        self.label, self.stretch = label, stretches[0]
        self.series, self.several_methods = self.stretch.series, len(stretches) > 1
        (self.totals,) = self.stretch.totals([*_COLUMNS])
        self.deployments = self.stretch.deployments()
        self.server_source = self.stretch.usual("server_source")
        self._levels = self.stretch.levels([*_COLUMNS])

    @property
    def facts(self) -> dict[str, str]:
        return self.deployments[-1] if self.deployments else {}

    @property
    def error_rate(self) -> float | None:
        ok, attempts, failures = (self.totals[key] for key in ("ok", "attempts", "failures"))
        imported = self.series.method.is_imported
        return error_rate(ok, attempts, imported=imported, any_failed=bool(failures))

    def estimate(self, name: str) -> MedianEstimate | None:
        """By the longest blocks that there are enough of."""
        p50 = self.totals[name]
        if not (enough_valid(self.totals[f"{name}_n"], self.totals["attempts"]) and p50):
            return None
        for by_blocks in (over_days, over_runs):
            if (estimate := by_blocks(p50, self._levels[name])).basis:
                return estimate
        return over_requests(p50, self.stretch.values(name))


@dataclass(frozen=True)
class ComparedFigure:
    side: Side
    metric: MetricName
    p50s: tuple[float | None, float | None]
    counts: tuple[int, int]
    change: Change
    caveats: tuple[tuple[str, ...], tuple[str, ...]]


@dataclass(frozen=True)
class Comparison:
    baseline: ComparedSeries
    other: ComparedSeries
    figures: list[ComparedFigure]
    differences: list[Difference]

    def has(self, side: Side) -> set[MetricName]:
        return {f.metric for f in self.figures if f.side == side and f.change.change is not None}


def compare(baseline: ComparedSeries, other: ComparedSeries, threshold: float) -> Comparison:
    figures = []
    for name, (side, metric) in _COLUMNS.items():
        old, new = baseline.estimate(name), other.estimate(name)
        counts = baseline.totals[f"{name}_n"], other.totals[f"{name}_n"]
        faster = metric == "output_tps"
        change = (
            change_between(old, new, threshold, higher_is_better=faster)
            if old and new
            else Change()
        )
        if any(counts):
            p50s = old.p50 if old else None, new.p50 if new else None
            caveats = (
                caveats_in(baseline.totals, side, metric),
                caveats_in(other.totals, side, metric),
            )
            figures.append(ComparedFigure(side, metric, p50s, counts, change, caveats))
    return Comparison(baseline, other, figures, list(_differences(baseline, other)))


def _differences(baseline: ComparedSeries, other: ComparedSeries) -> Iterator[Difference]:
    one, two = baseline.series, other.series
    for name in Method.model_fields:
        if getattr(one.method, name) != getattr(two.method, name):
            yield Difference(name, getattr(one.method, name), getattr(two.method, name))
    for name in ("workload", "vantage", "origin"):
        if getattr(one.line, name) != getattr(two.line, name):
            yield Difference(name, getattr(one.line, name), getattr(two.line, name))
    sources = baseline.server_source, other.server_source
    if all(sources) and sources[0] != sources[1]:
        yield Difference("server_source", *sources)
    if any(run.method.is_imported and not run.method.input_tokens for run in (one, two)):
        yield Difference("unknown_method")
    if baseline.several_methods or other.several_methods:
        yield Difference("several_methods")
    if len(baseline.deployments) > 1 or len(other.deployments) > 1:
        yield Difference("several_deployments")
