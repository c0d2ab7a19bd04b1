"""Reads the site's quarterly reports and configured comparisons from the history."""

from collections import defaultdict
from dataclasses import dataclass

from tokenpace.analysis.attempts import ERROR_RATE
from tokenpace.analysis.side import choose_side_to_compare
from tokenpace.config.drift import ComparisonConfig
from tokenpace.config.model import Config
from tokenpace.errors import UsageError
from tokenpace.history.drift.comparison import ComparedSeries, Comparison, compare
from tokenpace.history.drift.quarters import Quarter, quarter_of
from tokenpace.history.drift.selection import NoRunsError, Selector
from tokenpace.history.drift.series import Drift, FoundShift, QuarterResult, published_drift
from tokenpace.history.queries import Queries
from tokenpace.logs import log
from tokenpace.metrics import Side
from tokenpace.site.targets import PublicTarget


@dataclass(frozen=True)
class QuarterReport:
    quarter: Quarter
    results: list[tuple[PublicTarget, QuarterResult]]
    shifts: list[tuple[PublicTarget, FoundShift]]

    @property
    def partial(self) -> bool:
        return self.results[0][1].partial

    @property
    def simulated(self) -> bool:
        return any(target.simulated for target, _ in self.results)

    @property
    def error_threshold(self) -> float | None:
        """None if the report has no error rate."""
        figures = (figure for _, one in self.results for figure in one.figures)
        return next((one.threshold for one in figures if one.metric == ERROR_RATE), None)

    def count(self, verdict: str) -> int:
        compared = [f for _, one in self.results for f in one.figures if f.baseline]
        return sum(figure.change.verdict == verdict for figure in compared)


@dataclass(frozen=True)
class ComparisonView:
    id: str
    declared: ComparisonConfig
    side: Side
    pairs: list[Comparison]  # the baseline against each candidate that has runs


def drifts_of(target: PublicTarget, config: Config, queries: Queries) -> list[Drift]:
    return [published_drift(queries, one, target.series, config) for one in target.series]


def reports_of(targets: list[PublicTarget], drifts: dict[str, list[Drift]]) -> list[QuarterReport]:
    """The newest first."""
    results, shifts = defaultdict(list), defaultdict(list)
    for target in targets:
        for drift in sorted(drifts[target.id], key=_report_order):
            for result in drift.quarters:
                results[result.quarter].append((target, result))
            for found in drift.shifts:
                shifts[quarter_of(found.time)].append((target, found))
    return [
        QuarterReport(
            quarter, results[quarter], sorted(shifts[quarter], key=lambda pair: pair[1].time)
        )
        for quarter in sorted(results, reverse=True)
    ]


def _report_order(drift: Drift) -> tuple[object, ...]:
    trend = drift.series.trend
    return (
        trend.workload != "standard",
        trend.workload,
        trend.vantage,
        drift.series.first,
        trend.origin,
    )


def comparisons_of(
    config: Config, queries: Queries, targets: list[PublicTarget]
) -> list[ComparisonView]:
    """The selector knows only public series, so a private one cannot be chosen."""
    selector = Selector(config, queries, [one for target in targets for one in target.series])
    shown = []
    for name, declared in config.comparisons.items():
        selected = {}
        for text in (declared.baseline, *declared.candidates):
            try:
                selected[text] = ComparedSeries(
                    text, selector.select(text, None, declared.workload, declared.vantage)
                )
            except NoRunsError as error:
                log.warning("left out of a comparison", comparison=name, reason=str(error))
            except UsageError as error:
                raise UsageError(f"comparisons.{name}: {error}") from None
        if baseline := selected.get(declared.baseline):
            others = [selected[text] for text in declared.candidates if text in selected]
            pairs = [compare(baseline, other, config.drift.threshold) for other in others]
            if pairs:
                shown.append(ComparisonView(name, declared, _common_side(pairs, config), pairs))
    return shown


def _common_side(pairs: list[Comparison], config: Config) -> Side:
    compared = [pairs[0].baseline, *(pair.other for pair in pairs)]
    return choose_side_to_compare(config.site, *(one.coverage for one in compared))
