"""Marks text up to </think> as reasoning. A tag may span events, and <think> may be missing."""

from tokenpace.protocols.reply import Piece

_OPEN, _CLOSE = "<think>", "</think>"


class ThinkTags:
    """Tracks the tags in one reply, a batch of pieces at a time."""

    def __init__(self) -> None:
        self.closed = False
        self._start = ""  # The start of the content, without leading white space.
        self._end = ""  # The end of the content so far, which may hold half of a tag.
        self._answering = False

    @property
    def left_open(self) -> bool:
        return not self.closed and self._start == _OPEN

    def mark(self, pieces: list[Piece]) -> list[Piece]:
        """Returns the pieces with reasoning marked.

        When `closed` becomes true, all content in earlier batches was reasoning too.
        """
        if self._answering:
            return pieces
        content = "".join([piece.text for piece in pieces if not piece.reasoning])
        after = content
        if not self.closed:
            self._start = (self._start + content).lstrip()[: len(_OPEN)]
            before, tag, after = (self._end + content).partition(_CLOSE)
            self._end, self.closed = before[-len(_CLOSE) :], bool(tag)
            if not tag:
                return pieces
        answer = after.lstrip()
        self._answering = bool(answer)
        return _with_reasoning(pieces, len(content) - len(answer))


def _with_reasoning(pieces: list[Piece], chars: int) -> list[Piece]:
    marked = []
    for piece in pieces:
        if piece.reasoning or chars <= 0:
            marked.append(piece)
            continue
        thought, answer = piece.text[:chars], piece.text[chars:]
        if answer and thought.isspace():  # That space belongs to the answer's first word.
            thought, answer = "", piece.text
        if thought:
            marked.append(Piece(piece.at, thought, True, piece.running_tokens))
        if answer:
            marked.append(Piece(piece.at, answer, False, piece.running_tokens))
        chars -= len(piece.text)
    return marked
