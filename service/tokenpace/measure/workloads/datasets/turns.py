"""Reads the turns of a conversation, as OpenAI, Anthropic and ShareGPT write them."""

from typing import Literal

from tokenpace.measure.workloads.datasets.fields import first_name
from tokenpace.measure.workloads.datasets.images import Images
from tokenpace.measure.workloads.datasets.problems import Malformed, Unsendable
from tokenpace.protocols.base import Image, Message
from tokenpace.protocols.values import Json, mapping, string

Role = Literal["system", "user", "assistant"]

_SPEAKERS: dict[Role, tuple[str, ...]] = {
    "system": ("system", "developer"),
    "user": ("user", "human"),
    "assistant": ("assistant", "gpt", "chatgpt", "bing", "bard", "model", "bot", "ai"),
}
_ROLES = {speaker: role for role, speakers in _SPEAKERS.items() for speaker in speakers}
_TOOL_SPEAKERS = {"tool", "function", "function_call", "function_response", "observation"}
_TOOL_TYPES = ("_call", "_call_output", "tool_use", "tool_result")  # how their names end
_TOOLS = "tool calls or tool turns"
_ATTACHMENT = "audio, video or a file"


def is_conversation(value: object) -> bool:
    first = mapping(value[0]) if isinstance(value, list) and value else {}
    return bool(first.keys() & {"role", "from"} and first.keys() & {"content", "value", "text"})


def read_turns(turns: object, images: Images) -> list[Message]:
    if not isinstance(turns, list) or not all(isinstance(turn, dict) for turn in turns):
        raise Malformed("its conversation is no list of objects. Give each a role and content")
    return [_read_turn(turn, images) for turn in turns if turn.get("type") != "reasoning"]


def _read_turn(turn: Json, images: Images) -> Message:
    speaker = string(turn.get("role") or turn.get("from")).strip().lower()
    is_tool = speaker in _TOOL_SPEAKERS or string(turn.get("type")).endswith(_TOOL_TYPES)
    if is_tool or turn.get("tool_calls") or turn.get("function_call"):
        raise Unsendable(_TOOLS)
    if speaker not in _ROLES:
        raise Malformed("a turn has no known role. Use system, user (human) or assistant (gpt)")
    key = first_name(turn, ("content", "value", "text"))
    if key is None:
        raise Malformed("a turn has no text. Put it under content or value")
    return read_message(_ROLES[speaker], turn[key], images)


def read_message(role: Role, content: object, images: Images) -> Message:
    """From a string or a list of content parts."""
    if not isinstance(content, list):
        return Message(role, read_text(content))
    texts: list[str] = []
    attached: list[Image] = []
    for part in content:
        match part:
            case str():
                texts.append(read_text(part))
            case {"type": "text" | "input_text" | "output_text", "text": text}:
                texts.append(read_text(text))
            case {"type": "image_url" | "input_image" | "image"}:
                attached.append(images.get(_image_reference(part)))
            case {"type": "thinking" | "redacted_thinking" | "refusal"}:
                pass
            case {"type": str(kind)} if kind.endswith(_TOOL_TYPES):
                raise Unsendable(_TOOLS)
            case {"type": str(kind)} if not kind.endswith("text"):
                raise Unsendable(_ATTACHMENT)
            case _:
                raise Malformed(
                    "a content part is incomplete. Give it a type, and text or an image"
                )
    return Message(role, "\n".join(filter(None, texts)), tuple(attached))


def _image_reference(part: Json) -> object:
    source = mapping(part.get("source"))
    if part.get("file_id") or source.get("file_id"):
        raise Unsendable(_ATTACHMENT)
    if "data" in source:
        return f"data:;base64,{source['data']}"
    reference = part.get("image_url") or part.get("image") or source
    return reference.get("url") if isinstance(reference, dict) else reference


def read_text(value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise Malformed("a prompt or a turn is not text. Write it as a JSON string")
    if value.isascii():
        return value
    # JSON can spell half a surrogate pair, which no request can be encoded with.
    return value.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
