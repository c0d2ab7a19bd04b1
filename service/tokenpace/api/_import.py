"""`Project.import_files`."""

import os
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import get_args
from zoneinfo import ZoneInfo

from tokenpace.analysis.json_values import iso
from tokenpace.api._arguments import FilePath, Time, invalid, require_choice, time_text
from tokenpace.api._reports import ImportReport
from tokenpace.config.model import Config
from tokenpace.config.schedules import known_zone
from tokenpace.errors import UsageError
from tokenpace.history.database import open_history
from tokenpace.history.importers import importer
from tokenpace.history.importers.options import Decimal, ImportContext, Options
from tokenpace.history.queries import END_OF_TIME, Queries
from tokenpace.records import ID_PATTERN
from tokenpace.times import DateOrder


def import_options(
    target: str | None,
    workload: str | None,
    vantage: str | None,
    date: Time | None,
    timezone: str | tzinfo,
    date_order: DateOrder | None,
    decimal: Decimal | None,
) -> Options:
    for keyword, name in {"target": target, "workload": workload, "vantage": vantage}.items():
        if name is not None and not (isinstance(name, str) and re.fullmatch(ID_PATTERN, name)):
            raise invalid(
                keyword, "an id has up to 64 lower-case letters, digits, '-', '_' and '.'."
            )
    require_choice("date_order", date_order, get_args(DateOrder))
    require_choice("decimal", decimal, get_args(Decimal))
    date_text = None if date is None else time_text(date)
    return Options(target, workload, vantage, date_text, _zone(timezone), date_order, decimal)


def import_files(
    config: Config, files: FilePath | Iterable[FilePath], options: Options
) -> ImportReport:
    paths = [Path(files)] if isinstance(files, str | os.PathLike) else [Path(f) for f in files]
    if not paths:
        raise UsageError("There is no file to import. Name at least one.")
    context = ImportContext(config, options)
    result = importer.import_files(paths, context)

    notes = list(dict.fromkeys(context.notes))
    notes += _visibility_notes(config, {row["target"] for row in result.series})
    if same_time := sum(row.pop("at_stored_times", 0) for row in result.series):
        notes.append(
            f"{same_time:,} new row(s) have the time of a stored row, but different figures. If "
            "they are the same requests, they now count twice: undo the earlier import."
        )
    if any(row["last"] > datetime.now(UTC) for row in result.series):
        notes.append("Some rows are dated in the future. They count only from that date on.")
    added = sum(row["rows"] for row in result.series)
    document = {
        "added": added,
        "known": result.known,
        "skipped": {reason: count for reason, count in context.skipped.items() if count > 0},
        "series": [
            row | {key: iso(row[key]) for key in ("first", "last")} for row in result.series
        ],
        "notes": notes,
    }
    return ImportReport(added=added, known=result.known, _document=document)


def _visibility_notes(config: Config, targets: set[str]) -> Iterator[str]:
    """Says whether each imported target that is not in the config will be public."""
    if not (unconfigured := targets - config.targets.keys()):
        return
    from tokenpace.site.targets import public_targets

    with open_history(config.data_dir) as database:
        public = {target.id for target in public_targets(config, Queries(database, END_OF_TIME))}
    for name in sorted(unconfigured):
        effect = "gets a public page, as retired" if name in public else "stays off the site"
        yield f"{name} is not in the config, so it {effect}."


def _zone(timezone: str | tzinfo) -> tzinfo:
    if isinstance(timezone, tzinfo):
        return timezone
    try:
        return UTC if timezone == "UTC" else ZoneInfo(known_zone(timezone))
    except ValueError as error:
        raise invalid("timezone", error) from None
