"""The [site] table."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tokenpace.config.fields import (
    ConfigPath,
    ConfigTable,
    Identifier,
    Line,
    Markdown,
    Seconds,
    WebUrl,
    web_url,
)
from tokenpace.config.layout import IndexLayout


def _colour(value: str) -> str:
    if not re.fullmatch(r"#([0-9a-fA-F]{3}){1,2}", value):
        raise ValueError('write a hex colour, like "#0b6e63"')
    return value.lower() if len(value) == 7 else "#" + "".join(2 * c for c in value[1:].lower())


def _link(value: str) -> str:
    local = re.fullmatch(r"(mailto:|tel:|/(?![/\\]))\S*", value)
    return value if local else web_url(value)


Colour = Annotated[str, AfterValidator(_colour)]


class LinkConfig(ConfigTable):
    label: Line
    url: Annotated[str, AfterValidator(_link)]


class FactConfig(ConfigTable):
    label: Line
    value: Line
    source: Line | None = None
    url: WebUrl | None = None


class SourceConfig(ConfigTable):
    name: Line
    url: WebUrl
    text: Line | None = None


class QuestionConfig(ConfigTable):
    question: Line
    answer: Markdown


class SiteConfig(IndexLayout):
    title: Line = "LLM API performance"
    url: WebUrl | None = None
    mode: Literal["vendor", "leaderboard"] = "vendor"
    side: Literal["server", "client"] | None = None
    workload: Identifier | None = None
    window: Seconds = 72 * 3_600.0
    language: Literal["en", "de"] = "en"
    providers: list[str] | None = Field(None, min_length=1)
    vantages: dict[Identifier, Line] = Field({})
    publisher: Line | None = None
    intro: Markdown | None = None
    notice: Line | None = None
    install: Line | None = None
    browser_test: bool = False
    calculator: bool = False
    license: WebUrl | None = None
    logo: ConfigPath | None = None
    logo_dark: ConfigPath | None = None
    image: ConfigPath | None = None
    accent: Colour = "#0b6e63"
    accent_dark: Colour | None = None
    templates: ConfigPath | None = None
    header_links: list[LinkConfig] = Field([])
    footer_links: list[LinkConfig] = Field([])
    facts: list[FactConfig] = Field([])
    sources: list[SourceConfig] = Field([])
    faq: list[QuestionConfig] = Field([])

    @model_validator(mode="after")
    def _check_side(self) -> Self:
        if self.mode == "leaderboard" and self.side == "server":
            raise ValueError(
                "a leaderboard ranks client-side figures, since providers time themselves in "
                "different ways. Remove side"
            )
        return self
