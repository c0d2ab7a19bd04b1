"""Splits a byte stream into events, with the same result however the bytes arrive in reads."""

import re
import typing
from collections.abc import Iterator

from tokenpace.protocols.values import parse

Event = tuple[str, bytes]  # The event's name, which may be empty, and its data.
STRAY = "\0stray"  # The event name for text outside the framing, such as an HTML page.
_BOM = b"\xef\xbb\xbf"
_ONE_EVENT = re.compile(rb"(?:event: ([\w.]+)\n)?data: (.*\})\n\n")
_MAX_LINES_TRIED = 64  # A longer event must end with a blank line, or parsing would be quadratic.


class Framing(typing.Protocol):
    def feed(self, data: bytes) -> Iterator[Event]:
        """Raises ValueError if the bytes are not valid in this framing."""

    def close(self) -> Iterator[Event]: ...

    def is_idle(self) -> bool:
        """Whether this is a text framing that holds no part of an unfinished event."""


class Lines:
    """Splits only at CR, LF and CRLF, since JSON strings may hold separators such as U+2028."""

    def __init__(self) -> None:
        self._unfinished = bytearray()
        self._after_cr = False
        self._at_start = True

    def feed(self, data: bytes) -> list[bytes]:
        if not data:
            return []
        after_cr, self._after_cr = self._after_cr, data.endswith(b"\r")
        if after_cr:
            data = data.removeprefix(b"\n")
        lines = data.splitlines()
        rest = lines.pop() if data and not data.endswith((b"\n", b"\r")) else b""
        if lines:
            if self._unfinished:
                lines[0] = bytes(self._unfinished) + lines[0]
                self._unfinished.clear()
            if self._at_start:
                lines[0], self._at_start = lines[0].removeprefix(_BOM), False
        self._unfinished += rest
        return lines

    def is_idle(self) -> bool:
        return not (self._unfinished or self._after_cr or self._at_start)


class ServerSentEvents:
    def __init__(self) -> None:
        self._lines = Lines()
        self._name = ""
        self._data: list[bytes] = []
        self._stray = bytearray()

    def feed(self, data: bytes) -> Iterator[Event]:
        if (whole := _ONE_EVENT.fullmatch(data)) and b"\r" not in data and self.is_idle():
            yield (whole[1] or b"").decode(), whole[2]  # The usual case.
            return
        for line in self._lines.feed(data):
            if not line:
                if self._data:
                    yield self._name, b"\n".join(self._data)
                self._name, self._data = "", []
                continue
            if self._data:
                yield from self._event_if_whole()
            field, _, value = line.partition(b":")
            if field == b"data":
                self._data.append(value.removeprefix(b" "))
            elif field == b"event":
                self._name = value.strip().decode(errors="replace")
            elif field == b"error":  # Older llama.cpp sends this field.
                yield "error", value.strip()
            elif field not in (b"", b"id", b"retry"):
                self._stray += line + b"\n"
        if self._data:
            yield from self._event_if_whole()

    def _event_if_whole(self) -> Iterator[Event]:
        """Some servers send no blank line after an event, so a whole document ends one too."""
        if len(self._data) > _MAX_LINES_TRIED:
            return
        data = b"\n".join(self._data).strip()
        if data == b"[DONE]" or (data.endswith(b"}") and _is_json(data)):
            name, self._name, self._data = self._name, "", []
            yield name, data

    def close(self) -> Iterator[Event]:
        # Some servers leave out the last blank line. The decoder drops a truncated event.
        yield from self.feed(b"\r\r")
        if self._stray:
            yield STRAY, bytes(self._stray)

    def is_idle(self) -> bool:
        return not (self._name or self._data or self._stray) and self._lines.is_idle()


def _is_json(data: bytes) -> bool:
    try:
        parse(data)
    except ValueError:
        return False
    return True


class JsonLines:
    def __init__(self) -> None:
        self._lines = Lines()

    def feed(self, data: bytes) -> Iterator[Event]:
        return (("", line) for line in self._lines.feed(data) if line.strip())

    def close(self) -> Iterator[Event]:
        return self.feed(b"\n")

    def is_idle(self) -> bool:
        return self._lines.is_idle()
