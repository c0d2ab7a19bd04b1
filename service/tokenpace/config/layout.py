"""The keys of [site] that decide the index's sections, and the uses that it names a leader for."""

from collections import Counter
from typing import Self

from pydantic import Field, field_validator, model_validator

from tokenpace.config.fields import ConfigPath, ConfigTable, Identifier, unknown
from tokenpace.config.languages import ByLanguage, Markdown, Text
from tokenpace.metrics import HEADLINE_METRICS

# It stands for all the publisher's sections that the layout does not name by their id.
OWN_SECTIONS = "sections"
DEFAULT_LAYOUT = (
    *("uses", "models", "load", "how", "where", "declared"),
    *(OWN_SECTIONS, "faq", "run", "cite"),
)
BUILT_IN_SECTIONS = tuple(name for name in DEFAULT_LAYOUT if name != OWN_SECTIONS)


class SectionConfig(ConfigTable):
    id: Identifier | None = None
    title: Text
    text: Markdown | None = None
    file: ByLanguage[ConfigPath] | None = None

    @model_validator(mode="after")
    def _check_content(self) -> Self:
        if (self.text is None) == (self.file is None):
            raise ValueError("set one of text and file")
        return self


class UseConfig(ConfigTable):
    metric: str
    title: Text | None = None
    text: Text | None = None
    workload: Identifier | None = None

    @field_validator("metric")
    @classmethod
    def _check_metric(cls, name: str) -> str:
        if name not in HEADLINE_METRICS:
            raise ValueError(unknown("metric", name, HEADLINE_METRICS))
        return name


class IndexLayout(ConfigTable):
    layout: list[str] = Field(list(DEFAULT_LAYOUT))
    headings: dict[str, Text] = Field({})
    sections: list[SectionConfig] = Field([])
    uses: list[UseConfig] | None = Field(None, max_length=12)

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        own = [section.id for section in self.sections if section.id]
        if taken := _repeated([*DEFAULT_LAYOUT, *own]):
            raise ValueError(f"sections: the id {taken!r} is taken. Choose another")
        if twice := _repeated(self.layout):
            raise ValueError(f"layout names {twice!r} twice")
        for key, known in (("layout", [*DEFAULT_LAYOUT, *own]), ("headings", BUILT_IN_SECTIONS)):
            for name in getattr(self, key):
                if name not in known:
                    raise ValueError(f"{key}: {unknown('section', name, known)}")
        return self


def _repeated(names: list[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)
