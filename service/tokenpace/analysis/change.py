"""The change between two p50s, with a 95% interval from resampling whole blocks of time."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, get_args

import numpy as np

from tokenpace.analysis.agreement import DAY_SPREAD
from tokenpace.analysis.run_medians import DAY_S, Floats, Integers, RunMedians
from tokenpace.analysis.statistics import MIN_FOR_INTERVAL
from tokenpace.metrics import METRICS, MetricName

Verdict = Literal["better", "worse", "steady", "inconclusive"]
Basis = Literal["requests", "runs", "days", "weeks"]  # what was resampled, weakest evidence first

MIN_DAYS = 3
_RESAMPLES = 400
_GRID = 256
_Z = 1.96


@dataclass(frozen=True)
class MedianEstimate:
    p50: float
    margin: float | None = None  # half of its 95% interval, in logarithms
    basis: Basis | None = None


@dataclass(frozen=True)
class Change:
    change: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict = "inconclusive"
    basis: Basis | None = None


def over_days(p50: float, runs: RunMedians) -> MedianEstimate:
    """An estimate for the whole period. It needs several days to have an interval."""
    day = runs.time // DAY_S
    days = len(np.unique(day))
    if days < MIN_DAYS or len(day) < MIN_FOR_INTERVAL:
        return MedianEstimate(p50)
    week = (day - day[0]) // 7
    if len(np.unique(week)) >= MIN_FOR_INTERVAL:
        return MedianEstimate(p50, _margin(runs.p50, runs.n, week), "weeks")
    # Neighbouring days are correlated, so they cannot show how much another week would differ.
    unseen = _Z * DAY_SPREAD / math.sqrt(math.ceil(days / 7))
    seen = _margin(runs.p50, runs.n, day)
    return MedianEstimate(
        p50, max(seen, math.hypot(seen * _Z / _student_975(days - 1), unseen)), "days"
    )


def over_runs(p50: float, runs: RunMedians) -> MedianEstimate:
    """An estimate for these runs only. It says nothing about other days."""
    if len(runs.p50) < MIN_FOR_INTERVAL:
        return MedianEstimate(p50)
    return MedianEstimate(p50, _margin(runs.p50, runs.n, np.arange(len(runs.n))), "runs")


def over_requests(p50: float, values: Floats) -> MedianEstimate:
    """An estimate for these requests only. It leaves out the variation between runs."""
    if len(values) < MIN_FOR_INTERVAL:
        return MedianEstimate(p50)
    blocks = np.arange(len(values)) * min(len(values), 1_000) // len(values)
    return MedianEstimate(p50, _margin(values, np.ones(len(values), np.int64), blocks), "requests")


def change_between(
    old: MedianEstimate, new: MedianEstimate, threshold: float, metric: MetricName
) -> Change:
    ratio = new.p50 / old.p50
    if old.margin is None or new.margin is None:
        return Change(ratio - 1)
    basis: Basis = next(one for one in get_args(Basis) if one in (old.basis, new.basis))
    reach = math.exp(math.hypot(old.margin, new.margin))
    change, low, high = ratio - 1, ratio / reach - 1, ratio * reach - 1
    verdict: Verdict = "inconclusive"
    if basis != "requests" and abs(change) >= threshold and (low > 0 or high < 0):
        verdict = "better" if METRICS[metric].is_improvement(change) else "worse"
    elif basis != "requests" and -threshold < low and high < threshold:
        verdict = "steady"
    return Change(change, low, high, verdict, basis)


def _margin(values: Floats, weights: Integers, block: Integers) -> float:
    """Student's t times the spread of the weighted median over resamples of whole blocks."""
    logs = np.log(values)
    blocks, row = np.unique(block, return_inverse=True)
    grid = np.sort(logs)[np.linspace(0, len(logs) - 1, min(len(logs), _GRID)).round().astype(int)]
    cells = row * len(grid) + np.searchsorted(grid, logs)
    weight_at = np.bincount(cells, weights, len(blocks) * len(grid)).reshape(len(blocks), -1)
    below = _draws(len(blocks)) @ weight_at.cumsum(axis=1)
    medians = grid[(below >= below[:, -1:] / 2).argmax(axis=1)]
    freedom = len(blocks) - 1
    return _student_975(freedom) * float(medians.std()) * math.sqrt(len(blocks) / freedom)


@lru_cache(64)
def _draws(blocks: int) -> Floats:
    """How often each resample takes each block. RandomState is stable across NumPy versions."""
    counts = np.random.RandomState(blocks).multinomial(blocks, [1 / blocks] * blocks, _RESAMPLES)
    return counts.astype(np.float64)


def _student_975(freedom: int) -> float:
    """The 97.5th percentile of Student's t, within 1% for two or more degrees of freedom."""
    return _Z + 2.37 / freedom + 2.82 / freedom**2 + 3.6 / freedom**3
