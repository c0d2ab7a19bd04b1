"""The progress bar of a run."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from time import monotonic

from tokenpace.config.workloads import Workload
from tokenpace.records import Sample

_REDRAW_S = 0.5


@contextmanager
def progress_bar(requests: int | None, warmup: int) -> Iterator[Callable[[Sample], None]]:
    """Drawn only when a request ends: a thread that animates would disturb the timing."""
    if not sys.stderr.isatty():
        yield lambda sample: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress

    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), "{task.fields[note]}")
    with Progress(
        *columns, console=Console(stderr=True), auto_refresh=False, transient=True
    ) as bar:
        task = bar.add_task("Warming up" if warmup else "Measuring", total=requests, note="")
        drawn, seen, failed = 0.0, 0, 0

        def advance(sample: Sample) -> None:
            nonlocal drawn, seen, failed
            seen, failed = seen + 1, failed + bool(sample.error and not sample.warmup)
            note = f"{failed} failed" if failed else ""
            if sample.retry_after_s:
                note += f" (asked to wait {sample.retry_after_s:g} s)"
            stage = "Warming up" if seen < warmup and sample.warmup else "Measuring"
            bar.update(task, description=stage, advance=not sample.warmup, note=note)
            if monotonic() - drawn > _REDRAW_S:
                bar.refresh()
                drawn = monotonic()

        yield advance


def progress_of(workload: Workload) -> AbstractContextManager[Callable[[Sample], None]]:
    return progress_bar(None if workload.duration else workload.requests, workload.warmup)
