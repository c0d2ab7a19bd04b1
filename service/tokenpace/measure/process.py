"""Prepares this process for timing: its event loop, signals and limit on open files."""

import asyncio
import signal
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from tokenpace.errors import UsageError

T = TypeVar("T")

_OPEN_FILES = 10_240  # This is the most that macOS allows.
_OTHER_OPEN_FILES = 40


def run_until_stopped(main: Callable[[asyncio.Event], Coroutine[Any, Any, T]]) -> T:
    """Runs `main` on uvloop where that exists. SIGTERM and Ctrl-C set the event passed to it."""

    async def with_signals() -> T:
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            try:
                loop.add_signal_handler(number, stop.set)
            except NotImplementedError:  # Windows
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        return await main(stop)

    if sys.platform == "win32":
        return asyncio.run(with_signals())
    import resource

    import uvloop

    # Every stream holds a socket, and the usual soft limit is 1,024 or less.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))
    return uvloop.run(with_signals())


def require_open_files(streams: int) -> None:
    if sys.platform == "win32":
        return
    import resource

    limit, needed = resource.getrlimit(resource.RLIMIT_NOFILE)[0], streams + _OTHER_OPEN_FILES
    if 0 <= limit < needed:
        raise UsageError(
            f"{streams:,} streams need more open files than the limit of {limit:,}. Raise it with "
            f"`ulimit -n {needed}` or systemd's LimitNOFILE, or use more workers."
        )


async def unless_stopped(work: Coroutine[Any, Any, object], stop: asyncio.Event) -> bool:
    """Runs `work`, and cancels it if `stop` is set. Returns whether it finished."""
    task, stopping = asyncio.create_task(work), asyncio.create_task(stop.wait())
    try:
        await asyncio.wait([task, stopping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        stopping.cancel()
        task.cancel()
        await asyncio.wait([task])
    if task.cancelled():
        return False
    task.result()
    return True
