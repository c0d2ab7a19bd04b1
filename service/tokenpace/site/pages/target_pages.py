"""A target's page, with the charts, badges and card that can be used elsewhere."""

from dataclasses import dataclass

from tokenpace.history.drift.series import FoundShift
from tokenpace.history.notes import Note
from tokenpace.history.queries import Queries
from tokenpace.metrics import HEADLINE_METRICS, MetricName
from tokenpace.site.availability import Availability, availability_of
from tokenpace.site.charts.geometry import Trace, sparkline
from tokenpace.site.charts.trends import Trends, trends_of
from tokenpace.site.entries import Entry
from tokenpace.site.pages import data_files
from tokenpace.site.renderer import Renderer
from tokenpace.site.sweeps import SweepView
from tokenpace.site.targets import PublicTarget
from tokenpace.site.text.language import Language
from tokenpace.snapshots.formats import SnapshotRef


@dataclass(frozen=True)
class Sparklines:
    dates: str
    traces: dict[MetricName, Trace | None]


@dataclass(frozen=True)
class Detail:
    entry: Entry
    trends: Trends
    availability: Availability
    sparklines: Sparklines
    folder: str  # of its files, below the target's own


def details_of(
    entries: list[Entry],
    queries: Queries,
    notes: list[Note],
    shifts: list[FoundShift],
    language: Language,
) -> list[Detail]:
    return [
        _detail(
            e,
            trends_of(e, queries, notes, shifts, language),
            queries,
            language,
            first=e is entries[0],
        )
        for e in entries
    ]


def render_target(
    subject: PublicTarget,
    details: list[Detail],
    swept: list[SweepView],
    cited: SnapshotRef | None,
    out: Renderer,
) -> None:
    home, common = f"targets/{subject.id}/", {"subject": subject, "simulated": subject.simulated}
    for detail in details:
        entry, folder = detail.entry, home + detail.folder
        for chart in detail.trends.charts:
            out.add(f"{folder}charts/{chart.name}.csv", data_files.chart_csv(chart, entry))
            out.page(f"{folder}charts/{chart.name}.svg", "chart.svg", chart=chart, detail=detail)
        table = data_files.availability_csv(detail.availability, entry)
        out.add(f"{folder}charts/availability.csv", table)
        for metric in HEADLINE_METRICS:
            out.page(f"{folder}badges/{metric}.svg", "badge.svg", entry=entry, metric=metric)
        out.page(f"{folder}card.html", "card.html", detail=detail, **common)
    for one in swept:
        out.add(home + one.table_path, data_files.sweep_csv(one))
    out.page(subject.path, "target.html", details=details, swept=swept, snapshot=cited, **common)


def _detail(
    entry: Entry, trends: Trends, queries: Queries, language: Language, *, first: bool
) -> Detail:
    opening = trends.opening
    sparklines = Sparklines(
        language.dates(opening.start, opening.end),
        {metric: sparkline(opening.charts[metric], entry.side) for metric in HEADLINE_METRICS},
    )
    folder = "" if first else f"from/{entry.vantage}/"
    return Detail(entry, trends, availability_of(entry, queries), sparklines, folder)
