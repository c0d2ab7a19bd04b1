"""Renders a target's page, and the charts, badges and card that can be embedded elsewhere."""

from dataclasses import dataclass

from tokenpace.metrics import HEADLINE_METRICS, MetricName
from tokenpace.site.availability import Availability
from tokenpace.site.charts.geometry import Trace, sparkline
from tokenpace.site.charts.sweep_curves import curves_of
from tokenpace.site.charts.trends import Trends, trends_of
from tokenpace.site.collect import TargetContent
from tokenpace.site.entries import Entry
from tokenpace.site.pages import data_files
from tokenpace.site.renderer import Renderer
from tokenpace.site.text.language import Language
from tokenpace.snapshots.formats import SnapshotRef


@dataclass(frozen=True)
class Sparklines:
    dates: str
    traces: dict[MetricName, Trace | None]


@dataclass(frozen=True)
class EntryView:
    """An entry with its charts."""

    entry: Entry
    trends: Trends
    availability: Availability
    sparklines: Sparklines
    folder: str  # where its files go, below the target's folder


def entry_views(content: TargetContent, language: Language) -> list[EntryView]:
    views = []
    for number, (entry, trend_data, availability) in enumerate(content.entries):
        trends = trends_of(entry, trend_data, language)
        opening = trends.opening
        sparklines = Sparklines(
            language.dates(opening.start, opening.end),
            {metric: sparkline(opening.charts[metric], entry.side) for metric in HEADLINE_METRICS},
        )
        folder = f"from/{entry.vantage}/" if number else ""
        views.append(EntryView(entry, trends, availability, sparklines, folder))
    return views


def render_target(
    content: TargetContent, views: list[EntryView], cited: SnapshotRef | None, out: Renderer
) -> None:
    target = content.target
    home = f"targets/{target.id}/"
    # A publisher's templates may use the earlier name `subject`.
    common = {"target": target, "subject": target, "simulated": target.simulated}
    for view in views:
        entry, folder = view.entry, home + view.folder
        for chart in view.trends.charts:
            out.add(f"{folder}charts/{chart.name}.csv", data_files.chart_csv(chart, entry))
            out.page(f"{folder}charts/{chart.name}.svg", "chart.svg", chart=chart, detail=view)
        table = data_files.availability_csv(view.availability, entry)
        out.add(f"{folder}charts/availability.csv", table)
        for metric in HEADLINE_METRICS:
            out.page(f"{folder}badges/{metric}.svg", "badge.svg", entry=entry, metric=metric)
        out.page(f"{folder}card.html", "card.html", detail=view, **common)
    for sweep in content.sweeps:
        out.add(home + sweep.table_path, data_files.sweep_csv(sweep.result))
    out.page(
        target.path,
        "target.html",
        details=views,
        swept=content.sweeps,
        curves={sweep.key: curves_of(sweep, out.language) for sweep in content.sweeps},
        excluded_sweeps=[(target, run) for run in content.excluded_sweeps],
        snapshot=cited,
        **common,
    )
