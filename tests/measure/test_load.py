"""Load shapes over real sockets, judged by what the simulator really sent."""

import gc
import signal
import time
import uuid
from itertools import pairwise

import pytest

from tests.support.servers import measure, serving
from tests.support.streams import delta
from tokenpace.analysis.figures import figures_of
from tokenpace.analysis.summary import summarise
from tokenpace.measure.load import pacing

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


def test_a_timed_run_credits_tokens_by_arrival_and_waits_for_its_requests(simulator):
    shape = {"concurrency": 4, "duration": 1, "requests": None, "output_tokens": 80}
    run, load, sent = run_on(simulator, "tps=100+ttft_ms=10", **shape)
    assert (run.status, load["failed"], load["window_s"]) == ("complete", 0, pytest.approx(1))
    assert (load["ok"] >= 4, load["cut_off"]) == (True, 0)
    real = next(
        1000 * e["streamed_tokens"] / e["last_ms"] for e in sent if e["ending"] == "complete"
    )
    assert load["total_tps"] == pytest.approx(4 * real, rel=0.08)


def test_a_backlog_that_never_got_a_slot_misses_the_slo(simulator):
    shape = {"rate": 50, "concurrency": 1, "duration": 0.6, "requests": None}
    _, load, _ = run_on(simulator, "plain", **shape, slo={"ttft_ms": 300})
    assert load["ok"] + load["cut_off"] in (29, 30)
    assert (load["verdict"], load["causes"]) == ("missed", ["ttft_ms", "cap"])
    assert not load["by_provider"]


def test_one_slow_request_is_given_only_so_many_to_keep_the_load_up(monkeypatch):
    def one_dawdles(request):
        if request.server.seen.index(request) == 4:
            time.sleep(1.5)
        request.stream()

    monkeypatch.setattr(pacing, "MAX_FILLERS", 3)
    with serving(one_dawdles) as server:
        run = measure(server.url, concurrency=2, duration=1, requests=None)
    last_ms = max(sample.sent_ms for sample in run.measured)
    assert sum(sample.sent_ms > last_ms for sample in run.samples) == 3


def test_streams_that_outlast_a_timed_run_miss_the_slo_and_the_quick_ones_give_no_figure():
    def every_other_crawls(request):
        if len(request.server.seen) % 2:
            request.stream()
            return
        request.reply(200, content_type="text/event-stream")
        for _ in range(40):
            request.wfile.write(delta(content=" word"))
            time.sleep(0.2)

    shape = {"rate": 20, "duration": 0.5, "requests": None, "slo": {"tpot_ms": 10}}
    with serving(every_other_crawls) as server:
        summary = summarise(measure(server.url, **shape))
    load = summary["load"]
    assert (load["verdict"], load["causes"], load["by_provider"]) == ("missed", ["tpot_ms"], True)
    assert (load["ok"], load["cut_off"]) == pytest.approx((5, 5), abs=1)
    assert (summary["client"]["output_tps"], summary["flags"]["cut_off"]) == (None, load["ok"])


@pytest.mark.parametrize(("pause_s", "errors"), [(0, {}), (5, {"timeout": 1})])
def test_our_limit_on_a_run_is_a_failure_only_if_the_server_hung(pause_s, errors):
    def answer(request):
        time.sleep(0.2 + pause_s * (len(request.server.seen) > 2))
        request.stream()

    with serving(answer) as server:
        run = measure(server.url, requests=100, run_timeout=1.5)
    assert (run.status, summarise(run)["errors"]) == ("partial", errors)


def test_a_timeout_while_we_stood_still_is_ours():
    def stop_the_client(request):
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        time.sleep(1)

    previous = signal.signal(signal.SIGALRM, lambda *_: time.sleep(0.5))
    try:
        with serving(stop_the_client) as server:
            run = measure(server.url, requests=1, warmup=0, timeout=0.3)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert [(s.error.kind, s.error.fault) for s in run.measured] == [("stalled", "ours")]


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
