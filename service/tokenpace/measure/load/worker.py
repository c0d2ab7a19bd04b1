"""A worker process sends its share of a run's load, and reports samples as they end.

It sends an empty report, receives the plan, and sends another empty report when it is ready. It
then receives the time since the run started, and begins. Any further message stops it, and so does
the end of its input.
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
from tokenpace.measure.load.worker_pool import START_DELAY_S, WorkerReport
from tokenpace.measure.process import (
    require_open_files,
    run_until_stopped,
    unless_stopped,
)

_REPORT_EVERY_S = 0.1


class _ReportPipe(asyncio.Protocol):
    def __init__(self) -> None:
        self.flushed = asyncio.Event()

    def connection_lost(self, exc: Exception | None) -> None:
        self.flushed.set()


async def _work() -> None:
    loop, inbox = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(inbox), sys.stdin)
    pipe, output = await loop.connect_write_pipe(_ReportPipe, sys.stdout)

    def send_report(report: WorkerReport) -> None:
        if not pipe.is_closing():
            pipe.write(framed(pickle.dumps(report)))

    try:
        await _run_plan(inbox, send_report)
    except UsageError as error:
        send_report(WorkerReport(usage_error=str(error)))
    pipe.close()
    await output.flushed.wait()


async def _run_plan(
    inbox: asyncio.StreamReader, send_report: Callable[[WorkerReport], None]
) -> None:
    send_report(WorkerReport())
    if not (message := await read_frame(inbox)):
        return
    plan = pickle.loads(message)  # It comes from the trusted parent process.
    require_open_files(0 if plan.workload.rate else len(plan.own_slots))
    requests = RequestLoop.for_plan(plan)
    pacer, sender = Pacer(plan, requests), requests.sender
    send_report(WorkerReport())
    if not (message := await read_frame(inbox)):
        return
    start = perf_counter() + START_DELAY_S
    sender.began = perf_counter() - pickle.loads(message)  # The clocks need not be in sync.

    def report(*, final: bool) -> None:
        samples, requests.samples = requests.samples, []
        send_report(
            WorkerReport(
                samples=samples + sender.cut_off * final,
                full_from_s=pacer.full_from and pacer.full_from - sender.began,
                full_until_s=pacer.full_until and pacer.full_until - sender.began,
                early_stop=requests.early_stop,
                done=pacer.done.is_set(),
                final=final,
            )
        )

    with gc_paused(), sender.lag.watching():
        load = asyncio.create_task(pacer.run(start))
        stop = asyncio.create_task(read_frame(inbox))
        while not (load.done() or stop.done()):
            await asyncio.wait([load, stop], timeout=_REPORT_EVERY_S, return_when="FIRST_COMPLETED")
            report(final=False)
        load.cancel()
        with suppress(asyncio.CancelledError):
            await load
    report(final=True)


if __name__ == "__main__":
    run_until_stopped(lambda stop: unless_stopped(_work(), stop))
