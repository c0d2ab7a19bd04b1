"""Brings turns into the one order that every API accepts."""

from itertools import dropwhile, groupby

from tokenpace.measure.workloads.datasets.problems import Unsendable
from tokenpace.protocols.base import Message


def sendable(turns: list[Message]) -> tuple[Message, ...]:
    """At most one system message, then user and assistant in turn, from user to user."""
    asked = [index for index, turn in enumerate(turns) if turn.role == "user"]
    if not asked:
        raise Unsendable("no user turn")
    if _is_empty(turns[asked[-1]]):
        raise Unsendable("empty prompt")
    kept = [turn for turn in turns[: asked[-1] + 1] if not _is_empty(turn)]
    if len(kept) == 1:
        return tuple(kept)
    system = [turn for turn in kept if turn.role == "system"]
    dialogue = [turn for turn in kept if turn.role != "system"]
    ordered = [*system, *dropwhile(lambda turn: turn.role != "user", dialogue)]
    if any(turn.images and turn.role != "user" for turn in ordered):
        raise Unsendable("image outside a user turn")
    return tuple(_merged(list(run)) for _, run in groupby(ordered, lambda turn: turn.role))


def _is_empty(turn: Message) -> bool:
    return not turn.images and not turn.text.strip()


def _merged(run: list[Message]) -> Message:
    text = "\n\n".join(turn.text for turn in run if turn.text)
    return Message(run[0].role, text, tuple(image for turn in run for image in turn.images))
