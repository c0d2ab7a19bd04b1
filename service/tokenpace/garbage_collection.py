"""Pauses Python's garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_pauses: list[bool] = []  # for each pause, whether the collector ran before the first one


@contextmanager
def gc_paused() -> Iterator[None]:
    """A collection during a stream would look like provider latency. It also slows bulk work."""
    # Pauses are counted, since a stalled run can overlap the next one.
    _pauses.append(_pauses[0] if _pauses else gc.isenabled())
    gc.disable()
    try:
        yield
    finally:
        was_enabled = _pauses.pop()
        if was_enabled and not _pauses:
            gc.enable()


def collect_between_runs() -> None:
    """Frees a finished run's megabytes of certificates, since Python rarely checks old objects."""
    if not _pauses:
        gc.collect()
