"""Processes one response as it arrives. A transport calls this from its read callback."""

import math
import zlib
from collections import deque
from collections.abc import Callable

import httpx

from tokenpace.failures import failure
from tokenpace.measure.http.token_stats import TokenStats
from tokenpace.protocols.base import Protocol
from tokenpace.protocols.decoder import Decoder
from tokenpace.protocols.provider_errors import http_error
from tokenpace.protocols.reply import Piece, Reply
from tokenpace.records import Failure

EXTENSION = "tokenpace.exchange"
_MAX_ERROR_BYTES = 65_536
_PIECES_PER_BATCH = 64
_WAITS_KEPT = 4
_NEAR_CAP_TOKENS = 10

# Receives the token events of each read as they arrive.
Watch = Callable[[list[Piece]], None]


def byte_limit(output_tokens: int) -> int:
    """The largest response that is read. It is several times what any protocol needs."""
    return 8 * 2**20 + 2_048 * output_tokens


class Exchange:
    def __init__(self, protocol: Protocol, output_tokens: int, watch: Watch | None = None) -> None:
        self.steps_ms: dict[str, float] = {}  # The keys are the fields of records.Connection.
        self.sent_at: float | None = None
        self.status: int | None = None
        self.headers = httpx.Headers()
        self.error_body = b""
        self.max_bytes = byte_limit(output_tokens)
        self.token_stats = TokenStats()
        self._watch = watch
        self._is_http_error = False
        self._decoder = Decoder(protocol)
        self._pieces = self._decoder.reply.pieces
        self._received = 0
        self._waits: deque[tuple[float, float]] = deque(maxlen=_WAITS_KEPT)
        self._waiting_since = math.inf
        self._events_left = output_tokens  # An upper bound, before subtracting `_pieces`.
        self._inflater: zlib._Decompress | None = None

    def head(self, status: int, headers: httpx.Headers) -> None:
        self.status, self.headers, self._is_http_error = status, headers, status >= 300
        # Some gateways compress the response even though the request asks them not to.
        if headers.get("content-encoding", "").lower() in ("gzip", "deflate"):
            self._inflater = zlib.decompressobj(wbits=zlib.MAX_WBITS | 32)

    def body(self, at: float, data: bytes) -> bool:
        """Processes bytes that arrived at time `at`. Returns True when reading can stop."""
        if self._inflater:
            try:
                data = self._inflater.decompress(data, max(self.max_bytes - self._received, 0) + 1)
            except zlib.error:
                self._decoder.reply.fail(failure("bad_response", "damaged compressed data"))
                return True
        self._received += len(data)
        if self._is_http_error:
            self.error_body += data[: _MAX_ERROR_BYTES - len(self.error_body)]
            return self._received >= _MAX_ERROR_BYTES
        if self._received > self.max_bytes:
            self._decoder.reply.fail(failure("too_large", f"over {self.max_bytes:,} bytes"))
            return True
        pieces = self._pieces
        if len(pieces) >= _PIECES_PER_BATCH and pieces[-1].at != at:
            self.token_stats.add(pieces)
            self._events_left -= len(pieces)
            pieces.clear()
            self._decoder.reply.has_counted_pieces = True
        if not self._watch:
            return self._decoder.feed(at, data)
        seen, done = len(pieces), self._decoder.feed(at, data)
        self._watch(pieces[seen:])
        return done

    def when_awaiting_counts(self, callback: Callable[[], None] | None) -> None:
        """The callback runs if the reply ends without token counts, which may still follow."""
        self._decoder.on_awaiting_counts = callback

    def had_token_before(self, moment: float) -> bool:
        pieces = self._pieces
        return self._decoder.reply.has_counted_pieces or (bool(pieces) and pieces[0].at < moment)

    def is_near_cap(self) -> bool:
        return self._events_left - len(self._pieces) < _NEAR_CAP_TOKENS

    def record_wait(self, at: float, since: float) -> None:
        """Records that the bytes of the read at time `at` may have arrived as early as `since`."""
        if not self._waits:
            self._waiting_since = since
        self._waits.append((at, at - since))

    def wait_at(self, at: float) -> float:
        if at < self._waiting_since or at > self._waits[-1][0]:
            return 0.0
        return dict(self._waits).get(at) or max(wait for _, wait in self._waits)

    def close(self, transfer_error: Failure | None) -> Reply:
        """Returns the finished reply. `transfer_error` is set if the transfer failed."""
        reply = self._decoder.reply
        if self.status is not None and self._is_http_error:
            reply.error = http_error(self.status, self.headers, self.error_body)
        # After the response has started, the decoder decides if a lost connection truncated it.
        # After the reply has ended, only the wait for late counts can have failed.
        elif (
            transfer_error
            and not reply.ended
            and (self.status is None or transfer_error.kind != "connection")
        ):
            reply.fail(transfer_error)
        self._decoder.close()
        self.token_stats.add(self._pieces)
        return reply
