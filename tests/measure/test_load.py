"""Load shapes over real sockets, judged by what the simulator really sent."""

import gc
import signal
import time
import uuid
from itertools import pairwise

import pytest

from tests.support.servers import measure, serving
from tokenpace.analysis.figures import figures_of
from tokenpace.analysis.summary import summarise

pytestmark = pytest.mark.timed


def run_on(simulator, behaviour, **workload):
    model = f"{behaviour}+{uuid.uuid4().hex[:8]}"
    run = measure(simulator.url, model, **workload)
    return run, summarise(run)["load"], simulator.sent(model)


def test_slots_start_apart_and_pass_from_warm_up_without_draining(simulator):
    run, load, _ = run_on(simulator, "tps=150", concurrency=8, warmup=9, requests=24)
    ramp = [sample for sample in run.samples if sample.warmup][-8:]
    assert ramp[-1].scheduled_ms - ramp[0].scheduled_ms > 0.6 * run.samples[0].last.ms
    assert run.measured[0].sent_ms < ramp[-1].sent_ms + ramp[-1].last.ms
    assert (load["ok"], load["peak_in_flight"], load["steady"]) == (24, 8, True)
    assert 7 < load["mean_in_flight"] <= 8


def test_a_rate_counts_the_wait_for_a_slot(simulator):
    run, load, _ = run_on(simulator, "ttft_ms=70", rate=40, concurrency=1, requests=8)
    samples = run.measured
    gaps = [b.scheduled_ms - a.scheduled_ms for a, b in pairwise(samples)]
    assert gaps == pytest.approx([25] * 7)
    service_ms = samples[-1].sent_ms - samples[0].sent_ms
    last = samples[-1]
    assert last.queued_ms == pytest.approx(service_ms - 7 * 25, abs=30)
    figures = figures_of(last, run.method)
    assert figures.server.ttft_ms < 200 < last.queued_ms
    assert figures.client.ttft_ms in (None, last.queued_ms + last.first.ms)
    assert load["achieved_rate"] == pytest.approx(7_000 / service_ms, rel=0.05)


def test_a_rate_keeps_its_deadlines_when_each_request_costs_time(simulator):
    run = measure(simulator.url, rate=100, requests=60, progress=lambda sample: time.sleep(0.004))
    times = [sample.scheduled_ms for sample in run.measured]
    assert times[-1] - times[0] == pytest.approx(590)
    assert summarise(run)["load"]["achieved_rate"] == pytest.approx(100, rel=0.15)


def test_a_timed_run_credits_tokens_by_arrival_and_cuts_off_apart(simulator):
    shape = {"concurrency": 4, "duration": 1, "requests": None, "output_tokens": 80}
    run, load, sent = run_on(simulator, "tps=100+ttft_ms=10", **shape)
    assert (run.status, load["failed"], load["window_s"]) == ("complete", 0, pytest.approx(1))
    assert load["ok"] >= 1
    assert load["cut_off"] >= 2
    real = next(
        1000 * e["streamed_tokens"] / e["last_ms"] for e in sent if e["ending"] == "complete"
    )
    assert load["total_tps"] == pytest.approx(4 * real, rel=0.08)


def test_a_backlog_that_never_got_a_slot_misses_the_slo(simulator):
    shape = {"rate": 50, "concurrency": 1, "duration": 0.6, "requests": None}
    _, load, _ = run_on(simulator, "plain", **shape, slo={"ttft_ms": 300})
    assert load["ok"] + load["cut_off"] in (29, 30)
    assert (load["verdict"], load["causes"]) == ("missed", ["ttft_ms"])


def test_a_server_that_hangs_under_a_timed_run_has_failed():
    def hang_after_warm_up(request):
        request.stream() if len(request.server.seen) == 1 else time.sleep(2)

    with serving(hang_after_warm_up) as server:
        run = measure(server.url, duration=0.2, requests=None, concurrency=2)
    assert (run.status, summarise(run)["errors"]) == ("partial", {"timeout": 1})


def test_no_load_is_put_on_a_server_that_cannot_answer_one_request(simulator):
    run, _, sent = run_on(simulator, "down", rate=500, requests=100)
    assert (len(sent), run.status, summarise(run)["errors"]) == (3, "partial", {"overloaded": 100})


def test_a_client_that_cannot_keep_up_does_not_blame_the_provider(simulator):
    stalls = []

    def stall_under_load(sample):
        if not sample.warmup and not stalls:
            stalls.append(signal.setitimer(signal.ITIMER_REAL, 0.001, 0.21))

    previous = signal.signal(signal.SIGALRM, lambda *_: time.sleep(0.2))
    try:
        shape = {"concurrency": 4, "requests": 16, "slo": {"ttft_ms": 120}}
        run = measure(simulator.url, progress=stall_under_load, **shape)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    load = summarise(run)["load"]
    assert (load["verdict"], load["causes"]) == ("inconclusive", ["client_bound"])
    assert (load["total_tps"], load["by_provider"]) == (None, False)


def test_requests_leave_no_cycles_for_the_paused_collector(simulator):
    def garbage_after(requests):
        found = []
        gc.collect()

        def collect(sample):
            found.append(gc.collect(0))

        measure(simulator.url, "tps=5000", progress=collect, requests=requests, concurrency=8)
        return sum(found[3:])

    assert garbage_after(40) == 0
