import os
import signal
import threading
import time

import pytest

from tests.support.servers import measure, serving
from tokenpace.analysis.figures import figures_of
from tokenpace.analysis.summary import summarise
from tokenpace.config.providers import Provider, Target
from tokenpace.config.workloads import Workload
from tokenpace.history.run_files import decode_run, encode_run
from tokenpace.measure.http.endpoint import Endpoint
from tokenpace.measure.process import run_until_stopped
from tokenpace.measure.runner import Labels, Runner, first_plan
from tokenpace.records import StopReason


def test_requests_go_one_at_a_time_after_a_warm_up():
    with serving() as server:
        run = measure(server.url, requests=3, warmup=2)
    assert [sample.role for sample in run.samples] == ["warmup"] * 2 + ["measured"] * 3
    assert [sample.warmup for sample in run.samples] == [True, True, False, False, False]
    assert (run.status, run.origin, run.reason_code) == ("complete", "measured", None)
    for before, after in zip(run.samples, run.samples[1:], strict=False):
        assert after.sent_ms > before.sent_ms + before.last.ms
    first, last = run.measured[0], run.measured[-1]
    window_s = (last.sent_ms + last.last.ms - first.sent_ms) / 1000
    assert abs(summarise(run)["total_tps"] * window_s - 120) < 1e-6


def test_there_is_no_hidden_cap_on_connections():
    everyone = threading.Barrier(128, timeout=20)
    with serving(lambda request: (everyone.wait(), request.stream())) as server:
        run = measure(server.url, requests=128, concurrency=128, warmup=0)
    assert summarise(run)["requests"] == {"ok": 128, "failed": 0}


def test_a_free_slot_is_refilled_at_once():
    first, others_came = threading.Lock(), threading.Event()

    def one_is_slow(request):
        if len(request.server.seen) == 10:
            others_came.set()
        if not first.acquire(blocking=False) or others_came.wait(20):
            request.stream()

    with serving(one_is_slow) as server:
        run = measure(server.url, requests=10, concurrency=4, warmup=0)
    assert (summarise(run)["requests"]["ok"], len(server.seen)) == (10, 10)


@pytest.mark.timed
def test_a_client_stall_is_not_counted_against_the_provider(simulator):
    def stall(number, frame):
        time.sleep(0.6)

    previous = signal.signal(signal.SIGALRM, stall)
    signal.setitimer(signal.ITIMER_REAL, 0.25)
    try:
        run = measure(simulator.url, "ttft_ms=400", requests=1, warmup=0)
    finally:
        signal.signal(signal.SIGALRM, previous)
    figures = figures_of(run.samples[0], run.method)
    assert run.samples[0].first.ms > 700
    assert "client_bound" in figures.flags
    assert "buffered" not in figures.flags


def test_three_refused_keys_end_the_run():
    with serving(lambda request: request.reply(401)) as server:
        run = measure(server.url, requests=10)
    assert (run.status, summarise(run)["errors"]) == ("partial", {"auth": 3})
    assert run.reason_code == StopReason.OTHER


@pytest.mark.parametrize("workers", [1, 2])
def test_a_spent_allowance_stops_the_run_with_the_budget_code(simulator, workers):
    endpoint = Endpoint(Provider(base_url=simulator.url), Target(provider="p", model="m"))
    shape = {"input_tokens": 500, "output_tokens": 40, "concurrency": 2, "workers": workers}
    runner = Runner(first_plan(endpoint, Workload(requests=50, **shape)), Labels(), lambda _: None)
    runner.allow(8)
    run = run_until_stopped(runner.run)
    assert (run.status, run.reason_code) == ("partial", StopReason.BUDGET)
    assert 0 < len(run.measured) < len(run.samples) <= 8


def test_a_run_with_a_duration_marks_the_requests_that_only_add_load(simulator):
    run = measure(simulator.url, requests=None, duration=0.5, concurrency=4)
    roles = [sample.role for sample in run.samples]
    assert (roles[0], {"filler", "measured"} <= set(roles)) == ("warmup", True)
    assert "warmup" not in roles[roles.index("filler") :]
    for sample in decode_run(encode_run(run), "run").samples:
        assert (sample.role, sample.warmup) == (roles.pop(0), sample.role != "measured")


@pytest.mark.timed
def test_a_run_has_a_deadline_of_its_own(simulator):
    run = measure(simulator.url, "keep-alive", run_timeout=0.3)
    assert (run.status, "time limit" in run.reason) == ("partial", True)
    assert summarise(run)["errors"] == {"timeout": 1}


def test_a_signal_keeps_what_was_measured():
    def interrupt(sample):
        if not sample.warmup:
            os.kill(os.getpid(), signal.SIGTERM)

    with serving() as server:
        run = measure(server.url, requests=100, progress=interrupt)
    assert (run.status, run.reason) == ("partial", "stopped by a signal")
    assert run.reason_code == StopReason.SIGNAL
    assert summarise(run)["requests"] == {"ok": 1, "failed": 0}
