"""Some servers repeat all the text so far in each event. Only the new part of each is output."""

from dataclasses import replace

from tokenpace.protocols.reply import Piece

# A model may write "a" and then "ab", but it does not keep that up.
_FEWEST_GROWING_EVENTS = 3


class GrowingText:
    """Tracks one reply, a batch of pieces at a time. The first batch decides if its text grows."""

    def __init__(self) -> None:
        self._grows: bool | None = None
        self._so_far = {False: "", True: ""}  # The answer and the reasoning.

    def new_parts(self, pieces: list[Piece]) -> list[Piece]:
        if self._grows is None and pieces:
            self._grows = _grows(pieces)
        if not self._grows:
            return pieces
        parts = []
        for piece in pieces:
            if new := piece.text.removeprefix(self._so_far[piece.reasoning]):
                parts.append(replace(piece, text=new))
            self._so_far[piece.reasoning] = piece.text
        return parts


def _grows(pieces: list[Piece]) -> bool:
    so_far, grown = {False: "", True: ""}, 0
    for piece in pieces:
        before, so_far[piece.reasoning] = so_far[piece.reasoning], piece.text
        if not piece.text.startswith(before):
            return False
        grown += 0 < len(before) < len(piece.text)
    return grown >= _FEWEST_GROWING_EVENTS
