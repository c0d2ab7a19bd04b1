"""The providers' APIs. Each module builds a request and reads events into a Reply, without I/O.

To add an API, write a module that defines `PROTOCOL` and list it here.
"""

from tokenpace.protocols import (
    anthropic,
    bedrock,
    gemini,
    ollama,
    openai_chat,
    openai_completions,
    openai_responses,
)
from tokenpace.protocols.base import Protocol

PROTOCOLS: dict[str, Protocol] = {
    "openai-chat": openai_chat.PROTOCOL,
    "openai-completions": openai_completions.PROTOCOL,
    "openai-responses": openai_responses.PROTOCOL,
    "anthropic": anthropic.PROTOCOL,
    "gemini": gemini.PROTOCOL,
    "bedrock": bedrock.PROTOCOL,
    "ollama": ollama.PROTOCOL,
}
