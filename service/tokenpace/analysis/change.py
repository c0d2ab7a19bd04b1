"""The change of a figure between two periods, with its 95% interval and verdict."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from tokenpace.analysis.attempts import ERROR_RATE, is_improvement
from tokenpace.analysis.failure_rule import finite
from tokenpace.analysis.resampling import Basis, Estimate
from tokenpace.metrics import MetricName

Verdict = Literal["better", "worse", "steady", "inconclusive"]

# Stands for the logarithm of a failure. It is far beyond that of any real value.
_FAILED = 1e6


@dataclass(frozen=True)
class Change:
    """A number is None if it is unknown, or if it rests on a p50 among the failures."""

    change: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict = "inconclusive"
    basis: Basis | None = None

    @property
    def is_known(self) -> bool:
        """It can have a verdict and no size, if most requests failed in one of the periods."""
        return self.change is not None or self.basis is not None


def change_of(metric: MetricName, old: float, new: float) -> float:
    """The ratio minus one, or the difference of error rates. It is NaN if both are failures."""
    if metric == ERROR_RATE or math.isinf(old) or math.isinf(new):
        return new - old
    return new / old - 1


def change_between(old: Estimate, new: Estimate, threshold: float, metric: MetricName) -> Change:
    change = change_of(metric, old.value, new.value)
    if not (old.basis and new.basis) or math.isnan(change):
        return Change(finite(change))
    basis: Basis = next(one for one in get_args(Basis) if one in (old.basis, new.basis))
    low, high = _interval(old, new, metric)
    verdict: Verdict = "inconclusive"
    if basis != "requests" and abs(change) >= threshold and (low > 0 or high < 0):
        verdict = "better" if is_improvement(metric, change) else "worse"
    elif basis != "requests" and -threshold < low and high < threshold:
        verdict = "steady"
    return Change(finite(change), finite(low), finite(high), verdict, basis)


def _interval(old: Estimate, new: Estimate, metric: MetricName) -> tuple[float, float]:
    """Combines the two intervals by MOVER, the method of variance estimates recovery.

    Neither end improves when the new figure, or an end of its interval, gets worse.
    """
    scale, back = (float, float) if metric == ERROR_RATE else (_logarithm, _change_from_logarithm)
    old_low, before, old_high = map(scale, (old.low, old.value, old.high))
    new_low, after, new_high = map(scale, (new.low, new.value, new.high))
    below = math.hypot(after - new_low, old_high - before, old.unseen, new.unseen)
    above = math.hypot(new_high - after, before - old_low, old.unseen, new.unseen)
    return back(after - before - below), back(after - before + above)


def _logarithm(value: float) -> float:
    return math.copysign(_FAILED, value) if math.isinf(value) else math.log(value)


def _change_from_logarithm(log: float) -> float:
    return math.expm1(log) if abs(log) < math.log(_FAILED**2) else math.copysign(math.inf, log)
