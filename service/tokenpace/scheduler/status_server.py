"""Serves /healthz and /metrics from precomputed values, so that a scrape disturbs no timing."""

import asyncio
import json
from contextlib import suppress
from http import HTTPStatus

from tokenpace.errors import TokenpaceError

_TIMEOUT_S = 5.0
_MAX_HEAD_BYTES = 16_384
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class StatusServer:
    def __init__(self) -> None:
        self.metrics = b""
        self.problem: str | None = None  # why the service cannot do its work

    async def open(self, host: str, port: int) -> asyncio.Server:
        try:
            return await asyncio.start_server(self._answer, host, port, limit=_MAX_HEAD_BYTES)
        except OSError as error:
            raise TokenpaceError(f"Cannot listen: {error}. Change service.listen.") from None

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        broken = (asyncio.IncompleteReadError, asyncio.LimitOverrunError, OSError, ValueError)
        try:
            with suppress(*broken):
                async with asyncio.timeout(_TIMEOUT_S):
                    method, path, *_ = (await reader.readuntil(b"\r\n\r\n")).split(b" ", 2)
                    status, kind, body = self._reply(method, path.partition(b"?")[0])
                    head = f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: {kind}\r\n"
                    head += f"content-length: {len(body)}\r\nconnection: close\r\n\r\n"
                    writer.write(head.encode() + body * (method != b"HEAD"))
                    writer.close()
                    await writer.wait_closed()
        finally:
            writer.transport.abort()

    def _reply(self, method: bytes, path: bytes) -> tuple[HTTPStatus, str, bytes]:
        if method not in (b"GET", b"HEAD"):
            return HTTPStatus.METHOD_NOT_ALLOWED, "text/plain", b"Use GET.\n"
        if path == b"/metrics":
            return HTTPStatus.OK, _METRICS_TYPE, self.metrics
        if path == b"/healthz":
            status = HTTPStatus.SERVICE_UNAVAILABLE if self.problem else HTTPStatus.OK
            health = {"ok": not self.problem, "problem": self.problem}
            return status, "application/json", json.dumps(health).encode()
        return HTTPStatus.NOT_FOUND, "text/plain", b"Try /healthz or /metrics.\n"
