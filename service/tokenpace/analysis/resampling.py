"""A period's figure with its 95% interval, from resampling whole blocks of time.

Each end is a percentile of the resampled figures, so it can only get worse when a request fails.
An interval from their standard deviation would lack that property.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist
from typing import Literal

import numpy as np

from tokenpace.analysis.agreement import DAY_SPREAD
from tokenpace.analysis.attempts import DAY_S, ERROR_RATE, Attempts, Floats, Integers, renumbered
from tokenpace.analysis.statistics import MIN_FOR_INTERVAL

Basis = Literal["requests", "runs", "days", "weeks"]  # what was resampled, weakest evidence first

MIN_DAYS = 3
_RESAMPLES = 1_000
_MAX_BLOCKS = 500
_Z = 1.96


@dataclass(frozen=True)
class Estimate:
    """Any of its numbers is infinite if it falls among the failures."""

    value: float
    low: float = -math.inf
    high: float = math.inf
    basis: Basis | None = None  # None if there is no interval
    unseen: float = 0  # a further margin in logarithms, for variation that the period cannot show


def over_days(attempts: Attempts) -> Estimate | None:
    """An estimate for the whole period. It needs several days to have an interval."""
    if (value := attempts.figure()) is None:
        return None
    day = attempts.time // DAY_S
    days = _count(day)
    if days < MIN_DAYS or _count(attempts.run) < MIN_FOR_INTERVAL:
        return Estimate(value)
    week = (day - day[0]) // 7
    if _count(week) >= MIN_FOR_INTERVAL:
        return Estimate(value, *_interval(value, attempts, week), "weeks")
    low, high = _interval(value, attempts, day)
    if days < MIN_FOR_INTERVAL:  # even the whole range of so few days is too narrow
        by_runs = _interval(value, attempts, attempts.run)
        low, high = min(low, by_runs[0]), max(high, by_runs[1])
    # Neighbouring days are correlated, so they cannot show how much another week would differ.
    unseen = 0 if attempts.metric == ERROR_RATE else _Z * DAY_SPREAD / math.ceil(days / 7) ** 0.5
    return Estimate(value, low, high, "days", unseen)


def over_any_blocks(attempts: Attempts) -> Estimate | None:
    """Resamples days if there are enough of them, or else runs, or else requests."""
    found = over_days(attempts)
    if found is None or found.basis:
        return found
    blocks: dict[Basis, Integers] = {"runs": attempts.run, "requests": np.arange(len(attempts))}
    for basis, block in blocks.items():
        if _count(block) >= MIN_FOR_INTERVAL:
            return Estimate(found.value, *_interval(found.value, attempts, block), basis)
    return found


def _count(rising: Integers) -> int:
    return int(np.count_nonzero(np.diff(rising))) + 1


def _interval(value: float, attempts: Attempts, block: Integers) -> tuple[float, float]:
    blocks = _count(block)
    block = renumbered(block) * min(blocks, _MAX_BLOCKS) // blocks
    ends = _of_rate if attempts.metric == ERROR_RATE else _of_median
    low, high = ends(attempts.values, block, min(blocks, _MAX_BLOCKS))
    return min(low, value), max(high, value)


def _of_median(values: Floats, block: Integers, blocks: int) -> tuple[float, float]:
    """Searches the sorted values for each end, which is quicker than finding every median."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    block, draws, dropped = block[order], _draws(blocks), _dropped(blocks)
    half = draws @ np.bincount(block, minlength=blocks) / 2

    def weight_up_to(place: int) -> Floats:
        return draws @ np.bincount(block[: place + 1], minlength=blocks)

    places = range(len(order) - 1)
    low = bisect_left(places, True, key=lambda p: (weight_up_to(p) >= half).sum() > dropped)
    high = bisect_left(places, True, key=lambda p: (weight_up_to(p) <= half).sum() <= dropped)
    return float(values[order[low]]), float(values[order[high]])


def _of_rate(failed: Floats, block: Integers, blocks: int) -> tuple[float, float]:
    """At least as wide as Wilson's interval, since resampling no failures shows no doubt."""
    draws, dropped, n = _draws(blocks), _dropped(blocks), len(failed)
    rates = np.sort((draws @ np.bincount(block, failed)) / (draws @ np.bincount(block)))
    count = float(failed.sum())
    centre = (count + _Z**2 / 2) / (n + _Z**2)
    reach = _Z * math.sqrt(count * (n - count) / n + _Z**2 / 4) / (n + _Z**2)
    low, high = float(rates[dropped]), float(rates[-1 - dropped])
    return max(min(low, centre - reach), 0), min(max(high, centre + reach), 1)


def _dropped(blocks: int) -> int:
    """How many resamples lie beyond each end. Few blocks vary too little, so it is under 2.5%."""
    freedom = blocks - 1
    student = _Z + 2.37 / freedom + 2.82 / freedom**2 + 3.6 / freedom**3  # its 97.5th percentile
    return int(_RESAMPLES * NormalDist().cdf(-student * math.sqrt(blocks / freedom)))


@lru_cache(32)
def _draws(blocks: int) -> Floats:
    """How often each resample takes each block. RandomState is stable across NumPy versions."""
    counts = np.random.RandomState(blocks).multinomial(blocks, [1 / blocks] * blocks, _RESAMPLES)
    return counts.astype(np.float64)
