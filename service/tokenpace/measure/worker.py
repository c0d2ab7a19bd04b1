"""A worker process: sends its part of a run's load, and reports its samples as they end.

It says hello, gets a plan, says that it is ready, gets the run's clock, and begins. Any further
message stops it, and so does the end of its input.
"""

import asyncio
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from time import perf_counter

from tokenpace.collector import collector_paused
from tokenpace.errors import UsageError
from tokenpace.measure.links import framed, read_frame
from tokenpace.measure.pacing import Pacer
from tokenpace.measure.process import (
    require_open_files,
    run_until_stopped,
    unless_stopped,
)
from tokenpace.measure.session import Session
from tokenpace.measure.workers import LEAD_S, Report

_REPORT_EVERY_S = 0.1


class _Output(asyncio.Protocol):
    def __init__(self) -> None:
        self.flushed = asyncio.Event()

    def connection_lost(self, exc: Exception | None) -> None:
        self.flushed.set()


async def _work() -> None:
    loop, orders = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(orders), sys.stdin)
    pipe, output = await loop.connect_write_pipe(_Output, sys.stdout)

    def say(report: Report) -> None:
        if not pipe.is_closing():
            pipe.write(framed(pickle.dumps(report)))

    try:
        await _follow(orders, say)
    except UsageError as error:
        say(Report(refusal=str(error)))
    pipe.close()
    await output.flushed.wait()


async def _follow(orders: asyncio.StreamReader, say: Callable[[Report], None]) -> None:
    say(Report())
    if not (order := await read_frame(orders)):
        return
    plan = pickle.loads(order)  # from our parent
    require_open_files(0 if plan.workload.rate else len(plan.own_slots))
    session = Session(plan, lambda sample: None)
    pacer, sender = Pacer(plan, session), session.sender
    say(Report())
    if not (order := await read_frame(orders)):
        return
    start = perf_counter() + LEAD_S
    sender.began = perf_counter() - pickle.loads(order)  # so no two clocks need to agree

    def report(*, final: bool) -> None:
        samples, session.samples = session.samples, []
        say(
            Report(
                samples=samples + sender.cut_off * final,
                full_from_s=pacer.full_from and pacer.full_from - sender.began,
                full_until_s=pacer.full_until and pacer.full_until - sender.began,
                gave_up=session.gave_up,
                done=pacer.done.is_set(),
                final=final,
            )
        )

    with collector_paused(), sender.lag.watching():
        load, told = asyncio.create_task(pacer.run(start)), asyncio.create_task(read_frame(orders))
        while not (load.done() or told.done()):
            await asyncio.wait([load, told], timeout=_REPORT_EVERY_S, return_when="FIRST_COMPLETED")
            report(final=False)
        load.cancel()
        with suppress(asyncio.CancelledError):
            await load
    report(final=True)


if __name__ == "__main__":
    run_until_stopped(lambda stop: unless_stopped(_work(), stop))
