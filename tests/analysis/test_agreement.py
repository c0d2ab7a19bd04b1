import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.benchmarks.verdicts import shares
from tokenpace.analysis.agreement import judge, overall


def runs(*levels, n=10):
    return [[level] * n for level in levels]


@pytest.mark.parametrize(("days", "trials"), [([1], 1_500), ([8, 8, 8], 200)])
def test_error_rates_on_simulated_timings(days, trials):
    assert shares(days, "unchanged", trials).get("different", 0) <= 0.05
    assert shares(days, "20% slower", trials)["different"] >= 0.95


@pytest.mark.parametrize(
    ("published", "yours", "verdict", "reason"),
    [
        (runs(400), runs(430, 435, 440, 436), "consistent", "within the tolerance"),
        (runs(400), runs(*[442] * 4), "inconclusive", "within the spread"),
        (runs(400), runs(*[450] * 4), "different", "slower"),
        (runs(400), runs(*[340] * 4), "different", "faster"),
        (runs(*[400] * 24), runs(*[442] * 4), "different", "slower"),
        (runs(400), runs(380, 450, 520, 700), "inconclusive", "within the spread"),
        (runs(400), runs(200, 380, 420, 800), "inconclusive", "scatter too widely"),
        (runs(400), runs(900, n=2), "inconclusive", "too few"),
        (runs(10), runs(*[14] * 4), "consistent", "within 5 ms"),
    ],
)
def test_the_rule(published, yours, verdict, reason):
    judgement = judge(published, yours, 0.1, is_time=True)
    assert (judgement.verdict, reason in judgement.reason) == (verdict, True)


@pytest.mark.parametrize(
    ("ttft", "verdict"),
    [(650, "consistent"), (1_150, "consistent"), (1_400, "inconclusive"), (1_500, "different")],
)
def test_distance_is_not_held_against_the_provider(ttft, verdict):
    far = judge(
        runs(400), runs(*[ttft] * 4), 0.1, is_time=True, network_ms=(250, 750), unseen_ms=300
    )
    assert far.verdict == verdict


def test_one_different_figure_decides_and_all_must_agree():
    assert overall(["consistent", "inconclusive", "different"]) == "different"
    assert overall(["consistent", "inconclusive"]) == overall([]) == "inconclusive"


RUNS = st.lists(st.lists(st.floats(0.001, 1e7), min_size=3, max_size=5), min_size=1, max_size=4)


@given(RUNS, RUNS)
def test_the_rule_has_no_favourite_side_and_equal_samples_never_differ(one, other):
    verdicts = {judge(*pair, 0.1, is_time=False).verdict for pair in ((one, other), (other, one))}
    assert len(verdicts) == 1
    assert judge(one, one, 0.1, is_time=False).verdict != "different"
