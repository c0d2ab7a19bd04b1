"""The drift of one series: each quarter against the one before, and its lasting shifts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

from tokenpace.analysis.attempts import DAY_S, ERROR_RATE, Attempts, is_improvement
from tokenpace.analysis.change import Change, change_between
from tokenpace.analysis.headline import error_rate
from tokenpace.analysis.resampling import Estimate, over_days
from tokenpace.analysis.rows import Row
from tokenpace.analysis.shifts import Shift, find_shifts
from tokenpace.analysis.side import choose_side
from tokenpace.config.drift import DriftConfig
from tokenpace.config.model import Config
from tokenpace.history.drift.quarters import Quarter, quarter_of
from tokenpace.history.periods import PeriodFigure, SeriesPeriod, reported_columns
from tokenpace.history.queries import Queries, Series
from tokenpace.metrics import HEADLINE_COLUMNS, MetricName, Side

_LAST_MOMENT = timedelta(seconds=1)  # a quarter counts as complete from its last second on

Reason = Literal[
    "first_quarter",
    "method_changed",
    "too_few_valid",
    "too_few_days",
    "too_wide",
    "most_failed",
    "baseline_failed",
]


@dataclass(frozen=True)
class QuarterFigure:
    side: Side
    metric: MetricName
    own: PeriodFigure
    change: Change
    threshold: float
    baseline: Quarter | None  # the last earlier quarter with this figure
    reason: Reason | None  # why it is inconclusive, or why its change has no size
    models: list[str]  # those that this quarter and its baseline asked for, if more than one


@dataclass(frozen=True)
class QuarterResult:
    series: Series
    quarter: Quarter
    partial: bool
    first: datetime
    last: datetime
    runs: int
    attempts: int
    error_rate: float | None
    figures: list[QuarterFigure]


@dataclass(frozen=True)
class FoundShift:
    series: Series
    side: Side
    metric: MetricName
    shift: Shift
    renamed: dict[str, tuple[str, str]]  # the model and fingerprint, if they changed then

    @property
    def time(self) -> datetime:
        return _start_of(self.shift.day)

    @property
    def is_better(self) -> bool:
        return is_improvement(self.metric, self.shift.change)


@dataclass(frozen=True)
class Drift:
    series: Series
    quarters: list[QuarterResult]
    shifts: list[FoundShift]


def side_of(series: Series, config: Config) -> Side:
    """It counts the whole series, so that a new run seldom changes a past quarter's report."""
    return choose_side(config.site, series.coverage)


def published_drift(
    queries: Queries, series: Series, siblings: Sequence[Series], config: Config
) -> Drift:
    """What the site and the webhook tell: one side's figures, and only the confirmed shifts."""
    drift = drift_of(queries, series, siblings, [side_of(series, config)], config.drift)
    return replace(drift, shifts=[found for found in drift.shifts if found.shift.confirmed])


def drift_of(
    queries: Queries,
    series: Series,
    siblings: Sequence[Series],
    sides: Sequence[Side],
    settings: DriftConfig,
) -> Drift:
    """`siblings` are all the target's series. They show whether another method came first."""
    whole = SeriesPeriod(queries, series)
    totals = whole.totals(by_quarter=True)
    imported, any_failed = series.method.is_imported, any(row["failures"] for row in totals)
    error_rates = [
        error_rate(row["ok"], row["attempts"], imported=imported, any_failed=any_failed)
        for row in totals
    ]
    attempts = whole.attempts(name for name, (s, _) in HEADLINE_COLUMNS.items() if s in sides)
    watched = [(HEADLINE_COLUMNS[name][0], attempts[name]) for name in reported_columns(attempts)]
    if any(rate is not None for rate in error_rates):
        watched.append(("client", attempts[ERROR_RATE]))

    judge = _QuarterJudge(
        totals, whole.requested_models(), settings, _no_baseline(series, siblings)
    )
    by_figure = [list(judge.figures(side, one)) for side, one in watched]
    quarters = [
        QuarterResult(
            series,
            quarter := quarter_of(row["first"]),
            queries.as_of < quarter.end - _LAST_MOMENT,
            *(row["first"], row["last"], row["runs"], row["attempts"]),
            error_rates[number],
            [figures[number] for figures in by_figure],
        )
        for number, row in enumerate(totals)
    ]
    shifts = [
        FoundShift(series, side, one.metric, shift, _changed_names(whole, shift))
        for side, one in watched
        for shift in find_shifts(one)
    ]
    return Drift(series, quarters, sorted(shifts, key=lambda found: found.time))


def _no_baseline(series: Series, siblings: Sequence[Series]) -> Reason:
    place = series.trend.workload, series.trend.vantage
    follows_other_method = any(
        (other.trend.workload, other.trend.vantage) == place and other.first < series.first
        for other in siblings
    )
    return "method_changed" if follows_other_method else "first_quarter"


@dataclass(frozen=True)
class _QuarterJudge:
    """Compares each quarter of one series with the last earlier one that has the same figure."""

    totals: list[Row]
    models: list[tuple[datetime, str]]
    settings: DriftConfig
    no_baseline: Reason

    def figures(self, side: Side, attempts: Attempts) -> Iterator[QuarterFigure]:
        metric, settings = attempts.metric, self.settings
        threshold = settings.error_threshold if metric == ERROR_RATE else settings.threshold
        last: tuple[Quarter, Estimate] | None = None
        for row in self.totals:
            quarter = quarter_of(row["first"])
            part = attempts.between(quarter.start.timestamp(), quarter.end.timestamp())
            own, now = PeriodFigure.of(part, side, row), over_days(part)
            baseline, before = last if last and now else (None, None)
            change = change_between(before, now, threshold, metric) if before and now else Change()
            reason = own.withheld or self._reason(before, change)
            models = self._several_models(baseline, quarter)
            yield QuarterFigure(side, metric, own, change, threshold, baseline, reason, models)
            last = (quarter, now) if now else last

    def _reason(self, before: Estimate | None, change: Change) -> Reason | None:
        if before is None:
            return self.no_baseline
        if math.isinf(before.value):
            return "baseline_failed"
        if change.verdict != "inconclusive":
            return None
        return "too_wide" if change.basis else "too_few_days"

    def _several_models(self, *quarters: Quarter | None) -> list[str]:
        names = dict.fromkeys(name for time, name in self.models if quarter_of(time) in quarters)
        return list(names) if len(names) > 1 else []


def _changed_names(whole: SeriesPeriod, shift: Shift) -> dict[str, tuple[str, str]]:
    day = _start_of(shift.day)
    before = replace(whole, start=_start_of(shift.near[0]), end=day)
    after = replace(whole, start=day, end=_start_of(shift.near[1] + 1))
    pairs = {name: (before.usual(name), after.usual(name)) for name in ("model", "fingerprint")}
    return {name: (old, new) for name, (old, new) in pairs.items() if old and new and old != new}


def _start_of(day: int) -> datetime:
    return datetime.fromtimestamp(day * DAY_S, UTC)
