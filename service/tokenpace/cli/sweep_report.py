"""Prints the progress and the report of `sweep`."""

from collections.abc import Iterator

from rich.table import Table

from tokenpace import api
from tokenpace.cli.measure_report import warnings_and_errors
from tokenpace.cli.tables import plain_console, plain_table
from tokenpace.cli.wording import (
    JsonObject,
    describe_dataset,
    describe_load,
    describe_prompts,
    describe_slo,
    describe_too_few,
    describe_verdict,
    number,
)


def level_line(summary: JsonObject) -> str:
    level = summary["load"]
    total = f"{number(level['total_tps'])} tok/s from all streams"
    return f"{describe_load(summary['method'])}: {total}, SLO {describe_verdict(level)}"


def print_sweep(report: "api.SweepReport") -> None:
    result = report.to_dict()
    console, runs = plain_console(), result["runs"]
    setup, method = runs[-1]["setup"], runs[-1]["method"]
    simulated = " (simulated)" if result["origin"] == "simulated" else ""
    console.print(f"{setup['model']} at {setup['base_url']}{simulated}", style="bold")
    console.print(f"{describe_prompts(method)}. Client-side. {describe_slo(result['slo'])}.")
    if use := runs[-1]["dataset"]:
        sums = {key: sum(run["dataset"][key] for run in runs) for key in ("sent", "repeats")}
        console.print(describe_dataset(use | sums, method))
    console.print()
    console.print(_table(result["levels"]))
    if not all(level["enough"] for level in result["levels"]):
        console.print("* Too few requests for this percentile, so it is unreliable.", style="dim")
    console.print()
    for line, style in _conclusion(result):
        console.print(line, style=style)
    latest = {
        text: (title, colour) for run in runs for title, text, colour in warnings_and_errors(run)
    }
    for text, (title, colour) in latest.items():
        console.print(f"\n{title}, at the last level where it happened", style=f"bold {colour}")
        console.print(text)
    console.print(f"\nThe run files are in {result['saved']}", style="dim")


def _table(levels: list[JsonObject]) -> Table:
    tail, by_rate = f"p{levels[0]['tail']:g}", levels[0]["by"] == "rate"
    figures = {
        **({"achieved_rate": "Rate\nachieved"} if by_rate else {}),
        "total_tps": "All streams\ntok/s",
        "per_user_tps": "One user\ntok/s",
        "ttft_p50_ms": "TTFT\np50 ms",
        "ttft_tail_ms": f"TTFT\n{tail} ms",
        "tpot_tail_ms": f"TPOT\n{tail} ms",
    }
    table = plain_table("Rate" if by_rate else "Streams", *figures.values(), "OK", "Failed", "SLO")
    for column in table.columns[:-1]:
        column.justify = "right"
    for level in levels:
        table.add_row(
            f"{level['level']:g}",
            *(number(level[name]) for name in figures),
            f"{level['ok']:,}{' ' if level['enough'] else '*'}",
            f"{level['failed']:,}",
            describe_verdict(level),
        )
    return table


def _conclusion(result: JsonObject) -> Iterator[tuple[str, str]]:
    goodput, by_level = result["goodput"], {level["level"]: level for level in result["levels"]}
    best, above = by_level.get(goodput["level"]), by_level.get(goodput["next_level"])
    if not best:
        zero = goodput["total_tps"] == 0
        yield f"SLO goodput: {'0' if zero else 'unknown'}. No level met the SLO.", "bold"
    else:
        unit = "requests per second" if best["by"] == "rate" else "streams"
        bound = "at least " if goodput["at_least"] else ""
        total = f"{bound}{number(best['total_tps'])} output tok/s from all streams"
        yield f"SLO goodput: {total}, at {best['level']:g} {unit}.", "bold"
        if not above:
            yield "No higher level was tried, so the limit may be higher.", ""
        elif goodput["at_least"]:
            yield f"The next level was not limited by the provider: {describe_verdict(above)}.", ""
    if goodput["provisional"] and (basis := best or above):
        yield describe_too_few(basis), "yellow"
    derived, currency = result["derived"], (result["hardware"] or {}).get("currency")
    units = {
        "tps_per_gpu": "tok/s per GPU",
        "cost_per_million_tokens": f"{currency} per million output tokens",
        "tokens_per_joule": "output tokens per joule",
    }
    bounds = dict.fromkeys(units, "at least ") | {"cost_per_million_tokens": "at most "}
    parts = [
        f"{bounds[key] * goodput['at_least']}{derived[key]:,.4g} {unit}"
        for key, unit in units.items()
        if derived[key]
    ]
    if parts:
        yield f"Derived from the declared hardware: {', '.join(parts)}.", ""
