"""Workloads, load and SLOs in words, for the terminal."""

from collections.abc import Iterator

from tokenpace.analysis.slo import requests_needed
from tokenpace.analysis.summary import Document
from tokenpace.metrics import SLO_METRICS

_NAMES = {"ttft_ms": "TTFT", "tpot_ms": "TPOT", "e2e_ms": "end-to-end latency"}
_CAUSES = _NAMES | {"cap": "with the wait for a slot under --concurrency"}


def number(value: float | None) -> str:
    return "–" if value is None else f"{value:,.{1 if value >= 10 else 2}f}"


def prompt_words(method: Document) -> str:
    def size(side: str) -> str:
        spread = method[f"{side}_stddev"]
        return f"{method[f'{side}_tokens']:,}" + (f" ± {spread:,}" if spread else "")

    if not method["input_tokens"]:
        return f"Your prompts, up to {size('output')} tokens out"
    image = f" and a {method['image_size']:,}-pixel image" if method["image_size"] else ""
    drawn = f" ({method['distribution']})" if method["distribution"] else ""
    return f"{size('input')} tokens in{image}, {size('output')} out{drawn}"


def load_words(method: Document) -> str:
    if not method["rate"]:
        return f"{method['concurrency']:,} at a time"
    cap = f", at most {method['concurrency']:,} at a time" if method["concurrency"] else ""
    return f"{method['rate']:g} requests a second ({method['arrivals']}{cap})"


def dataset_words(use: Document, method: Document) -> str:
    rows, dropped = use["rows"], use["dropped"]
    parts = [f"{rows:,} of {rows + sum(dropped.values()):,} rows usable"]
    parts += [f"{count:,} dropped ({reason})" for reason, count in dropped.items()]
    parts += [f"{use['duplicates']:,} equal to an earlier row"] * bool(use["duplicates"])
    sent = f"{use['sent'] - use['repeats']:,} were measured"
    if use["repeats"]:
        sent += f", and {use['repeats']:,} requests repeated a row"
    caching = (
        "Rows were sent unchanged, so caches may have helped"
        if method["verbatim"]
        else "Each request began with random digits, to keep caches out"
    )
    return f"Dataset ({use['form']}): {', '.join(parts)}. {sent}. {caching}."


def slo_words(slo: Document) -> str:
    limits = [f"{_NAMES[name]} at most {slo[name]:,g} ms" for name in SLO_METRICS if slo[name]]
    return f"p{slo['percentile']:g} {' and '.join(limits)}"


def verdict_words(level: Document) -> str:
    causes = ", ".join(_CAUSES.get(cause, cause) for cause in level["causes"])
    return f"{level['verdict']} ({causes})" if causes else str(level["verdict"])


def too_few_words(level: Document) -> str:
    tail, needed = level["tail"], requests_needed(level["tail"])
    return f"{level['judged']:,} requests are too few for a p{tail:g}, which needs {needed:,}"


def load_lines(level: Document, slo: Document | None) -> Iterator[str]:
    if level["window_s"] and level["ok"]:
        window = "of full load" if level["steady"] else "with the load's rise and fall"
        total = f"{number(level['total_tps'])} output tok/s" if level["total_tps"] else "withheld"
        yield f"All streams together: {total}, over {number(level['window_s'])} s {window}."
        yield (
            f"In flight: {number(level['mean_in_flight'])} on average, and at most "
            f"{level['peak_in_flight']:,}. Completed: {number(level['requests_per_s'])} a second."
        )
    if level["achieved_rate"]:
        yield f"Rate achieved: {number(level['achieved_rate'])} of {level['level']:g} a second."
    if level["cut_off"]:
        yield f"Cut off at the run's end, and no failures: {level['cut_off']:,}."
    if slo:
        yield f"SLO ({slo_words(slo)}): {verdict_words(level)}."
        if not level["enough"]:
            yield f"{too_few_words(level)}."
