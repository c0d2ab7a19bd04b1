"""Finds lasting steps in a series of daily levels. docs/drift.md describes the method."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tokenpace.analysis.attempts import Floats, Integers

MIN_DAYS = 7
MIN_CHANGE = 0.04
_CLIP = 2.0  # standard deviations
_FAR = 2.5  # a day this many standard deviations beyond both levels says nothing about the date
_OUTLIER_DAYS = 4  # a change that lasts no longer than this is an outlier
# In standard errors. It is high because the best of all dates is tested, again after every run.
_CERTAIN = 4.5
_CANDIDATE = 3.0
_STRONG, _STRONG_OVER_DAYS = 4.0, 60.0
_MAD_TO_SD = 1.4826
_MIN_CORRELATION, _USUAL_CORRELATION, _MAX_CORRELATION = 0.2, 0.3, 0.8
_MIN_DEVIATION = 0.002
_MARGIN_OVER_LINE = 3.0  # by how many variances a step must fit better than a straight line
_RAMP_DAYS = (80, 112)  # a shorter ramp cannot be told from a step at the usual noise
_MARGIN_UNDER_RAMP = 1.0  # by how many variances a step may fit worse than the best ramp


class LevelStep(NamedTuple):
    """Its places count the measured days."""

    start: int
    cut: int  # the first day at the new level
    end: int
    size: float
    certainty: float  # its size in standard errors
    strong: bool  # it is certain enough to publish


def find_steps(days: Integers, daily: Floats, noise: float = _MIN_DEVIATION) -> list[LevelStep]:
    """`noise` is the least standard deviation that a day is taken to have."""
    if len(days) < 2 * MIN_DAYS:
        return []
    values = _without_outliers(daily, noise)
    steps = _steps(days, values, noise)
    edges = [0, *(step.cut for step in steps), len(days)]
    for number in range(len(steps)):
        edges[number + 1] = _likeliest_cut(daily, values, *edges[number : number + 3])
    steps = [
        step._replace(start=start, cut=cut, end=end)
        for step, start, cut, end in zip(steps, edges, edges[1:], edges[2:], strict=False)
    ]
    for start, end in pairwise(edges):
        steps += [
            step._replace(start=start + step.start, cut=start + step.cut, end=start + step.end)
            for step in _steps_on_a_slope(days[start:end], values[start:end], noise)
        ]
    return sorted(steps, key=lambda step: step.cut)


def running_median(values: Floats, reach: int = _OUTLIER_DAYS) -> Floats:
    """A running median follows a step at once, and ignores up to `reach` unusual days."""
    reach = min(reach, (len(values) - 1) // 2)
    middle = np.sort(sliding_window_view(values, 2 * reach + 1), axis=1)[:, reach]
    return middle[np.clip(np.arange(len(values)) - reach, 0, len(middle) - 1)]


def deviation(rest: Floats) -> float:
    return max(_MAD_TO_SD * float(np.median(np.abs(rest))) if len(rest) else 0, _MIN_DEVIATION)


def _without_outliers(daily: Floats, noise: float) -> Floats:
    """Replaces each day that is far from its neighbours by their median."""
    around = running_median(daily)
    limit = _CLIP * max(deviation(np.diff(daily)), 2 * noise)
    return np.where(np.abs(daily - around) > limit, around, daily)


def _steps(days: Integers, values: Floats, noise: float) -> list[LevelStep]:
    least = _CANDIDATE * 1.5 * max(deviation(np.diff(values)) / math.sqrt(2), noise / 1.5)
    cuts = _prune(days, values, _candidates(values, 0, len(values), least**2), noise)
    if not cuts:
        return []
    edges = [0, *cuts, len(values)]
    variance = _long_run_variance(values, edges, noise)
    return [
        _step(values, *places, variance) for places in zip(edges, cuts, edges[2:], strict=False)
    ]


def _step(values: Floats, start: int, cut: int, end: int, variance: float) -> LevelStep:
    size = float(values[cut:end].mean() - values[start:cut].mean())
    error = math.sqrt(variance * (1 / (cut - start) + 1 / (end - cut)))
    # Most false steps have few days on one side, so such a step must stand out more.
    needed = _STRONG + _STRONG_OVER_DAYS / min(cut - start, end - cut)
    return LevelStep(start, cut, end, size, abs(size) / error, abs(size) / error >= needed)


def _likeliest_cut(daily: Floats, values: Floats, start: int, cut: int, end: int) -> int:
    """The day that is most likely to lie within three days of the true one.

    Noise often makes several days fit almost equally well, and the best may be at their edge.
    """
    before, after = values[start:cut].mean(), values[cut:end].mean()
    places = np.arange(start, end)
    half = abs(after - before) / 2
    scatter = deviation(values[start:end] - np.where(places < cut, before, after))
    usual = np.abs(daily[places] - (before + after) / 2) < half + max(_FAR * scatter, half)
    places = places[usual]
    cuts = np.arange(start + MIN_DAYS, end - MIN_DAYS + 1)
    cuts = cuts[np.abs(cuts - cut) <= 2 * MIN_DAYS]
    if len(places) < MIN_DAYS or not len(cuts):
        return cut
    rest = daily[places] - np.where(places < cuts[:, None], before, after)
    errors = ((rest[:, 1:] - _USUAL_CORRELATION * rest[:, :-1]) ** 2).sum(axis=1)
    variance = max(errors.min() / len(places), _MIN_DEVIATION**2)
    likelihood = np.exp((errors.min() - errors) / (2 * variance))
    # The weights fall a little with distance, so that a clear step keeps its exact day.
    distance = np.abs(cuts - cuts[:, None])
    return int(cuts[np.argmax(np.where(distance <= 3, 1 - 0.04 * distance, 0) @ likelihood)])


def _steps_on_a_slope(days: Integers, values: Floats, noise: float) -> list[LevelStep]:
    """Finds steps that a slope hides: a slow decline and its sudden repair leave the mean equal."""
    reach = 2 * MIN_DAYS
    if len(values) < 4 * reach:
        return []
    slope = np.median((values[reach:] - values[:-reach]) / (days[reach:] - days[:-reach]))
    if abs(slope) * (days[-1] - days[0]) < 2 * MIN_CHANGE:
        return []
    flat, found = values - slope * (days - days[0]), []
    steps = _steps(days, flat, noise)
    variance = _long_run_variance(flat, [0, *(step.cut for step in steps), len(flat)], noise)
    for whole in steps:
        # The slope may hold for a part only, so the step must also stand out among its own days.
        places = max(whole.cut - reach, 0), whole.cut, min(whole.cut + reach, len(values))
        both = (_step(series, *places, variance) for series in (flat, values))
        step = min(both, key=lambda one: one.certainty)
        if step.certainty > _CERTAIN:
            found.append(step._replace(strong=whole.strong))
    return found


def _level(values: Floats) -> float:
    """The mean of the middle three fifths, which a run of unusual days does not move."""
    trimmed = len(values) // 5
    return float(np.sort(values)[trimmed : len(values) - trimmed].mean())


def _gains(values: Floats, edge: int = MIN_DAYS) -> Floats:
    """For each cut with `edge` days on either side, the squared error that it removes."""
    n = len(values)
    left = np.arange(edge, n - edge + 1)
    sums = np.cumsum(values - values.mean())[left - 1]
    gains: Floats = sums**2 * n / (left * (n - left))
    return gains


def _candidates(values: Floats, start: int, end: int, least_gain: float) -> list[int]:
    """Proposes cuts, in shorter windows too, since a fall and a rise cancel out in a long one."""
    best, cut, width = 0.0, 0, end - start
    while width >= 2 * MIN_DAYS:
        for first in {*range(start, end - width, max(width // 2, 1)), end - width}:
            gains = _gains(values[first : first + width])
            if gains.max() > best:
                best, cut = float(gains.max()), first + MIN_DAYS + int(gains.argmax())
        width = width // 2 if width >= 8 * MIN_DAYS else 0
    if best <= least_gain:
        return []
    return [
        *_candidates(values, start, cut, least_gain),
        cut,
        *_candidates(values, cut, end, least_gain),
    ]


def _prune(days: Integers, values: Floats, cuts: list[int], noise: float) -> list[int]:
    """Drops the weakest cut until all that remain are certain, large and sudden."""
    while cuts:
        edges = [0, *cuts, len(values)]
        # Each cut moves to its best day, even if that shows the change to be too recent or brief.
        for number in range(1, len(edges) - 1):
            gains = _gains(values[edges[number - 1] : edges[number + 1]], _OUTLIER_DAYS)
            edges[number] = edges[number - 1] + _OUTLIER_DAYS + int(gains.argmax())
        cuts, variance = edges[1:-1], _long_run_variance(values, edges, noise)
        strengths = [
            _strength(days[start:end], values[start:end], cut - start, variance)
            for start, cut, end in zip(edges, cuts, edges[2:], strict=False)
        ]
        if min(strengths) >= 1:
            break
        del cuts[int(np.argmin(strengths))]
    return cuts


def _long_run_variance(values: Floats, edges: list[int], noise: float) -> float:
    """The variance of a day, inflated because neighbouring days are correlated."""
    sizes = np.diff(edges)
    rest = values - np.repeat(np.add.reduceat(values, edges[:-1]) / sizes, sizes)
    freedom = len(values) - 2 * len(sizes) + 1
    variance = max(float(rest @ rest) / freedom, noise**2)
    seen = float(rest[1:] @ rest[:-1]) / freedom / variance
    # Each fitted level hides some of the correlation.
    unbiased = seen + len(sizes) * (1 + 3 * max(seen, 0)) / len(values)
    correlation = min(max(unbiased, _MIN_CORRELATION), _MAX_CORRELATION)
    return variance * (1 + correlation) / (1 - correlation) * (1 + _CERTAIN**2 / (2 * freedom))


def _strength(days: Integers, values: Floats, cut: int, variance: float) -> float:
    """The cut is a shift if this is at least 1. It is the worst score of four tests."""
    if min(cut, len(values) - cut) < MIN_DAYS:
        return 0
    step = abs(float(values[cut:].mean() - values[:cut].mean()))
    gain = step**2 * cut * (len(values) - cut) / len(values)
    time = days - days.mean()
    of_a_line = float(time @ values) ** 2 / float(time @ time)
    return min(
        math.sqrt(gain / variance) / _CERTAIN,
        abs(_level(values[cut:]) - _level(values[:cut])) / math.log1p(MIN_CHANGE),
        gain / (of_a_line + _MARGIN_OVER_LINE * variance),
        gain / max(_of_a_ramp(days - days[cut], values) - _MARGIN_UNDER_RAMP * variance, 1e-12),
    )


def _of_a_ramp(days: Integers, values: Floats) -> float:
    """The most error that a ramp between two flat parts removes, near day 0."""
    widths, centres = np.meshgrid(_RAMP_DAYS, (-0.25, -0.12, 0, 0.12, 0.25))
    shapes = np.clip(days / widths.reshape(-1, 1) - centres.reshape(-1, 1), -0.5, 0.5)
    shapes -= shapes.mean(axis=1, keepdims=True)
    return float(((shapes @ values) ** 2 / (shapes**2).sum(axis=1)).max())
