"""`tokenpace import`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

from tokenpace import api
from tokenpace.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile, finish, open_project
from tokenpace.text import printable


def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", show_default=False)],
    config_file: ConfigFile = DEFAULT_CONFIG,
    target: Annotated[
        str | None, Option(metavar="ID", help="Use this target, whatever the file names.")
    ] = None,
    workload: Annotated[
        str | None, Option(metavar="ID", help="Use this workload, whatever the file names.")
    ] = None,
    vantage: Annotated[
        str | None, Option(metavar="ID", help="Use this vantage point, whatever the file names.")
    ] = None,
    date: Annotated[
        str | None, Option(metavar="TIME", help="When it was measured, if the file has no date.")
    ] = None,
    timezone: Annotated[
        str, Option(metavar="ZONE", help="The time zone of times that name none.")
    ] = "UTC",
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Option(help="How to read dates like 01/02/2026.")
    ] = None,
    decimal: Annotated[
        Literal["point", "comma"] | None, Option(help="The decimal mark, for numbers like 1.234.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add results from llmperf, the SambaNova kit, CSV or tokenpace to the history."""
    report = open_project(config_file).import_files(
        files,
        target=target,
        workload=workload,
        vantage=vantage,
        date=date,
        timezone=timezone,
        date_order=date_order,
        decimal=decimal,
    )
    finish(report, _print_import, as_json=as_json)


def _print_import(report: "api.ImportReport") -> None:
    document = report.to_dict()
    for series in document["series"]:
        name = "{target}, {workload} ({origin})".format(**series)
        dates = " to ".join(series[key].partition("T")[0] for key in ("first", "last"))
        print(f"{name}: {series['rows']:,} row(s), {dates}")
    left_out = {"already in the history": report.known, **document["skipped"]}
    reasons = "".join(f"; {count:,} {reason}" for reason, count in left_out.items() if count)
    print(f"Imported {report.added:,} rows{reasons}.")
    for note in document["notes"]:
        print(printable(note))
