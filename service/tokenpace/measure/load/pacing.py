"""When requests begin: whenever a slot is free, or at a rate."""

import asyncio
import math
import random
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from itertools import accumulate, chain, count, islice, takewhile
from time import perf_counter

from tokenpace.config.workloads import MAX_REQUESTS
from tokenpace.measure.http.sender import Due
from tokenpace.measure.load.request_loop import RequestLoop
from tokenpace.measure.plan import RunPlan
from tokenpace.measure.workloads.calls import Calls
from tokenpace.records import Arrivals, Sample

MAX_HOLDS = 25_000  # so that the longest run's file stays small enough to be read
_LEAST_STAGGER_S = 0.001  # so that we do not hold up our own requests
_PAUSE_AFTER_FAILURE_S = 0.1  # or a server that fails at once would be flooded


def arrival_times(kind: Arrivals, rate: float, seed: int) -> Iterator[float]:
    """Seconds from the start. They are deadlines, so a late request does not delay the next."""
    if kind == "constant":
        return (index / rate for index in count())
    draw = random.Random(seed).random
    gaps = (2 * draw() if kind == "uniform" else -math.log(1 - draw()) for _ in count())
    return (total / rate for total in accumulate(gaps, initial=0.0))


async def _sleep_until(moment: float) -> None:
    while (wait := moment - perf_counter()) > 0:  # a timer can be a little early
        await asyncio.sleep(wait)


class Pacer:
    """Sends one worker's part of the load. Times are those of perf_counter."""

    def __init__(self, plan: RunPlan, session: RequestLoop) -> None:
        self.done = asyncio.Event()  # every measured request has ended
        self.full_from: float | None = None  # all of the load was on from then
        self.full_until: float | None = None
        self._plan, self._workload, self._session = plan, plan.workload, session
        self._calls = Calls(plan)
        limit = MAX_REQUESTS if plan.workload.duration else plan.workload.requests
        self._unsent = sum(1 for _ in takewhile(lambda i: i < limit, plan.own_indexes()))
        self._indexes, self._spare_indexes = plan.own_indexes(), plan.own_indexes()
        self._warmups = len(range(plan.worker, plan.warmups_left, plan.workers))
        # One slow request must not keep the whole load running, and paid for, until it times out.
        # For a timed run the time bounds that: it waits for one more duration at most.
        self._holds = min(self._unsent, MAX_HOLDS // plan.workers) if plan.holds_load else 0
        self._measuring = 0
        self._ramp_end, self._end = 0.0, math.inf

    async def run(self, start: float) -> None:
        """Where the load is held up, it goes on after `done` until it is cancelled."""
        self._ramp_end = start + self._ramp_s()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as self._bound, asyncio.TaskGroup() as group:
                    if self._plan.holds_load and self._workload.duration and not self._warmups:
                        self._open_window(self._ramp_end)
                    if self._workload.rate:
                        await self._keep_rate(group, start, self._workload.rate)
                    else:
                        self._fill_slots(group, start)
        finally:
            self._load_falls()
            self.done.set()

    def _ramp_s(self) -> float:
        """Streams that all start at once would measure the opening burst."""
        workload, took_s = self._workload, self._plan.took_s
        if workload.rate:
            return took_s
        if not self._plan.holds_load and workload.requests < 2 * workload.slots:
            took_s /= 4  # or the first streams would end before the last began
        return max(took_s / workload.slots, _LEAST_STAGGER_S) * (workload.slots - 1)

    def _fill_slots(self, group: asyncio.TaskGroup, start: float) -> None:
        step_s = (self._ramp_end - start) / max(self._workload.slots - 1, 1)
        for slot in self._plan.own_slots:
            group.create_task(self._fill_slot(start + slot * step_s))

    async def _fill_slot(self, start: float) -> None:
        await asyncio.sleep(start - perf_counter())
        while (counted := self._take(max(perf_counter(), start))) is not None:
            sample = await self._send(counted=counted)
            if sample and sample.error and self._plan.holds_load:
                await asyncio.sleep(_PAUSE_AFTER_FAILURE_S)

    async def _keep_rate(self, group: asyncio.TaskGroup, start: float, rate: float) -> None:
        plan, slots = self._plan, asyncio.Semaphore(len(self._plan.own_slots))
        times = arrival_times(self._workload.arrivals, rate, plan.seed + plan.first_index)
        deadlines = (start + at for at in islice(times, plan.worker, None, plan.workers))
        for scheduled in deadlines:
            try:
                if not (self._unsent or self._holds):
                    break
                if scheduled >= self._end and self._unsent:
                    await _sleep_until(self._end)
                    self._close_window()
                await _sleep_until(scheduled)
                waits = slots.locked()
                await slots.acquire()
            except asyncio.CancelledError:
                self._keep_backlog(scheduled, deadlines)
                raise
            if (counted := self._take(scheduled)) is None:
                break
            due = Due(scheduled, perf_counter() if waits else scheduled)
            task = group.create_task(self._send(counted=counted, due=due))
            task.add_done_callback(lambda _: slots.release())
            await asyncio.sleep(0)
        self._load_falls()

    def _keep_backlog(self, scheduled: float, later: Iterator[float]) -> None:
        """Requests that were due and still had no slot. Forgetting them would hide their wait."""
        sender, until = self._session.sender, min(perf_counter(), self._end)
        overdue = takewhile(lambda at: at < until, chain([scheduled], later))
        for at in islice(overdue, self._unsent):
            sender.cut_off.append(
                Sample(
                    time=datetime.now(UTC),
                    warmup=True,
                    cut_off=True,
                    scheduled_ms=1000 * (at - sender.began),
                )
            )

    def _take(self, now: float) -> bool | None:
        """Whether the request that is due now is measured. None if there is none to send."""
        if now >= self._end:
            self._close_window()
        # Other workers may still be measuring, and need our part of the load.
        if self._session.gave_up or (self.done.is_set() and self._plan.workers == 1):
            return None
        if self._warmups:
            self._warmups -= 1
            return False
        if self._plan.holds_load and now < self._ramp_end:
            return False
        if self._unsent:
            if self.full_from is None:
                self._open_window(max(now, self._ramp_end))
            self._unsent -= 1
            self._measuring += 1
            return True
        if self._holds:
            self._holds -= 1
            return False
        self._load_falls()
        return None

    async def _send(self, *, counted: bool, due: Due | None = None) -> Sample | None:
        index = next(self._indexes if counted else self._spare_indexes)
        order = partial(self._calls.at, index, warmup=not counted)
        while True:
            sample = await self._session.send(order, warmup=not counted, due=due)
            if not (counted and sample and sample.warmup):
                break
        self._measuring -= counted
        if self._session.gave_up:
            self._load_falls()
        self._see_if_done()
        return sample

    def _see_if_done(self) -> None:
        if not (self._measuring or (self._unsent and not self._session.gave_up)):
            self._load_falls()
            self.done.set()

    def _open_window(self, at: float) -> None:
        self.full_from = at
        if duration := self._workload.duration:
            self._end = at + duration
            left_s = self._end + duration - perf_counter()
            self._bound.reschedule(asyncio.get_running_loop().time() + left_s)

    def _close_window(self) -> None:
        """Requests in flight go on under load, or only the quick ones would be counted."""
        self._unsent = 0
        self._see_if_done()

    def _load_falls(self) -> None:
        self.full_until = self.full_until or min(perf_counter(), self._end)
