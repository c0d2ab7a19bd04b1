"""The accepted names of a row's keys or columns. If a row has several, the first listed wins."""

from collections.abc import Container

from tokenpace.csv_reader import snake_case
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


def fields_of(record: Json) -> Json:
    return {snake_case(key): value for key, value in record.items()}


def first_name(present: Container[str], names: tuple[str, ...]) -> str | None:
    return next((name for name in names if name in present), None)


def first_value(fields: Json, names: tuple[str, ...]) -> object:
    """Skips null and empty fields, which exports write for a column that a row lacks."""
    for name in names:
        if (value := fields.get(name)) is not None and value != "":
            return value
    return None
