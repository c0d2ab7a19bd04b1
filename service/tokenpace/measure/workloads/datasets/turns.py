"""Reads the turns of a conversation, as OpenAI, Anthropic and ShareGPT write them."""

from typing import Literal

from tokenpace.measure.workloads.datasets.fields import first_name
from tokenpace.measure.workloads.datasets.images import ImageLoader
from tokenpace.measure.workloads.datasets.problems import MalformedEntryError, UnsendableEntryError
from tokenpace.protocols.base import Image, Message
from tokenpace.protocols.values import Json, mapping, mappings, string

SpeakerRole = Literal["system", "user", "assistant"]

_SPEAKERS: dict[SpeakerRole, tuple[str, ...]] = {
    "system": ("system", "developer"),
    "user": ("user", "human"),
    "assistant": ("assistant", "gpt", "chatgpt", "bing", "bard", "model", "bot", "ai"),
}
_ROLES = {speaker: role for role, speakers in _SPEAKERS.items() for speaker in speakers}
_CALL_SPEAKERS = {"function_call", "tool_call"}
_RESULT_SPEAKERS = {"tool", "function", "function_response", "tool_response", "observation"}
_TOOL_TYPE_SUFFIXES = ("_call", "_call_output", "tool_use", "tool_result")
_TOOLS = "tool calls or tool turns"
_ATTACHMENT = "audio, video or a file"


def is_conversation(value: object) -> bool:
    first = mapping(value[0]) if isinstance(value, list) and value else {}
    return bool(first.keys() & {"role", "from"} and first.keys() & {"content", "value", "text"})


def read_turns(turns: object, images: ImageLoader) -> list[Message]:
    if not isinstance(turns, list) or not all(isinstance(turn, dict) for turn in turns):
        raise MalformedEntryError(
            "the conversation is not a list of objects. Give each turn a role and content"
        )
    spoken = [turn for turn in turns if turn.get("type") != "reasoning"]
    return [_read_turn(turn, images) for turn in _without_closing_calls(spoken)]


def _without_closing_calls(turns: list[Json]) -> list[Json]:
    """A tool call that no result follows is only the row's answer, which is never sent."""
    end = len(turns)
    while end and (_is_assistant(turns[end - 1]) or _is_tool_call(turns[end - 1])):
        end -= 1
    return [*turns[:end], *(turn for turn in turns[end:] if not _is_tool_call(turn))]


def _speaker(turn: Json) -> str:
    return string(turn.get("role") or turn.get("from")).strip().lower()


def _is_assistant(turn: Json) -> bool:
    return _speaker(turn) in _SPEAKERS["assistant"]


def _is_tool_call(turn: Json) -> bool:
    if _speaker(turn) in _CALL_SPEAKERS or string(turn.get("type")).endswith(("_call", "tool_use")):
        return True
    has_call = turn.get("tool_calls") or turn.get("function_call")
    parts = mappings(turn.get("content"))
    return _is_assistant(turn) and bool(has_call or any(map(_has_tool_type, parts)))


def _has_tool_type(item: Json) -> bool:
    return string(item.get("type")).endswith(_TOOL_TYPE_SUFFIXES)


def _read_turn(turn: Json, images: ImageLoader) -> Message:
    speaker = _speaker(turn)
    if speaker in _RESULT_SPEAKERS or _has_tool_type(turn) or _is_tool_call(turn):
        raise UnsendableEntryError(_TOOLS)
    if speaker not in _ROLES:
        raise MalformedEntryError(
            "a turn has no known role. Use system, user (human) or assistant (gpt)"
        )
    key = first_name(turn, ("content", "value", "text"))
    if key is None:
        raise MalformedEntryError("a turn has no text. Put it under content or value")
    return read_message(_ROLES[speaker], turn[key], images)


def read_message(role: SpeakerRole, content: object, images: ImageLoader) -> Message:
    """Makes a message from a string or from a list of content parts."""
    if not isinstance(content, list):
        return Message(role, read_string(content))
    texts: list[str] = []
    attached: list[Image] = []
    for part in content:
        match part:
            case str():
                texts.append(read_string(part))
            case {"type": "text" | "input_text" | "output_text", "text": text}:
                texts.append(read_string(text))
            case {"type": "image_url" | "input_image" | "image"}:
                attached.append(images.get(_image_reference(part)))
            case {"type": "thinking" | "redacted_thinking" | "refusal"}:
                pass
            case {"type": str(kind)} if kind.endswith(_TOOL_TYPE_SUFFIXES):
                raise UnsendableEntryError(_TOOLS)
            case {"type": str(kind)} if not kind.endswith("text"):
                raise UnsendableEntryError(_ATTACHMENT)
            case _:
                raise MalformedEntryError(
                    "a content part is incomplete. Give it a type, and text or an image"
                )
    return Message(role, "\n".join(filter(None, texts)), tuple(attached))


def _image_reference(part: Json) -> object:
    source = mapping(part.get("source"))
    if part.get("file_id") or source.get("file_id"):
        raise UnsendableEntryError(_ATTACHMENT)
    if "data" in source:
        return f"data:;base64,{source['data']}"
    reference = part.get("image_url") or part.get("image") or source
    return reference.get("url") if isinstance(reference, dict) else reference


def read_string(value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise MalformedEntryError("a prompt or a turn is not text. Write it as a JSON string")
    if value.isascii():
        return value
    # JSON can hold half a surrogate pair, which cannot be encoded in a request.
    return value.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
