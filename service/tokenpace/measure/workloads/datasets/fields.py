"""The names that a row's keys and a table's columns go by. Earlier names win."""

import re
from collections.abc import Container
from functools import lru_cache

from tokenpace.protocols.values import Json

CONVERSATION = ("messages", "conversations", "conversation")
PROMPT = (
    "prompt",
    "user_prompt",
    "prompt_text",
    "instruction",
    "question",
    "query",
    "input",
    "input_text",
    "text_input",
    "user_input",
    "user_message",
    "message",
    "text",
    "content",
    "prompts",
    "questions",
)
BATCH_BODY = ("body", "params")
SYSTEM = ("system", "system_prompt", "system_message", "instructions")
IMAGE = ("image_path", "image_paths", "image_file", "image_url", "image", "images")
OUTPUT_CAP = ("max_completion_tokens", "max_output_tokens", "max_tokens")


@lru_cache(maxsize=1_000)
def field_name(heading: str) -> str:
    """Both `Max tokens` and `maxTokens` are max_tokens."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    return re.sub(r"[\W_]+", "_", spaced.lower()).strip("_")


def fields_of(record: Json) -> Json:
    return {field_name(key): value for key, value in record.items()}


def first_name(present: Container[str], names: tuple[str, ...]) -> str | None:
    return next((name for name in names if name in present), None)


def first_value(fields: Json, names: tuple[str, ...]) -> object:
    """Passes over null and empty fields, which exports write for a column that a row lacks."""
    for name in names:
        if (value := fields.get(name)) is not None and value != "":
            return value
    return None
