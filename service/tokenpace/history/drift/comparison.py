"""Compares two selections of runs."""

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
from tokenpace.analysis.side import Coverage
from tokenpace.analysis.statistics import enough_valid
from tokenpace.history.periods import SeriesPeriod, caveats_in
from tokenpace.metrics import HEADLINE_COLUMNS, MetricName, Side
from tokenpace.records import Method


class Difference(NamedTuple):
    """A difference in how the two were measured, which may explain the result."""

    what: str  # a field of the method, or workload, vantage, origin, server_source, several_…
    baseline: object = None
    other: object = None


class ComparedSeries:
    def __init__(self, label: str, periods: list[SeriesPeriod]) -> None:
        self.label, self.period = label, periods[0]
        self.series, self.several_methods = self.period.series, len(periods) > 1
        (self.totals,) = self.period.totals([*HEADLINE_COLUMNS])
        self.deployments = self.period.deployments()
        self.server_source = self.period.usual("server_source")
        self._run_medians = self.period.run_medians([*HEADLINE_COLUMNS])

    @property
    def facts(self) -> dict[str, str]:
        return self.deployments[-1] if self.deployments else {}

    @property
    def coverage(self) -> Coverage:
        valid = {name: self.totals[f"{name}_n"] for name in HEADLINE_COLUMNS}
        return Coverage.of_counts(valid, self.totals["attempts"], self.server_source)

    @property
    def error_rate(self) -> float | None:
        ok, attempts, failures = (self.totals[key] for key in ("ok", "attempts", "failures"))
        imported = self.series.method.is_imported
        return error_rate(ok, attempts, imported=imported, any_failed=bool(failures))

    def estimate(self, name: str) -> MedianEstimate | None:
        """Resamples days if there are enough of them, or else runs, or else requests."""
        p50 = self.totals[name]
        if not (enough_valid(self.totals[f"{name}_n"], self.totals["attempts"]) and p50):
            return None
        for by_blocks in (over_days, over_runs):
            if (estimate := by_blocks(p50, self._run_medians[name])).basis:
                return estimate
        return over_requests(p50, self.period.values(name))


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


def compare(baseline: ComparedSeries, other: ComparedSeries, threshold: float) -> Comparison:
    figures = []
    for name, (side, metric) in HEADLINE_COLUMNS.items():
        old, new = baseline.estimate(name), other.estimate(name)
        counts = baseline.totals[f"{name}_n"], other.totals[f"{name}_n"]
        change = change_between(old, new, threshold, metric.name) if old and new else Change()
        if any(counts):
            p50s = old.p50 if old else None, new.p50 if new else None
            caveats = (
                caveats_in(baseline.totals, side, metric.name),
                caveats_in(other.totals, side, metric.name),
            )
            figures.append(ComparedFigure(side, metric.name, p50s, counts, change, caveats))
    return Comparison(baseline, other, figures, list(_differences(baseline, other)))


def _differences(baseline: ComparedSeries, other: ComparedSeries) -> Iterator[Difference]:
    one, two = baseline.series, other.series
    for name in Method.model_fields:
        if getattr(one.method, name) != getattr(two.method, name):
            yield Difference(name, getattr(one.method, name), getattr(two.method, name))
    for name in ("workload", "vantage", "origin"):
        if getattr(one.trend, name) != getattr(two.trend, name):
            yield Difference(name, getattr(one.trend, name), getattr(two.trend, name))
    sources = baseline.server_source, other.server_source
    if all(sources) and sources[0] != sources[1]:
        yield Difference("server_source", *sources)
    if any(run.method.is_imported and not run.method.input_tokens for run in (one, two)):
        yield Difference("unknown_method")
    if baseline.several_methods or other.several_methods:
        yield Difference("several_methods")
    if len(baseline.deployments) > 1 or len(other.deployments) > 1:
        yield Difference("several_deployments")
