"""Renders an entry's figures for each day, as one page and one CSV file for each year."""

from collections import defaultdict
from datetime import UTC, date, datetime
from typing import NamedTuple

from tokenpace.analysis.json_values import rounded
from tokenpace.analysis.rows import Row
from tokenpace.metrics import HEADLINE_METRICS, SIDES, MetricName, Side
from tokenpace.site.charts.geometry import Slot, spread_of
from tokenpace.site.entries import Entry
from tokenpace.site.pages.data_files import csv_text
from tokenpace.site.pages.target_files import TargetFiles
from tokenpace.site.pages.views import EntryView


class DayFigures(NamedTuple):
    """A day on which the method or the model changed has one of these for each part."""

    day: date
    slot: Slot
    medians: dict[tuple[Side, MetricName], float | None]


def render_days(files: TargetFiles, view: EntryView) -> None:
    years: dict[int, list[DayFigures]] = defaultdict(list)
    for figures in map(_figures, view.days):
        years[figures.day.year].append(figures)
    for year, days in years.items():
        path = f"{view.folder}days/{year}"
        timed = {side for one in days for (side, _), p50 in one.medians.items() if p50}
        sides = sorted(timed or [view.entry.side], key=lambda side: side != view.entry.side)
        values = {"year": year, "years": list(years), "days": days, "sides": sides}
        files.page(f"{path}.html", "days.html", detail=view, **values)
        files.add(f"{path}.csv", _csv(days, view.entry))


def _figures(row: Row) -> DayFigures:
    slot = Slot(0, "", row, joined=False)
    spreads = {(s, m): spread_of(slot, s, m) for s in SIDES for m in HEADLINE_METRICS}
    medians = {key: spread.p50 if spread else None for key, spread in spreads.items()}
    return DayFigures(datetime.fromtimestamp(row["first"], UTC).date(), slot, medians)


def _csv(days: list[DayFigures], entry: Entry) -> str:
    run, counts = entry.series.latest, ("method", "origin", "attempts", "ok")
    about = [run.target, run.workload, run.vantage]
    names = [f"{side}_{metric}_p50" for side, metric in days[0].medians]
    rows = (
        [one.day, *about, *map(one.slot.row.get, counts), *map(rounded, one.medians.values())]
        for one in days
    )
    return csv_text(["day", "target", "workload", "vantage", *counts, *names], rows)
