"""Text up to </think> is reasoning. Tags may be split, and the opener may be in the prompt."""

from tokenpace.protocols.reply import Piece

_OPEN, _CLOSE = "<think>", "</think>"


class ThinkTags:
    """Follows a reply's content, some pieces at a time."""

    def __init__(self) -> None:
        self.closed = False
        self._start = ""  # of the content, without white space before it
        self._end = ""  # of the content so far, in case it holds half a tag
        self._answering = False

    @property
    def left_open(self) -> bool:
        return not self.closed and self._start == _OPEN

    def mark(self, pieces: list[Piece]) -> list[Piece]:
        """When `closed` turns true, all content that came before was reasoning too."""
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
        thought, said = piece.text[:chars], piece.text[chars:]
        if said and thought.isspace():  # the space that opens the answer's first word
            thought, said = "", piece.text
        if thought:
            marked.append(Piece(piece.at, thought, True, piece.running_tokens))
        if said:
            marked.append(Piece(piece.at, said, False, piece.running_tokens))
        chars -= len(piece.text)
    return marked
