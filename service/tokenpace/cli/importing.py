"""`tokenpace import`."""

import re
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Option

from tokenpace.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile, open_config, print_json
from tokenpace.errors import UsageError
from tokenpace.text import printable

if TYPE_CHECKING:
    from tokenpace.config.model import Config


def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", show_default=False)],
    config_file: ConfigFile = DEFAULT_CONFIG,
    target: Annotated[
        str | None, Option(metavar="ID", help="In place of what the file names.")
    ] = None,
    workload: Annotated[str | None, Option(metavar="ID", help="The same.")] = None,
    vantage: Annotated[str | None, Option(metavar="ID", help="The same.")] = None,
    date: Annotated[str | None, Option(metavar="TIME", help="For a file without one.")] = None,
    timezone: Annotated[str, Option(metavar="ZONE", help="Of times that name none.")] = "UTC",
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Option(help="For dates like 01/02/2026.")
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, Option(help="For numbers like 1.234.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add results from llmperf, the SambaNova kit, CSV or tokenpace to the history."""
    from tokenpace.analysis.published import iso
    from tokenpace.history.importers.importer import import_files
    from tokenpace.history.importers.options import ImportContext, Options
    from tokenpace.records import ID_PATTERN

    config = open_config(config_file)
    for flag, name in {"target": target, "workload": workload, "vantage": vantage}.items():
        if name is not None and not re.fullmatch(ID_PATTERN, name):
            raise UsageError(f"--{flag}: an id has lower-case letters, digits, '-', '_' and '.'.")
    options = Options(target, workload, vantage, date, _zone(timezone), date_order, decimal)
    intake = ImportContext(config, options)
    result = import_files(files, intake)

    remarks = list(dict.fromkeys(intake.remarks))
    remarks += _fates(config, {one["target"] for one in result.series} - config.targets.keys())
    if same_time := sum(one.pop("at_stored_times", 0) for one in result.series):
        remarks.append(
            f"{same_time:,} new row(s) have the time of a stored row and other figures. If they "
            "are the same requests, they now count twice: undo the earlier import."
        )
    if any(one["last"] > datetime.now(UTC) for one in result.series):
        remarks.append("Some rows lie in the future, and count only once their time has come.")
    added, skipped = sum(one["rows"] for one in result.series), dict(+intake.skipped)
    if as_json:
        series = [one | {key: iso(one[key]) for key in ("first", "last")} for one in result.series]
        counts = {"added": added, "known": result.known, "skipped": skipped}
        print_json({**counts, "series": series, "notes": remarks})
        return
    for one in result.series:
        dates = f"{one['first']:%Y-%m-%d} to {one['last']:%Y-%m-%d}"
        print(
            f"{one['target']}, {one['workload']} ({one['origin']}): {one['rows']:,} row(s), {dates}"
        )
    left_out = {"already in the history": result.known, **skipped}
    print(
        f"Imported {added:,} rows{''.join(f'; {n:,} {why}' for why, n in left_out.items() if n)}."
    )
    for remark in remarks:
        print(printable(remark))


def _fates(config: "Config", unconfigured: set[str]) -> list[str]:
    from tokenpace.history.database import open_history
    from tokenpace.history.queries import END_OF_TIME, Queries
    from tokenpace.site.targets import public_targets

    if not unconfigured:
        return []
    with open_history(config.data_dir) as database:
        ever = Queries(database, END_OF_TIME)
        public = {subject.id for subject in public_targets(config, ever)}
    fates = {True: "gets a public page, as retired", False: "stays off the site"}
    return [f"{n} is not in the config, so it {fates[n in public]}." for n in sorted(unconfigured)]


def _zone(name: str) -> tzinfo:
    from zoneinfo import ZoneInfo

    from tokenpace.config.schedules import known_zone

    try:
        return UTC if name == "UTC" else ZoneInfo(known_zone(name))
    except ValueError as error:
        raise UsageError(f"--timezone: {error}") from None
