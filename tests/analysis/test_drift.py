from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.benchmarks.drift import (
    FAR_SLOWER,
    ROUGH,
    dated,
    ever_shown,
    false_alarms,
    ours,
    quarters,
    shown,
)
from tests.support.noisy_series import (
    FIRST_DAY,
    USUAL,
    as_speeds,
    errors_of,
    hourly,
    series,
    single_requests,
)
from tokenpace.analysis.attempts import DAY_S, medians_by
from tokenpace.analysis.change import change_between
from tokenpace.analysis.resampling import Estimate, over_any_blocks
from tokenpace.analysis.shifts import find_shifts


def daily(*stretches, hours=(0,)):
    """Each stretch is a number of days and their level."""
    values = np.concatenate([np.full(days * len(hours), float(level)) for days, level in stretches])
    days = FIRST_DAY + np.arange(len(values)) // len(hours)
    time = days * DAY_S + 3_600 * np.resize(hours, len(values))
    return single_requests(time, values)


def found(levels):
    return [(shift.day - FIRST_DAY, round(shift.change, 2)) for shift in find_shifts(levels)]


def test_the_targets_hold_on_simulated_series():
    assert false_alarms(ours, 200) <= 0.02
    assert dated(ours, 0.1, 500) >= 0.99
    assert dated(ours, 0.07, 200) >= 0.93
    assert false_alarms(ours, 50, ramp=0.2) <= 0.1


@pytest.mark.parametrize("runs_a_day", [2, 4])
def test_small_shifts_are_dated_among_far_slower_runs(runs_a_day):
    assert dated(shown, 0.07, 200, replace(FAR_SLOWER, runs_a_day=runs_a_day)) >= 0.9


def test_flat_series_seldom_ever_show_a_shift():
    noises = (USUAL, replace(USUAL, memory=0.8), replace(USUAL, spells=5, tail=0.1, failing=0.3))
    flat = [series(seed, 0, noise, days=90)[0] for seed in range(8) for noise in noises]
    rough = [hourly(seed, *ROUGH["rough"], days=60) for seed in range(5)]
    assert sum(map(ever_shown, [*flat, *rough, *map(errors_of, rough)])) <= 1


@pytest.mark.parametrize(("days", "confirmed"), [(7, False), (14, False), (15, True)])
def test_a_shift_is_confirmed_after_two_weeks(days, confirmed):
    (shift,) = find_shifts(daily((30, 100), (days, 120)))
    assert shift.confirmed == confirmed


def test_a_shift_of_the_error_rate_is_a_difference():
    rng, time = np.random.default_rng(1), FIRST_DAY * DAY_S + 3_600 * np.arange(24 * 80)
    fails = rng.random(len(time)) < np.where(time < (FIRST_DAY + 50) * DAY_S, 0.01, 0.2)
    (shift,) = find_shifts(errors_of(single_requests(time, np.where(fails, np.inf, 400))))
    assert (shift.day - FIRST_DAY, shift.confirmed) == (50, True)
    assert shift.change == pytest.approx(fails[24 * 50 :].mean() - fails[: 24 * 50].mean())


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
        ([(30, 100), (3, np.inf), (30, 100)], []),
        ([(30, 100), (20, np.inf), (30, 100)], [(30, np.inf), (50, -np.inf)]),
        ([(1, 100), (30, np.inf)], []),
        ([(30, np.inf)], []),
    ],
)
def test_only_a_lasting_change_is_a_shift(stretches, shifts):
    assert found(daily(*stretches)) == shifts


def test_cycles_are_no_shift_even_when_the_schedule_moves():
    levels = daily((90, 100), hours=(3, 15))
    busy = (levels.time % DAY_S > 40_000) * 0.3 + np.isin(levels.time // DAY_S % 7, (2, 3)) * 0.2
    kept = (np.arange(180) < 120) | (levels.time % DAY_S > 40_000)
    assert found(single_requests(levels.time[kept], (100 * (1 + busy))[kept])) == []


@given(st.integers(0, 10**6), st.floats(0.01, 1e4))
def test_the_unit_makes_no_difference(seed, factor):
    levels, _ = series(seed, 0.1, days=60)
    assert ours(levels) == ours(replace(levels, values=factor * levels.values))


VALUES = st.floats(1e-3, 1e9) | st.sampled_from([np.inf, np.nan])


@pytest.mark.filterwarnings("error")
@given(st.lists(st.tuples(st.integers(0, 60 * DAY_S), VALUES), min_size=1, max_size=90))
def test_any_runs_give_ordered_results(runs):
    time, values = map(np.array, zip(*sorted(runs), strict=True))
    times = single_requests(time, values)
    for attempts in (times, as_speeds(times), errors_of(times)):
        assert all(abs(shift.change) >= 0.04 for shift in find_shifts(attempts))
        estimate = over_any_blocks(attempts)
        assert estimate is None or estimate.low <= estimate.value <= estimate.high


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
        (200, 0, None, "inconclusive"),
    ],
)
def test_verdicts_on_a_time(new, margin, basis, verdict):
    estimate = Estimate(new, new / (1 + margin), new * (1 + margin), basis)
    change = change_between(Estimate(100, 99, 101, "weeks"), estimate, 0.05, "ttft_ms")
    assert (change.verdict, change.basis) == (verdict, basis)
    assert change.change == pytest.approx(new / 100 - 1)


def test_ramps_of_one_quarter_and_steps_on_a_ramp():
    assert false_alarms(ours, 300, ramp=0.1, ramp_days=91) <= 0.17
    assert dated(ours, 0.1, 100, ramp=0.2) >= 0.8
    repaired = daily((90, 100), (90, 90))
    # The p50s of the 14 days on either side include 1.4% of the ramp.
    sloped = replace(repaired, values=repaired.values * 1.001 ** np.arange(180))
    assert found(sloped) == [(90, -0.09)]
