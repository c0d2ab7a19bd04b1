"""What a protocol is given, and what it consists of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from tokenpace.protocols.framing import Framing, ServerSentEvents
from tokenpace.protocols.reply import Reply
from tokenpace.protocols.values import Json


@dataclass(frozen=True)
class Image:
    media_type: str  # such as image/png
    base64: str

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


@dataclass(frozen=True)
class Message:
    role: Literal["system", "user", "assistant"]
    text: str
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class Call:
    model: str
    prompt: str  # the last user turn
    input_tokens: int  # the most of any request in the run
    output_tokens: int
    max_output_tokens: int | None = None  # of any request in the run, if they differ
    shared_chars: int = 0  # how much of the prompt's start should be cached
    cap_field: str = "max_tokens"
    stream_options: bool = True
    images: tuple[Image, ...] = ()  # they follow the prompt, so that no cache can begin with them
    history: tuple[Message, ...] = ()  # the turns before the prompt. A system turn comes first

    @property
    def messages(self) -> tuple[Message, ...]:
        return (*self.history, Message("user", self.prompt, self.images))

    @property
    def system(self) -> str:
        return next((message.text for message in self.history if message.role == "system"), "")

    @property
    def turns(self) -> list[Message]:
        """For APIs that take the system turn apart."""
        return [message for message in self.messages if message.role != "system"]

    def split(self) -> tuple[str, str]:
        """The shared start of the prompt, and the rest."""
        return self.prompt[: self.shared_chars], self.prompt[self.shared_chars :]


@dataclass(frozen=True)
class Protocol:
    path: str  # below the base URL; may hold {model}
    body: Callable[[Call], Json]
    read: Callable[[str, Json, Reply], None]  # an event's name and data
    framing: Callable[[], Framing] = ServerSentEvents
    key_header: str = "authorization"
    headers: Mapping[str, str] = field(default_factory=dict)
    version_path: str = ""  # added to a base URL that has no path, as the vendor's SDK does
    cap_fields: tuple[str, ...] = ()  # the spellings of the output cap, where there is a choice
    has_stream_options: bool = False
    takes_images: bool = True
    signs_with_aws: bool = False  # Without an API key, requests are signed with AWS credentials.
