import math

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.benchmarks.coverage import NOISES, coverage
from tokenpace.analysis.statistics import median, median_interval, percentile, window_interval

timings = st.lists(st.floats(0.001, 1e7), min_size=1, max_size=60)


def test_percentiles_interpolate():
    assert [percentile([4, 1, 3, 2], p) for p in (0, 50, 95, 100)] == pytest.approx(
        [1, 2.5, 3.85, 4]
    )


@given(timings, st.sampled_from([5, 25, 50, 95, 99]))
def test_python_and_sql_agree(values, percent):
    query = f"SELECT quantile_cont(v, {percent / 100}) FROM unnest(?::DOUBLE[]) t(v)"
    assert percentile(values, percent) == pytest.approx(
        duckdb.execute(query, [values]).fetchall()[0][0]
    )


@given(timings)
def test_an_interval_holds_its_median_or_there_are_too_few(values):
    interval = median_interval(values)
    assert (interval is None) == (len(values) < 6)
    assert interval is None or interval[0] <= median(values) <= interval[1]


@pytest.mark.parametrize("n", [6, 7, 9, 10, 24, 100, 1001])
def test_the_interval_is_the_narrowest_with_95_percent(n):
    def chance_of_missing(dropped):
        return 2 * sum(math.comb(n, i) for i in range(dropped + 1)) / 2**n

    low, high = median_interval(range(n))
    assert low + high == n - 1
    assert chance_of_missing(low) <= 0.05 < chance_of_missing(low + 1)


def test_a_window_needs_six_runs_however_many_requests():
    assert window_interval([[run] * 100 for run in range(1, 6)]) is None
    assert window_interval([[run] * 100 for run in range(1, 7)]) == (1, 6)


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("runs", [6, 72])
def test_coverage_by_simulation(noise, runs):
    ours, naive = coverage(noise, runs, trials=600)
    assert ours >= 0.94
    if noise.startswith("10%"):
        assert naive < 0.7
