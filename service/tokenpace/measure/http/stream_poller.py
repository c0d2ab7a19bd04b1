"""Reads a crowd of streams in turn, a few tokens at a time.

A read costs the kernel more than a token costs us. With a read for each token of 1,000 streams,
first tokens would wait behind the others. So a stream that is well under way leaves the event
loop, and its times come from the kernel. It comes back for its last tokens, if their number is
known: a read has one time, and more may follow the last token within it.
"""

import asyncio
import socket
from collections import deque
from collections.abc import Callable
from time import perf_counter
from typing import Any

from tokenpace import kernel_time

_READS_AT_ONCE = 4  # before the loop may look for first tokens again
_SHARE_OF_TIME = 0.4  # that reading takes, if a round then lasts within these bounds
_SHORTEST_ROUND_S, _LONGEST_ROUND_S = 0.024, 0.12
_TIMER_S = 0.001
_BUFFER_BYTES = 2**16

# Told of each read before its bytes are delivered: their time, and since when they may have lain.
Announce = Callable[[float | None, float], None]


class PolledStream:
    """One stream, whose transport has stopped reading for itself."""

    def __init__(self, transport: asyncio.Transport, announce: Announce) -> None:
        self._transport, self._announce = transport, announce
        self._protocol = transport.get_protocol()  # for HTTPS, the one that decrypts
        self._is_plain = isinstance(self._protocol, asyncio.Protocol)
        number = transport.get_extra_info("socket").fileno()
        self._socket: socket.socket | None = socket.socket(fileno=number)
        self._empty_at = perf_counter()
        kernel_time.ask_for_stamps(self._socket)
        transport.pause_reading()

    def leave(self) -> None:
        """The socket stays the transport's to close."""
        if self._socket:
            self._socket.detach()
            self._socket = None

    def hand_back(self) -> None:
        self.leave()
        self._transport.resume_reading()

    def read(self, buffer: memoryview) -> bool:
        """False once there is no need for another turn."""
        while self._socket and not self._transport.is_closing():
            empty_at, self._empty_at = self._empty_at, perf_counter()
            try:
                size, notes, _, _ = self._socket.recvmsg_into([buffer], kernel_time.ROOM)
            except BlockingIOError:
                return True
            except OSError:
                size = 0
            if not size:
                self.hand_back()  # the transport finds the end for itself
                break
            self._announce(kernel_time.stamp_in(notes), empty_at)
            self._deliver(buffer[:size])
            if size < len(buffer):
                return self._socket is not None
            self._empty_at = empty_at
        self.leave()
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
        self._seats: deque[PolledStream] = deque()
        self._buffer = memoryview(bytearray(_BUFFER_BYTES))
        self._running = False

    def add(self, seat: PolledStream) -> None:
        self._seats.append(seat)
        if not self._running:
            self._running = True
            asyncio.get_running_loop().call_later(_TIMER_S, self._take_turns, perf_counter())

    def _take_turns(self, due: float) -> None:
        seats, loop, began = self._seats, asyncio.get_running_loop(), perf_counter()
        turns = min(_READS_AT_ONCE, len(seats))
        part = turns / len(seats)  # of a round
        try:
            for _ in range(turns):
                if (seat := seats.popleft()).read(self._buffer):
                    seats.append(seat)
        finally:
            now, self._running = perf_counter(), bool(seats)
            step = max((now - began) / _SHARE_OF_TIME, part * _SHORTEST_ROUND_S)
            due = max(due, began - _TIMER_S) + min(step, part * _LONGEST_ROUND_S)
            if seats:
                loop.call_later(due - now if due - now > _TIMER_S else 0, self._take_turns, due)
