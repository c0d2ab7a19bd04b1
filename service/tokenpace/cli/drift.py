"""`tokenpace drift`."""

from typing import Annotated, Literal

from typer import Option

from tokenpace import api
from tokenpace.cli.options import (
    DEFAULT_CONFIG,
    AsJson,
    AsOf,
    ConfigFile,
    Targets,
    Threshold,
    finish,
    open_project,
)
from tokenpace.text import printable

_SHOWN_QUARTERS = 4


def drift(
    config_file: ConfigFile = DEFAULT_CONFIG,
    targets: Targets = None,
    workload: Annotated[str | None, Option(metavar="ID", help="Only this workload.")] = None,
    quarter: Annotated[str | None, Option(metavar="2026-Q3", help="Only this quarter.")] = None,
    threshold: Threshold = None,
    fail_on: Annotated[
        Literal["worse"] | None,
        Option(help="Exit with 1 if the latest quarter of any series has this verdict."),
    ] = None,
    as_of: AsOf = None,
    as_json: AsJson = False,
) -> None:
    """Show how each quarter differs from the one before, and when figures shifted."""
    report = open_project(config_file).drift(
        target=targets,
        workload=workload,
        quarter=quarter,
        threshold=threshold,
        fail_on=fail_on,
        as_of=as_of,
    )
    finish(report, _print_drift, as_json=as_json)


def _print_drift(report: "api.DriftReport") -> None:
    from tokenpace.cli.tables import plain_console, plain_table
    from tokenpace.cli.wording import english
    from tokenpace.site.text import drift_words

    console, words = plain_console(), english()
    drifts = [one for one in report._drifts if one.quarters]
    for one in drifts:
        key, shown = one.series.trend, one.quarters[-_SHOWN_QUARTERS:]
        vantage = "" if key.vantage == "default" else f" from {key.vantage}"
        kind = f"{key.origin}, method {one.series.method.hash}"
        console.print(f"{key.target}, {key.workload}{vantage} ({kind})", style="bold")
        table = plain_table("", "p50 or rate", "Change", "95% interval", "Verdict")
        for result in shown:
            table.add_row(f"{result.quarter}{' (partial)' * result.partial}", style="bold")
            for figure in result.figures:
                table.add_row(
                    f"  {drift_words.row_name(figure.side, figure.metric)}",
                    drift_words.value_cell(figure.metric, figure.own, words),
                    *drift_words.change_cells(figure.metric, figure.change, words),
                )
        console.print(table)
        for result in shown:
            for note in drift_words.notes(result.figures, words):
                console.print(f"{result.quarter}: {note}", style="dim")
            if notice := drift_words.model_notice(result.figures, words):
                console.print(printable(f"{result.quarter}: {notice}"), style="yellow")
        for found in one.shifts:
            doubt = "" if found.shift.confirmed else " It is not confirmed yet."
            text = f"{found.time:%Y-%m-%d}  {drift_words.shift(found, words)}{doubt}"
            console.print(printable(text), soft_wrap=True)
        console.print("" if one.shifts else "No lasting shift was found.\n")
    if not drifts:
        console.print(
            "There are no runs to analyse. `tokenpace run` and `tokenpace import` add some."
        )
        return
    change, errors = (report.to_dict()[key] for key in ("threshold", "error_threshold"))
    points = drift_words.points(errors, words)
    console.print(
        f"The threshold is {words.percent(change)}, and {points} for the error rate.", style="dim"
    )
    if any(len(one.quarters) > _SHOWN_QUARTERS for one in drifts):
        console.print("--quarter and --json show earlier quarters.", style="dim")
