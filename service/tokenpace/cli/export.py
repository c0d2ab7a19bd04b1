"""`tokenpace export`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from tokenpace import api
from tokenpace.cli.options import DEFAULT_CONFIG, ConfigFile, Targets, open_project


def export(
    config_file: ConfigFile = DEFAULT_CONFIG,
    file_format: Annotated[
        Literal["csv", "jsonl", "parquet"] | None,
        typer.Option("--format", help="By default the suffix of --out decides, or else csv."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The file to write. By default standard output."),
    ] = None,
    targets: Targets = None,
    warmups: Annotated[bool, typer.Option("--warmups", help="Include warm-up requests.")] = False,
) -> None:
    """Write out the history, with one row per request."""
    project = open_project(config_file)
    if file_format == "parquet" and not out and sys.stdout.isatty():
        raise api.UsageError("Parquet is binary. Pass --out FILE.")
    report = project.export(
        out or sys.stdout.buffer, format=file_format, target=targets, warmups=warmups
    )
    if out:
        print(f"Wrote {report.rows:,} rows to {out}", file=sys.stderr)
