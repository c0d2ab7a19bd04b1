"""What `measure` shows in the terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tokenpace.analysis.statistics import MIN_FOR_INTERVAL, MIN_FOR_P95
from tokenpace.analysis.summary import Document
from tokenpace.cli.load_words import dataset_words, load_lines, load_words, number, prompt_words
from tokenpace.failures import KINDS
from tokenpace.flags import FLAG_ADVICE

if TYPE_CHECKING:
    from rich.table import Table

_ROWS = {
    "ttft_ms": ("Time to first token", "ms"),
    "first_answer_ms": ("First answer token", "ms"),
    "output_tps": ("Output speed", "tok/s"),
    "tpot_ms": ("Time a token", "ms"),
    "e2e_ms": ("End-to-end latency", "ms"),
}
_FAULTS = {"provider": "the provider's", "account": "the account's", "ours": "on our side"}
_QUEUE = {
    "included": "include queue time",
    "excluded": "leave out queue time",
    "unknown": "do not say whether queue time is inside",
}


def print_report(summary: Document) -> None:
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False)
    setup, method, requests = summary["setup"], summary["method"], summary["requests"]
    simulated = " (simulated)" if summary["origin"] == "simulated" else ""
    console.print(f"{setup['model']} at {setup['base_url']}{simulated}", style="bold")
    outcome = f"{requests['ok']} ok, {requests['failed']} failed"
    console.print(f"{prompt_words(method)}, {load_words(method)}: {outcome}")
    if summary["dataset"]:
        console.print(dataset_words(summary["dataset"], method))
    if requests["ok"]:
        console.print(_table(summary))
        for line in _facts(summary):
            console.print(line, style="dim")
    if summary["load"]:
        console.print()
        for line in load_lines(summary["load"], summary["slo"]):
            console.print(line)
    for title, text, colour in troubles(summary):
        console.print(f"\n{title}", style=f"bold {colour}")
        console.print(text)


def _table(summary: Document) -> "Table":
    from rich import box
    from rich.table import Table

    table = Table("", "Side", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for heading in ("p50", "", "95% interval*", "Worst 5%", "n"):
        table.add_column(heading, justify="right" if heading else "left", overflow="fold")
    client = summary["client"]
    for metric, (name, unit) in _ROWS.items():
        if metric == "first_answer_ms" and client[metric] in (None, client["ttft_ms"]):
            continue
        table.add_row(name, "client", *_cells(client[metric], unit))
        if summary["server"] and summary["server"][metric]:
            table.add_row("", "server", *_cells(summary["server"][metric], unit))
    return table


def _cells(figure: Document | None, unit: str) -> tuple[str, ...]:
    if figure is None:
        return "withheld", "", "", "", "0"
    few = figure["low"] is None
    interval = "too few" if few else f"{number(figure['low'])} to {number(figure['high'])}"
    tail = (
        number(figure["p5" if "p5" in figure else "p95"])
        if figure["n"] >= MIN_FOR_P95
        else "too few"
    )
    return number(figure["p50"]), unit, interval, tail, str(figure["n"])


def _facts(summary: Document) -> Iterator[str]:
    def p50(key: str) -> float | None:
        return float(summary[key]["p50"]) if summary[key] else None

    yield (
        f"* Within this run. An interval needs {MIN_FOR_INTERVAL} samples, "
        f"and the worst 5% needs {MIN_FOR_P95}."
    )
    yield "Output speed is that of one request."
    kinds = ("input", "output", "reasoning", "cached")
    counts = [f"{n:,.0f} {kind}" for kind in kinds if (n := p50(f"{kind}_tokens"))]
    reasons = ", ".join(summary["finish_reasons"]) or "none"
    yield f"Tokens (p50): {', '.join(counts)}. Finish reason: {reasons}."
    steps = [(step[:3].upper(), took) for step, took in summary["connection"].items() if took]
    setup = ", ".join(f"{name} {number(took['p50'])} ms" for name, took in steps)
    via = " through a proxy" if summary["method"]["connection"] == "proxy" else ""
    yield f"Connecting{via}, outside the figures (p50): {setup}."
    if summary["method"]["shared_prefix"] or summary["method"]["verbatim"]:
        share = p50("cached_share")
        hits = "not reported" if share is None else f"{share:.0%} of the prompt"
        yield f"Cache hits by the provider's count (p50): {hits}."
    if summary["method"]["rate"]:
        yield "Client-side waits count from the time at which each request was scheduled."
    if summary["first_read_basis"].get("text") and (first := p50("first_read_tokens") or 0) >= 2:
        yield f"Speed leaves out the first read's {first:.0f} tokens, estimated from its text."
    timing = summary["server_timing"]
    yield (
        f"Server timings are in {timing['source']} form and {_QUEUE[timing['queue']]}."
        if timing
        else "The server reported no timings of its own."
    )
    if (rate := p50("acceptance_rate")) is not None:
        yield f"Speculative decoding: {rate:.0%} of drafted tokens accepted."
    if per_step := p50("accepted_tokens_per_step"):
        yield f"Speculative decoding: {per_step:.1f} tokens accepted a step."


def troubles(summary: Document) -> Iterator[tuple[str, str, str]]:
    for flag, count in summary["flags"].items():
        yield f"{flag} × {count}", FLAG_ADVICE[flag], "yellow"
    for kind, count in summary["errors"].items():
        title = f"{kind} × {count} (fault: {_FAULTS[KINDS[kind].fault]})"
        yield title, f"{summary['error_messages'][kind]}\n{KINDS[kind].advice}", "red"
    for change in summary["setup"]["adaptations"]:
        yield "Request adapted", f"tokenpace {change}.", "yellow"
    if summary["reason"]:
        yield "Run ended early", f"Cause: {summary['reason']}.", "red"
