"""TLS, proxies, deadlines and broken HTTP, over real sockets."""

import socket
import time
from datetime import UTC, datetime

import pytest

from tests.support.processes import free_port
from tests.support.servers import measure, serving, tunnel
from tests.support.streams import DONE, delta
from tokenpace.errors import UsageError
from tokenpace.measure.http.network_errors import transfer_failure


def only_error(url, provider=None, **workload):
    (sample,) = measure(url, provider=provider, warmup=0, requests=1, **workload).samples
    return sample.error and (sample.error.kind, sample.error.fault)


@pytest.mark.timed
@pytest.mark.parametrize("proxied", [False, True])
def test_the_handshake_is_stored_apart_for_every_request(private_ca, proxied):
    with (
        serving(tls=private_ca.server_context(), handshake_delay=0.3) as server,
        serving(tunnel) as proxy,
    ):
        provider = {"ca_file": private_ca.file, "proxy": proxied and proxy.origin}
        before = time.perf_counter()
        run = measure(server.url, provider=provider, requests=8, concurrency=8)
    assert run.method.connection == ("proxy" if proxied else "direct")
    assert len(proxy.seen) == (9 if proxied else 0)
    assert len({request.client_address for request in server.seen}) == 9
    assert server.seen[0].arrived > before + 0.3
    for sample in run.samples:
        assert sample.error is None
        assert sample.sent_ms - sample.scheduled_ms >= sample.connection.tls_ms > 250


def test_certificates_are_checked(private_ca):
    trusting = {"ca_file": private_ca.file}
    with serving(tls=private_ca.server_context()) as server:
        assert only_error(server.url) == ("tls", "ours")
    with serving(tls=private_ca.server_context("other.example")) as server:
        assert only_error(server.url, trusting) == ("tls", "ours")
    expired = private_ca.server_context(not_after=datetime(2020, 1, 1, tzinfo=UTC))
    with serving(tls=expired) as server:
        assert only_error(server.url, trusting) == ("connection", "provider")
    assert server.seen == []


def test_a_ca_from_the_environment(private_ca, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(private_ca.file))
    with serving(tls=private_ca.server_context()) as server:
        assert only_error(server.url) is None


def test_a_bad_ca_file_is_named(tmp_path):
    with pytest.raises(UsageError, match=r"missing\.pem"):
        measure("https://127.0.0.1:1/v1", provider={"ca_file": tmp_path / "missing.pem"})


def test_proxy_variables_are_honoured_and_their_password_is_not_stored(monkeypatch):
    def refuse(request):
        request.reply(407, f"bad {request.headers['proxy-authorization']} hunter2hunter2".encode())

    with serving() as server, serving(refuse) as proxy:
        monkeypatch.setenv("http_proxy", proxy.origin.replace("//", "//me:hunter2hunter2@"))
        run = measure(server.url, warmup=0, requests=1)
        assert proxy.seen[0].path == f"{server.url}/chat/completions"
        assert run.samples[0].error.message == "HTTP 407: bad Basic [redacted] [redacted]"
        assert "hunter2" not in run.model_dump_json()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert only_error(server.url) is None


def test_a_dead_proxy_is_our_fault_and_a_dead_server_the_providers():
    dead = f"http://127.0.0.1:{free_port()}"
    with serving() as server:
        assert only_error(server.url, {"proxy": dead}) == ("proxy", "ours")
    assert only_error(dead) == ("connection", "provider")


def test_our_own_network_is_our_fault():
    assert transfer_failure(socket.gaierror(-2, "unknown")).fault == "ours"
    assert transfer_failure(OSError(101, "Network is unreachable")).fault == "ours"


@pytest.mark.timed
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_deadline_covers_a_server_that_never_speaks(scheme):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"{scheme}://127.0.0.1:{silent.getsockname()[1]}"
        assert only_error(url, timeout=0.2) == ("timeout", "provider")


OK = b"HTTP/1.1 200 OK\r\n"
GOOD = delta(content="hi") + DONE


@pytest.mark.parametrize(
    ("raw", "kind"),
    [
        (b"HTTP/1.1 103 Early Hints\r\nlink: x\r\n\r\n" + OK + b"\r\n" + GOOD, None),
        (OK + b"content-length: %d\r\n\r\n" % len(GOOD) + GOOD + b"junk", None),
        (OK + b"x-odd: \xff\xfe\r\n\r\n" + GOOD, None),
        (b"", "connection"),
        (b"SSH-2.0-OpenSSH\r\n", "bad_response"),
        (OK + b"transfer-encoding: chunked\r\n\r\nzz\r\n", "bad_response"),
        (OK + b"x: " + b"a" * 2**21, "bad_response"),
        (OK + b"content-length: 9999\r\n\r\n" + delta(content="hi"), "truncated"),
    ],
    ids=range(8),
)
def test_odd_http(raw, kind):
    with serving(lambda request: request.wfile.write(raw)) as server:
        assert (only_error(server.url) or [None])[0] == kind


def test_the_end_marker_ends_a_reply_whose_connection_stays_open():
    def linger(request):
        request.reply(200, GOOD)
        request.rfile.read(1)

    with serving(linger) as server:
        assert only_error(server.url, timeout=5) is None
