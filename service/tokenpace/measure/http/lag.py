"""Records when this process stalls, so that a stall is not mistaken for provider latency."""

import asyncio
import bisect
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

_TICK_S = 0.005


class LagMonitor:
    def __init__(self) -> None:
        self._due = float("inf")
        self._stalls: list[tuple[float, float]] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._arm()
        try:
            yield
        finally:
            self._timer.cancel()

    def lag_at(self, moment: float) -> float:
        """How many seconds the bytes that were read at this moment may have waited to be read."""
        known = bisect.bisect(self._stalls, (moment,))
        stalls = self._stalls[max(known - 2, 0) : known]
        if moment > self._due:
            stalls.append((self._due, moment))
        # Add up the stall at this moment, and the previous one if its backlog was still being read.
        lag, edge = 0.0, moment
        for start, end in reversed(stalls[-2:]):
            if end < edge - 2 * _TICK_S:
                break
            lag, edge = lag + min(end, moment) - start, start
        return lag

    def _arm(self) -> None:
        self._due = perf_counter() + _TICK_S
        self._timer = asyncio.get_running_loop().call_later(_TICK_S, self._tick)

    def _tick(self) -> None:
        if (now := perf_counter()) - self._due > _TICK_S:
            self._stalls.append((self._due, now))
        self._arm()
