"""The long-running service. Schedules only mark work as due; one worker does it in turn."""

import asyncio
import pickle
import sys
from datetime import UTC, datetime

import structlog
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.base import BaseTrigger

from tokenpace.config.model import Config
from tokenpace.config.schedules import Schedule
from tokenpace.history.run_files import RunFiles
from tokenpace.measure.process import unless_stopped
from tokenpace.scheduler.jobs import measure_jobs, record_skip

_BUILD_TIMEOUT_S = 900.0

log = structlog.get_logger()


def first_due(config: Config, schedule: Schedule, now: datetime) -> datetime:
    """Follows from the history, so that a restart neither resets an interval nor loses a slot."""
    files = RunFiles(config.data_dir)
    never_measured = now if schedule.every else schedule.due_after(now)
    runs = [files.latest(*job, config.vantage) for job in config.jobs_of(schedule)]
    dues = [schedule.due_after(min(run.started, now)) if run else never_measured for run in runs]
    return max(min(dues, default=never_measured), now)


class _Trigger(BaseTrigger):  # type: ignore[misc]
    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule

    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime:
        return self._schedule.due_after(previous or now)


class Service:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._due: list[str] = []
        self._wake = asyncio.Event()
        # By default APScheduler drops a job that is one second late.
        self._scheduler = AsyncIOScheduler(
            timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True}
        )

    async def serve(self, stop: asyncio.Event) -> None:
        for name, schedule in self._config.schedules.items():
            first = first_due(self._config, schedule, datetime.now(UTC))
            self._scheduler.add_job(
                self._mark_due, _Trigger(schedule), [name], id=name, next_run_time=first
            )
            log.info("scheduled", schedule=name, next=first.isoformat(timespec="seconds"))
        self._scheduler.start()
        try:
            while await unless_stopped(self._wake.wait(), stop) and not stop.is_set():
                await self._work(stop)
        finally:
            self._scheduler.shutdown(wait=False)
        log.info("stopped")

    async def _mark_due(self, name: str) -> None:
        self._due.append(name)
        self._wake.set()

    async def _work(self, stop: asyncio.Event) -> None:
        due, self._due = self._due, []
        self._wake.clear()
        jobs = {name: self._config.jobs_of(self._config.schedules[name]) for name in due}
        try:
            for name in jobs:
                if (missed := due.count(name) - 1) > 0:
                    for job in jobs[name]:
                        record_skip(self._config, job, f"{missed} slot(s) passed while busy")
            once_each = dict.fromkeys(job for group in jobs.values() for job in group)
            await measure_jobs(self._config, once_each, stop)
        except OSError as error:
            log.error("run not stored", reason=str(error))
        if not stop.is_set():
            await unless_stopped(self._release(), stop)

    async def _release(self) -> None:
        command = (sys.executable, "-P", "-m", "tokenpace.scheduler.release")
        publish = self._config.publish
        limit_s = publish.timeout if publish else _BUILD_TIMEOUT_S
        # In its own session, so that Ctrl-C reaches us alone and we stop it.
        worker = await asyncio.create_subprocess_exec(
            *command, stdin=asyncio.subprocess.PIPE, start_new_session=True
        )
        try:
            async with asyncio.timeout(limit_s):
                await worker.communicate(pickle.dumps(self._config))
            if worker.returncode:
                log.error("site not published", reason=f"exit status {worker.returncode}")
        except TimeoutError:
            log.error("site not published", reason=f"not done after {limit_s:g} s")
        finally:
            if worker.returncode is None:
                worker.kill()  # safe at any point: every write is whole, and their order is safe
                await worker.wait()
