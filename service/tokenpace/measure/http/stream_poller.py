"""Polls many streams in rotation, reading a few tokens from each at a time.

A socket read costs more CPU time than parsing a token. With one read per token on 1,000 streams,
first tokens would wait behind the other reads. So once a stream is under way, the event loop stops
watching it, and its reads are timed by kernel timestamps. It returns to the event loop shortly
before its output cap. That is because a read has only one timestamp, which would be too late for
the last token if other events followed it in the same read.
"""

import asyncio
import socket
from collections import deque
from collections.abc import Callable
from time import perf_counter
from typing import Any

from tokenpace import kernel_time

_READS_AT_ONCE = 4  # After these, the event loop can check for first tokens again.
# Polling takes this share of the time, as long as one round stays within the bounds below.
_SHARE_OF_TIME = 0.4
_SHORTEST_ROUND_S, _LONGEST_ROUND_S = 0.024, 0.12
_TIMER_S = 0.001
_BUFFER_BYTES = 2**16

# Called before a read is delivered, with its timestamp and the time the socket was last empty.
OnRead = Callable[[float | None, float], None]


class PolledStream:
    """One stream that the poller reads while its asyncio transport is paused."""

    def __init__(self, transport: asyncio.Transport, on_read: OnRead) -> None:
        self._transport, self._on_read = transport, on_read
        self._protocol = transport.get_protocol()  # For HTTPS, this is the TLS layer.
        self._is_plain = isinstance(self._protocol, asyncio.Protocol)
        descriptor = transport.get_extra_info("socket").fileno()
        self._socket: socket.socket | None = socket.socket(fileno=descriptor)
        self._empty_at = perf_counter()
        kernel_time.enable_timestamps(self._socket)
        transport.pause_reading()

    def detach(self) -> None:
        """Stops polling. The socket stays open, since the transport owns it."""
        if self._socket:
            self._socket.detach()
            self._socket = None

    def return_to_event_loop(self) -> None:
        self.detach()
        self._transport.resume_reading()

    def read(self, buffer: memoryview) -> bool:
        """Reads what has arrived. Returns False if the stream needs no more polling."""
        while self._socket and not self._transport.is_closing():
            empty_at, self._empty_at = self._empty_at, perf_counter()
            try:
                size, ancillary, _, _ = self._socket.recvmsg_into(
                    [buffer], kernel_time.ANCILLARY_BYTES
                )
            except BlockingIOError:
                return True
            except OSError:
                size = 0
            if not size:
                self.return_to_event_loop()  # The transport will detect the end of the stream.
                break
            self._on_read(kernel_time.arrival_time(ancillary), empty_at)
            self._deliver(buffer[:size])
            if size < len(buffer):
                return self._socket is not None
            self._empty_at = empty_at
        self.detach()
        return False

    def _deliver(self, data: memoryview) -> None:
        protocol: Any = self._protocol
        if self._is_plain:
            protocol.data_received(bytes(data))
        else:
            protocol.get_buffer(len(data))[: len(data)] = data
            protocol.buffer_updated(len(data))


class StreamPoller:
    def __init__(self) -> None:
        self._streams: deque[PolledStream] = deque()
        self._buffer = memoryview(bytearray(_BUFFER_BYTES))
        self._running = False

    def add(self, stream: PolledStream) -> None:
        self._streams.append(stream)
        if not self._running:
            self._running = True
            asyncio.get_running_loop().call_later(_TIMER_S, self._poll, perf_counter())

    def _poll(self, due: float) -> None:
        streams, loop, began = self._streams, asyncio.get_running_loop(), perf_counter()
        batch = min(_READS_AT_ONCE, len(streams))
        round_share = batch / len(streams)
        try:
            for _ in range(batch):
                if (stream := streams.popleft()).read(self._buffer):
                    streams.append(stream)
        finally:
            now, self._running = perf_counter(), bool(streams)
            step = max((now - began) / _SHARE_OF_TIME, round_share * _SHORTEST_ROUND_S)
            due = max(due, began - _TIMER_S) + min(step, round_share * _LONGEST_ROUND_S)
            if streams:
                loop.call_later(due - now if due - now > _TIMER_S else 0, self._poll, due)
