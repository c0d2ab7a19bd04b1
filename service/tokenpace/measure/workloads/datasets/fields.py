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
# MT-Bench lists a user's questions here. Other files use this name for a count.
TURNS = "turns"
# The text that a prompt asks about. All of these that a row has are sent.
CONTEXT = (
    "context",
    "contexts",
    "ctxs",
    "background",
    "passage",
    "passages",
    "paragraph",
    "paragraphs",
    "document",
    "documents",
    "docs",
    "article",
    "articles",
    "source_text",
)
ANSWER = (
    "answer",
    "answers",
    "output",
    "outputs",
    "response",
    "completion",
    "reference",
    "reference_answer",
    "expected_output",
    "ground_truth",
    "solution",
    "chosen",
    "rejected",
)
BATCH_BODY = ("body", "params")
SYSTEM = ("system", "system_prompt", "system_message", "instructions")
IMAGE = ("image_path", "image_paths", "image_file", "image_url", "image", "images")
OUTPUT_CAP = ("max_completion_tokens", "max_output_tokens", "max_tokens")
# Other tools' names for a reply's length. Files also use them for token ids or words like "short".
OUTPUT_LENGTH = (
    "max_new_tokens",
    "max_output_length",
    "max_output_len",
    "max_gen_len",
    "num_predict",
    "n_predict",
    "output_tokens",
    "output_length",
    "output_len",
    "output_tokens_count",
    "output_token_count",
    "num_output_tokens",
    "expected_output_tokens",
    "expected_output_len",
    "completion_tokens",
    "osl",
)


def fields_of(record: Json) -> Json:
    return {snake_case(key): value for key, value in record.items()}


def first_name(present: Container[str], names: tuple[str, ...]) -> str | None:
    return next((name for name in names if name in present), None)


def first_filled(fields: Json, names: tuple[str, ...]) -> str | None:
    """Skips null and empty fields, which exports write for a column that a row lacks."""
    for name in names:
        if (value := fields.get(name)) is not None and value != "":
            return name
    return None


def first_value(fields: Json, names: tuple[str, ...]) -> object:
    return fields[name] if (name := first_filled(fields, names)) else None
