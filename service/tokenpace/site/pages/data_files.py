"""The site's data for programs: latest.json, CSV files and the schema.org record."""

import csv
import io
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from tokenpace.analysis.figures import FORMULA_VERSION
from tokenpace.analysis.published import Json, figure_json, headline_json, iso, rounded
from tokenpace.analysis.sweeps import level_json
from tokenpace.config.site import SiteConfig
from tokenpace.metrics import HEADLINE_METRICS
from tokenpace.site.availability import Availability
from tokenpace.site.boards import Board, Standing
from tokenpace.site.charts.geometry import Chart
from tokenpace.site.entries import Entry, WindowResult
from tokenpace.site.sweeps import SweepView
from tokenpace.site.targets import PublicTarget
from tokenpace.text import FORMULA_START

SCHEMA_VERSION = 1


def latest_json(
    site: SiteConfig, boards: list[Board], waiting: list[PublicTarget], sweeps: list[SweepView]
) -> Json:
    entries = [entry for board in boards for entry in board.entries]
    return {
        "schema": SCHEMA_VERSION,
        "formula": FORMULA_VERSION,
        "title": site.title,
        "mode": site.mode,
        "simulated": any(one.subject.simulated for one in entries)
        or any(one.subject.simulated for one in sweeps),
        "measured_at": iso(max((entry.series.last for entry in entries), default=None)),
        "next_due": iso(min((entry.due for entry in entries if entry.due), default=None)),
        "window_seconds": site.window,
        "targets": [_entry(s, board, site) for board in boards for s in _standings(board, site)],
        "unmeasured": [subject.id for subject in waiting],
        "sweeps": [one.result for one in sweeps],
    }


def _standings(board: Board, site: SiteConfig) -> list[Standing]:
    order = [entry.subject.id for entry in board.entries]
    if site.mode == "leaderboard":
        return board.standings
    return sorted(board.standings, key=lambda standing: order.index(standing.entry.subject.id))


def _entry(standing: Standing, board: Board, site: SiteConfig) -> Json:
    entry, ranked = standing.entry, site.mode == "leaderboard"
    subject, price, short = entry.subject, entry.subject.declared.price, entry.up_to
    in_group = [s.ranks for s in board.groups.get(subject.group, []) if s.entry is entry]
    return {
        "id": subject.id,
        "name": subject.name,
        "provider": subject.provider,
        "model": entry.series.latest.setup.model,
        "group": subject.group,
        "page": subject.path,
        "vantage": entry.vantage,
        "side": entry.side,
        "stale": entry.behind,
        "overdue_at": iso(entry.overdue_at),
        "headline": {metric: figure_json(entry.figure(metric)) for metric in HEADLINE_METRICS},
        **_reading(entry.reading),
        "up_to_tps": short and rounded(short.headline.figures[entry.side, "output_tps"].p50),
        "ranks": standing.ranks if ranked else None,
        "group_ranks": in_group[0] if ranked and in_group else None,
        "provisional": standing.provisional if ranked else None,
        "price": price and price.model_dump(mode="json"),
        "cost_per_request": standing.cost and round(standing.cost, 10),
        "other_workloads": [_reading(reading) for reading in entry.others],
    }


def _reading(reading: WindowResult) -> Json:
    run = reading.series.latest
    return {
        "workload": run.workload,
        "origin": run.origin,
        "method": run.method.described(),
        "window": {"start": iso(reading.window_start), "end": iso(reading.window_end)},
        "excluded_runs": reading.excluded_runs,
        **headline_json(reading.headline),
        "load": reading.series.level and level_json(reading.series.level),
    }


def latest_csv(latest: Json) -> str:
    about = ["id", "name", "provider", "vantage", "workload", "origin", "side", "measured_at"]
    parts = ["p50", "low", "high", "n", "withheld"]
    header = ["target", *about[1:], "stale", "method", "attempts", "metric", *parts]
    rows = (
        [
            *(re.sub(FORMULA_START, r"'\g<0>", target[key]) for key in about),
            *(str(target["stale"]).lower(), target["method"]["hash"], target["attempts"]),
            *(metric, *(figure[part] for part in parts)),
        ]
        for target in latest["targets"]
        for metric, figure in target["headline"].items()
    )
    return _csv(header, rows)


def chart_csv(chart: Chart, entry: Entry) -> str:
    by_hour = bool(chart.slots) and "hour" in chart.slots[0].row
    when = ["hour_utc"] if by_hour else ["first_run", "last_run"]
    header = [*when, "target", "workload", "vantage", "method", "origin", "side", "metric"]
    run, rows = entry.series.latest, []
    current: Json = {"method": run.method.hash, "origin": run.origin}
    for number, slot in enumerate(chart.slots):
        row = current | slot.row
        times = [row["hour"]] if by_hour else [_iso_epoch(row["first"]), _iso_epoch(row["last"])]
        about = [*times, run.target, run.workload, run.vantage, row["method"], row["origin"]]
        for trace in chart.traces:
            s = trace.spreads[number]
            values = (rounded(s.p50), rounded(s.low), rounded(s.high), s.n) if s else (None,) * 4
            rows.append([*about, trace.side, chart.metric, *values, row["attempts"]])
    return _csv([*header, "p50", "p25", "p75", "n", "attempts"], rows)


def sweep_csv(swept: SweepView) -> str:
    result, levels = swept.result, swept.result["levels"]
    about = ["target", "workload", "vantage", "origin", "time"]
    columns = [name for name, value in levels[0].items() if not isinstance(value, dict | list)]
    rows = ([*map(result.get, about), *map(level.get, columns)] for level in levels)
    return _csv([*about, *columns], rows)


def availability_csv(availability: Availability, entry: Entry) -> str:
    run = entry.series.latest
    about = [run.target, run.workload, run.vantage, run.origin]
    rows = ([day.day.isoformat(), *about, day.ok, day.attempts] for day in availability.measured)
    return _csv(["day", "target", "workload", "vantage", "origin", "ok", "attempts"], rows)


def dataset(site: SiteConfig, description: str, boards: list[Board], names: list[str]) -> Json:
    series = [s for board in boards for entry in board.entries for s in entry.subject.series]
    first, last = min(s.first for s in series), max(s.last for s in series)
    base = f"{site.url.rstrip('/')}/" if site.url else ""
    record = {
        "@context": "https://schema.org",
        "@type": "Dataset",
        "name": site.title,
        "description": description,
        "url": base and f"{base}index.html",
        "license": site.license,
        "creator": site.publisher and {"@type": "Organization", "name": site.publisher},
        "inLanguage": site.language,
        "dateModified": iso(last),
        "temporalCoverage": f"{iso(first)}/{iso(last)}",
        "variableMeasured": names,
        "distribution": [
            {"@type": "DataDownload", "encodingFormat": kind, "contentUrl": f"{base}data/{name}"}
            for kind, name in (("application/json", "latest.json"), ("text/csv", "latest.csv"))
        ],
    }
    return {key: value for key, value in record.items() if value}


@lru_cache(4_096)  # each chart of a range has the same times
def _iso_epoch(seconds: float) -> str:
    return datetime.fromtimestamp(int(seconds), UTC).isoformat().replace("+00:00", "Z")


def _csv(header: list[str], rows: Iterable[list[Any]]) -> str:
    """Ids and numbers are safe as they are. The caller guards free text."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(rows)
    return text.getvalue()
