"""Marks the content between tags such as <think> as reasoning. A tag may span events."""

from tokenpace.protocols.reply import Piece
from tokenpace.quirks.replies import LONE_CLOSING_TAG, THINK_TAGS

_LONGEST_OPENING = max(map(len, THINK_TAGS))


class ThinkTags:
    """Tracks the tags in one reply, a batch of pieces at a time."""

    def __init__(self) -> None:
        self.closed = False
        self._start = ""  # The start of the content, without leading white space.
        self._closing: str | None = None  # The tag that closes the one at the start, if any.
        self._end = ""  # The end of the content so far, which may hold half of a tag.
        self._answering = False

    @property
    def left_open(self) -> bool:
        return not self.closed and self._closing is not None

    def mark(self, pieces: list[Piece]) -> list[Piece]:
        """Returns the pieces with reasoning marked.

        When `closed` becomes true, all content in earlier batches was reasoning too.
        """
        if self._answering:
            return pieces
        content = "".join([piece.text for piece in pieces if not piece.reasoning])
        after = content
        if not self.closed:
            if len(self._start) < _LONGEST_OPENING:
                self._start = start = (self._start + content).lstrip()[:_LONGEST_OPENING]
                opened = (end for tag, end in THINK_TAGS.items() if start.startswith(tag))
                self._closing = next(opened, None)
            closing = self._closing or LONE_CLOSING_TAG
            before, tag, after = (self._end + content).partition(closing)
            self._end, self.closed = before[-len(closing) :], bool(tag)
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
