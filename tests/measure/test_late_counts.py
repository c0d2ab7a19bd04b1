"""Token counts that follow the end marker, over a real socket."""

import threading

import pytest

from tests.support.servers import measure, serving
from tests.support.streams import DONE, delta, sse, usage


@pytest.mark.parametrize(("late", "output"), [(sse({"usage": usage(1, 500)}), 1), (b"", None)])
def test_a_connection_that_stays_open_after_the_end_is_no_timeout(late, output):
    measured, released = threading.Event(), []

    def respond(request):
        request.reply(200, delta(content="Hi") + DONE + late)
        released.append(measured.wait(20))

    with serving(respond) as server:
        run = measure(server.url, requests=1, warmup=0, timeout=60)
        assert released == []
        measured.set()
    assert [(s.error, s.usage.output) for s in run.measured] == [(None, output)]
