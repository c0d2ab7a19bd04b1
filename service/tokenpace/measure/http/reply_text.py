"""Collects the text of a reply's answer, for scripts that need it."""

from tokenpace.measure.http.exchange import Watch
from tokenpace.measure.http.growing_text import GrowingText
from tokenpace.measure.http.think_tags import ThinkTags
from tokenpace.protocols.reply import Piece


class ReplyText:
    def __init__(self, forward_to: Watch | None) -> None:
        self._pieces: list[Piece] = []
        self._forward_to = forward_to

    def add(self, pieces: list[Piece]) -> None:
        self._pieces += pieces
        if self._forward_to:
            self._forward_to(pieces)

    def answer(self) -> str:
        pieces = ThinkTags().mark(GrowingText().new_parts(self._pieces))
        text = "".join(piece.text for piece in pieces if not piece.reasoning).strip()
        # Half of a surrogate pair could not be sent back in the next request.
        return text.encode(errors="replace").decode()
