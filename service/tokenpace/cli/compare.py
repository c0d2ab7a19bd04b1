"""`tokenpace compare`."""

from typing import Annotated

import typer
from typer import Option

from tokenpace import api
from tokenpace.cli.options import (
    DEFAULT_CONFIG,
    AsJson,
    AsOf,
    ConfigFile,
    Threshold,
    finish,
    open_project,
)
from tokenpace.text import printable


def compare(
    a: Annotated[
        str,
        typer.Argument(
            help="The baseline: TARGET, TARGET@PERIOD, PERIOD or a run's id. "
            "A period is like 2026-Q3, 2026-07 or 2026-07-01..2026-07-14."
        ),
    ],
    b: Annotated[str, typer.Argument(help="What to compare with the baseline, in the same form.")],
    config_file: ConfigFile = DEFAULT_CONFIG,
    target: Annotated[
        str | None, Option(metavar="ID", help="The target, for a period that names none.")
    ] = None,
    workload: Annotated[
        str | None, Option(metavar="ID", help="The workload. By default the headline's.")
    ] = None,
    vantage: Annotated[
        str | None, Option(metavar="ID", help="The vantage point. By default the config's.")
    ] = None,
    threshold: Threshold = None,
    as_of: AsOf = None,
    as_json: AsJson = False,
) -> None:
    """Compare two targets, runs or periods."""
    report = open_project(config_file).compare(
        a, b, target=target, workload=workload, vantage=vantage, threshold=threshold, as_of=as_of
    )
    finish(report, _print_comparison, as_json=as_json)


def _print_comparison(report: "api.CompareReport") -> None:
    from tokenpace.cli.tables import plain_console, plain_table
    from tokenpace.cli.wording import english
    from tokenpace.site.text import drift_words

    console, words, result = plain_console(), english(), report._comparison
    for letter, compared in (("A", result.baseline), ("B", result.other)):
        key, totals, error_rate = compared.series.trend, compared.totals, compared.error_rate
        parts = [
            f"{key.target}, {key.workload} ({key.origin})",
            words("figure.runs", n=totals["runs"]),
            words.dates(totals["first"], totals["last"]),
        ]
        parts += [] if error_rate is None else [f"{words.percent(error_rate)} errors"]
        parts += [f"{name} = {value}" for name, value in compared.facts.items()]
        console.print(printable(f"{letter}: {', '.join(parts)}"))
    table = plain_table("p50", "A", "B", "Change", "95% interval", "Verdict")
    for figure in result.figures:
        table.add_row(
            drift_words.row_name(figure.side, figure.metric),
            *(drift_words.value_cell(figure.metric, one, words) for one in figure.periods),
            *drift_words.change_cells(figure.metric, figure.change, words),
        )
    console.print("", table, "", sep="")
    for basis in dict.fromkeys(f.change.basis for f in result.figures if f.change.is_known):
        console.print(words(f"basis.{basis or 'none'}"), style="dim")
    for letter, n in (("A", 0), ("B", 1)):
        for caveat in dict.fromkeys(c for f in result.figures for c in f.periods[n].shown_caveats):
            side = ", server TTFT" * caveat.startswith("queue")
            console.print(f"{letter}{side}: {words(f'caveat.{caveat}')}.", style="dim")
    for warning in report.to_dict()["warnings"]:
        console.print(printable(f"Warning: {warning}"), style="yellow")
