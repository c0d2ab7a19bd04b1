"""`tokenpace compare`."""

from datetime import time
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from tokenpace.cli.options import (
    DEFAULT_CONFIG,
    AsJson,
    AsOf,
    ConfigFile,
    Threshold,
    moment,
    open_config,
    print_json,
    threshold_of,
)
from tokenpace.text import printable

if TYPE_CHECKING:
    from tokenpace.history.drift.comparison import ComparedSeries, Comparison


def compare(
    a: Annotated[
        str,
        typer.Argument(
            help="The baseline: TARGET, TARGET@PERIOD, PERIOD or a run's id. "
            "A period is like 2026-Q3, 2026-07 or 2026-07-01..2026-07-14."
        ),
    ],
    b: Annotated[str, typer.Argument(help="What is compared with it.")],
    config_file: ConfigFile = DEFAULT_CONFIG,
    target: Annotated[str | None, Option(metavar="ID", help="For a bare period.")] = None,
    workload: Annotated[str | None, Option(metavar="ID", help="By default the usual.")] = None,
    vantage: Annotated[str | None, Option(metavar="ID", help="By default this one.")] = None,
    threshold: Threshold = None,
    as_of: AsOf = None,
    as_json: AsJson = False,
) -> None:
    """Set two targets, runs or periods side by side."""
    from tokenpace.history.database import open_history
    from tokenpace.history.drift import comparison as comparing
    from tokenpace.history.drift.selection import Selector
    from tokenpace.history.queries import Queries

    config = open_config(config_file)
    limit = threshold_of(config, threshold)
    with open_history(config.data_dir) as database:
        queries = Queries(database, moment(as_of, "--as-of", bare_date_at=time.max))
        selector = Selector(config, queries, queries.all_series())
        one, two = (
            comparing.ComparedSeries(t, selector.select(t, target, workload, vantage))
            for t in (a, b)
        )
        result = comparing.compare(one, two, limit)
    if as_json:
        print_json(_document(result, limit))
    else:
        _print(result)


def _document(result: "Comparison", threshold: float) -> dict[str, Any]:
    from tokenpace.metrics import column
    from tokenpace.site.text.drift_words import warnings
    from tokenpace.site.text.language import Language

    figures = [
        {
            "metric": column(figure.side, figure.metric),
            "side": figure.side,
            **{
                key: {"p50": figure.p50s[n], "n": figure.counts[n], "caveats": figure.caveats[n]}
                for n, key in enumerate("ab")
            },
            **vars(figure.change),
        }
        for figure in result.figures
    ]
    return {
        "a": _party(result.baseline),
        "b": _party(result.other),
        "threshold": threshold,
        "figures": figures,
        "differences": [{"what": what, "a": a, "b": b} for what, a, b in result.differences],
        "warnings": list(warnings(result, Language("en"))),
    }


def _party(party: "ComparedSeries") -> dict[str, Any]:
    from tokenpace.analysis.published import iso

    return {
        **vars(party.series.line),
        "method": party.series.method.hash,
        "first_run": iso(party.totals["first"]),
        "last_run": iso(party.totals["last"]),
        "runs": party.totals["runs"],
        "attempts": party.totals["attempts"],
        "error_rate": party.error_rate,
        "deployment": party.facts,
    }


def _print(result: "Comparison") -> None:
    from tokenpace.cli.tables import change_cells, plain_console, plain_table
    from tokenpace.site.text.drift_words import warnings
    from tokenpace.site.text.language import Language

    console, words = plain_console(), Language("en")
    for letter, party in (("A", result.baseline), ("B", result.other)):
        line, totals = party.series.line, party.totals
        parts = [
            f"{line.target}, {line.workload} ({line.origin})",
            words("figure.runs", n=totals["runs"]),
        ]
        parts.append(words.dates(totals["first"], totals["last"]))
        parts += [] if party.error_rate is None else [f"{words.percent(party.error_rate)} errors"]
        parts += [f"{name} = {value}" for name, value in party.facts.items()]
        console.print(printable(f"{letter}: {', '.join(parts)}"))
    table = plain_table("p50", "A", "B", "Change", "95% interval", "Verdict")
    for figure in result.figures:
        p50s = [words.figure(figure.metric, p50) if p50 else "none" for p50 in figure.p50s]
        name = f"{figure.side} {words(f'badge.{figure.metric}')}"
        table.add_row(name, *p50s, *change_cells(figure.change, words))
    console.print("", table, "", sep="")
    for basis in dict.fromkeys(
        f.change.basis for f in result.figures if f.change.change is not None
    ):
        console.print(words(f"basis.{basis or 'none'}"), style="dim")
    for letter, n in (("A", 0), ("B", 1)):
        for caveat in dict.fromkeys(c for f in result.figures if f.p50s[n] for c in f.caveats[n]):
            side = ", server TTFT" * caveat.startswith("queue")
            console.print(f"{letter}{side}: {words(f'caveat.{caveat}')}.", style="dim")
    for warning in warnings(result, words):
        console.print(printable(f"Warning: {warning}"), style="yellow")
