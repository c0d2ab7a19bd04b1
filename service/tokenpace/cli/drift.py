"""`tokenpace drift`."""

from collections.abc import Iterator
from datetime import time, timedelta
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from tokenpace.cli.options import (
    DEFAULT_CONFIG,
    AsJson,
    AsOf,
    ConfigFile,
    Targets,
    Threshold,
    known_targets,
    moment,
    open_config,
    print_json,
    threshold_of,
)
from tokenpace.errors import TokenpaceError, UsageError

if TYPE_CHECKING:
    from tokenpace.history.drift.series import Drift, FoundShift, QuarterFigure, QuarterResult
    from tokenpace.history.queries import Series

_SHOWN_QUARTERS = 4
_IN_USE = timedelta(days=100)  # behind the latest run, so that a quarterly schedule still counts


def drift(
    config_file: ConfigFile = DEFAULT_CONFIG,
    targets: Targets = None,
    workload: Annotated[str | None, Option(metavar="ID", help="Only this workload.")] = None,
    quarter: Annotated[str | None, Option(metavar="2026-Q3", help="Only this quarter.")] = None,
    threshold: Threshold = None,
    fail_on: Annotated[
        Literal["worse"] | None, Option(help="Exit with 1 if a latest quarter has this verdict.")
    ] = None,
    as_of: AsOf = None,
    as_json: AsJson = False,
) -> None:
    """Show how each quarter differs from the one before, and when figures shifted."""
    from tokenpace.config.fields import unknown
    from tokenpace.history.database import open_history
    from tokenpace.history.drift.quarters import quarter_named, quarter_of
    from tokenpace.history.drift.series import Drift, drift_of
    from tokenpace.history.queries import Queries
    from tokenpace.metrics import SIDES

    config = open_config(config_file)
    limit, only = threshold_of(config, threshold), quarter_named(quarter or "")
    if quarter and not only:
        raise UsageError("--quarter: write it like 2026-Q3.")
    chosen = known_targets(config, targets)
    with open_history(config.data_dir) as database:
        queries = Queries(database, moment(as_of, "--as-of", bare_date_at=time.max))
        everything = [s for s in queries.all_series() if not chosen or s.line.target in chosen]
        if workload and workload not in (known := sorted({s.line.workload for s in everything})):
            raise UsageError(f"--workload: {unknown('workload', workload, known)}")
        drifts = [
            drift_of(
                queries,
                one,
                [s for s in everything if s.line.target == one.line.target],
                SIDES,
                limit,
            )
            for one in sorted(everything, key=lambda s: (s.line.target, s.line.workload, s.first))
            if workload in (None, one.line.workload)
        ]
    if only:
        drifts = [
            Drift(
                one.series,
                [result for result in one.quarters if result.quarter == only],
                [found for found in one.shifts if quarter_of(found.time) == only],
            )
            for one in drifts
        ]
    if as_json:
        shifts = [_shift(found) for one in drifts for found in one.shifts]
        rows = [_row(r, figure) for one in drifts for r in one.quarters for figure in r.figures]
        print_json({"threshold": limit, "shifts": shifts, "quarters": rows})
    else:
        _print([one for one in drifts if one.quarters], limit)
    retired = {name for name, target in config.targets.items() if target.retired} - set(chosen)
    if fail_on and (worse := list(_worse(drifts, retired))):
        raise TokenpaceError(f"Worse by {100 * limit:g}% or more: {'; '.join(worse)}.")


def _worse(drifts: list["Drift"], retired: set[str]) -> Iterator[str]:
    """Of the series still in use, the latest quarter. One just begun yields to the one before."""
    from tokenpace.metrics import column

    by_age = sorted((one for one in drifts if one.quarters), key=lambda one: one.series.last)
    for one in {one.series.line: one for one in by_age}.values():
        if one.series.line.target in retired or one.series.last < by_age[-1].series.last - _IN_USE:
            continue
        latest, before = one.quarters[-1], one.quarters[-2:][0]
        for now, earlier in zip(latest.figures, before.figures, strict=True):
            unsure = latest.partial and now.change.verdict == "inconclusive"
            result, figure = (before, earlier) if unsure else (latest, now)
            if figure.change.verdict == "worse":
                name = column(figure.side, figure.metric)
                yield f"{one.series.line.target} {name} in {result.quarter}"


def _about(series: "Series") -> dict[str, Any]:
    return {**vars(series.line), "method": series.method.hash}


def _shift(found: "FoundShift") -> dict[str, Any]:
    from tokenpace.metrics import column

    renamed = {key: {"before": old, "after": new} for key, (old, new) in found.renamed.items()}
    return {
        **_about(found.series),
        "metric": column(found.side, found.metric),
        "side": found.side,
        "date": f"{found.time:%Y-%m-%d}",
        "change": found.shift.change,
        "verdict": "better" if found.is_better else "worse",
        "before": found.shift.before,
        "after": found.shift.after,
        **dict.fromkeys(("model", "fingerprint")) | renamed,
    }


def _row(result: "QuarterResult", figure: "QuarterFigure") -> dict[str, Any]:
    from tokenpace.metrics import column

    return {
        **_about(result.series),
        "metric": column(figure.side, figure.metric),
        "side": figure.side,
        "quarter": str(result.quarter),
        "partial": result.partial,
        "p50": figure.p50,
        **vars(figure.change),
        "baseline": figure.baseline and str(figure.baseline),
        "reason": figure.reason,
        "caveats": figure.caveats,
        "n": figure.n,
        "attempts": result.attempts,
        "runs": result.runs,
        "error_rate": result.error_rate,
    }


def _print(drifts: list["Drift"], threshold: float) -> None:
    from tokenpace.cli.tables import change_cells, plain_console, plain_table
    from tokenpace.site.text import drift_words
    from tokenpace.site.text.language import Language

    console, words = plain_console(), Language("en")
    for one in drifts:
        line, reasons = one.series.line, dict[str, None]()
        place = "" if line.vantage == "default" else f" from {line.vantage}"
        kind = f"{line.origin}, method {one.series.method.hash}"
        console.print(f"{line.target}, {line.workload}{place} ({kind})", style="bold")
        table = plain_table("", "p50", "Change", "95% interval", "Verdict")
        for result in one.quarters[-_SHOWN_QUARTERS:]:
            rate = result.error_rate
            errors = "" if rate is None else f"{words.percent(rate)} errors"
            table.add_row(f"{result.quarter}{' (partial)' * result.partial}", errors, style="bold")
            for figure in result.figures:
                p50 = words.figure(figure.metric, figure.p50) if figure.p50 else "withheld"
                what = f"  {figure.side} {words(f'badge.{figure.metric}')}"
                table.add_row(what, p50, *change_cells(figure.change, words))
                if figure.reason:
                    reasons[f"{result.quarter}: {words(f'reason.{figure.reason}')}"] = None
        console.print(table)
        for reason in reasons:
            console.print(reason, style="dim")
        for found in one.shifts:
            console.print(
                f"{found.time:%Y-%m-%d}  {drift_words.shift(found, words)}", soft_wrap=True
            )
        console.print("" if one.shifts else "No lasting shift was found.\n")
    if not drifts:
        console.print(
            "There are no runs to judge. `tokenpace run` and `tokenpace import` add some."
        )
        return
    console.print(f"The threshold is {words.percent(threshold)}.", style="dim")
    if any(len(one.quarters) > _SHOWN_QUARTERS for one in drifts):
        console.print("--quarter and --json show earlier quarters.", style="dim")
