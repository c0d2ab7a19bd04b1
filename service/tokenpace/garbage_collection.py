"""Pauses Python's garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_pauses: list[None] = []


@contextmanager
def gc_paused() -> Iterator[None]:
    """A collection during a stream would look like provider latency. It also slows bulk work."""
    _pauses.append(None)  # Pauses are counted, since a stalled run can overlap the next one.
    gc.disable()
    try:
        yield
    finally:
        _pauses.pop()
        if not _pauses:
            gc.enable()


def collect_between_runs() -> None:
    """Frees a finished run's megabytes of certificates, since Python rarely checks old objects."""
    if not _pauses:
        gc.collect()
