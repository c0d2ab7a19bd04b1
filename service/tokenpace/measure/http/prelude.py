"""Finds text that a server sends before the model's output: a notice, or spaces as a keep-alive.

It is recognised by its timing and by the provider's token count, and never by its words.
"""

import re
from operator import sub
from typing import Literal, NamedTuple

from tokenpace.analysis.tokens import has_one_token_per_event, most_tokens_in, split_tokens
from tokenpace.protocols.reply import Piece
from tokenpace.records import Text

_VISIBLE = re.compile(r"[^\s\x00-\x1f\x7f\u200b-\u200f\u2060\ufeff]")
_NO_TEXT = Text()
_OPENING_PIECES = 64  # A notice must end within so many pieces.
_LONGEST_NOTICE_CHARS = 200
_PAUSE_S = 0.1  # A pause is at least this long,
_PAUSE_GAPS = 10  # and this many times the mean gap between the later events.
_BLANK_GAPS = 3  # A model writes white space as fast as other tokens, within this factor.
_SHORTEST_BLANK_WAIT_S = 0.025
_SUSPICIOUS_PAUSE = 5  # A real first token is seldom followed by this many times its own wait.


class EarlyText(NamedTuple):
    # - uncounted: the provider's count leaves it out.
    # - blank: it is white space that may be counted, but the output did not follow it.
    # - unclear: the count cannot show whether it is output.
    verdict: Literal["uncounted", "blank", "unclear"]
    text: Text
    next_read: list[Piece]


class _Split(NamedTuple):
    """A place in the stream at which the output may have started."""

    before: Text
    next_read: list[Piece]


class PreludeFinder:
    """Tracks the opening of one reply, a batch of pieces at a time."""

    def __init__(self) -> None:
        self._first: Piece | None = None
        self._blank = _NO_TEXT  # The reads before the first visible character.
        self._opening: list[Piece] = []  # The pieces from that read on.
        self._is_full = False
        self._after_blank: _Split | None = None
        self._pauses: list[tuple[float, _Split]] = []

    def add(self, pieces: list[Piece]) -> None:
        if self._is_full:
            return
        self._first = self._first or pieces[0]
        if not self._opening:
            visible = next((piece for piece in pieces if _VISIBLE.search(piece.text)), None)
            if visible is not pieces[0]:
                blank = [piece for piece in pieces if not visible or piece.at < visible.at]
                self._blank, pieces = _extended(self._blank, blank), pieces[len(blank) :]
        self._opening += pieces
        if len(self._opening) >= _OPENING_PIECES:
            self._find_splits()

    def judge(
        self, whole: Text, count: int | None, sent_at: float, last_at: float
    ) -> EarlyText | None:
        """`whole` is all the text, and `count` is how many tokens the provider says it has."""
        if not self._is_full:
            self._find_splits()
        if self._first is None:
            return None
        first_at, unclear = self._first.at, None

        def mean_gap_s(split: _Split) -> float:
            return (last_at - split.next_read[0].at) / max(whole.events - split.before.events, 1)

        for pause_s, split in reversed(self._pauses):
            if pause_s < _PAUSE_GAPS * mean_gap_s(split):
                continue
            is_counted = _is_counted(split.before, whole, count)
            if is_counted is False:
                return EarlyText("uncounted", *split)
            is_short = split.before.chars < min(whole.chars / 2, _LONGEST_NOTICE_CHARS)
            waited_s = split.next_read[0].at - first_at
            is_early = waited_s > _SUSPICIOUS_PAUSE * (first_at - sent_at)
            if is_counted is None and is_short and is_early and not self._first.reasoning:
                unclear = EarlyText("unclear", *split)
        if blank := self._after_blank:
            if count and whole.events - count >= max(blank.before.events - 1, 1):
                return EarlyText("uncounted", *blank)
            writing_s = _BLANK_GAPS * blank.before.events * mean_gap_s(blank)
            if blank.next_read[0].at - first_at > max(writing_s, _SHORTEST_BLANK_WAIT_S):
                return EarlyText("blank", *blank)
        return unclear

    def _find_splits(self) -> None:
        pieces, self._opening, self._is_full = self._opening, [], True

        def split_at(place: int) -> _Split:
            next_read = [piece for piece in pieces[place:] if piece.at == pieces[place].at]
            return _Split(_extended(self._blank, pieces[:place]), next_read)

        if pieces and self._blank.events:
            self._after_blank = split_at(0)
        times = [piece.at for piece in pieces[:_OPENING_PIECES]]
        gaps = list(map(sub, times[1:], times))
        if gaps and (longest := max(gaps)) >= _PAUSE_S:
            # A notice may come in parts, so the output starts after the last of the long gaps.
            last = max(n for n, gap in enumerate(gaps) if gap >= max(_PAUSE_S, longest / 4))
            places = {gaps.index(longest), last}
            self._pauses = [(gaps[n], split_at(n + 1)) for n in sorted(places)]


def _extended(text: Text, pieces: list[Piece]) -> Text:
    more = "".join([piece.text for piece in pieces])
    return Text(
        chars=text.chars + len(more),
        events=text.events + len(pieces),
        estimated_tokens=text.estimated_tokens + len(split_tokens(more)),
    )


def _is_counted(early: Text, whole: Text, count: int | None) -> bool | None:
    """Whether the count includes the early text. It shows only if each later event is a token."""
    rest = Text(
        events=whole.events - early.events,
        estimated_tokens=whole.estimated_tokens - early.estimated_tokens,
    )
    if not count or not has_one_token_per_event(rest):
        return None
    # An end-of-text token may be counted and not sent.
    spare, tokens = count - rest.events, most_tokens_in(early)
    if 0 <= spare <= 1 and 2 * spare < tokens:
        return False
    return True if tokens / 2 <= spare <= tokens + 2 else None
