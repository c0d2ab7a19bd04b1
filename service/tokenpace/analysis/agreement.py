"""Whether a new measurement agrees with a published one. docs/checking.md states the rule."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from tokenpace.analysis.statistics import median

Verdict = Literal["consistent", "different", "inconclusive"]
Runs = Sequence[Sequence[float]]  # each run's valid samples of one figure

# A single run cannot show how much runs and days vary, so at least this much is assumed.
RUN_SPREAD = 0.03
DAY_SPREAD = 0.02
# More than the usual 1.96, since a verdict rests on several figures.
STANDARD_ERRORS = 2.3
MIN_SAMPLES = 3
MIN_GAP_MS = 5.0
_WIDEST_MARGIN = 2.5  # times the tolerance. With a wider margin, agreement could be chance
_ERROR_OF_A_MEDIAN = 1.2533 * 1.4826  # in median absolute deviations, for one sample


@dataclass(frozen=True)
class Agreement:
    verdict: Verdict
    change: float  # as a fraction of the published p50, after any allowance for the network
    margin: float  # how large a change the spread alone can explain
    reason: str


def judge(
    published: Runs,
    yours: Runs,
    tolerance: float,
    *,
    is_time: bool,
    network_ms: tuple[float, float] = (0, 0),
    unseen_ms: float = 0,
) -> Agreement:
    """For a client-side time, `network_ms` is the least and the most that your distance adds.

    `unseen_ms` is further network delay that may exist but cannot be measured.
    """
    theirs, ours = (median([value for run in side for value in run]) for side in (published, yours))
    ours -= min(max(ours - theirs, min(network_ms)), max(network_ms))
    ratio = max(ours / theirs, 1e-9)
    gap, allowed, margin = abs(math.log(ratio)), math.log1p(tolerance), _margin(published, yours)

    def judged(verdict: Verdict, reason: str) -> Agreement:
        return Agreement(verdict, ratio - 1, math.expm1(min(margin, 10)), reason)

    if sum(map(len, yours)) < MIN_SAMPLES:
        return judged("inconclusive", "too few samples")
    if gap <= allowed or (is_time and abs(ours - theirs) < MIN_GAP_MS):
        too_wide = margin > _WIDEST_MARGIN * max(allowed, math.log1p(0.1))
        if too_wide and not (is_time and theirs * margin < _WIDEST_MARGIN * MIN_GAP_MS):
            return judged("inconclusive", "the samples scatter too widely")
        within = "the tolerance" if gap <= allowed else f"{MIN_GAP_MS:g} ms"
        return judged("consistent", f"within {within}")
    if gap <= margin:
        return judged("inconclusive", "beyond the tolerance, but within the spread")
    if abs(ours - theirs) < unseen_ms:
        return judged("inconclusive", "the network alone could explain it")
    return judged("different", "slower" if (ratio > 1) == is_time else "faster")


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    if "different" in found:
        return "different"
    return "consistent" if found == {"consistent"} else "inconclusive"


def _margin(*sides: Runs) -> float:
    """The change that noise can explain. It is a logarithm, since timing noise is relative."""
    logs = [[[math.log(max(v, 1e-9)) for v in run] for run in side] for side in sides]
    variance = RUN_SPREAD**2 + median([_error_of(run) ** 2 for side in logs for run in side])
    errors = STANDARD_ERRORS
    levels = [[median(run) for run in side] for side in logs]
    if freedom := sum(len(side) - 1 for side in levels):
        seen = sum((level - fmean(side)) ** 2 for side in levels for level in side) / freedom
        if seen > variance * _chi_square_99(freedom):
            # The runs vary more than assumed, so use their own spread, widened as by Student's t.
            variance, errors = seen, errors * (1 + (errors**2 + 1) / (4 * freedom))
    return errors * math.sqrt(sum(variance / len(side) + DAY_SPREAD**2 for side in sides))


def _error_of(run: list[float]) -> float:
    middle = median(run)
    return _ERROR_OF_A_MEDIAN * median([abs(value - middle) for value in run]) / math.sqrt(len(run))


def _chi_square_99(freedom: int) -> float:
    """Chi-square's 99th percentile divided by its degrees of freedom (Wilson and Hilferty)."""
    shift = 2 / (9 * freedom)
    return (1 - shift + 2.326 * math.sqrt(shift)) ** 3
