"""The [site] table."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from tokenpace.config.fields import (
    ConfigPath,
    ConfigTable,
    Identifier,
    Line,
    Seconds,
    WebUrl,
    web_url,
)
from tokenpace.config.languages import ByLanguage, Markdown, Text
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
    label: Text
    url: ByLanguage[Annotated[str, AfterValidator(_link)]]


class FactConfig(ConfigTable):
    label: Text
    value: Text
    source: Text | None = None
    url: ByLanguage[WebUrl] | None = None


class SourceConfig(ConfigTable):
    name: Text
    url: ByLanguage[WebUrl]
    text: Text | None = None


class QuestionConfig(ConfigTable):
    question: Text
    answer: Markdown


class SiteConfig(IndexLayout):
    title: Text = "LLM API performance"
    url: WebUrl | None = None
    mode: Literal["vendor", "leaderboard"] = "vendor"
    side: Literal["server", "client"] | None = None
    workload: Identifier | None = None
    window: Seconds = 72 * 3_600.0
    language: Literal["en", "de"] = "en"
    providers: list[str] | None = Field(None, min_length=1)
    vantages: dict[Identifier, Text] = Field({})
    publisher: Text | None = None
    intro: Markdown | None = None
    notice: Text | None = None
    install: Line | None = None
    browser_test: bool = False
    calculator: bool = False
    license: ByLanguage[WebUrl] | None = None
    logo: ByLanguage[ConfigPath] | None = None
    logo_dark: ByLanguage[ConfigPath] | None = None
    image: ByLanguage[ConfigPath] | None = None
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
