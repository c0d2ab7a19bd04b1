"""The charts of one entry over time: ranges, bins, gaps, and the marks on them."""

import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Literal

from tokenpace.analysis.rows import Row
from tokenpace.analysis.statistics import median
from tokenpace.history.drift.series import FoundShift
from tokenpace.history.notes import Note
from tokenpace.history.queries import Queries
from tokenpace.metrics import HEADLINE_METRICS, SIDES, MetricName, Side
from tokenpace.records import Run
from tokenpace.site.charts.axes import DAY_S, Axis, hour_axis, time_axis
from tokenpace.site.charts.geometry import Chart, Mark, Slot, chart
from tokenpace.site.entries import Entry
from tokenpace.site.targets import gives_away
from tokenpace.site.text import drift_words
from tokenpace.site.text.language import Language
from tokenpace.site.text.methods import describe_change

_RANGE_DAYS = {"week": 7, "month": 30, "quarter": 91, "year": 365}
_BINS_S = (1, 10, 60, 300, 900, 3_600, 3 * 3_600, DAY_S, 7 * DAY_S, 28 * DAY_S, 364 * DAY_S)
_MAX_BINS = 92
_MIN_POINTS_TO_OPEN = 8
_HOUR_DAYS = 30
_NEIGHBOURS = 4


@dataclass(frozen=True)
class Event:
    time: datetime
    text: str
    kind: Literal["note", "break", "shift"] = "note"
    metric: MetricName | None = None  # None puts it on every chart


@dataclass(frozen=True)
class Range:
    name: str
    start: datetime
    end: datetime
    charts: dict[MetricName, Chart]


@dataclass(frozen=True)
class Trends:
    ranges: list[Range]
    opening: Range  # shown first, and drawn in the sparklines
    events: list[Event]
    hours: list[Chart]

    @property
    def charts(self) -> list[Chart]:
        return [*(c for span in self.ranges for c in span.charts.values()), *self.hours]


def trends_of(
    entry: Entry, queries: Queries, notes: list[Note], shifts: list[FoundShift], language: Language
) -> Trends:
    line, end = entry.series.line, entry.series.last
    begin = min(
        series.first
        for series in entry.subject.series
        if (series.line.workload, series.line.vantage) == (line.workload, line.vantage)
    )
    own_begin = min(series.first for series in entry.subject.series if series.line == line)
    events = [Event(n.time, n.text) for n in notes if line.target in (n.targets or [line.target])]
    events += [
        Event(new.started, _change(old, new, entry, language), "break")
        for old, new in queries.method_changes(line)
    ]
    left_out: dict[str, list[datetime]] = {}
    for run in queries.excluded_from(line):
        left_out.setdefault(run.exclusion, []).append(run.started)
    events += [
        Event(times[0], language("corrections.event", n=len(times))) for times in left_out.values()
    ]
    events += [
        Event(found.time, drift_words.shift(found, language), "shift", found.metric)
        for found in shifts
        if found.series.line == line
        or (found.series.line == replace(line, origin="imported") and found.time < own_begin)
    ]
    events.sort(key=lambda event: event.time)

    starts = {name: end - timedelta(days=days) for name, days in _RANGE_DAYS.items()}
    # A range that is nearly everything would only repeat "all".
    starts = {name: at for name, at in starts.items() if (end - at) * 1.1 < end - begin}
    ranges = [
        _range(name, start, entry, queries, events, language)
        for name, start in (starts | {"all": begin}).items()
    ]
    quarter = next((span for span in ranges if span.name == "quarter"), ranges[-1])
    filled = len(quarter.charts["ttft_ms"].slots) >= _MIN_POINTS_TO_OPEN
    hours = _hours(entry, queries, language)
    return Trends(ranges, quarter if filled else ranges[-1], events, hours)


def _change(old: Run, new: Run, entry: Entry, language: Language) -> str:
    if any(gives_away(run.method, entry.subject.secrets) for run in (old, new)):
        return language("method.changed_secret")
    if old.method == new.method:
        return language("method.measured_since")
    return describe_change(old.method, new.method, language)


def _sides(entry: Entry) -> list[Side]:
    return sorted(SIDES, key=lambda side: side != entry.side)


def _range(
    name: str,
    start: datetime,
    entry: Entry,
    queries: Queries,
    events: list[Event],
    language: Language,
) -> Range:
    end = entry.series.last
    size = next((s for s in _BINS_S if (end - start).total_seconds() / s <= _MAX_BINS), _BINS_S[-1])
    if size >= DAY_S and name != "all":  # or the first bin would hold only part of its day
        start = start.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    rows = queries.bins(entry.series.line, start, timedelta(seconds=size))
    axis = time_axis(start.timestamp(), end.timestamp(), language)
    slots = _slots(rows, axis, size, language)
    marks = [
        (event.metric, Mark(axis.at(event.time.timestamp()), number, event.kind))
        for number, event in enumerate(events, 1)
        if start <= event.time <= end
    ]
    caption = language("chart.bins", dates=language.dates(start, end), size=language.duration(size))
    metrics: list[MetricName] = [*HEADLINE_METRICS]
    if entry.headline.reasons:
        metrics.append("first_answer_ms")
    charts = {
        m: chart(
            f"{m}-{name}",
            m,
            caption,
            axis,
            slots,
            _sides(entry),
            language,
            [mark for on, mark in marks if on in (None, m)],
        )
        for m in metrics
    }
    return Range(name, start, end, charts)


def _slots(rows: list[Row], axis: Axis, size: int, language: Language) -> list[Slot]:
    gaps = [(after["bin"] - before["bin"]) / size for before, after in pairwise(rows)]
    slots = []
    for number, row in enumerate(rows):
        joined = False
        if number and (before := rows[number - 1])["method"] == row["method"]:
            # A gap is a pause longer than those around it, since schedules change over the years.
            usual = median(gaps[max(number - 1 - _NEIGHBOURS, 0) : number + _NEIGHBOURS])
            paused = row["first"] - before["last"] > 1.5 * usual * size
            joined = not (paused and gaps[number - 1] > math.ceil(usual))
            joined &= before["origin"] == row["origin"]
        middle = axis.at((row["first"] + row["last"]) / 2)
        tag = f" ({language('page.imported_tag')})" if row["origin"] == "imported" else ""
        slots.append(Slot(middle, _label(row, size, language) + tag, row, joined))
    return slots


def _label(row: Row, size: int, language: Language) -> str:
    first, last = (datetime.fromtimestamp(row[key], UTC) for key in ("first", "last"))
    if size >= DAY_S:
        return language.dates(first, last)
    form = "%H:%M:%S" if size < 60 else "%H:%M"
    times = "–".join(dict.fromkeys((first.strftime(form), last.strftime(form))))
    return f"{language.date(first)}, {times}"


def _hours(entry: Entry, queries: Queries, language: Language) -> list[Chart]:
    series, axis = entry.series, hour_axis()
    start = max(series.last - timedelta(days=_HOUR_DAYS), series.first)
    rows = queries.hours(series, start)
    if len(rows) < 2:
        return []
    slots = [Slot(axis.at(row["hour"]), f"{row['hour']:02}:00", row, False) for row in rows]
    caption = language("chart.hours", dates=language.dates(start, series.last))
    return [
        chart(f"{metric}-hours", metric, caption, axis, slots, _sides(entry), language, [])
        for metric in HEADLINE_METRICS[:2]
    ]
