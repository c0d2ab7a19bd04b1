"""The timed transport: a connection a request, with the clock read first thing in each read.

httpx's own transport wakes a task for every read, and under load that delay would be booked
as the provider's.
"""

import asyncio
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import cast

import httptools
import httpx

from tokenpace.measure.exchange import EXTENSION, Exchange

_SECONDS_AN_ADDRESS = 5  # before the host's next address is tried
_MAX_HEAD_BYTES = 2**20


class TimedTransport(httpx.AsyncBaseTransport):
    def __init__(self, tls: ssl.SSLContext | None) -> None:
        self._tls = tls

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        """The body goes to the request's Exchange, and not into the response."""
        exchange: Exchange = request.extensions[EXTENSION]
        message = _serialise(request)
        reader = _Reader(exchange)
        connection = await self._connect(request.url, reader, exchange)
        try:
            # Or uvloop would keep the bytes until the end of its turn, with the clock running.
            connection.set_write_buffer_limits(0)
            exchange.sent_at = perf_counter()
            connection.write(message)
            await reader.finished
        finally:
            connection.abort()
        return httpx.Response(exchange.status or 0)

    async def _connect(
        self, url: httpx.URL, reader: "_Reader", exchange: Exchange
    ) -> asyncio.Transport:
        loop = asyncio.get_running_loop()
        host, secure = url.raw_host.decode(), url.scheme == "https"
        with _step(exchange, "dns_ms"):
            found = await loop.getaddrinfo(
                host, url.port or (443 if secure else 80), type=socket.SOCK_STREAM
            )
        addresses = [(str(entry[4][0]), int(entry[4][1])) for entry in found]
        connection = await _first_reachable(addresses, reader, exchange)
        if not secure:
            return connection
        try:
            with _step(exchange, "tls_ms"):
                secured = await loop.start_tls(
                    connection, reader, cast(ssl.SSLContext, self._tls), server_hostname=host
                )
        except BaseException:
            reader.finished.cancel()
            connection.abort()
            raise
        return cast(asyncio.Transport, secured)


async def _first_reachable(
    addresses: list[tuple[str, int]], reader: "_Reader", exchange: Exchange
) -> asyncio.Transport:
    errors: list[OSError] = []
    for number, address in enumerate(addresses, 1):
        try:
            async with asyncio.timeout(_SECONDS_AN_ADDRESS if number < len(addresses) else None):
                with _step(exchange, "tcp_ms"):
                    loop = asyncio.get_running_loop()
                    return (await loop.create_connection(lambda: reader, *address))[0]
        except OSError as error:
            errors.append(error)
    # A refusal says more than the unreachable IPv6 address beside it.
    raise next((error for error in errors if isinstance(error, ConnectionError)), errors[-1])


@contextmanager
def _step(exchange: Exchange, name: str) -> Iterator[None]:
    start = perf_counter()
    yield
    exchange.steps_ms[name] = 1000 * (perf_counter() - start)


def _serialise(request: httpx.Request) -> bytes:
    lines = [b"%s %s HTTP/1.1" % (request.method.encode(), request.url.raw_path)]
    lines += [b"%s: %s" % header for header in request.headers.raw]
    return b"\r\n".join([*lines, b"", request.content])


class _Reader(asyncio.Protocol):
    """Takes the socket's callbacks, and then those of the HTTP parser."""

    def __init__(self, exchange: Exchange) -> None:
        self.finished: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._exchange = exchange
        self._parser: httptools.HttpResponseParser | None = httptools.HttpResponseParser(self)
        self._headers: list[tuple[bytes, bytes]] = []
        self._now = 0.0
        self._received = 0

    def data_received(self, data: bytes) -> None:
        self._now = perf_counter()
        if self._parser is None:
            return
        self._received += len(data)
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserCallbackError as error:
            self._finish(RuntimeError(repr(error.__context__)))
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self._finish(httpx.DecodingError(f"the reply is not valid HTTP: {error}"))
        # The Exchange bounds the body. This bounds endless headers, trailers and framing.
        limit = 8 * self._exchange.max_bytes if self._exchange.status else _MAX_HEAD_BYTES
        if self._received > limit:
            self._finish(httpx.DecodingError("the reply's HTTP framing does not end"))

    def connection_lost(self, exc: Exception | None) -> None:
        answered = self._exchange.status is not None
        self._finish(None if answered else ConnectionError("closed without a response"))

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.append((name, value))

    def on_headers_complete(self) -> None:
        headers, self._headers = self._headers, []
        if self._parser and (status := self._parser.get_status_code()) >= 200:
            self._exchange.head(status, httpx.Headers(headers))

    def on_body(self, data: bytes) -> None:
        if self._parser and self._exchange.body(self._now, data):
            self._finish(None)

    def on_message_complete(self) -> None:
        if self._exchange.status is not None:
            self._finish(None)

    def _finish(self, error: Exception | None) -> None:
        self._parser = None  # it refers back to us, and the garbage collector is off
        if self.finished.done():
            return
        if error:
            self.finished.set_exception(error)
        else:
            self.finished.set_result(None)
