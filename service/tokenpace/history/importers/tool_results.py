"""Converts the result files of llmperf, and of the SambaNova kit, which grew out of it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import time
from pathlib import Path
from typing import Any

from tokenpace.analysis.figures import stated_client_figures
from tokenpace.errors import UsageError
from tokenpace.failures import KINDS
from tokenpace.history.importers.numbers import EMPTY, MAX_VALUE
from tokenpace.history.importers.options import ImportContext, imported_method
from tokenpace.history.importers.plain import kind_in
from tokenpace.history.importers.times import Times
from tokenpace.history.imports import Batch
from tokenpace.protocols.values import Json, count, number, string
from tokenpace.text import printable

_ROWS = ("_individual_responses.json", "_individual.json")
_SUMMARY = "_summary.json"
_NAMES = (  # the kit's, and llmperf's
    r"(?:synthetic|realworkload)_\d+_(?P<model>.+?)_(?P<input>\d+)_(?P<output>\d+)_(?P<load>\d+)?",
    r"(?P<model>.+)_(?P<input>\d+)_(?P<output>\d+)_individual_responses",
)
_DAY_S = 86_400
# From here on, the one token that the kit's speed counts too many is right to 0.05% on average.
_MANY_TOKENS = 200


def is_summary(document: object) -> bool:
    return isinstance(document, dict) and any(key.startswith("results_") for key in document)


def is_rows(document: object) -> bool:
    telling = {"ttft_s", "client_ttft_s", "server_ttft_s", "error_code"}
    return isinstance(document, list) and any(
        isinstance(row, dict) and telling & row.keys() for row in document
    )


def partner_of(path: Path, *, summary: bool) -> Path | None:
    """The other file of a pair, beside it or in a sister folder."""
    path = path.absolute()
    own, others = ((_SUMMARY,), _ROWS) if summary else (_ROWS, (_SUMMARY,))
    names = [path.name.removesuffix(a) + b for a in own if path.name.endswith(a) for b in others]
    places = [path.with_name(name) for name in names]
    here, there = ("summary", "individual") if summary else ("individual", "summary")
    if path.parent.name == here:
        places += [path.parent.with_name(there) / name for name in (path.name, *names)]
    return next((place for place in places if place.is_file()), None)


@dataclass(frozen=True)
class _Test:
    """What a summary, or else the file's name, says about the whole run."""

    model: str
    sizes: tuple[int, int]
    concurrency: int
    rate: float | None
    fixed_length: bool


def convert(path: Path, rows: list[Any] | None, summary: Json, intake: ImportContext) -> Batch:
    keys = [*summary, *(key for row in rows or [] if isinstance(row, dict) for key in row)]
    kit = any("client_ttft_s" in key or "server_ttft_s" in key for key in keys)
    test = _test_of(path, summary)
    if not (test.model or intake.options.target):
        raise UsageError(f"{path} has no summary beside it that names its model. Pass --target.")
    if rows is None:
        samples = [_from_summary(path, summary, test, kit=kit)]
        intake.remarks.append(
            f"{path} has no file of requests beside it, so only its p50s are kept, as one row."
        )
    else:
        samples = [_from_row(path, n, row, test, kit=kit) for n, row in enumerate(rows, 1)]
    tool = ("SambaNova kit" if kit else "llmperf") + (" summary" if rows is None else "")
    load = f"{test.rate:g}qps" if test.rate else f"x{test.concurrency}" if test.concurrency else ""
    workload = "-".join(map(str, filter(None, ("kit" if kit else "llmperf", *test.sizes, load))))
    method = imported_method(tool, test.sizes, test.concurrency)
    try:
        series = intake.series(test.model, workload, "", method)
    except ValueError as error:
        raise UsageError(f"{path}: {error}.") from None
    times = _times(path, rows or [{}], summary, intake)
    shared = {"series": series, "run_id": f"file {max(times)}", "model": test.model or None}
    table = [shared | {"time": at} | sample for at, sample in zip(times, samples, strict=True)]
    return {name: [row.get(name) for row in table] for name in {k for row in table for k in row}}


def _test_of(path: Path, summary: Json) -> _Test:
    named = next((m.groupdict() for form in _NAMES if (m := re.match(form, path.name))), {})
    rate = number(summary.get("qps")) or None
    by_rate = bool(rate) or path.name.startswith("realworkload")

    def size(kind: str) -> int:
        said = summary.get(f"num_{kind}_tokens", summary.get(f"mean_{kind}_tokens"))
        return count(said) or count(named.get(kind)) or 0

    load = count(summary.get("num_concurrent_requests")) or count(named.get("load")) or 0
    return _Test(
        printable(string(summary.get("model")) or named.get("model", "")),
        (size("input"), size("output")),
        0 if by_rate else load,
        rate,
        fixed_length=bool(summary) and not number(summary.get("stddev_output_tokens")),
    )


def _times(path: Path, rows: list[Json], summary: Json, intake: ImportContext) -> list[float]:
    """Rows have at most a time of day, in an unknown zone. A summary is stamped at the end."""
    options, stamp = intake.options, number(summary.get("timestamp"))
    if not (stamp or options.date):
        raise UsageError(f"{path} has no date, and no summary with one beside it. Pass --date.")
    text = f"{stamp:.3f}" if stamp else options.date or ""
    try:
        end = Times(options.zone, options.date_order).seconds(text)
    except ValueError as error:
        raise UsageError(f"{path}: the date {text!r} {error}.") from None
    starts = [_time_of_day(row.get("start_time")) for row in rows]
    first = next((start for start in starts if start is not None), None)
    if first is None:
        return [end] * len(rows)
    # Since the first, also across midnight.
    half = _DAY_S / 2
    offsets = [0 if at is None else (at - first + half) % _DAY_S - half for at in starts]
    bare_date = not stamp and ":" not in text
    return [end + offset + (first if bare_date else -max(offsets)) for offset in offsets]


def _time_of_day(value: object) -> float | None:
    try:
        at = time.fromisoformat(string(value))
    except ValueError:
        return None
    return at.hour * 3_600 + at.minute * 60 + at.second + at.microsecond / 1e6


def _from_row(path: Path, place: int, row: object, test: _Test, *, kit: bool) -> Json:
    def fault(problem: str) -> UsageError:
        return UsageError(f"{path}, entry {place}: {problem}.")

    if not isinstance(row, dict):
        raise fault("it is no JSON object")
    if (code := str(row.get("error_code")).strip()).lower() not in EMPTY:
        kind = kind_in(f"{code} {row.get('error_msg') or ''}")
        status = int(code) if re.fullmatch(r"[1-5][0-9][0-9]", code) else None
        return {"ok": False, "error": kind, "fault": KINDS[kind].fault, "http_status": status}

    def get(key: str) -> float | None:
        value = number(row.get(key))
        if str(row.get(key)).strip().lower() not in EMPTY and not (
            value is not None and 0 <= value <= MAX_VALUE
        ):
            raise fault(f"{key} is {str(row[key])[:40]!r}, and no number from 0 up")
        return value or None

    sample = _figures(get, test, kit=kit)
    if sample["ttft_ms"] is None and sample["server_ttft_ms"] is None:
        raise fault("it has no error and no time to first token")
    return sample


def _figures(get: Callable[[str], float | None], test: _Test, *, kit: bool) -> Json:
    def ms(key: str) -> float | None:
        return value * 1000 if (value := get(key)) else None

    client = "client_" if kit else ""
    tokens = get("server_number_output_tokens") or get("number_output_tokens")
    asked = test.sizes[1] if test.fixed_length else 0
    # Both tools' own client speeds are defined otherwise, so they are not used.
    side, flags = stated_client_figures(
        ms(f"{client}ttft_s"), ms(f"{client}end_to_end_latency_s"), tokens, asked
    )
    return {
        "ok": True,
        "ttft_ms": side.ttft_ms,
        "output_tps": side.output_tps,
        "e2e_ms": side.e2e_ms,
        "server_ttft_ms": ms("server_ttft_s"),
        "server_output_tps": get("server_output_token_per_s_per_request"),
        "server_e2e_ms": None if "short_output" in flags else ms("server_end_to_end_latency_s"),
        "flags": " ".join(flags),
        "input_tokens": get("server_number_input_tokens") or get("number_input_tokens"),
        "output_tokens": tokens,
    }


def _from_summary(path: Path, summary: Json, test: _Test, *, kit: bool) -> Json:
    def get(key: str, quantile: str = "p50") -> float | None:
        value = number(summary.get(f"results_{key}_quantiles_{quantile}"))
        return value if value and 0 < value <= MAX_VALUE else None

    sample = _figures(get, test, kit=kit)
    if sample["ttft_ms"] is None and sample["server_ttft_ms"] is None:
        raise UsageError(f"{path} holds no p50 time to first token, as when every request failed.")
    # A ratio of medians is no median. The kit's own speed only counts the first token too.
    speed, tokens = get("client_output_token_per_s_per_request"), sample["output_tokens"] or 0
    convertible = tokens >= _MANY_TOKENS or (
        tokens > 1 and get("number_output_tokens", "p5") == tokens
    )
    sample["output_tps"] = speed * (tokens - 1) / tokens if speed and convertible else None
    sample["flags"] = "short_output" * ("short_output" in sample["flags"])
    return sample
