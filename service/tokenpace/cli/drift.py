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
from tokenpace.metrics import METRICS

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
    from tokenpace.cli.tables import change_cells, plain_console, plain_table
    from tokenpace.cli.wording import english
    from tokenpace.site.text import drift_words

    console, words = plain_console(), english()
    drifts = [one for one in report._drifts if one.quarters]
    for one in drifts:
        key, reasons = one.series.trend, dict[str, None]()
        vantage = "" if key.vantage == "default" else f" from {key.vantage}"
        kind = f"{key.origin}, method {one.series.method.hash}"
        console.print(f"{key.target}, {key.workload}{vantage} ({kind})", style="bold")
        table = plain_table("", "p50", "Change", "95% interval", "Verdict")
        for result in one.quarters[-_SHOWN_QUARTERS:]:
            rate = result.error_rate
            errors = "" if rate is None else f"{words.percent(rate)} errors"
            table.add_row(f"{result.quarter}{' (partial)' * result.partial}", errors, style="bold")
            for figure in result.figures:
                p50 = words.figure(figure.metric, figure.p50) if figure.p50 else "withheld"
                name = f"  {figure.side} {METRICS[figure.metric].short_label}"
                table.add_row(name, p50, *change_cells(figure.change, words))
                if figure.reason:
                    reasons[f"{result.quarter}: {words(f'reason.{figure.reason}')}"] = None
        console.print(table)
        for reason in reasons:
            console.print(reason, style="dim")
        for shift in one.shifts:
            console.print(
                f"{shift.time:%Y-%m-%d}  {drift_words.shift(shift, words)}", soft_wrap=True
            )
        console.print("" if one.shifts else "No lasting shift was found.\n")
    if not drifts:
        console.print(
            "There are no runs to analyse. `tokenpace run` and `tokenpace import` add some."
        )
        return
    console.print(f"The threshold is {words.percent(report.to_dict()['threshold'])}.", style="dim")
    if any(len(one.quarters) > _SHOWN_QUARTERS for one in drifts):
        console.print("--quarter and --json show earlier quarters.", style="dim")
