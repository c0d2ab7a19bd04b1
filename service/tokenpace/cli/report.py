"""What `measure` shows in the terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TYPE_CHECKING

from tokenpace.analysis.figures import FLAG_ADVICE
from tokenpace.analysis.statistics import MIN_FOR_INTERVAL, MIN_FOR_P95
from tokenpace.analysis.summary import Document
from tokenpace.failures import KINDS
from tokenpace.records import Sample

if TYPE_CHECKING:
    from rich.table import Table

_REDRAW_S = 0.2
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


@contextmanager
def progress_bar(requests: int, warmup: int) -> Iterator[Callable[[Sample], None]]:
    """Drawn only when a request ends: a thread that animates would disturb the timing."""
    if not sys.stderr.isatty():
        yield lambda sample: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), "{task.fields[note]}")
    with Progress(
        *columns, console=Console(stderr=True), auto_refresh=False, transient=True
    ) as bar:
        task = bar.add_task("Warming up" if warmup else "Measuring", total=requests, note="")
        drawn, seen, failed = 0.0, 0, 0

        def advance(sample: Sample) -> None:
            nonlocal drawn, seen, failed
            seen, failed = seen + 1, failed + bool(sample.error and not sample.warmup)
            note = f"{failed} failed" if failed else ""
            if sample.retry_after_s:
                note += f" (asked to wait {sample.retry_after_s:g} s)"
            stage = "Warming up" if seen < warmup else "Measuring"
            bar.update(task, description=stage, advance=not sample.warmup, note=note)
            if monotonic() - drawn > _REDRAW_S:
                bar.refresh()
                drawn = monotonic()

        yield advance


def print_report(summary: Document) -> None:
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False)
    setup, method, requests = summary["setup"], summary["method"], summary["requests"]
    simulated = " (simulated)" if summary["origin"] == "simulated" else ""
    console.print(f"{setup['model']} at {setup['base_url']}{simulated}", style="bold")
    console.print(
        f"{method['input_tokens']:,} tokens in, {method['output_tokens']:,} out, "
        f"{method['concurrency']} at a time: {requests['ok']} ok, {requests['failed']} failed"
    )
    if requests["ok"]:
        console.print(_table(summary))
        for line in _facts(summary):
            console.print(line, style="dim")
    for title, text, colour in _troubles(summary):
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
    interval = "too few" if few else f"{_number(figure['low'])} to {_number(figure['high'])}"
    tail = (
        _number(figure["p5" if "p5" in figure else "p95"])
        if figure["n"] >= MIN_FOR_P95
        else "too few"
    )
    return _number(figure["p50"]), unit, interval, tail, str(figure["n"])


def _number(value: float) -> str:
    return f"{value:,.{1 if value >= 10 else 2}f}"


def _facts(summary: Document) -> Iterator[str]:
    def p50(key: str) -> float | None:
        return float(summary[key]["p50"]) if summary[key] else None

    yield (
        f"* Within this run. An interval needs {MIN_FOR_INTERVAL} samples, "
        f"and the worst 5% needs {MIN_FOR_P95}."
    )
    kinds = ("input", "output", "reasoning", "cached")
    counts = [f"{n:,.0f} {kind}" for kind in kinds if (n := p50(f"{kind}_tokens"))]
    reasons = ", ".join(summary["finish_reasons"]) or "none"
    yield f"Tokens (p50): {', '.join(counts)}. Finish reason: {reasons}."
    steps = [(step[:3].upper(), took) for step, took in summary["connection"].items() if took]
    setup = ", ".join(f"{name} {_number(took['p50'])} ms" for name, took in steps)
    via = " through a proxy" if summary["method"]["connection"] == "proxy" else ""
    yield f"Connecting{via}, outside the figures (p50): {setup}."
    if summary["method"]["concurrency"] > 1 and summary["total_tps"]:
        yield f"All streams together: {_number(summary['total_tps'])} tok/s."
    if summary["method"]["shared_prefix"]:
        share = p50("cached_share")
        yield f"Cache hits: {'not reported' if share is None else f'{share:.0%} of the prompt'}."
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


def _troubles(summary: Document) -> Iterator[tuple[str, str, str]]:
    for flag, count in summary["flags"].items():
        yield f"{flag} × {count}", FLAG_ADVICE[flag], "yellow"
    for kind, count in summary["errors"].items():
        title = f"{kind} × {count} (fault: {_FAULTS[KINDS[kind].fault]})"
        yield title, f"{summary['error_messages'][kind]}\n{KINDS[kind].advice}", "red"
    for change in summary["setup"]["adaptations"]:
        yield "Request adapted", f"tokenpace {change}.", "yellow"
    if summary["reason"]:
        yield "Run ended early", f"Cause: {summary['reason']}.", "red"
