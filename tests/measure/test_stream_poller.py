"""Streams that are polled, against a server that records when it wrote each token."""

import socket
import time

import pytest

from tests.support.servers import measure, serving
from tests.support.streams import delta, ending, usage
from tokenpace.analysis.figures import figures_of
from tokenpace.measure.http import stream_poller, transport

pytestmark = pytest.mark.timed


@pytest.fixture(autouse=True)
def slow_rounds(monkeypatch):
    monkeypatch.setattr(transport, "MAX_UNPOLLED_STREAMS", 0)
    monkeypatch.setattr(stream_poller, "_SHORTEST_ROUND_S", 0.15)
    monkeypatch.setattr(stream_poller, "_LONGEST_ROUND_S", 0.15)


def write_tokens(request, count=60, last=b""):
    request.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    request.reply(200, content_type="text/event-stream")
    request.written = []
    for number in range(1, count + 1):
        time.sleep(0.005)
        request.written.append(time.perf_counter())
        request.wfile.write(delta(content=f" w{number}") + last * (number == count))


@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
def test_a_late_read_has_the_time_at_which_its_bytes_came(private_ca, secure):
    tls, provider = (
        (private_ca.server_context(), {"ca_file": private_ca.file}) if secure else (None, {})
    )
    with serving(lambda r: write_tokens(r, last=ending(usage(60, 500), "stop")), tls) as server:
        run = measure(server.url, "m", provider, output_tokens=200, requests=3, warmup=0)
    errors = [
        abs(sample.last.ms - sample.first.ms - 1000 * (seen.written[-1] - seen.written[0]))
        for sample, seen in zip(run.samples, server.seen, strict=True)
    ]
    assert sorted(errors)[1] < 10
    for sample in run.samples:
        assert (sample.error, sample.answer.events) == (None, 60)
        assert sample.reads < 30
        # We cannot know that nothing came between the last token and the end of its read.
        assert 0 < sample.last.lag_ms <= sample.last.ms


def test_a_stream_is_read_at_once_again_near_its_cap(monkeypatch):
    monkeypatch.setattr(stream_poller, "_SHORTEST_ROUND_S", 0.02)

    def usage_comes_later(request):
        write_tokens(request)
        time.sleep(0.012)
        request.wfile.write(ending(usage(60, 500)))

    with serving(usage_comes_later) as server:
        run = measure(server.url, output_tokens=60, requests=3, warmup=0)
    assert sorted(sample.end_ms - sample.last.ms for sample in run.samples)[1] > 10
    assert all(sample.reads < 50 for sample in run.samples)
    assert figures_of(run.samples[0], run.method).speed_as_read < 200


@pytest.mark.parametrize(("wait_s", "kind"), [(0, "truncated"), (2, "timeout")])
def test_a_stream_that_breaks_or_hangs_while_it_is_polled(wait_s, kind):
    with serving(lambda r: (write_tokens(r, 20), time.sleep(wait_s))) as server:
        run = measure(server.url, output_tokens=200, requests=1, warmup=0, timeout=0.6)
    assert (run.samples[0].error.kind, run.samples[0].answer.events) == (kind, 20)
