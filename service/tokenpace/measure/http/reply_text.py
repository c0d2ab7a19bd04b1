"""Collects the text of a reply's answer, for scripts that need it."""

from tokenpace.measure.http.exchange import Watch
from tokenpace.protocols.reply import Piece


class ReplyText:
    def __init__(self, forward_to: Watch | None) -> None:
        self._parts: list[str] = []
        self._forward_to = forward_to

    def add(self, pieces: list[Piece]) -> None:
        self._parts.extend(piece.text for piece in pieces if not piece.reasoning)
        if self._forward_to:
            self._forward_to(pieces)

    def answer(self) -> str:
        text = "".join(self._parts).rpartition("</think>")[2].strip()
        # Half of a surrogate pair could not be sent back in the next request.
        return text.encode(errors="replace").decode()
