"""Sends timed requests through a proxy, using httpx's own transport."""

import re
import ssl
import urllib.request
from contextlib import suppress
from ipaddress import ip_address, ip_network
from time import perf_counter
from typing import Literal

import httpx

from tokenpace.measure.http.exchange import EXTENSION, Exchange
from tokenpace.request_quirks import PROXY_ERRORS_OF_THE_PROVIDER

_STEPS = {"connect_tcp": "tcp_ms", "start_tls": "tls_ms"}


def proxy_for(url: httpx.URL, configured: str | Literal[False] | None) -> str | None:
    """Returns the configured proxy, or else the one set by variables such as HTTPS_PROXY."""
    if configured is not None:
        return configured or None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or any(map(urllib.request.proxy_bypass, (url.host, url.netloc.decode()))):
        return None
    if _is_in_a_range(url.host, proxies.get("no", "")):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_in_a_range(host: str, no_proxy: str) -> bool:
    """urllib knows only names in NO_PROXY. As in curl, a host's name is not resolved to match."""
    for entry in re.split(r"[,\s]+", re.sub(r"[][]", "", no_proxy)):
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry, strict=False):
                return True
    return False


def _proxys_own_error(response: httpx.Response) -> str | None:
    """Returns the error that the proxy names, if it made this response and the fault is ours."""
    if response.status_code < 400:
        return None
    # Proxy-Status (RFC 9209) lists every proxy on the way. Ours is last, after the provider's.
    unquoted = re.sub(r'"(?:[^"\\]|\\.)*"', _as_token, response.headers.get("proxy-status", ""))
    ours = unquoted.rpartition(",")[2]
    if re.search(r";\s*received-status=", ours):
        return None
    named = re.search(r";\s*error=([\w-]+)", ours)
    error = named[1] if named else response.headers.get("x-squid-error", "").partition(" ")[0]
    return error if error and error.lower() not in PROXY_ERRORS_OF_THE_PROVIDER else None


def _as_token(quoted: re.Match[str]) -> str:
    return re.sub(r"\W", "", quoted[0])


class ProxyTransport(httpx.AsyncBaseTransport):
    def __init__(self, proxy: str, tls: ssl.SSLContext) -> None:
        self._proxy = httpx.Proxy(proxy, ssl_context=tls if proxy.startswith("https") else None)
        self._tls = tls

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        exchange: Exchange = request.extensions[EXTENSION]
        began: dict[str, float] = {}

        async def trace(event: str, info: dict[str, object]) -> None:
            now = perf_counter()
            _, step, stage = event.split(".")
            if stage == "started":
                began[step] = now
                method = getattr(info.get("request"), "method", None)
                if step == "send_request_headers" and method != b"CONNECT":
                    exchange.sent_at = now
            elif stage == "complete" and step in _STEPS:
                exchange.steps_ms[_STEPS[step]] = 1000 * (now - began[step])

        request.extensions["trace"] = trace
        # Each request has its own transport, so no connection is reused and none waits in a pool.
        async with httpx.AsyncHTTPTransport(verify=self._tls, proxy=self._proxy) as transport:
            try:
                response = await transport.handle_async_request(request)
            except httpx.ConnectError as error:
                if "tcp_ms" in exchange.steps_ms:
                    raise
                raise httpx.ProxyError(f"cannot connect to the proxy: {error}") from None
            try:
                # Inside a TLS tunnel, every header comes from the provider's side.
                if request.url.scheme == "http" and (cause := _proxys_own_error(response)):
                    raise httpx.ProxyError(f"HTTP {response.status_code} from the proxy: {cause}")
                exchange.head(response.status_code, response.headers)
                async for data in response.aiter_raw():
                    if exchange.body(perf_counter(), data):
                        break
            finally:
                await response.aclose()
        return httpx.Response(response.status_code)
