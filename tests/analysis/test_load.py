from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.sweeps import SLO, make_level
from tokenpace.analysis.estimate import estimate
from tokenpace.analysis.goodput import goodput_of
from tokenpace.analysis.load import level_of
from tokenpace.analysis.search import MAX_STEPS, next_step
from tokenpace.analysis.sweeps import efficiency
from tokenpace.config.workloads import SweepConfig
from tokenpace.records import Hardware, Load, Slo, Text, Usage


@given(start=st.floats(0, 30_000), seconds=st.integers(1, 3))
def test_any_window_of_whole_cycles_gives_the_same_throughput(start, seconds):
    run = make_level(requests=32)
    cycle_ms = run.samples[0].end_ms
    window = Load(start_ms=start, end_ms=start + seconds * cycle_ms)
    level = level_of(run.model_copy(update={"load": window}))
    assert level.total_tps == pytest.approx(4 * 1_000_000 / cycle_ms)
    assert level.requests_per_s == pytest.approx(4_000 / cycle_ms)


def test_a_request_that_the_window_cuts_off_is_credited_and_is_no_error():
    run = make_level(streams=1, ttft=8, tps=125, requests=2)  # 8 s each
    whole, second = run.samples
    at_10_s = {"last": second.last.model_copy(update={"ms": 1_992}), "answer": Text(chars=1_245)}
    cut = second.model_copy(update=at_10_s | {"cut_off": True, "warmup": True, "end_ms": 1_992})
    window = Load(start_ms=0, end_ms=10_000, duration_s=10)
    level = level_of(run.model_copy(update={"samples": [whole, cut], "load": window}))
    assert (level.ok, level.failed, level.cut_off) == (1, 0, 1)
    assert level.total_tps == pytest.approx(125, rel=0.002)


def test_back_to_back_requests_are_one_in_flight():
    level = level_of(make_level(streams=1, ttft=100, tps=2_500, requests=2))
    assert (level.peak_in_flight, level.mean_in_flight) == (1, pytest.approx(1, abs=0.001))


@pytest.mark.parametrize("name", ["ttft_ms", "tpot_ms", "e2e_ms"])
def test_each_limit_is_judged(name):
    level = level_of(make_level(slo=Slo(percentile=99, **{name: 0.001})))
    assert (level.verdict, level.causes, level.misses) == ("missed", (name,), 100)
    assert goodput_of([level]).total_tps == 0


@pytest.mark.parametrize(
    ("errors", "verdict", "by_provider"),
    [
        (["overloaded"], "met", False),  # one in 101
        (["overloaded"] * 2, "missed", True),
        (["rate_limit"] * 2, "missed", False),
        (["config"] * 2, "inconclusive", False),
    ],
)
def test_failures_are_misses_and_never_enter_a_percentile(errors, verdict, by_provider):
    level = level_of(make_level(errors=errors))
    assert (level.verdict, level.by_provider) == (verdict, by_provider)
    assert (level.ttft_tail_ms, level.failed) == (1_000, len(errors))


@pytest.mark.parametrize(
    ("ttft", "lag_ms", "verdict"),
    [(1_900, 500, "met"), (2_300, 500, "inconclusive"), (2_600, 500, "missed")],
)
def test_our_own_lag_is_never_the_providers_miss(ttft, lag_ms, verdict):
    def edit(number, sample):
        late = sample.first.model_copy(update={"ms": ttft, "lag_ms": lag_ms})
        return sample.model_copy(update={"first": late}) if number < 10 else sample

    assert level_of(make_level(edit=edit)).verdict == verdict


def test_a_burst_after_a_stall_of_ours_is_not_the_providers_miss():
    def after_a_stall(number, sample):
        if number == 0:
            return sample.model_copy(update={"queued_ms": 900, "late_ms": 900})
        slow = sample.first.model_copy(update={"ms": 2_500})
        return sample.model_copy(update={"first": slow}) if number < 10 else sample

    level = level_of(make_level(edit=after_a_stall, method={"rate": 1, "arrivals": "constant"}))
    assert (level.verdict, level.by_provider) == ("inconclusive", False)


def test_slots_that_stood_idle_while_we_stalled_give_no_throughput():
    def stalled(number, sample):
        late = sample.last.model_copy(update={"lag_ms": 3_000})
        return sample.model_copy(update={"last": late}) if number < 10 else sample

    assert level_of(make_level(edit=stalled)).total_tps is None


def test_a_lost_worker_leaves_no_throughput():
    run = make_level()
    lost = run.load.model_copy(update={"lost_workers": True})
    assert level_of(run.model_copy(update={"load": lost})).total_tps is None


def test_replies_too_short_for_a_speed_are_still_judged_by_their_pace():
    def short(number, sample):
        ten = Text(chars=50, events=10, estimated_tokens=10)
        return sample.model_copy(update={"usage": Usage(input=10_000, output=10), "answer": ten})

    level = level_of(make_level(edit=short))
    assert (level.verdict, level.causes, level.per_user_tps) == ("missed", ("tpot_ms",), None)


def test_a_speed_that_cannot_be_known_does_not_pass():
    def buffered(number, sample):
        return sample.model_copy(update={"reads": 1})

    level = level_of(make_level(edit=buffered))
    assert (level.verdict, level.causes, level.per_user_tps) == (
        "inconclusive",
        ("buffered",),
        None,
    )
    assert goodput_of([level]).total_tps is None


@pytest.mark.parametrize(("percent", "needed"), [(99, 100), (95, 20), (99.9, 1_000)])
def test_too_few_requests_for_the_percentile_are_provisional(percent, needed):
    slo = SLO.model_copy(update={"percentile": percent})
    for requests in (needed - 1, needed):
        level = level_of(make_level(requests=requests, slo=slo))
        assert goodput_of([level]).provisional == (requests < needed)


@pytest.mark.parametrize(
    ("above", "at_least"),
    [({"ttft": 3_000}, False), ({"errors": ["rate_limit"] * 9}, True), (None, True)],
)
def test_goodput_is_a_lower_bound_unless_the_provider_set_it(above, at_least):
    runs = [make_level(1), make_level(4), *([make_level(5, **above)] if above else [])]
    found = goodput_of(list(map(level_of, runs)))
    assert (found.best.level, found.at_least) == (4, at_least)
    assert found.total_tps == pytest.approx(400, rel=0.002)


@cache
def a_level():
    return level_of(make_level(requests=4))


def search(sweep, holds):
    levels = []
    while step := next_step(sweep, levels, confirm=True):
        met = holds(step.level, len(levels))
        outcome = {"verdict": "met" if met else "missed", "by_provider": not met}
        outcome |= {"level": step.level, "total_tps": step.level, "enough": step.requests >= 100}
        levels.append(a_level().model_copy(update=outcome))
    return levels


@given(capacity=st.integers(1, 255), by=st.sampled_from(["concurrency", "rate"]))
def test_the_search_finds_the_limit_within_a_tenth_and_confirms_it(capacity, by):
    levels = search(SweepConfig(by=by), lambda level, _: level <= capacity)
    found = goodput_of(levels)
    assert capacity / 1.1 <= found.best.level <= capacity
    assert (found.provisional, found.at_least, len(levels) <= 14) == (False, False, True)


@given(luck=st.lists(st.booleans(), min_size=MAX_STEPS, max_size=MAX_STEPS))
def test_the_search_ends_whatever_it_meets(luck):
    levels = search(SweepConfig(), lambda _, step: luck[step])
    assert len(levels) < MAX_STEPS
    assert max(level.level for level in levels) <= 256


def test_listed_levels_are_all_measured_and_no_others_without_a_search():
    levels = search(SweepConfig(levels=[16, 2, 64], search=False), lambda level, _: level < 10)
    assert [level.level for level in levels] == [2, 16, 64]


def test_derived_figures():
    found = efficiency(4_000, Hardware(gpus=8, hourly_price=14.4, watts=5_000)).to_json()
    assert found == {"tps_per_gpu": 500, "cost_per_million_tokens": 1, "tokens_per_joule": 0.8}
    assert set(efficiency(0, Hardware(gpus=8, hourly_price=1, watts=1)).to_json().values()) == {
        None
    }


@pytest.mark.parametrize(
    ("bits", "batch", "total"), [(16, 1, 128.8), (16, 16, 1360.1), (4, 16, 5440.4)]
)
def test_the_bandwidth_model(bits, batch, total):
    found = estimate(Hardware(params_b=13, bandwidth_gbs=3_350, bits=bits), batch, 10_000, 1_000)
    assert (round(found.total_tps, 1), found.per_user_tps) == (total, found.total_tps / batch)
    assert (found.ttft_ms, found.e2e_ms, found.cost_per_request) == (None, None, None)


def test_prefill_latency_and_cost_of_a_mixture_of_experts():
    sizes = {"params_b": 100, "active_params_b": 10, "bits": 8, "exponent": 0.5}
    hardware = Hardware(**sizes, gpus=2, bandwidth_gbs=1_000, tflops=100, hourly_price=36)
    found = estimate(hardware, 4, 5_000, 201)
    assert (found.total_tps, found.per_user_tps) == (400, 100)
    assert (found.ttft_ms, found.e2e_ms) == (1_000, 3_000)
    assert found.cost_per_request == pytest.approx(0.015)
