"""Reduces a reply's token events to the few facts that a Sample keeps."""

from collections.abc import Callable
from typing import Any

from tokenpace.analysis.tokens import estimate_tokens
from tokenpace.protocols.reply import Piece
from tokenpace.records import BURST_WINDOW_MS, Read, Text

_OPEN, _CLOSE = "<think>", "</think>"


def stream_facts(
    pieces: list[Piece], sent_at: float, lag_at: Callable[[float], float], *, reasoned: bool
) -> dict[str, Any]:
    if not pieces:
        return {}
    pieces = _mark_tagged_reasoning(pieces)
    answer = [piece for piece in pieces if not piece.reasoning]

    # A model may send a line break, and only then fall silent to reason.
    worded = [piece for piece in answer if not (reasoned and piece.text.isspace())] or answer

    def read_at(at: float, among: list[Piece]) -> Read:
        together = [piece for piece in among if piece.at == at]
        return Read(
            ms=1000 * (at - sent_at),
            chars=sum(len(piece.text) for piece in together),
            events=len(together),
            running_tokens=together[-1].running_tokens,
            lag_ms=1000 * min(lag_at(at), at - sent_at),
        )

    return {
        "first": read_at(pieces[0].at, pieces),
        "first_answer": read_at(worded[0].at, answer) if worded else None,
        "last": read_at(pieces[-1].at, pieces),
        "reads": len({piece.at for piece in pieces}),
        "burst_share": _burst_share(pieces),
        "opening_share": _opening_share(pieces),
        "answer": _text(answer),
        "reasoning": _text([piece for piece in pieces if piece.reasoning]),
    }


def _text(pieces: list[Piece]) -> Text:
    joined = "".join(piece.text for piece in pieces)
    return Text(chars=len(joined), events=len(pieces), estimated_tokens=estimate_tokens(joined))


def _mark_tagged_reasoning(pieces: list[Piece]) -> list[Piece]:
    """Text up to </think> is reasoning. Tags may be split, and the opener may be in the prompt."""
    content = "".join(piece.text for piece in pieces if not piece.reasoning)
    if _CLOSE in content:
        left = len(content) - len(content.partition(_CLOSE)[2].lstrip())
    elif content.lstrip().startswith(_OPEN):
        left = len(content)
    else:
        return pieces
    marked = []
    for piece in pieces:
        if piece.reasoning or left <= 0:
            marked.append(piece)
            continue
        thought, said = piece.text[:left], piece.text[left:]
        if said and thought.isspace():  # the space that opens the answer's first word
            thought, said = "", piece.text
        if thought:
            marked.append(Piece(piece.at, thought, True, piece.running_tokens))
        if said:
            marked.append(Piece(piece.at, said, False, piece.running_tokens))
        left -= len(piece.text)
    return marked


def _opening_share(pieces: list[Piece]) -> float:
    later = [(1000 * (p.at - pieces[0].at), len(p.text)) for p in pieces if p.at > pieces[0].at]
    soon = sum(chars for ms, chars in later if ms <= BURST_WINDOW_MS)
    return soon / max(sum(chars for _, chars in later), 1)


def _burst_share(pieces: list[Piece]) -> float:
    most = inside = oldest = 0
    for piece in pieces:
        inside += len(piece.text)
        while 1000 * (piece.at - pieces[oldest].at) > BURST_WINDOW_MS:
            inside -= len(pieces[oldest].text)
            oldest += 1
        most = max(most, inside)
    return most / sum(len(piece.text) for piece in pieces)
