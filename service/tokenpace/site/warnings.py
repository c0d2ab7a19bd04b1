"""Warnings about the publisher's texts and files that do not stop a build."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_found: ContextVar[list[str]] = ContextVar("warnings")


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    found: list[str] = []
    token = _found.set(found)
    try:
        yield found
    finally:
        _found.reset(token)


def warn(text: str) -> None:
    """A text is rendered several times, so each warning is kept only once."""
    found = _found.get([])
    if text not in found:
        found.append(text)
