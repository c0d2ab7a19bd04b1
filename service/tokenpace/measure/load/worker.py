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

from tokenpace.errors import UsageError
from tokenpace.garbage_collection import gc_paused
from tokenpace.measure.load.pacing import Pacer
from tokenpace.measure.load.request_loop import RequestLoop
from tokenpace.measure.load.worker_channels import framed, read_frame
from tokenpace.measure.load.worker_pool import LEAD_S, WorkerReport
from tokenpace.measure.process import (
    require_open_files,
    run_until_stopped,
    unless_stopped,
)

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

    def say(report: WorkerReport) -> None:
        if not pipe.is_closing():
            pipe.write(framed(pickle.dumps(report)))

    try:
        await _follow(orders, say)
    except UsageError as error:
        say(WorkerReport(refusal=str(error)))
    pipe.close()
    await output.flushed.wait()


async def _follow(orders: asyncio.StreamReader, say: Callable[[WorkerReport], None]) -> None:
    say(WorkerReport())
    if not (order := await read_frame(orders)):
        return
    plan = pickle.loads(order)  # from our parent
    require_open_files(0 if plan.workload.rate else len(plan.own_slots))
    session = RequestLoop(plan, lambda sample: None)
    pacer, sender = Pacer(plan, session), session.sender
    say(WorkerReport())
    if not (order := await read_frame(orders)):
        return
    start = perf_counter() + LEAD_S
    sender.began = perf_counter() - pickle.loads(order)  # so no two clocks need to agree

    def report(*, final: bool) -> None:
        samples, session.samples = session.samples, []
        say(
            WorkerReport(
                samples=samples + sender.cut_off * final,
                full_from_s=pacer.full_from and pacer.full_from - sender.began,
                full_until_s=pacer.full_until and pacer.full_until - sender.began,
                gave_up=session.gave_up,
                done=pacer.done.is_set(),
                final=final,
            )
        )

    with gc_paused(), sender.lag.watching():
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
