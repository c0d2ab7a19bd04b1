"""A headline: the p50 of a window's valid samples, or the reason why there is none."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from tokenpace.analysis.rows import Row
from tokenpace.analysis.statistics import (
    MIN_FOR_P95,
    MIN_FOR_P99,
    enough_valid,
    median,
    median_of_known,
    percentile,
    window_interval,
)
from tokenpace.analysis.tokens import cached_share
from tokenpace.flags import FLAG_ADVICE
from tokenpace.metrics import HEADLINE_METRICS, METRICS, SIDES, MetricName, Side, column

FEW_SAMPLES = 5

Withheld = Literal["no_attempts", "not_reported", "not_imported", "too_few_valid"]


def headline_key(target: str, vantage: str, workload: str) -> str:
    return f"{target}/{vantage}/{workload}"


def error_rate(ok: int, attempts: int, *, imported: bool, any_failed: bool) -> float | None:
    """Unknown for an import without a failure: another tool's file may hold its successes alone."""
    return 1 - ok / attempts if attempts and (any_failed or not imported) else None


@dataclass(frozen=True)
class Figure:
    key: str  # its headline's
    side: Side
    metric: MetricName
    n: int
    attempts: int
    runs: int
    p50: float | None = None
    low: float | None = None
    high: float | None = None
    worst_5: float | None = None  # p95, or p5 for a speed
    worst_1: float | None = None
    withheld: Withheld | None = None
    causes: tuple[str, ...] = ()  # the failures and flags that took samples out
    caveats: tuple[str, ...] = ()  # what must be stated beside the figure


@dataclass(frozen=True)
class Headline:
    key: str
    first: datetime  # the first and last runs in the window
    last: datetime
    run_ids: tuple[str, ...]
    attempts: int  # without our faults and the account's
    ok: int
    left_out: int
    figures: dict[tuple[Side, MetricName], Figure]
    flags: dict[str, int]
    input_tokens: float | None
    output_tokens: float | None
    cached_share: float | None  # of the prompt, as the provider reports it
    chars_per_s: float | None
    server_source: str | None
    server_queue: str | None
    reasons: bool  # the answer begins later than the first token
    models: tuple[str, ...]
    imported: bool
    failed_run: Row | None  # the latest run's last request, if none of its requests succeeded

    @property
    def runs(self) -> int:
        return len(self.run_ids)

    @property
    def error_rate(self) -> float | None:
        any_failed = self.ok < self.attempts + self.left_out
        return error_rate(self.ok, self.attempts, imported=self.imported, any_failed=any_failed)

    def shows(self, side: Side) -> set[MetricName]:
        return {m for m in HEADLINE_METRICS if self.figures[side, m].p50 is not None}

    def best_side(self) -> Side:
        """The server's, unless it would show less than the client's. Sides are never mixed."""
        server = self.shows("server")
        return "server" if server and server >= self.shows("client") else "client"


def headline(samples: Sequence[Row]) -> Headline:
    """`samples` are one series' measured requests in one window, oldest first."""
    attempts = [s for s in samples if s["fault"] in (None, "provider")]
    good = [s for s in attempts if s["ok"]]
    timed = next((s for s in reversed(good) if s["server_source"]), None)
    queue = (timed["server_queue"] or "unknown") if timed else None
    imported = samples[-1]["origin"] == "imported"
    wanted = [(side, metric) for side in SIDES for metric in HEADLINE_METRICS]
    wanted.append(("client", "first_answer_ms"))
    last = samples[-1]
    key = headline_key(last["target"], last["vantage"], last["workload"])
    figures = {which: _figure(key, attempts, *which, queue) for which in wanted}
    has_speed = figures["client", "output_tps"].p50 is not None
    shares = (cached_share(s["cached_tokens"], s["input_tokens"]) for s in good)
    hits = [share for share in shares if share is not None]
    return Headline(
        key=key,
        first=samples[0]["run_started"],
        last=last["run_started"],
        run_ids=tuple(dict.fromkeys(s["run_id"] for s in samples)),
        attempts=len(attempts),
        ok=len(good),
        left_out=len(samples) - len(attempts),
        figures=figures,
        flags=dict(sorted(Counter(flag for s in good for flag in s["flags"].split()).items())),
        input_tokens=_median_of(good, "input_tokens"),
        output_tokens=_median_of(good, "output_tokens"),
        cached_share=median(hits) if enough_valid(len(hits), len(good)) else None,
        chars_per_s=_median_of(good, "chars_per_s") if has_speed else None,
        server_source=timed["server_source"] if timed else None,
        server_queue=queue,
        imported=imported,
        reasons=any(
            s["first_answer_ms"] != s["ttft_ms"]
            for s in good
            if s["first_answer_ms"] or not imported
        ),
        models=tuple(sorted({s["model"] for s in good if s["model"]})),
        failed_run=None if good and good[-1]["run_id"] == last["run_id"] else last,
    )


def _median_of(samples: Sequence[Row], name: str) -> float | None:
    return median_of_known(sample[name] for sample in samples)


def _figure(
    key: str, attempts: list[Row], side: Side, metric: MetricName, queue: str | None
) -> Figure:
    name = column(side, metric)
    by_run: dict[str, list[float]] = defaultdict(list)
    kept_flags: set[str] = set()
    causes: Counter[str] = Counter()
    for sample in attempts:
        if sample[name] is None:
            causes.update(_causes(sample, side, metric))
        else:
            by_run[sample["run_id"]].append(sample[name])
            kept_flags.update(sample["flags"].split())
    values = [value for run in by_run.values() for value in run]
    counts = (key, side, metric, len(values), len(attempts), len(by_run))
    if not enough_valid(len(values), len(attempts)):
        imported = bool(attempts) and attempts[-1]["origin"] == "imported"
        unreported = (
            (side == "server" or imported) and not values and any(s["ok"] for s in attempts)
        )
        why: Withheld = "too_few_valid" if attempts else "no_attempts"
        if unreported and not causes.keys() & FLAG_ADVICE.keys():
            return Figure(*counts, withheld="not_imported" if imported else "not_reported")
        return Figure(*counts, withheld=why, causes=tuple(c for c, _ in causes.most_common(3)))

    p50 = median(values)
    low, high = window_interval(p50, [median(run) for run in by_run.values()]) or (None, None)
    worst_5, worst_1 = (
        percentile(values, tail if metric == "output_tps" else 100 - tail)
        if len(values) >= needed
        else None
        for tail, needed in ((5, MIN_FOR_P95), (1, MIN_FOR_P99))
    )
    caveats = caveats_of(side, metric, kept_flags, queue, len(values))
    return Figure(*counts, p50, low, high, worst_5, worst_1, caveats=caveats)


def _causes(sample: Row, side: Side, metric: MetricName) -> list[str]:
    if sample["error"]:
        return [sample["error"]]
    flags = sample["flags"].split()
    spoiling = METRICS[metric].spoiling(side, flags)
    if spoiling or (side, metric) != ("client", "output_tps"):
        return spoiling
    return [flag for flag in flags if flag in ("hidden_reasoning", "short_output")]


def caveats_of(
    side: Side, metric: MetricName, flags: set[str], queue: str | None, n: int
) -> tuple[str, ...]:
    applies = {
        "few_samples": n < FEW_SAMPLES,
        "hidden_reasoning": "hidden_reasoning" in flags and metric != "e2e_ms",
        "estimated_tokens": "estimated_tokens" in flags,
        "buffered": "buffered" in flags and side == "client" and metric != "e2e_ms",
        f"queue_{queue or 'unknown'}": side == "server"
        and metric == "ttft_ms"
        and queue != "included",
    }
    return tuple(caveat for caveat, holds in applies.items() if holds)
