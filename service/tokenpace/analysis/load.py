"""The figures of one run under load. All are client-side."""

from collections import Counter
from dataclasses import asdict
from typing import Literal

from pydantic import Field

from tokenpace.analysis.cut_offs import cut_off_in
from tokenpace.analysis.failure_rule import finite, with_failures
from tokenpace.analysis.figures import Figures, measured_figures
from tokenpace.analysis.slo import Verdict, judge
from tokenpace.analysis.statistics import enough_valid, median, percentile
from tokenpace.analysis.throughput import throughput_of
from tokenpace.metrics import MetricName
from tokenpace.records import Record, Run


class Level(Record):
    by: Literal["concurrency", "rate"]
    level: float
    ok: int
    failed: int
    cut_off: int
    errors: dict[str, int]
    flags: dict[str, int]

    steady: bool = False
    window_s: float | None = None
    total_tps: float | None = Field(None, description="Output tokens per second, of all streams.")
    requests_per_s: float | None = None
    achieved_rate: float | None = None
    mean_in_flight: float | None = None
    peak_in_flight: int | None = None

    per_user_tps: float | None = Field(description="The p50 speed of one stream.")
    duration_ms: float | None = Field(description="The p50 time from sending to the last token.")
    ttft_p50_ms: float | None
    tail: float = Field(description="The percentile of the tail figures: the SLO's, or 99.")
    ttft_tail_ms: float | None
    tpot_tail_ms: float | None
    e2e_tail_ms: float | None

    verdict: Verdict | None = Field(None, description="Null without an SLO.")
    causes: tuple[str, ...] = ()
    by_provider: bool = False
    judged: int = 0
    misses: int = 0
    enough: bool = Field(False, description="Whether the SLO's percentile had enough requests.")


def published_level(run: Run) -> Level:
    return level_of(run, failures_are_slowest=True)


def level_of(
    run: Run, figures: list[Figures] | None = None, *, failures_are_slowest: bool = False
) -> Level:
    """Pass the `figures` of the measured requests if they are already computed."""
    samples, tail = run.measured, run.slo.percentile if run.slo else 99
    figures = figures or measured_figures(run)
    good = [one for sample, one in zip(samples, figures, strict=True) if not sample.error]
    faults = [sample.error.fault for sample in samples if sample.error]
    failed = faults.count("provider") if failures_are_slowest else 0

    def at(metric: MetricName, percent: float) -> float | None:
        values = [v for one in good if (v := one.value("client", metric)) is not None]
        if not enough_valid(len(values) + failed, len(good) + failed):
            return None
        return finite(percentile(with_failures(values, failed, metric), percent))

    throughput = throughput_of(run, good)
    judgement = asdict(judge(run, run.slo, figures)) if run.slo else {}
    if run.status != "complete" and judgement.get("verdict") == "met":
        judgement |= {"verdict": "inconclusive", "causes": ("partial",)}
    took = [sample.last.ms for sample in samples if sample.last and not sample.error]
    return Level(
        by="rate" if run.method.rate else "concurrency",
        level=run.method.level,
        ok=len(good),
        failed=len(samples) - len(good),
        cut_off=len(cut_off_in(run)),
        errors=dict(sorted(Counter(s.error.kind for s in samples if s.error).items())),
        flags=dict(sorted(Counter(flag for one in good for flag in one.flags).items())),
        **(asdict(throughput) if throughput else {}),
        per_user_tps=at("output_tps", 50),
        duration_ms=finite(median(with_failures(took, failed, "e2e_ms"))) if took else None,
        ttft_p50_ms=at("ttft_ms", 50),
        tail=tail,
        ttft_tail_ms=at("ttft_ms", tail),
        tpot_tail_ms=at("tpot_ms", tail),
        e2e_tail_ms=at("e2e_ms", tail),
        **judgement,
    )
