"""Whether a run kept an SLO. What we cannot know is never held against the provider."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tokenpace.analysis.figures import SPOILS, Figures
from tokenpace.analysis.statistics import percentile
from tokenpace.records import Run, Sample, Slo

Verdict = Literal["met", "missed", "inconclusive"]
Bounds = tuple[float, float]  # a request's figure was at least this, and at most that

LIMITED = ("ttft_ms", "tpot_ms", "e2e_ms")
_UNKNOWN: Bounds = (0, math.inf)
_MISS: Bounds = (math.inf, math.inf)
_NEVER = 1e18  # interpolating needs a number
_BOUNDED = ("client_bound", "hidden_reasoning")  # the bounds allow for these already


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    causes: tuple[str, ...]  # the figures over their limit, and the failures and flags to blame
    by_provider: bool  # it is a miss even without our own failures and the account's
    judged: int
    misses: int  # single requests that failed or were over a limit
    enough: bool  # there were requests enough for the percentile


def requests_needed(percent: float) -> int:
    """So many that one of them lies beyond the percentile."""
    return math.ceil(round(100 / (100 - percent), 6))


def judge(run: Run, slo: Slo, figures: Sequence[Figures]) -> Judgement:
    """`figures` are those of the measured requests, failures too."""
    limits = {name: limit for name in LIMITED if (limit := getattr(slo, name))}
    samples = run.measured
    bounds = [_bounds(sample, one) for sample, one in zip(samples, figures, strict=True)]
    # One that was cut off counts once it is sure to be late, so that a hung server cannot pass.
    late = [b for b in _cut_off_bounds(run) if any(b[n][0] > limits[n] for n in limits)]
    bounds += late
    if not bounds:
        return Judgement("inconclusive", (), False, 0, 0, False)

    def over(rows: list[dict[str, Bounds]], end: int) -> list[str]:
        def worst(name: str) -> float:
            return percentile([min(row[name][end], _NEVER) for row in rows], slo.percentile)

        return [name for name in limits if rows and worst(name) > limits[name]]

    errors = [sample.error for sample in samples] + [None] * len(late)
    pairs = list(zip(bounds, errors, strict=True))
    lenient = [
        dict.fromkeys(LIMITED, _UNKNOWN) if e and e.fault != "provider" else b for b, e in pairs
    ]
    failures = [error.kind for error in errors if error]
    verdict: Verdict = "met"
    causes: list[str] = []
    if over(bounds, 0):
        verdict, causes = "missed", over([b for b, error in pairs if not error], 0) + failures
    elif unsure := over(bounds, 1):
        flags = [flag for one in figures for flag in one.flags if _spoils(flag, unsure)]
        verdict, causes = "inconclusive", flags + failures
    return Judgement(
        verdict=verdict,
        causes=tuple(dict.fromkeys(causes)),
        by_provider=bool(over(lenient, 0)),
        judged=len(bounds),
        misses=sum(any(row[name][0] > limits[name] for name in limits) for row in bounds),
        enough=len(bounds) >= requests_needed(slo.percentile),
    )


def _spoils(flag: str, names: list[str]) -> bool:
    spoilt = {"output_tps"} if flag == "hidden_reasoning" else set(SPOILS[flag][0])
    return any(name.replace("tpot_ms", "output_tps") in spoilt for name in names)


def _bounds(sample: Sample, figures: Figures) -> dict[str, Bounds]:
    first, last, tokens = sample.first, sample.last, figures.tokens
    if sample.error:
        return dict.fromkeys(LIMITED, _UNKNOWN if sample.error.fault == "ours" else _MISS)
    if not (first and last and tokens):
        return dict.fromkeys(LIMITED, _UNKNOWN)
    # Our own lag only ever makes a read late, and we know by how much at most.
    waited, late = sample.queued_ms or 0, sample.late_ms or 0
    found = {
        name: (waited + read.ms - read.lag_ms - late, waited + read.ms)
        for name, read in (("ttft_ms", first), ("e2e_ms", last))
    }
    found["tpot_ms"] = _UNKNOWN if tokens.hidden and not tokens.start else (0, 0)
    if figures.speed_as_read and (start := tokens.start):
        tpot, span = 1000 / figures.speed_as_read, last.ms - start.ms
        found["tpot_ms"] = tpot * (1 - last.lag_ms / span), tpot * (1 + start.lag_ms / span)
    elif "client_bound" in figures.flags:  # it may have come in one read only since we stalled
        found["tpot_ms"] = _UNKNOWN
    for name in LIMITED:
        if any(_spoils(flag, [name]) for flag in figures.flags if flag not in _BOUNDED):
            found[name] = _UNKNOWN
    return found


def _cut_off_bounds(run: Run) -> list[dict[str, Bounds]]:
    end_ms, found = run.load and run.load.end_ms, []
    for sample in cut_off_in(run):
        so_far = (end_ms or 0) - (sample.sent_ms or sample.scheduled_ms)
        first = sample.first.ms - sample.first.lag_ms if sample.first else so_far
        waited = (sample.queued_ms or 0) - (sample.late_ms or 0)
        at_least = {"ttft_ms": waited + first, "tpot_ms": 0, "e2e_ms": waited + so_far}
        found.append({name: (value, value) for name, value in at_least.items()})
    return found


def cut_off_in(run: Run) -> list[Sample]:
    """The requests that would have been measured, had the run's time not ended first."""
    load = run.load
    if not (load and load.duration_s) or load.start_ms is None or load.end_ms is None:
        return []
    return [s for s in run.samples if s.cut_off and load.start_ms <= s.scheduled_ms < load.end_ms]
