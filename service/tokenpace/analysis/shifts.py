"""Finds lasting changes of level in a figure's runs. docs/drift.md describes the steps."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tokenpace.analysis.run_medians import DAY_S, Floats, Integers, RunMedians, medians_by

MIN_DAYS = 7
MIN_CHANGE = 0.04
_OUTLIER_DAYS = 4  # a change that lasts no longer than this is an outlier
# In standard errors. It is high because the best of all dates is tested, again after every run.
_CERTAIN = 4.5
_CANDIDATE = 3.0
_CLIP = 2.0  # standard deviations
_MAD_TO_SD = 1.4826
_MIN_CORRELATION, _MAX_CORRELATION = 0.2, 0.8
_MIN_DEVIATION = 0.002
_MARGIN_OVER_LINE = 3.0  # by how many variances a step must fit better than a straight line
_RAMP_DAYS = (80, 112)  # a shorter ramp cannot be told from a step at the usual noise
_MARGIN_UNDER_RAMP = 1.0  # by how many variances a step may fit worse than the best ramp


@dataclass(frozen=True)
class Shift:
    day: int  # the first day at the new level, counted from 1970
    before: float
    after: float
    near: tuple[int, int]  # the first and last of the MIN_DAYS days on either side

    @property
    def change(self) -> float:
        return self.after / self.before - 1


def find_shifts(runs: RunMedians) -> list[Shift]:
    if len(np.unique(runs.time // DAY_S)) < 2 * MIN_DAYS:
        return []
    days, daily = _daily(runs)
    smoothed = _without_outliers(daily)
    edges = [0, *_cuts(days, smoothed), len(days)]
    levels_at = {
        cut: (_level(smoothed[start:cut]), _level(smoothed[cut:end]))
        for start, cut, end in zip(edges, edges[1:], edges[2:], strict=False)
    }
    for start, end in pairwise(edges):
        hidden = _steps_on_a_slope(days[start:end], smoothed[start:end])
        levels_at |= {start + cut: pair for cut, pair in hidden.items()}
    return [
        Shift(int(days[cut]), *pair, (int(days[cut - MIN_DAYS]), int(days[cut + MIN_DAYS - 1])))
        for cut, pair in sorted(levels_at.items())
    ]


def _cuts(days: Integers, values: Floats) -> list[int]:
    return _prune(days, values, _candidates(values, 0, len(values)))


def _steps_on_a_slope(days: Integers, values: Floats) -> dict[int, tuple[float, float]]:
    """Finds steps that a slope hides: a slow decline and its sudden repair leave the mean equal."""
    reach = 2 * MIN_DAYS
    if len(values) < 4 * reach:
        return {}
    slope = np.median((values[reach:] - values[:-reach]) / (days[reach:] - days[:-reach]))
    if abs(slope) * (days[-1] - days[0]) < 2 * MIN_CHANGE:
        return {}
    flat, found = values - slope * (days - days[0]), {}
    cuts = _cuts(days, flat)
    variance = _long_run_variance(flat, [0, *cuts, len(flat)])
    for cut in cuts:
        # The slope may hold for a part only, so the step must also stand out among its own days.
        before, after = flat[max(cut - reach, 0) : cut], flat[cut : cut + reach]
        raw = abs(values[cut : cut + reach].mean() - values[max(cut - reach, 0) : cut].mean())
        step = min(abs(after.mean() - before.mean()), raw)
        if step > max(_CERTAIN * math.sqrt(variance * 2 / reach), math.log1p(MIN_CHANGE)):
            at_cut = math.exp(slope * (days[cut] - days[0]))
            found[cut] = _level(before) * at_cut, _level(after) * at_cut
    return found


def _level(logs: Floats) -> float:
    """The mean of the middle three fifths, which a run of unusual days does not move."""
    trimmed = len(logs) // 5
    return math.exp(np.sort(logs)[trimmed : len(logs) - trimmed].mean())


def _daily(runs: RunMedians) -> tuple[Integers, Floats]:
    """Each day's level in logarithms, without the effects of the hour and the weekday."""
    days, day = np.unique(runs.time // DAY_S, return_inverse=True)
    values = np.log(runs.p50)
    # Hours are compared with nearby days, so moving the schedule to another hour makes no shift.
    rest = values - _running_median(medians_by(day, values))[day]
    values = values - _effects(runs.time % DAY_S // 3_600, rest)
    middle = medians_by(day, values)[day]
    limit = _CLIP * _deviation((values - middle)[values != middle])
    values = middle + np.clip(values - middle, -limit, limit)
    daily = np.bincount(day, values) / np.bincount(day)
    return days, daily - _effects(days % 7, daily - _running_median(daily))


def _effects(kind: Integers, rest: Floats) -> Floats:
    """The effect of each value's hour or weekday. It is shrunk if it rests on few values."""
    _, group, counts = np.unique(kind, return_inverse=True, return_counts=True)
    effects = (medians_by(group, rest) * (counts - 1) / counts)[group]
    centred: Floats = effects - effects.mean()
    return centred


def _running_median(values: Floats, reach: int = _OUTLIER_DAYS) -> Floats:
    """A running median follows a step at once, and ignores up to `reach` unusual days."""
    middle = np.sort(sliding_window_view(values, 2 * reach + 1), axis=1)[:, reach]
    return np.pad(middle, reach, mode="edge")


def _deviation(rest: Floats) -> float:
    return max(_MAD_TO_SD * float(np.median(np.abs(rest))) if len(rest) else 0, _MIN_DEVIATION)


def _without_outliers(daily: Floats) -> Floats:
    """Replaces each day that is far from its neighbours by their median."""
    around = _running_median(daily)
    limit = _CLIP * _deviation(np.diff(daily))
    return np.where(np.abs(daily - around) > limit, around, daily)


def _gains(values: Floats, edge: int = MIN_DAYS) -> Floats:
    """For each cut with `edge` days on either side, the squared error that it removes."""
    n = len(values)
    left = np.arange(edge, n - edge + 1)
    sums = np.cumsum(values - values.mean())[left - 1]
    gains: Floats = sums**2 * n / (left * (n - left))
    return gains


def _candidates(values: Floats, start: int, end: int) -> list[int]:
    """Proposes cuts, in shorter windows too, since a fall and a rise cancel out in a long one."""
    best, cut, width = 0.0, 0, end - start
    while width >= 2 * MIN_DAYS:
        for first in {*range(start, end - width, max(width // 2, 1)), end - width}:
            gains = _gains(values[first : first + width])
            if gains.max() > best:
                best, cut = float(gains.max()), first + MIN_DAYS + int(gains.argmax())
        width = width // 2 if width >= 8 * MIN_DAYS else 0
    if best <= (_CANDIDATE * 1.5 * _deviation(np.diff(values)) / math.sqrt(2)) ** 2:
        return []
    return [*_candidates(values, start, cut), cut, *_candidates(values, cut, end)]


def _prune(days: Integers, values: Floats, cuts: list[int]) -> list[int]:
    """Drops the weakest cut until all that remain are certain, large and sudden."""
    while cuts:
        edges = [0, *cuts, len(values)]
        # Each cut moves to its best day, even if that shows the change to be too recent or brief.
        for number in range(1, len(edges) - 1):
            gains = _gains(values[edges[number - 1] : edges[number + 1]], _OUTLIER_DAYS)
            edges[number] = edges[number - 1] + _OUTLIER_DAYS + int(gains.argmax())
        cuts, variance = edges[1:-1], _long_run_variance(values, edges)
        strengths = [
            _strength(days[start:end], values[start:end], cut - start, variance)
            for start, cut, end in zip(edges, cuts, edges[2:], strict=False)
        ]
        if min(strengths) >= 1:
            break
        del cuts[int(np.argmin(strengths))]
    return cuts


def _long_run_variance(values: Floats, edges: list[int]) -> float:
    """The variance of a day, inflated because neighbouring days are correlated."""
    sizes = np.diff(edges)
    rest = values - np.repeat(np.add.reduceat(values, edges[:-1]) / sizes, sizes)
    freedom = len(values) - 2 * len(sizes) + 1
    variance = max(float(rest @ rest) / freedom, _MIN_DEVIATION**2)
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
        abs(math.log(_level(values[cut:]) / _level(values[:cut]))) / math.log1p(MIN_CHANGE),
        gain / (of_a_line + _MARGIN_OVER_LINE * variance),
        gain / max(_of_a_ramp(days - days[cut], values) - _MARGIN_UNDER_RAMP * variance, 1e-12),
    )


def _of_a_ramp(days: Integers, values: Floats) -> float:
    """The most error that a ramp between two flat parts removes, near day 0."""
    widths, centres = np.meshgrid(_RAMP_DAYS, (-0.25, -0.12, 0, 0.12, 0.25))
    shapes = np.clip(days / widths.reshape(-1, 1) - centres.reshape(-1, 1), -0.5, 0.5)
    shapes -= shapes.mean(axis=1, keepdims=True)
    return float(((shapes @ values) ** 2 / (shapes**2).sum(axis=1)).max())
