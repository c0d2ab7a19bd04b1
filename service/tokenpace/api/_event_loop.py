"""Runs coroutines for a synchronous caller, whose thread may already have a running event loop."""

import asyncio
import sys
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import copy_context
from typing import Any, TypeVar

from tokenpace.frontend import current_frontend
from tokenpace.measure.process import run_until_stopped, unless_stopped

T = TypeVar("T")
Stoppable = Callable[[asyncio.Event], Coroutine[Any, Any, T]]

_INTERRUPT_POLL_S = 0.25  # on Windows, an interrupt cannot end a wait that has no timeout
_one_measurement_at_a_time = threading.Lock()  # two in one process would delay each other


def run_measurement(main: Stoppable[T]) -> T:
    """Runs `main`, which gets an event that tells it to stop early.

    On the command line, a signal sets the event and the partial result is returned. In another
    program, an interrupt sets the event and is raised again once `main` has cleaned up.
    """
    if current_frontend().owns_process:
        return run_until_stopped(main)
    with _one_measurement_at_a_time:
        return _run_in_thread(main)


def run_untimed(work: Coroutine[Any, Any, object]) -> None:
    """Runs a coroutine that measures nothing. An interrupt cancels it."""
    _run_in_thread(lambda stop: unless_stopped(work, stop))


def _run_in_thread(main: Stoppable[T]) -> T:
    loop, stop = _new_event_loop(), asyncio.Event()

    def run_loop() -> T:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(main(stop))

    with ThreadPoolExecutor(1, "tokenpace") as pool:  # leaving this block waits for the thread
        try:
            future = pool.submit(copy_context().run, run_loop)
            while not future.done():
                wait([future], _INTERRUPT_POLL_S)
        except BaseException:
            with suppress(RuntimeError):  # the loop may have closed already
                loop.call_soon_threadsafe(stop.set)
            raise
    return future.result()


def _new_event_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()
