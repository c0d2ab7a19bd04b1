"""Gives jobs their turns: one at a time, in random order, and past any that has stalled."""

import asyncio
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from time import monotonic

from filelock import FileLock, Timeout
from pydantic import BaseModel

from tokenpace.config.model import Config, Job
from tokenpace.garbage_collection import collect_between_runs
from tokenpace.history.recent import recent_outcomes
from tokenpace.history.safe_store import SafeStore
from tokenpace.history.state import load_state, lock_on, remove_state, save_state
from tokenpace.records import Run, Sample
from tokenpace.scheduler.jobs import fatal_run, measure_job, store_and_log

_LOOK_AGAIN_S = 0.2
_MOST_DEATHS = 3


class JobQueue:
    def __init__(
        self,
        store: SafeStore,
        stop: asyncio.Event,
        kept: Callable[[Run], None] = lambda run: None,
        ended: Callable[[], None] = lambda: None,
    ) -> None:
        self.refused: set[Job] = set()  # at their last turn
        self.running: dict[Job, asyncio.Task[None]] = {}  # between turns, those that have stalled
        self._store, self._stop, self._kept, self._ended = store, stop, kept, ended

    async def take(self, config: Config, job: Job, slot: datetime | None) -> bool:
        """Returns once the job has ended or stalled. False if its provider is being measured.

        Raises TokenpaceError if its run could not be stored.
        """
        self._store.make_ready()
        lock = provider_lock(config, job)
        try:
            lock.acquire()
        except Timeout:
            self.refused.add(job)
            return False
        self.refused.discard(job)
        succeeded = monotonic()

        def notice(sample: Sample) -> None:
            nonlocal succeeded
            succeeded = succeeded if sample.error else monotonic()

        async def measure() -> None:
            try:
                with _counting_deaths(config, job) as deaths:
                    if deaths < _MOST_DEATHS:
                        await measure_job(config, job, slot, self._stop, self.keep, notice)
                    else:
                        self.keep(fatal_run(config, job, deaths).model_copy(update={"slot": slot}))
            finally:
                collect_between_runs()
                lock.release()
                del self.running[job]
                self._ended()

        task = self.running[job] = asyncio.create_task(measure())
        while not task.done() and (left := succeeded + _patience_s(config, job) - monotonic()) > 0:
            await asyncio.wait([task], timeout=left)
        return True

    async def take_all(self, config: Config, jobs: list[Job]) -> None:
        waiting = in_order(config, jobs)
        try:
            while waiting and not self._stop.is_set():
                job = waiting.pop(0)
                if not await self.take(config, job, None):
                    waiting.append(job)
                    await asyncio.sleep(_LOOK_AGAIN_S / len(waiting))
        finally:
            await self.finish()

    async def finish(self) -> None:
        await asyncio.gather(*self.running.values())

    def keep(self, run: Run) -> None:
        store_and_log(run, self._store)
        self._kept(run)


class _Begun(BaseModel):
    times: int = 0  # without an end


@contextmanager
def _counting_deaths(config: Config, job: Job) -> Iterator[int]:
    """A job that kills the process would be due again at each start, and paid for each time."""
    name = "/".join(("begun", *job))
    deaths = load_state(config.data_dir, name, _Begun).times
    with suppress(OSError):
        save_state(config.data_dir, name, _Begun(times=deaths + 1))
    try:
        yield deaths
    finally:
        remove_state(config.data_dir, name)


def provider_lock(config: Config, job: Job) -> FileLock:
    """A file, so that `run` and `check` beside `serve` keep to it too."""
    return lock_on(config.data_dir, f"provider-{config.targets[job.target].provider}", 0)


def in_order(config: Config, jobs: list[Job]) -> list[Job]:
    """Shuffled, so that no target always meets the same minute. One that last hung goes last."""

    def hung(job: Job) -> bool:
        latest = recent_outcomes(config.data_dir, *job, config.vantage)[:1]
        return any(one.error == "timeout" and not one.ok for one in latest)

    return sorted(random.sample(jobs, len(jobs)), key=hung)


def _patience_s(config: Config, job: Job) -> float:
    """A run under load may be busy though nothing ends, and would then disturb another."""
    workload = config.workload(job.workload)
    is_loaded = workload.sweep or workload.rate or workload.slots > 1
    return workload.timeout + config.service.patience if is_loaded else config.service.patience
