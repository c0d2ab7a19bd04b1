"""Spreads a run's load over worker processes, and merges their samples."""

import asyncio
import pickle
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from time import perf_counter

from tokenpace.errors import UsageError
from tokenpace.measure.early_stop import BUDGET_SPENT, EarlyStop
from tokenpace.measure.load.request_loop import RequestLoop
from tokenpace.measure.load.worker_channels import ProcessChannel, WorkerChannel
from tokenpace.measure.plan import RunPlan
from tokenpace.records import Sample

START_DELAY_S = 0.1  # This gives the start message time to reach every worker.
SILENCE_S = 10.0  # A worker that sends no report for this long is treated as lost.
_STARTUP_TIMEOUT_S = 60.0


@dataclass(frozen=True)
class WorkerReport:
    """A worker sends this several times per second. Times count from the start of the run."""

    samples: list[Sample] = field(default_factory=list)
    full_from_s: float | None = None
    full_until_s: float | None = None
    early_stop: EarlyStop | None = None
    done: bool = False  # The worker's measured scripts have ended.
    final: bool = False  # No more reports will follow.
    usage_error: str | None = None  # Why the worker cannot send any request.


@asynccontextmanager
async def worker_pool(plan: RunPlan, requests: RequestLoop) -> AsyncIterator["WorkerPool"]:
    """Raises UsageError if the workers cannot be started."""
    async with _new_channels(plan.workload.ray, plan.workers) as channels:
        try:
            pool = WorkerPool(channels, requests)
            await pool.start()
            yield pool
        finally:
            for channel in channels:
                await channel.close()


def _new_channels(
    ray_address: str | None, count: int
) -> AbstractAsyncContextManager[list[WorkerChannel]]:
    if ray_address is None:
        return nullcontext([ProcessChannel() for _ in range(count)])
    from tokenpace.measure.load.ray_channels import ray_channels

    return ray_channels(ray_address, count)


class WorkerPool:
    def __init__(self, channels: list[WorkerChannel], requests: RequestLoop) -> None:
        self.lost: EarlyStop | None = None
        self._channels, self._requests = channels, requests
        self._reports = [WorkerReport() for _ in channels]
        self._lost_at = float("inf")
        self._finished = asyncio.Event()

    @property
    def full_from(self) -> float | None:
        starts = [report.full_from_s for report in self._reports if report.full_from_s]
        if len(starts) < len(self._channels):
            return None
        return self._requests.sender.began + max(starts)

    @property
    def full_until(self) -> float | None:
        began = self._requests.sender.began
        ends = [began + report.full_until_s for report in self._reports if report.full_until_s]
        return min(*ends, self._lost_at) if ends else None

    async def start(self) -> None:
        try:
            async with asyncio.timeout(_STARTUP_TIMEOUT_S):
                await asyncio.gather(*(channel.open() for channel in self._channels))
                first_reports = [await channel.receive() for channel in self._channels]
        except TimeoutError:
            first_reports = [None]
        if not all(first_reports):
            raise UsageError(
                f"Not every worker started within {_STARTUP_TIMEOUT_S:g} s. On Ray, each one "
                "needs a free CPU and this release of tokenpace on its node."
            )

    async def run(self, plan: RunPlan) -> None:
        share = self._requests.allowance / len(self._channels)
        for number, channel in enumerate(self._channels):
            await channel.send(pickle.dumps(replace(plan, worker=number, allowance=share)))
        for number in range(len(self._channels)):
            if not await self._receive_report(number, _STARTUP_TIMEOUT_S):
                return
        await asyncio.gather(*map(self._send_start, self._channels))
        listeners = [asyncio.create_task(self._listen(n)) for n in range(len(self._channels))]
        try:
            await self._finished.wait()
        finally:  # Collect the workers' last samples even if the run is cancelled.
            with suppress(TimeoutError):
                async with asyncio.timeout(SILENCE_S):
                    await asyncio.gather(*(channel.send(b"stop") for channel in self._channels))
            await asyncio.gather(*listeners)
            self._relabel_after_loss()

    async def _send_start(self, channel: WorkerChannel) -> None:
        with suppress(TimeoutError):  # `_listen` reports a lost worker.
            async with asyncio.timeout(SILENCE_S):
                await channel.send(pickle.dumps(perf_counter() - self._requests.sender.began))

    async def _listen(self, number: int) -> None:
        while not self._reports[number].final and await self._receive_report(number, SILENCE_S):
            if reason := self._reports[number].early_stop:
                self._requests.stop_early(reason)
            if self._requests.allowance < 0:  # Requests cost more than the workers' shares assumed.
                self._requests.stop_early(BUDGET_SPENT)
            if self._requests.early_stop or all(report.done for report in self._reports):
                self._finished.set()

    async def _receive_report(self, number: int, within_s: float) -> bool:
        """Takes one report from a worker. Returns False if the worker is lost."""
        waiting_since, message = perf_counter(), None
        with suppress(TimeoutError):
            async with asyncio.timeout(within_s):
                message = await self._channels[number].receive()
        if message is None:
            self.lost = self.lost or EarlyStop(
                f"worker {number + 1} of {len(self._channels)} was lost"
            )
            self._lost_at = min(self._lost_at, waiting_since)
            self._finished.set()
            return False
        self._reports[number] = report = pickle.loads(message)  # It comes from a trusted worker.
        if report.usage_error:
            raise UsageError(f"Worker {number + 1}: {report.usage_error}")
        for sample in report.samples:
            if sample.role == "cut_off":
                self._requests.sender.cut_off.append(sample)
            else:
                self._requests.keep(sample)
        return True

    def _relabel_after_loss(self) -> None:
        """Requests that ended after a worker was lost ran under too little load to be counted."""
        lost_ms = 1000 * (self._lost_at - self._requests.sender.began)
        self._requests.samples = [
            sample.with_role("filler")
            if sample.role == "measured" and (sample.sent_ms or 0) + (sample.end_ms or 0) > lost_ms
            else sample
            for sample in self._requests.samples
        ]
