"""Most servers send the same bytes around every token. Knowing them saves parsing them again."""

from typing import NamedTuple, Self

import orjson

from tokenpace.protocols.reply import Piece


class Stencil(NamedTuple):
    head: bytes  # with the text's opening quote
    tail: bytes  # with its closing quote
    reasoning: bool

    @classmethod
    def around(cls, piece: Piece, event: bytes) -> Self | None:
        try:
            head, found, tail = event.partition(orjson.dumps(piece.text))
        except orjson.JSONEncodeError:  # half a surrogate pair
            return None
        return cls(head + b'"', b'"' + tail, piece.reasoning) if found else None

    def text_in(self, event: bytes) -> str | None:
        """None unless the event is this stencil around one JSON string."""
        head, tail, _ = self
        if not (event.startswith(head) and event.endswith(tail)):
            return None
        try:
            text: str = orjson.loads(event[len(head) - 1 : len(event) - len(tail) + 1])
        except orjson.JSONDecodeError:
            return None
        return text
