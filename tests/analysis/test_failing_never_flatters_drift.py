"""Turning successes into failures never improves a quarter's verdict or a shift."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.benchmarks.drift import after_failures, ways
from tests.support.noisy_series import (
    FIRST_DAY,
    USUAL,
    as_speeds,
    errors_of,
    hourly,
    series,
    with_more_failures,
)
from tokenpace.analysis.attempts import DAY_S, is_improvement
from tokenpace.analysis.change import change_between
from tokenpace.analysis.resampling import over_days
from tokenpace.analysis.shifts import find_shifts

RANKS = {"worse": 0, "steady": 1, "inconclusive": 1, "better": 2}
CHOICES = ("slowest", "fastest", "any")
FORMS = {"time": lambda times: times, "speed": as_speeds, "error rate": errors_of}


def verdict(attempts, second_quarter):
    start = second_quarter * DAY_S
    old, new = over_days(attempts.between(0, start)), over_days(attempts.between(start, math.inf))
    return change_between(old, new, 0.05, attempts.metric).verdict


@pytest.mark.parametrize("form", FORMS)
def test_a_quarters_verdict_only_falls_as_more_requests_fail(form):
    seen = set()
    for seed in range(40):
        rng = np.random.default_rng(seed)
        noise = replace(USUAL, run=rng.choice((0.03, 0.3)), failing=rng.choice((0, 0.2, 0.6)))
        attempts, at = series(seed, rng.choice((0, 0.06, 0.3)), noise, days=rng.choice((24, 120)))
        if seed % 2:  # the provider starts the quarter with no failures
            healed = np.isinf(attempts.values) & (attempts.time >= at * DAY_S)
            attempts = replace(attempts, values=np.where(healed, 400, attempts.values))
        verdicts = []
        for share in (0, 0.02, 0.1, 0.2, 0.3, 0.5, 1):
            attempts = with_more_failures(attempts, at, share, rng.choice(CHOICES), rng)
            verdicts.append(verdict(FORMS[form](attempts), at))
        ranks = [RANKS[one] for one in verdicts]
        assert ranks == sorted(ranks, reverse=True), (seed, verdicts)
        seen |= {*verdicts}
    assert seen >= {"better", "inconclusive", "worse"}


@pytest.mark.parametrize("form", ["time", "speed"])
def test_failing_announces_no_improvement_that_did_not_happen(form):
    for seed in range(150):
        _, failing, true_change = after_failures(seed)
        attempts = FORMS[form](failing)
        shifts = [one for one in find_shifts(attempts) if one.confirmed]
        better = [one for one in shifts if is_improvement(attempts.metric, one.change)]
        assert len(better) <= (true_change < 0), seed


def test_failing_hides_no_clear_slowdown():
    cases = [after_failures(seed) for seed in range(200)]
    slower = [(levels, failing) for levels, failing, change in cases if change > 0.1]
    assert len(slower) > 20
    for levels, failing in slower:
        assert ways(levels) == {"worse"}
        assert "worse" in ways(failing) | ways(errors_of(failing))


@pytest.mark.parametrize("share", [0.2, 0.4])
def test_failing_the_slower_requests_is_a_shift_of_errors_and_none_of_speed(share):
    for seed in range(10):
        flat, rng = hourly(seed, 0.35, 0, days=150), np.random.default_rng(seed)
        shedding = with_more_failures(flat, FIRST_DAY + 60, share, "slowest", rng)
        assert "better" not in ways(shedding)
        assert "worse" in ways(errors_of(shedding))
