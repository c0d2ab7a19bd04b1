"""Most servers send the same bytes around every token. Knowing them saves parsing them again."""

from typing import NamedTuple, Self

import orjson

from tokenpace.protocols.reply import Piece


class EventTemplate(NamedTuple):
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

    def texts_in(self, data: bytes) -> list[str] | None:
        """None unless the bytes are this stencil around one JSON string, once or more."""
        head, tail, _ = self
        if not (data.startswith(head) and data.endswith(tail)):
            return None
        quoted = data[len(head) - 1 : len(data) - len(tail) + 1]
        try:
            if len(quoted) < len(head):
                return [orjson.loads(quoted)]
            gaps = quoted[1:-1].split(tail + head)
            return [orjson.loads(b'"%s"' % gap) for gap in gaps]
        except orjson.JSONDecodeError:
            return None
