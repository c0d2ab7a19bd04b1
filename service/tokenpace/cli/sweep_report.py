"""What `sweep` shows in the terminal."""

from collections.abc import Iterator

from rich.table import Table

from tokenpace.analysis.summary import Document
from tokenpace.cli.load_words import (
    dataset_words,
    load_words,
    number,
    prompt_words,
    slo_words,
    too_few_words,
    verdict_words,
)
from tokenpace.cli.report import troubles
from tokenpace.cli.tables import plain_console, plain_table


def level_line(summary: Document) -> str:
    level = summary["load"]
    total = f"{number(level['total_tps'])} tok/s from all streams"
    return f"{load_words(summary['method'])}: {total}, SLO {verdict_words(level)}"


def print_sweep(result: Document) -> None:
    console, runs = plain_console(), result["runs"]
    setup, method = runs[-1]["setup"], runs[-1]["method"]
    simulated = " (simulated)" if result["origin"] == "simulated" else ""
    console.print(f"{setup['model']} at {setup['base_url']}{simulated}", style="bold")
    console.print(f"{prompt_words(method)}. Client-side. SLO: {slo_words(result['slo'])}.")
    if use := runs[-1]["dataset"]:
        sums = {key: sum(run["dataset"][key] for run in runs) for key in ("sent", "repeats")}
        console.print(dataset_words(use | sums, method))
    console.print()
    console.print(_table(result["levels"]))
    if not all(level["enough"] for level in result["levels"]):
        console.print("* Too few requests for that percentile: the tail is a guess.", style="dim")
    console.print()
    for line, style in _conclusion(result):
        console.print(line, style=style)
    found = {text: (title, colour) for run in runs for title, text, colour in troubles(run)}
    for text, (title, colour) in found.items():
        console.print(
            f"\n{title.replace(' ×', ', at the last such level ×')}", style=f"bold {colour}"
        )
        console.print(text)
    console.print(f"\nThe run files are in {result['saved']}", style="dim")


def _table(levels: list[Document]) -> Table:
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
            verdict_words(level),
        )
    return table


def _conclusion(result: Document) -> Iterator[tuple[str, str]]:
    goodput, by_level = result["goodput"], {level["level"]: level for level in result["levels"]}
    best, above = by_level.get(goodput["level"]), by_level.get(goodput["next_level"])
    if not best:
        zero = goodput["total_tps"] == 0
        yield f"SLO goodput: {'0' if zero else 'unknown'}. No level met the SLO.", "bold"
    else:
        unit = "requests a second" if best["by"] == "rate" else "streams"
        bound = "at least " if goodput["at_least"] else ""
        total = f"{bound}{number(best['total_tps'])} output tok/s from all streams"
        yield f"SLO goodput: {total}, at {best['level']:g} {unit}.", "bold"
        if not above:
            yield "No higher level was tried, so the limit lies further up.", ""
        elif goodput["at_least"]:
            yield f"What held the next level back was not the provider: {verdict_words(above)}.", ""
    if goodput["provisional"] and (basis := best or above):
        yield f"Provisional: {too_few_words(basis)}.", "yellow"
    derived, currency = result["derived"], (result["hardware"] or {}).get("currency")
    units = {
        "tps_per_gpu": "tok/s a GPU",
        "cost_per_million_tokens": f"{currency} a million output tokens",
        "tokens_per_joule": "output tokens a joule",
    }
    bounds = dict.fromkeys(units, "at least ") | {"cost_per_million_tokens": "at most "}
    parts = [
        f"{bounds[key] * goodput['at_least']}{derived[key]:,.4g} {unit}"
        for key, unit in units.items()
        if derived[key]
    ]
    if parts:
        yield f"Derived from the declared hardware: {', '.join(parts)}.", ""
