"""Spreads a run's load over worker processes, and merges their samples."""

import asyncio
import pickle
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from time import perf_counter

from tokenpace.errors import UsageError
from tokenpace.measure.load.request_loop import ALLOWANCE_SPENT, RequestLoop
from tokenpace.measure.load.worker_channels import ProcessChannel, WorkerChannel
from tokenpace.measure.plan import RunPlan
from tokenpace.records import Sample

LEAD_S = 0.1  # for the word to reach every worker before the load begins
SILENCE_S = 10.0  # a worker that says nothing for this long is lost
_START_S = 60.0


@dataclass(frozen=True)
class WorkerReport:
    """What a worker says, several times a second. Times count from the start of the run."""

    samples: list[Sample] = field(default_factory=list)
    full_from_s: float | None = None
    full_until_s: float | None = None
    gave_up: str | None = None
    done: bool = False  # its measured requests have ended
    final: bool = False
    refusal: str | None = None


@asynccontextmanager
async def worker_pool(plan: RunPlan, session: RequestLoop) -> AsyncIterator["WorkerPool"]:
    """Raises UsageError if the workers cannot be started."""
    async with _links(plan.workload.ray, plan.workers) as links:
        try:
            crew = WorkerPool(links, session)
            await crew.start()
            yield crew
        finally:
            for link in links:
                await link.close()


def _links(ray_address: str | None, count: int) -> AbstractAsyncContextManager[list[WorkerChannel]]:
    if ray_address is None:
        return nullcontext([ProcessChannel() for _ in range(count)])
    from tokenpace.measure.load.ray_channels import ray_links

    return ray_links(ray_address, count)


class WorkerPool:
    def __init__(self, links: list[WorkerChannel], session: RequestLoop) -> None:
        self.lost: str | None = None
        self._links, self._session = links, session
        self._reports = [WorkerReport() for _ in links]
        self._lost_at = float("inf")
        self._over = asyncio.Event()

    @property
    def full_from(self) -> float | None:
        starts = [report.full_from_s for report in self._reports if report.full_from_s]
        return self._session.sender.began + max(starts) if len(starts) == len(self._links) else None

    @property
    def full_until(self) -> float | None:
        began = self._session.sender.began
        ends = [began + report.full_until_s for report in self._reports if report.full_until_s]
        return min(*ends, self._lost_at) if ends else None

    async def start(self) -> None:
        try:
            async with asyncio.timeout(_START_S):
                await asyncio.gather(*(link.open() for link in self._links))
                hellos = [await link.receive() for link in self._links]
        except TimeoutError:
            hellos = [None]
        if not all(hellos):
            raise UsageError(
                f"Not every worker started within {_START_S:g} s. On Ray, each needs a free CPU, "
                "and this release of tokenpace on its node."
            )

    async def run(self, plan: RunPlan) -> None:
        share = self._session.allowance / len(self._links)
        for number, link in enumerate(self._links):
            await link.send(pickle.dumps(replace(plan, worker=number, allowance=share)))
        for number in range(len(self._links)):
            if not await self._hear(number, _START_S):
                return
        await asyncio.gather(*map(self._begin, self._links))
        listeners = [asyncio.create_task(self._listen(n)) for n in range(len(self._links))]
        try:
            await self._over.wait()
        finally:  # also when we are stopped, so that what they measured is kept
            with suppress(TimeoutError):
                async with asyncio.timeout(SILENCE_S):
                    await asyncio.gather(*(link.send(b"stop") for link in self._links))
            await asyncio.gather(*listeners)
            self._discount_after_loss()

    async def _begin(self, link: WorkerChannel) -> None:
        with suppress(TimeoutError):  # listening tells of that
            async with asyncio.timeout(SILENCE_S):
                await link.send(pickle.dumps(perf_counter() - self._session.sender.began))

    async def _listen(self, number: int) -> None:
        while not self._reports[number].final and await self._hear(number, SILENCE_S):
            self._session.gave_up = self._session.gave_up or self._reports[number].gave_up
            if self._session.allowance < 0:  # requests were larger than the shares assumed
                self._session.gave_up = self._session.gave_up or ALLOWANCE_SPENT
            if self._session.gave_up or all(report.done for report in self._reports):
                self._over.set()

    async def _hear(self, number: int, within_s: float) -> bool:
        last_heard, message = perf_counter(), None
        with suppress(TimeoutError):
            async with asyncio.timeout(within_s):
                message = await self._links[number].receive()
        if message is None:
            self.lost = self.lost or f"worker {number + 1} of {len(self._links)} was lost"
            self._lost_at = min(self._lost_at, last_heard)
            self._over.set()
            return False
        self._reports[number] = report = pickle.loads(message)  # from our own child
        if report.refusal:
            raise UsageError(f"Worker {number + 1}: {report.refusal}")
        for sample in report.samples:
            if sample.cut_off:
                self._session.sender.cut_off.append(sample)
            else:
                self._session.keep(sample)
        return True

    def _discount_after_loss(self) -> None:
        """What ended after a worker was lost met less load than the method says."""
        lost_ms = 1000 * (self._lost_at - self._session.sender.began)
        self._session.samples = [
            sample.model_copy(update={"warmup": True})
            if (sample.sent_ms or 0) + (sample.end_ms or 0) > lost_ms
            else sample
            for sample in self._session.samples
        ]
