"""The drift of one series: each quarter against the one before, and its lasting shifts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

from tokenpace.analysis.change import Change, MedianEstimate, change_between, over_days
from tokenpace.analysis.headline import error_rate
from tokenpace.analysis.rows import Row
from tokenpace.analysis.run_medians import DAY_S, RunMedians
from tokenpace.analysis.shifts import Shift, find_shifts
from tokenpace.analysis.side import choose_side
from tokenpace.analysis.statistics import enough_valid
from tokenpace.config.model import Config
from tokenpace.history.drift.quarters import Quarter, quarter_of
from tokenpace.history.periods import SeriesPeriod, caveats_in
from tokenpace.history.queries import Queries, Series
from tokenpace.metrics import HEADLINE_COLUMNS, METRICS, MetricName, Side, column

_LAST_MOMENT = timedelta(seconds=1)  # a quarter counts as complete from its last second on

Reason = Literal["first_quarter", "method_changed", "too_few_valid", "too_few_days", "too_wide"]


@dataclass(frozen=True)
class QuarterFigure:
    side: Side
    metric: MetricName
    p50: float | None
    n: int
    change: Change
    baseline: Quarter | None  # the last earlier quarter with this figure
    reason: Reason | None  # why it is inconclusive
    caveats: tuple[str, ...] = ()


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
        return METRICS[self.metric].is_improvement(self.shift.change)


@dataclass(frozen=True)
class Drift:
    series: Series
    quarters: list[QuarterResult]
    shifts: list[FoundShift]


def side_of(series: Series, config: Config) -> Side:
    """It counts the whole series, so that a new run seldom changes a past quarter's report."""
    return choose_side(config.site, series.coverage)


def drift_of(
    queries: Queries,
    series: Series,
    siblings: Sequence[Series],
    sides: Sequence[Side],
    threshold: float,
) -> Drift:
    """`siblings` are all the target's series. They show whether another method came first."""
    whole = SeriesPeriod(queries, series)
    columns = {name: (s, m.name) for name, (s, m) in HEADLINE_COLUMNS.items() if s in sides}
    medians = {name: one for name, one in whole.run_medians([*columns]).items() if len(one.p50)}
    totals = whole.totals([*medians], by_quarter=True)
    trend = series.trend
    follows_other_method = any(
        (other.trend.workload, other.trend.vantage) == (trend.workload, trend.vantage)
        and other.first < series.first
        for other in siblings
    )
    by_figure = [
        list(
            _figures(
                *columns[name],
                totals,
                medians[name],
                threshold,
                follows_other_method=follows_other_method,
            )
        )
        for name in medians
    ]
    imported, any_failed = series.method.is_imported, any(row["failures"] for row in totals)
    quarters = [
        QuarterResult(
            series,
            quarter := quarter_of(row["first"]),
            queries.as_of < quarter.end - _LAST_MOMENT,
            *(row["first"], row["last"], row["runs"], row["attempts"]),
            error_rate(row["ok"], row["attempts"], imported=imported, any_failed=any_failed),
            [figures[number] for figures in by_figure],
        )
        for number, row in enumerate(totals)
    ]
    shifts = [
        FoundShift(series, *columns[name], shift, _changed_names(whole, shift))
        for name in medians
        for shift in find_shifts(medians[name])
    ]
    return Drift(series, quarters, sorted(shifts, key=lambda found: found.time))


def _figures(
    side: Side,
    metric: MetricName,
    totals: list[Row],
    medians: RunMedians,
    threshold: float,
    *,
    follows_other_method: bool,
) -> Iterator[QuarterFigure]:
    name = column(side, metric)
    before: tuple[Quarter, MedianEstimate] | None = None
    for row in totals:
        quarter, n = quarter_of(row["first"]), row[f"{name}_n"]
        if not (enough_valid(n, row["attempts"]) and row[name]):
            yield QuarterFigure(side, metric, None, n, Change(), None, "too_few_valid")
            continue
        now = over_days(
            row[name], medians.between(quarter.start.timestamp(), quarter.end.timestamp())
        )
        reason: Reason | None = "method_changed" if follows_other_method else "first_quarter"
        change = Change()
        if before:
            change = change_between(before[1], now, threshold, metric)
            unsure: Reason = "too_few_days" if change.low is None else "too_wide"
            reason = unsure if change.verdict == "inconclusive" else None
        baseline, caveats = before[0] if before else None, caveats_in(row, side, metric)
        yield QuarterFigure(side, metric, now.p50, n, change, baseline, reason, caveats)
        before = quarter, now


def _changed_names(whole: SeriesPeriod, shift: Shift) -> dict[str, tuple[str, str]]:
    day = _start_of(shift.day)
    before = replace(whole, start=_start_of(shift.near[0]), end=day)
    after = replace(whole, start=day, end=_start_of(shift.near[1] + 1))
    pairs = {name: (before.usual(name), after.usual(name)) for name in ("model", "fingerprint")}
    return {name: (old, new) for name, (old, new) in pairs.items() if old and new and old != new}


def _start_of(day: int) -> datetime:
    return datetime.fromtimestamp(day * DAY_S, UTC)
