"""Values that may be a table by language, such as `intro = { en = "…", de = "…" }`.

A config is validated once for each language, so the rest of the package sees only plain values.
"""

import re
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import (
    AfterValidator,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from tokenpace.config.fields import Line
from tokenpace.config.problems import value_advice
from tokenpace.files import shipped

T = TypeVar("T")

LANGUAGE_PATTERN = r"[a-z]{2,3}(?:-[A-Za-z0-9]{2,8}){0,2}"
MAX_LANGUAGES = 8


def language_folder(code: str, first: str) -> str:
    """The folder of a language's pages. The first language is at the site's root."""
    return "" if code == first else f"{code.lower()}/"


def base_language(code: str) -> str:
    return code.partition("-")[0]


def language_files(code: str, templates: Path | None) -> tuple[Path | None, list[Path]]:
    """The built-in file of a language and the publisher's own. Those of "de" serve "de-CH" too."""
    names = [f"languages/{name}.toml" for name in dict.fromkeys((base_language(code), code))]
    built_in = shipped("site_templates") / names[0]
    own = [templates / name for name in names if templates and (templates / name).is_file()]
    return built_in if built_in.is_file() else None, own


def is_language_code(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(LANGUAGE_PATTERN, value))


def _language_code(code: str) -> str:
    if not is_language_code(code):
        raise ValueError(f'{code[:30]!r} is not a language code. Write one like "de" or "pt-BR"')
    return code


def _in_language(
    value: object, validate: ValidatorFunctionWrapHandler, info: ValidationInfo
) -> object:
    """Takes the first of the context's `languages` that the table has, or else its first entry."""
    if not isinstance(value, dict):
        return validate(value)
    if not value:
        raise ValueError('the table is empty. Write one like { en = "…", de = "…" }')
    entries = {}
    for code, entry in value.items():
        try:
            entries[_language_code(code)] = validate(entry)
        except ValidationError as error:
            raise ValueError(f"{code}: {value_advice(error.errors()[0])}") from None
    context = info.context or {}
    found = [entries[code] for code in context.get("languages", ()) if code in entries]
    if not found and context.get("must_translate"):
        raise ValueError("it has no entry for this language")
    return [*found, *entries.values()][0]


LanguageCode = Annotated[str, AfterValidator(_language_code)]
ByLanguage = Annotated[T, WrapValidator(_in_language)]
Text = ByLanguage[Line]
Markdown = ByLanguage[Annotated[str, Field(min_length=1, max_length=100_000)]]
