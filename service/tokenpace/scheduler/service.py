"""The long-running service. It wakes, does in turn whatever its files say is due, and sleeps."""

import asyncio
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime, timedelta

import structlog
from apscheduler.schedulers.asyncio import AsyncIOScheduler
from filelock import Timeout

from tokenpace.analysis.published import Json, iso
from tokenpace.config.model import Config, Job
from tokenpace.errors import TokenpaceError, UsageError
from tokenpace.files import remove_old_scratch
from tokenpace.history.safe_store import SafeStore
from tokenpace.history.state import lock_on
from tokenpace.measure.process import unless_stopped
from tokenpace.scheduler.alerts import AlertSender, send_heartbeat
from tokenpace.scheduler.due_jobs import DueJob, due_jobs, note_first_seen, recent_in
from tokenpace.scheduler.job_queue import JobQueue, in_order
from tokenpace.scheduler.jobs import skipped_run
from tokenpace.scheduler.metrics import metrics_of
from tokenpace.scheduler.status import status_of
from tokenpace.scheduler.status_server import StatusServer
from tokenpace.scheduler.task_runner import TaskRunner, tasks_of

_LONGEST_SLEEP = timedelta(minutes=1)  # so that a new time or another command's work is noticed
_HELD_UP = timedelta(seconds=2)  # before a job whose provider was busy is tried again
_AFTER_TROUBLE = timedelta(seconds=5)

log = structlog.get_logger()


class Service:
    def __init__(self, load_config: Callable[[], Config]) -> None:
        self._load_config, self._config = load_config, load_config()
        self._since = datetime.now(UTC)  # when the config came into force
        self._store = SafeStore(self._config.data_dir)
        self._housekeeping, self._alerts, self._listener = (
            TaskRunner(),
            AlertSender(),
            StatusServer(),
        )
        self._wake = asyncio.Event()
        self._unproven = True  # a service that dies in each first pass must send no heartbeat
        # By default APScheduler drops a job that is one second late.
        self._timers = AsyncIOScheduler(
            timezone=UTC, job_defaults={"misfire_grace_time": None, "coalesce": True}
        )

    async def serve(self, stop: asyncio.Event) -> None:
        async with AsyncExitStack() as stack:
            await self._start(stack)
            turns = JobQueue(self._store, stop, ended=self._wake.set)
            while not stop.is_set():
                self._wake.clear()
                wake_at = await self._attend(turns, stop)
                if self._unproven:
                    self._unproven = False
                    self._timers.modify_job("heartbeat", next_run_time=datetime.now(UTC))
                self._timers.add_job(
                    self._ring, "date", run_date=wake_at, id="wake", replace_existing=True
                )
                await unless_stopped(self._wake.wait(), stop)
            await turns.finish()
        log.info("stopped")

    async def _start(self, stack: AsyncExitStack) -> None:
        config = self._config
        try:
            stack.enter_context(lock_on(config.data_dir, "serve", 1))  # `status` takes it briefly
        except Timeout:
            raise TokenpaceError(
                f"Another `tokenpace serve` is using {config.data_dir}. Stop it, or send it "
                "SIGHUP to make it read its config again."
            ) from None
        if hasattr(signal, "SIGHUP"):
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._reload)
        remove_old_scratch(config.data_dir)
        if (config.data_dir / "runs").exists():  # the config may have changed while we were down
            self._housekeeping.reloaded = self._since
        if config.service.listen:
            server = await self._listener.open(*config.service.listen)
            stack.callback(server.close)
            log.info("listening", address="{}:{}".format(*server.sockets[0].getsockname()))
        self._timers.start()
        stack.callback(self._timers.shutdown, wait=False)
        self._announce()

    def _announce(self) -> None:
        self._timers.add_job(
            self._beat,
            "interval",
            seconds=self._config.alerts.heartbeat_every,
            id="heartbeat",
            replace_existing=True,
        )
        self._unproven = True
        note_first_seen(self._config, self._since)
        for one in self._appointments():
            log.info("scheduled", **one.job._asdict(), next=iso(max(one.at, datetime.now(UTC))))

    def _reload(self) -> None:
        try:
            config, old = self._load_config(), self._config
            if (config.data_dir, config.service.listen) != (old.data_dir, old.service.listen):
                raise UsageError("data_dir and service.listen change only with a restart.")
        except TokenpaceError as error:
            log.error("config not reloaded", reason=str(error))
            return
        self._config = config
        self._since = self._housekeeping.reloaded = datetime.now(UTC)
        log.info("config reloaded")
        self._announce()
        self._wake.set()

    async def _attend(self, turns: JobQueue, stop: asyncio.Event) -> datetime:
        """Does what is due, and gives the time to look again. Nothing may end the service."""
        problem = None
        try:
            self._refresh()
            await self._measure(turns, stop)
            self._refresh()
            for chore in tasks_of(config := self._config):
                due = dict(self._housekeeping.dues(config)).get(chore)
                if due and due <= datetime.now(UTC) and not stop.is_set():
                    await unless_stopped(self._housekeeping.do(config, chore), stop)
            wake_at = self._next_wake(turns)
        except (TokenpaceError, OSError) as error:
            problem = str(error)
        except Exception as error:
            log.exception("service failed")
            problem = f"tokenpace itself failed ({type(error).__name__}). Please report its log."
        if problem and problem != self._listener.problem:
            log.error("cannot work", reason=problem)
        self._listener.problem = problem
        with suppress(TokenpaceError, OSError):  # said above
            await unless_stopped(
                self._alerts.send_news(self._config, self._refresh(), problem), stop
            )
        return datetime.now(UTC) + _AFTER_TROUBLE if problem else wake_at

    async def _measure(self, turns: JobQueue, stop: asyncio.Event) -> None:
        config, now = self._config, datetime.now(UTC)
        self._store.make_ready()
        due = {one.job: one for one in self._appointments() if one.at <= now}
        for job in in_order(config, [job for job in due if job not in turns.running]):
            if stop.is_set() or config is not self._config:
                return
            missed = due[job].slots_missed(now) if due[job].at >= self._since else 0
            if await turns.take(config, job, due[job].slot_served(now)) and missed:
                turns.keep(skipped_run(config, job, f"{missed} slot(s) passed while busy"))

    def _next_wake(self, turns: JobQueue) -> datetime:
        now = datetime.now(UTC)
        busy = {self._provider(job) for job in turns.running}
        jobs = [
            max(one.at, now + _HELD_UP * (one.job in turns.refused))
            for one in self._appointments()
            if self._provider(one.job) not in busy  # its end wakes us
        ]
        chores = [due for _, due in self._housekeeping.dues(self._config)]
        return max(min([now + _LONGEST_SLEEP, *jobs, *chores]), now)

    def _provider(self, job: Job) -> str | None:
        target = self._config.targets.get(job.target)
        return target.provider if target else None

    def _appointments(self) -> list[DueJob]:
        return due_jobs(self._config, recent_in(self._config), self._since)

    def _refresh(self) -> Json:
        status = status_of(self._config, datetime.now(UTC), self._since)
        if self._config.service.listen:
            self._listener.metrics = metrics_of(status)
        return status

    async def _ring(self) -> None:
        self._wake.set()

    async def _beat(self) -> None:
        if not self._listener.problem:
            await send_heartbeat(self._config)
