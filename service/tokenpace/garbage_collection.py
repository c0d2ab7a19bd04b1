"""Pauses Python's garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_pauses: list[None] = []


@contextmanager
def gc_paused() -> Iterator[None]:
    """A collection in mid-stream would pass for the provider's delay. It slows bulk work too."""
    _pauses.append(None)  # a stalled run and the next can overlap
    gc.disable()
    try:
        yield
    finally:
        _pauses.pop()
        if not _pauses:
            gc.enable()


def collect_between_runs() -> None:
    """Python seldom looks at old objects, and a run's leftovers hold megabytes of certificates."""
    if not _pauses:
        gc.collect()
