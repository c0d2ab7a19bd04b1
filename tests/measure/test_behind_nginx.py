"""A real gateway: nginx in front of llama.cpp, with buffering on and off."""

from contextlib import ExitStack

import pytest

from tests.support import real_parts
from tests.support.processes import free_port, serving_nginx
from tests.support.servers import measure
from tokenpace.analysis.figures import measured_figures
from tokenpace.analysis.summary import summarise

pytestmark = pytest.mark.timed

PROVIDER = {"preset": "llama.cpp", "api_key_env": "TEST_KEY", "ignore_eos": True}
SIZES = {"input_tokens": 300, "output_tokens": 48, "requests": 3, "warmup": 0}
OFF = "proxy_buffering off;"
ON = "proxy_buffering on; proxy_ignore_headers X-Accel-Buffering;"
# nginx passes on each HTTP chunk at once, even with buffering on. It holds back only a reply
# without chunks, as older servers send it, so one nginx removes them for the next.
UNCHUNKED = f"{OFF} chunked_transfer_encoding off;"


@pytest.fixture
def through_nginx(tmp_path_factory):
    if not (program := real_parts.nginx()):
        pytest.skip("nginx is not installed; `make test` tries to install it, and says why not")

    def run(url, *hops):
        origin = url.removesuffix("/v1")
        with ExitStack() as stack:
            for settings in hops:
                folder = tmp_path_factory.mktemp("nginx")
                origin = stack.enter_context(serving_nginx(program, folder, origin, settings))
            return measure(f"{origin}/v1", "smol", PROVIDER, **SIZES)

    return run


@pytest.mark.parametrize("hops", [[OFF], [ON], [UNCHUNKED, OFF]])
def test_a_stream_that_passes_keeps_its_speed(llama, through_nginx, hops):
    summary = summarise(through_nginx(llama, *hops))
    assert set(summary["flags"]) <= {"repetitive", "client_bound"}
    assert summary["first_read_tokens"]["p50"] < 3
    client, server = (summary[side]["output_tps"]["p50"] for side in ("client", "server"))
    assert client == pytest.approx(server, rel=0.1)


def test_a_reply_that_is_held_whole_has_no_client_speed(llama, through_nginx):
    run = through_nginx(llama, UNCHUNKED, f"{ON} proxy_buffer_size 64k; proxy_buffers 4 64k;")
    summary = summarise(run)
    assert "buffered" in summary["flags"]
    assert summary["client"]["output_tps"] is None
    assert summary["server"]["output_tps"]["n"] == 3


def test_a_reply_that_is_passed_on_in_blocks_is_timed_from_its_first_block(llama, through_nginx):
    run = through_nginx(llama, UNCHUNKED, f"{ON} proxy_buffer_size 4k; proxy_buffers 8 4k;")
    for sample, figures in zip(run.measured, measured_figures(run), strict=True):
        assert figures.tokens.in_first_read == sample.first.events > 5
        assert sample.first.ms > figures.server.ttft_ms
        assert "server_mismatch" not in figures.flags


def test_a_server_that_is_down_behind_it_is_the_providers_fault(through_nginx):
    summary = summarise(through_nginx(f"http://127.0.0.1:{free_port()}", OFF))
    assert (summary["errors"], summary["faults"]) == ({"server_error": 3}, {"provider": 3})
