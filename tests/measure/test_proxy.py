"""Which requests go through a proxy, and whose fault a proxy's error is."""

import asyncio

import httpx
import pytest

from tests.support.servers import measure, serving, tunnel
from tokenpace.measure.http.proxy import proxy_for, untimed_client
from tokenpace.scheduler.control import is_reachable
from tokenpace.snapshots.source import open_site

RANGES = "intranet.example, fd00::/8,127.0.0.0/8"


def only_sample(url, **provider):
    return measure(url, provider=provider, warmup=0, requests=1).samples[0]


def control_url_answers(url):
    async def ask():
        async with untimed_client(url) as client:
            return await is_reachable(client, url)

    return asyncio.run(ask())


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        (RANGES, "127.9.9.9:8000", True),
        (RANGES, "[fd12::1]", True),
        (RANGES, "a.intranet.example", True),
        (RANGES, "128.0.0.1", False),
        (RANGES, "[fe00::1]", False),
        ("[::1]/128", "[::1]:8000", True),
        ("10.1.2.3/16", "10.1.0.1", True),
        ("10.0.0.0/99,/,", "10.0.0.1", False),
    ],
)
def test_no_proxy_takes_names_and_ranges(monkeypatch, no_proxy, host, direct):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert (proxy_for(httpx.URL(f"http://{host}/v1")) is None) == direct


def test_a_range_keeps_timed_and_untimed_requests_off_the_proxy(monkeypatch):
    with serving() as server, serving(lambda request: request.reply(502)) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.origin)
        monkeypatch.setenv("NO_PROXY", RANGES)
        assert only_sample(server.url).error is None
        assert control_url_answers(server.url)
    assert proxy.seen == []


@pytest.mark.parametrize(("no_proxy", "content"), [(RANGES, b"direct"), ("fd00::/8", b"proxied")])
def test_a_site_is_fetched_by_the_same_rule(monkeypatch, no_proxy, content):
    with (
        serving(lambda request: request.reply(200, b"direct")) as server,
        serving(lambda request: request.reply(200, b"proxied")) as proxy,
    ):
        monkeypatch.setenv("HTTP_PROXY", proxy.origin)
        monkeypatch.setenv("NO_PROXY", no_proxy)
        with open_site(server.origin) as site:
            assert site.read("index.html") == content


@pytest.mark.parametrize(
    ("headers", "kind"),
    [
        ({"proxy_status": "gate; error=destination_unavailable"}, "proxy"),
        ({"proxy_status": 'cdn, "our, gate"; error=dns_error; details="a, b"'}, "proxy"),
        ({"x_squid_error": "ERR_CONNECT_FAIL 111"}, "proxy"),
        ({"via": "1.1 gate"}, "overloaded"),
        ({"proxy_status": "gate; received-status=503"}, "overloaded"),
        ({"proxy_status": "cdn; error=destination_unavailable, gate"}, "overloaded"),
        ({"proxy_status": 'gate; details="; error=none"'}, "overloaded"),
        ({"x_squid_error": "ERR_READ_TIMEOUT 0"}, "overloaded"),
    ],
)
def test_a_503_is_ours_only_if_the_proxy_made_it(monkeypatch, headers, kind):
    with serving() as server, serving(lambda request: request.reply(503, **headers)) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.origin)
        assert only_sample(server.url).error.kind == kind
        assert control_url_answers(server.url) == (kind != "proxy")


@pytest.mark.parametrize(
    ("headers", "kind"), [({"proxy_status": "gate; error=dns_error"}, "proxy"), ({}, "connection")]
)
def test_a_proxy_can_name_its_error_when_it_refuses_a_tunnel(private_ca, headers, kind):
    with (
        serving(tls=private_ca.server_context()) as server,
        serving(lambda request: request.reply(502, **headers)) as proxy,
    ):
        assert only_sample(server.url, proxy=proxy.origin).error.kind == kind


@pytest.mark.parametrize("tunnelled", [False, True])
def test_the_providers_own_gateway_is_not_our_proxy(private_ca, tunnelled):
    def fail(request):
        request.reply(503, proxy_status="cdn; error=destination_unavailable")

    with serving(fail, private_ca.server_context()) as server, serving(tunnel) as proxy:
        sample = only_sample(server.url, ca_file=private_ca.file, proxy=tunnelled and proxy.origin)
    assert sample.error.fault == "provider"
