"""The service's status in Prometheus's text format."""

from collections.abc import Iterator
from datetime import datetime

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from tokenpace.analysis.published import Json
from tokenpace.history.state import TASKS

Value = tuple[str, dict[str, str], float | None]

GAUGES = {
    "last_run_timestamp_seconds": "When the job's latest run began.",
    "last_success_timestamp_seconds": "When its latest run with a success began.",
    "next_run_timestamp_seconds": "When its next run is due.",
    "failed_runs_in_a_row": "Its latest runs in which no request succeeded.",
    "last_run_requests": "Requests of its latest run, by outcome.",
    "ttft_seconds": "Client-side p50 time to first token of its latest run.",
    "output_tokens_per_second": "Client-side p50 speed of one stream in its latest run.",
    "e2e_seconds": "Client-side p50 end-to-end latency of its latest run.",
    "spent_tokens": "Tokens spent in the current day or month, in UTC.",
    "spent_cost": "The same in money, for targets that have a price.",
    "budget_tokens": "The limit on tokens.",
    "budget_cost": "The limit on money.",
    "chore_success_timestamp_seconds": "When publishing, a backup or the like last succeeded.",
    "chore_failures_in_a_row": "Its failures since then.",
    "probe_last_run_timestamp_seconds": "When the latest run from a probe began.",
    "set_aside_files": "Files from the inbox that were damaged.",
}
_FIGURES = {
    "ttft_ms": ("ttft_seconds", 0.001),
    "output_tps": ("output_tokens_per_second", 1),
    "e2e_ms": ("e2e_seconds", 0.001),
}


def metrics_of(status: Json) -> bytes:
    """What is unknown is left out, and never 0."""
    registry, gauges = CollectorRegistry(), dict[str, Gauge]()
    for name, labels, value in _values(status):
        if value is not None:
            if name not in gauges:
                gauges[name] = Gauge(f"tokenpace_{name}", GAUGES[name], labels, registry=registry)
            (gauges[name].labels(**labels) if labels else gauges[name]).set(value)
    return generate_latest(registry)


def _values(status: Json) -> Iterator[Value]:
    for job in status["jobs"]:
        yield from _job_values(job)
    spend = status["spend"]
    for period in ("day", "month") if spend else ():
        tokens, money = {"period": period}, {"period": period, "currency": spend["currency"]}
        yield "spent_tokens", tokens, spend[period]["tokens"]
        yield "spent_cost", money, spend[period]["cost"]
        yield "budget_tokens", tokens, spend[period]["token_limit"]
        yield "budget_cost", money, spend[period]["cost_limit"]
    for chore in TASKS:
        if state := status[chore]:
            yield "chore_success_timestamp_seconds", {"chore": chore}, _epoch(state["last_success"])
            yield "chore_failures_in_a_row", {"chore": chore}, state["failures"]
    for vantage, time in status["probes"].items():
        yield "probe_last_run_timestamp_seconds", {"vantage": vantage}, _epoch(time)
    yield "set_aside_files", {}, status["set_aside"]


def _job_values(job: Json) -> Iterator[Value]:
    labels, run = {"target": job["target"], "workload": job["workload"]}, job["last_run"]
    yield "next_run_timestamp_seconds", labels, _epoch(job["next_run"])
    yield "last_success_timestamp_seconds", labels, _epoch(job["last_success"])
    yield "failed_runs_in_a_row", labels, job["failures_in_a_row"]
    if run:
        yield "last_run_timestamp_seconds", labels, _epoch(run["time"])
        for outcome in ("ok", "failed"):
            yield "last_run_requests", labels | {"outcome": outcome}, run[outcome]
        for metric, value in run["client_p50"].items():
            name, scale = _FIGURES[metric]
            yield name, labels | {"origin": run["origin"]}, value * scale


def _epoch(time: str | None) -> float | None:
    return datetime.fromisoformat(time).timestamp() if time else None
