from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.benchmarks.drift import dated, false_alarms, ours, quarters
from tests.support.noisy_series import FIRST_DAY, USUAL, series
from tokenpace.analysis.change import MedianEstimate, change_between, over_days
from tokenpace.analysis.run_medians import DAY_S, RunMedians, medians_by
from tokenpace.analysis.shifts import find_shifts


def daily(*stretches, hours=(0,)):
    """Each stretch is a number of days and their level."""
    values = np.concatenate([np.full(days * len(hours), float(level)) for days, level in stretches])
    days = FIRST_DAY + np.arange(len(values)) // len(hours)
    time = days * DAY_S + 3_600 * np.resize(hours, len(values))
    return RunMedians(time, values, np.ones(len(values), np.int64))


def found(levels):
    return [(shift.day - FIRST_DAY, round(shift.change, 2)) for shift in find_shifts(levels)]


def test_the_targets_hold_on_simulated_series():
    assert false_alarms(ours, 200) <= 0.02
    assert dated(ours, 0.1, 200) >= 0.99
    assert dated(ours, 0.07, 200) >= 0.93
    assert false_alarms(ours, 50, ramp=0.2) <= 0.1


@pytest.mark.parametrize(
    ("stretches", "shifts"),
    [
        ([(30, 100), (30, 90)], [(30, -0.1)]),
        ([(7, 100), (7, 150)], [(7, 0.5)]),
        ([(60, 100), (20, 120), (60, 100)], [(60, 0.2), (80, -0.17)]),
        ([(30, 100), (30, 110), (30, 121)], [(30, 0.1), (60, 0.1)]),
        ([(30, 100), (2, 300), (30, 100)], []),
        ([(30, 100), (2, 300)], []),
        ([(30, 100), (6, 200)], []),
        ([(6, 200), (30, 100)], []),
        ([(30, 100), (5, 200), (30, 100)], []),
        ([(30, 100), (30, 102)], []),
        ([(13, 100)], []),
    ],
)
def test_only_a_lasting_change_is_a_shift(stretches, shifts):
    assert found(daily(*stretches)) == shifts


def test_cycles_are_no_shift_even_when_the_schedule_moves():
    levels = daily((90, 100), hours=(3, 15))
    busy = (levels.time % DAY_S > 40_000) * 0.3 + np.isin(levels.time // DAY_S % 7, (2, 3)) * 0.2
    kept = (np.arange(180) < 120) | (levels.time % DAY_S > 40_000)
    assert found(RunMedians(levels.time[kept], (100 * (1 + busy))[kept], levels.n[kept])) == []


@given(st.integers(0, 10**6), st.floats(0.01, 1e4))
def test_the_unit_makes_no_difference(seed, factor):
    levels, _ = series(seed, 0.1, days=60)
    assert ours(levels) == ours(replace(levels, p50=factor * levels.p50))


@given(st.lists(st.tuples(st.integers(0, 60 * DAY_S), st.floats(1e-3, 1e9)), max_size=90))
def test_any_runs_give_finite_results(runs):
    time, p50 = (np.array([run[n] for run in sorted(runs)], kind) for n, kind in enumerate("lf"))
    levels = RunMedians(time, p50.astype(float), np.ones(len(runs), np.int64))
    assert all(np.isfinite(shift.change) for shift in find_shifts(levels))
    assert np.isfinite(over_days(1, levels).margin or 0)


@given(st.lists(st.lists(st.floats(-9, 9), min_size=1, max_size=6), min_size=1, max_size=5))
def test_medians_by_group(groups):
    group = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    assert medians_by(group, np.concatenate(groups)) == pytest.approx(list(map(np.median, groups)))


@pytest.mark.parametrize("days", [3, 20, 90])
def test_quarterly_intervals_cover_the_truth(days):
    result = quarters(200, USUAL, lambda time: time < days * DAY_S)
    assert result["covered"] >= 0.92
    assert result["worse"] + result["better"] <= 0.03


@pytest.mark.parametrize(
    ("new", "margin", "basis", "verdict"),
    [
        (110, 0.02, "weeks", "worse"),
        (90, 0.02, "runs", "better"),
        (102, 0.01, "days", "steady"),
        (104, 0.02, "weeks", "inconclusive"),
        (110, 0.2, "weeks", "inconclusive"),
        (200, 0.01, "requests", "inconclusive"),
        (200, None, None, "inconclusive"),
    ],
)
def test_verdicts_on_a_time(new, margin, basis, verdict):
    estimates = MedianEstimate(100, 0.01, "weeks"), MedianEstimate(new, margin, basis)
    change = change_between(*estimates, 0.05, "ttft_ms")
    assert (change.verdict, change.basis) == (verdict, basis)
    assert change.change == pytest.approx(new / 100 - 1)


def test_ramps_of_one_quarter_and_steps_on_a_ramp():
    assert false_alarms(ours, 300, ramp=0.1, ramp_days=91) <= 0.17
    assert dated(ours, 0.1, 100, ramp=0.2) >= 0.8
    repaired = daily((90, 100), (90, 90))
    assert found(replace(repaired, p50=repaired.p50 * 1.001 ** np.arange(180))) == [(90, -0.1)]
