"""Reads one entry, in whichever of the accepted shapes it has."""

import re
from dataclasses import replace
from typing import NamedTuple

from tokenpace.measure.workloads.datasets.fields import (
    BATCH_BODY,
    CONVERSATION,
    IMAGE,
    OUTPUT_CAP,
    PROMPT,
    SYSTEM,
    fields_of,
    first_name,
    first_value,
)
from tokenpace.measure.workloads.datasets.images import ImageLoader
from tokenpace.measure.workloads.datasets.problems import MalformedEntryError, UnsendableEntryError
from tokenpace.measure.workloads.datasets.turns import (
    is_conversation,
    read_message,
    read_string,
    read_turns,
)
from tokenpace.protocols.base import Message
from tokenpace.protocols.values import Json, mapping, string

_UNKNOWN_SHAPE = (
    'the row has an unknown format. Use a string, {"prompt": ...}, {"messages": [...]} (OpenAI), '
    '{"url": ..., "body": {...}} (batch), {"conversations": [...]} (ShareGPT) or '
    '{"instruction": ..., "input": ...} (Alpaca)'
)
_TEXT_ENDPOINT = re.compile(r"(^|/)(completions|responses|messages)/?(\?|$)")
# This also matches 1,024 and 128.0, which spreadsheets and pandas write.
_WHOLE_NUMBER = re.compile(r"([1-9]\d{0,8}|[1-9]\d{0,2}(?:[,'’\s]\d{3}){1,2})(?:[.,]00?)?")
_WITH_EXPONENT = re.compile(r"\d(\.\d+)?[eE]\+?\d\d?")
_NO_NUMBER = {"na", "n/a", "nan", "null", "none"}


class EntryRequest(NamedTuple):
    shape: str  # empty for a bare prompt, which the file's layout describes better
    turns: list[Message]
    output_tokens: int | None = None


def read_entry(entry: object, images: ImageLoader) -> EntryRequest:
    if isinstance(entry, str):
        return EntryRequest("", [Message("user", read_string(entry))])
    if is_conversation(entry):
        entry = {"messages": entry}
    if not isinstance(entry, dict):
        raise MalformedEntryError(_UNKNOWN_SHAPE)
    fields = fields_of(entry)
    body = first_value(fields, BATCH_BODY)
    if isinstance(body, dict) and not first_name(fields, CONVERSATION + PROMPT):
        return _read_batch_line(string(fields.get("url")), fields_of(body), images)
    return _read_fields(fields, images)


def _read_batch_line(url: str, body: Json, images: ImageLoader) -> EntryRequest:
    if url and not _TEXT_ENDPOINT.search(url):
        raise UnsendableEntryError("batch line for another endpoint")
    prompts = body.get("prompt")
    if isinstance(prompts, list):
        if len(prompts) != 1 or not isinstance(prompts[0], str):
            raise UnsendableEntryError("several prompts or token ids in one request")
        body["prompt"] = prompts[0]
    return _read_fields(body, images)._replace(shape="batch requests")


def _read_fields(fields: Json, images: ImageLoader) -> EntryRequest:
    shape, turns = _read_dialogue(fields, images)
    if (references := first_value(fields, IMAGE)) is not None:
        _attach(references if isinstance(references, list) else [references], turns, images)
    if (system := first_value(fields, SYSTEM)) is not None:
        turns.insert(0, read_message("system", system, images))
    return EntryRequest(shape, turns, _output_cap(first_value(fields, OUTPUT_CAP)))


def _read_dialogue(fields: Json, images: ImageLoader) -> tuple[str, list[Message]]:
    if (conversation := first_value(fields, CONVERSATION)) is not None:
        return _read_conversation(conversation, images)
    key = first_name(fields, PROMPT + CONVERSATION)
    if key is None:
        raise MalformedEntryError(_UNKNOWN_SHAPE)
    prompt = fields[key]
    if isinstance(prompt, list) and prompt and isinstance(prompt[0], dict):
        return _read_conversation(prompt, images)
    if key == "instruction":
        return "Alpaca", _read_alpaca(fields)
    return "", [Message("user", read_string(prompt))]


def _read_conversation(conversation: object, images: ImageLoader) -> tuple[str, list[Message]]:
    turns = read_turns(conversation, images)
    is_share_gpt = isinstance(conversation, list) and turns and "from" in mapping(conversation[0])
    return "ShareGPT" if is_share_gpt else "OpenAI messages", turns


def _read_alpaca(fields: Json) -> list[Message]:
    history = fields.get("history") or []
    if not isinstance(history, list) or not all(
        isinstance(pair, list) and len(pair) == 2 for pair in history
    ):
        raise MalformedEntryError(
            "the history is not a list of pairs. Write each as [question, answer]"
        )
    turns: list[Message] = []
    for question, answer in history:
        turns += [Message("user", read_string(question)), Message("assistant", read_string(answer))]
    parts = map(read_string, (fields["instruction"], first_value(fields, ("input", "context"))))
    return [*turns, Message("user", "\n\n".join(filter(str.strip, parts)))]


def _attach(references: list[object], turns: list[Message], images: ImageLoader) -> None:
    """Attaches a row's images to its first user turn, since later turns ask about them."""
    for index, turn in enumerate(turns):
        if turn.role == "user":
            turns[index] = replace(turn, images=(*turn.images, *map(images.get, references)))
            return


def _output_cap(value: object) -> int | None:
    if value is None or string(value).lower() in _NO_NUMBER:
        return None
    if isinstance(value, str) and _WITH_EXPONENT.fullmatch(value):
        value = float(value)
    if isinstance(value, int | float | str) and (match := _WHOLE_NUMBER.fullmatch(str(value))):
        return int(re.sub(r"\D", "", match[1]))
    raise MalformedEntryError(
        "max_tokens is not a whole number above 0. Write it like 1024, or leave it out"
    )
