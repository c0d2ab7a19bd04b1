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
from tokenpace.analysis.statistics import enough_valid
from tokenpace.config.model import Config
from tokenpace.history.drift.quarters import Quarter, quarter_of
from tokenpace.history.periods import SeriesPeriod, caveats_in
from tokenpace.history.queries import Queries, Series
from tokenpace.metrics import HEADLINE_METRICS, MetricName, Side, column

_LAST_MOMENT = timedelta(seconds=1)  # as of the end of its last day, a quarter is whole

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
    renamed: dict[str, tuple[str, str]]  # the model and fingerprint, where they changed with it

    @property
    def time(self) -> datetime:
        return _start_of(self.shift.day)

    @property
    def is_better(self) -> bool:
        return (self.shift.change > 0) == (self.metric == "output_tps")


@dataclass(frozen=True)
class Drift:
    series: Series
    quarters: list[QuarterResult]
    shifts: list[FoundShift]


def side_of(series: Series, config: Config) -> Side:
    """By the whole series, so that a past quarter's report does not change with the latest run."""
    if config.site.mode == "leaderboard":
        return "client"
    return config.site.side or ("server" if series.timed_by_server else "client")


def drift_of(
    queries: Queries,
    series: Series,
    siblings: Sequence[Series],
    sides: Sequence[Side],
    threshold: float,
) -> Drift:
    """`siblings` are the target's series, among which one may have come before this one."""
    whole = SeriesPeriod(queries, series)
    columns = {column(s, m): (s, m) for s in sides for m in HEADLINE_METRICS}
    levels = {name: one for name, one in whole.levels([*columns]).items() if len(one.p50)}
    totals = whole.totals([*levels], by_quarter=True)
    line = series.line
    succeeds = any(
        (other.line.workload, other.line.vantage) == (line.workload, line.vantage)
        and other.first < series.first
        for other in siblings
    )
    by_figure = [
        list(_figures(*columns[name], totals, levels[name], threshold, succeeds=succeeds))
        for name in levels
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
        FoundShift(series, *columns[name], shift, _renamed(whole, shift))
        for name in levels
        for shift in find_shifts(levels[name])
    ]
    return Drift(series, quarters, sorted(shifts, key=lambda found: found.time))


def _figures(
    side: Side,
    metric: MetricName,
    totals: list[Row],
    levels: RunMedians,
    threshold: float,
    *,
    succeeds: bool,
) -> Iterator[QuarterFigure]:
    name = column(side, metric)
    before: tuple[Quarter, MedianEstimate] | None = None
    for row in totals:
        quarter, n = quarter_of(row["first"]), row[f"{name}_n"]
        if not (enough_valid(n, row["attempts"]) and row[name]):
            yield QuarterFigure(side, metric, None, n, Change(), None, "too_few_valid")
            continue
        now = over_days(
            row[name], levels.between(quarter.start.timestamp(), quarter.end.timestamp())
        )
        reason: Reason | None = "method_changed" if succeeds else "first_quarter"
        change = Change()
        if before:
            change = change_between(
                before[1], now, threshold, higher_is_better=metric == "output_tps"
            )
            unsure: Reason = "too_few_days" if change.low is None else "too_wide"
            reason = unsure if change.verdict == "inconclusive" else None
        baseline, caveats = before[0] if before else None, caveats_in(row, side, metric)
        yield QuarterFigure(side, metric, now.p50, n, change, baseline, reason, caveats)
        before = quarter, now


def _renamed(whole: SeriesPeriod, shift: Shift) -> dict[str, tuple[str, str]]:
    day = _start_of(shift.day)
    before = replace(whole, start=_start_of(shift.near[0]), end=day)
    after = replace(whole, start=day, end=_start_of(shift.near[1] + 1))
    pairs = {name: (before.usual(name), after.usual(name)) for name in ("model", "fingerprint")}
    return {name: (old, new) for name, (old, new) in pairs.items() if old and new and old != new}


def _start_of(day: int) -> datetime:
    return datetime.fromtimestamp(day * DAY_S, UTC)
