"""Computes a headline: each metric's p50 over a window, or the reason why it is withheld."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal

from tokenpace.analysis.rows import Row
from tokenpace.analysis.server_timings import Queue
from tokenpace.analysis.side import Coverage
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
from tokenpace.metrics import (
    METRICS,
    PUBLISHED_COLUMNS,
    MetricName,
    Side,
    column,
)

FEW_SAMPLES = 5

Withheld = Literal["no_attempts", "not_reported", "not_imported", "too_few_valid"]


def headline_key(target: str, vantage: str, workload: str) -> str:
    return f"{target}/{vantage}/{workload}"


def error_rate(ok: int, attempts: int, *, imported: bool, any_failed: bool) -> float | None:
    """None for an import with no failure, since another tool's file may list only successes."""
    return 1 - ok / attempts if attempts and (any_failed or not imported) else None


@dataclass(frozen=True)
class Figure:
    key: str  # of the headline that it belongs to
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
    first: datetime  # the starts of the first and last runs in the window
    last: datetime
    run_ids: tuple[str, ...]
    attempts: int  # requests, except those that failed by our fault or the account's
    ok: int
    left_out: int  # the requests that are not attempts
    figures: dict[tuple[Side, MetricName], Figure]
    flags: dict[str, int]
    input_tokens: float | None
    output_tokens: float | None
    cached_share: float | None  # of the prompt, as the provider reports it
    chars_per_s: float | None
    server_source: str | None
    server_queue: Queue | None
    has_reasoning: bool  # the answer begins later than the first token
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

    def shows(self, side: Side) -> frozenset[MetricName]:
        """The headline metrics that have a figure on this side."""
        return self.coverage.server if side == "server" else self.coverage.client

    @cached_property
    def coverage(self) -> Coverage:
        valid = {column(*which): figure.n for which, figure in self.figures.items()}
        return Coverage.of_counts(valid, self.attempts, self.server_source)


def headline(samples: Sequence[Row]) -> Headline:
    """`samples` are the measured requests of one series in one window, oldest first."""
    attempts = [s for s in samples if s["fault"] in (None, "provider")]
    good = [s for s in attempts if s["ok"]]
    timed = next((s for s in reversed(good) if s["server_source"]), None)
    queue: Queue | None = (timed["server_queue"] or "unknown") if timed else None
    last = samples[-1]
    imported = last["origin"] == "imported"
    key = headline_key(last["target"], last["vantage"], last["workload"])
    figures = {
        (side, metric.name): _figure(key, attempts, side, metric.name, queue)
        for side, metric in PUBLISHED_COLUMNS.values()
    }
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
        has_reasoning=any(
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
        percentile(values, METRICS[metric].worst_percentile(tail))
        if len(values) >= needed
        else None
        for tail, needed in ((5, MIN_FOR_P95), (1, MIN_FOR_P99))
    )
    caveats = caveats_of(side, metric, kept_flags, queue, len(values))
    return Figure(*counts, p50, low, high, worst_5, worst_1, caveats=caveats)


def _causes(sample: Row, side: Side, metric: MetricName) -> list[str]:
    """Why this sample has no value for the metric."""
    if sample["error"]:
        return [sample["error"]]
    flags = sample["flags"].split()
    spoiling = METRICS[metric].spoiling(side, flags)
    if spoiling or (side, metric) != ("client", "output_tps"):
        return spoiling
    # These flags spoil no speed, but they explain why too few tokens were seen to give one.
    return [flag for flag in flags if flag in ("hidden_reasoning", "short_output")]


def caveats_of(
    side: Side, metric: MetricName, flags: set[str], queue: str | None, n: int
) -> tuple[str, ...]:
    """What must be stated beside a figure whose `n` valid samples have these flags."""
    possible = METRICS[metric].caveats
    applies = {
        "few_samples": n < FEW_SAMPLES,
        "hidden_reasoning": "hidden_reasoning" in flags and "hidden_reasoning" in possible,
        "estimated_tokens": "estimated_tokens" in flags,
        "buffered": "buffered" in flags and "buffered" in possible and side == "client",
        f"queue_{queue or 'unknown'}": queue != "included"
        and "queue" in possible
        and side == "server",
    }
    return tuple(caveat for caveat, holds in applies.items() if holds)
