"""Decides which chore is due, and does it in a process that can be killed."""

import asyncio
import pickle
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import structlog

from tokenpace.config.model import Config
from tokenpace.history.state import TaskName, TaskState, load_state, note_failure

FAILURES: dict[TaskName, str] = {
    "inbox": "inbox not taken in",
    "publish": "site not published",
    "upload": "runs not uploaded",
    "backup": "backup not made",
}
LOGGED_FAILURE = 3  # the exit status of a chore that has said why
_TIMEOUT_S = 900.0
_FIRST_RETRY, _LAST_RETRY = timedelta(seconds=15), timedelta(minutes=30)
_EPOCH = datetime.fromtimestamp(0, UTC)

log = structlog.get_logger()


def tasks_of(config: Config) -> list[TaskName]:
    """In the order in which each needs the one before."""
    wanted: dict[TaskName, object] = {
        "inbox": config.inbox,
        "upload": config.probe,
        "publish": not config.probe,
        "backup": config.backup,
    }
    return [chore for chore, place in wanted.items() if place]


def backup_due(config: Config) -> datetime:
    every = config.backup and config.backup.every
    return _last_success(config, "backup") + timedelta(seconds=every) if every else _EPOCH


def _last_success(config: Config, chore: TaskName) -> datetime:
    last = load_state(config.data_dir, chore, TaskState).succeeded or _EPOCH
    return _EPOCH if last > datetime.now(UTC) else last  # the clock was wrong then


class TaskRunner:
    """A chore is due when files have changed since it last succeeded, so a kill loses none."""

    def __init__(self) -> None:
        self.reloaded = _EPOCH
        self._failures: dict[TaskName, int] = {}
        self._retries: dict[TaskName, tuple[datetime, datetime]] = {}  # when it failed, and is due

    def dues(self, config: Config) -> Iterator[tuple[TaskName, datetime]]:
        for chore in tasks_of(config):
            last = _last_success(config, chore)
            changed = max(_last_change(config, chore), self.reloaded)
            if chore in self._retries:
                failed, retry = self._retries[chore]
                yield chore, _EPOCH if changed > failed else retry
            elif chore == "inbox" and config.inbox:
                yield chore, last + timedelta(seconds=config.inbox.every)
            elif changed > last:
                yield chore, backup_due(config) if chore == "backup" else _EPOCH

    async def do(self, config: Config, chore: TaskName) -> None:
        if await _in_a_process(config, chore):
            self._failures.pop(chore, None)
            self._retries.pop(chore, None)
            return
        failures = self._failures[chore] = self._failures.get(chore, 0) + 1
        wait = min(_FIRST_RETRY * 2 ** min(failures - 1, 10), _LAST_RETRY)
        self._retries[chore] = datetime.now(UTC), datetime.now(UTC) + wait


def _last_change(config: Config, chore: TaskName) -> datetime:
    """A folder's time is that of its latest new file."""
    data_dir = config.data_dir
    folders = list(data_dir.glob("runs/*/*"))  # notes and the like are published with the next run
    if chore == "backup":
        folders += [data_dir / name for name in ("notes", "exclusions", "imports", "archive/data")]
    times = [folder.stat().st_mtime for folder in folders if folder.exists()]
    now = datetime.now(UTC).timestamp()
    return datetime.fromtimestamp(max((time for time in times if time <= now), default=0), UTC)


async def _in_a_process(config: Config, chore: TaskName) -> bool:
    settings = {"publish": config.publish, "backup": config.backup}.get(chore)
    limit_s = getattr(settings, "timeout", _TIMEOUT_S)
    command = (sys.executable, "-P", "-m", "tokenpace.scheduler.background_tasks")
    # In its own session, so that Ctrl-C reaches us alone and we stop it.
    worker = await asyncio.create_subprocess_exec(
        *command, stdin=asyncio.subprocess.PIPE, start_new_session=True
    )
    try:
        async with asyncio.timeout(limit_s):
            await worker.communicate(pickle.dumps((config, chore)))
        if worker.returncode in (0, LOGGED_FAILURE):
            return not worker.returncode
        reason = f"exit status {worker.returncode}"
    except TimeoutError:
        reason = f"not done after {limit_s:g} s"
    finally:
        if worker.returncode is None:
            worker.kill()  # safe at any point: every write is whole, and their order is safe
            await worker.wait()
    log.error(FAILURES[chore], reason=reason)
    note_failure(config.data_dir, chore, reason)
    return False
