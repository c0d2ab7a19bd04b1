"""One timer for all streams, since a timer per token would make the simulator a bottleneck."""

import asyncio
import heapq
from collections.abc import Callable
from time import perf_counter

_CALLS_AT_ONCE = 32  # The limit keeps new requests and first tokens from waiting for a backlog.


class Ticker:
    def __init__(self) -> None:
        self._calls: dict[int, list[Callable[[], None]]] = {}  # The key is a time in milliseconds.
        self._times: list[int] = []
        self._timer: asyncio.TimerHandle | None = None
        self._ticking = False

    def call_at(self, moment: float, call: Callable[[], None]) -> None:
        ms = int(1000 * moment) + 1
        if calls := self._calls.get(ms):
            calls.append(call)
            return
        self._calls[ms] = [call]
        heapq.heappush(self._times, ms)
        if self._times[0] == ms and not self._ticking:
            self._arm()

    def call_exactly_at(self, moment: float, call: Callable[[], None]) -> None:
        """Uses a separate timer, so that the call does not wait for any backlog."""
        asyncio.get_running_loop().call_later(max(moment - perf_counter(), 0.001), call)

    def _tick(self) -> None:
        self._ticking, now_ms, left = True, 1000 * perf_counter(), _CALLS_AT_ONCE
        try:
            while left and self._times and self._times[0] <= now_ms:
                calls = self._calls[self._times[0]]
                batch, calls[:] = calls[:left], calls[left:]
                if not calls:
                    del self._calls[heapq.heappop(self._times)]
                left -= len(batch)
                for call in batch:
                    call()
        finally:
            self._ticking = False
            self._arm()

    def _arm(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._times:
            wait_s = self._times[0] / 1000 - perf_counter()
            # uvloop rounds to milliseconds, and would spin through a shorter wait.
            wait_s = max(wait_s, 0.001) if wait_s > 0 else 0
            self._timer = asyncio.get_running_loop().call_later(wait_s, self._tick)
