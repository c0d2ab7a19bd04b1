"""Values that may be a table by language, such as `intro = { en = "…", de = "…" }`.

A config is validated once for each language, so the rest of the package sees only plain values.
"""

import re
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

T = TypeVar("T")

LANGUAGE_PATTERN = r"[a-z]{2,3}(?:-[A-Za-z0-9]{2,8}){0,2}"


def base_language(code: str) -> str:
    return code.partition("-")[0]


def _language_code(code: str) -> str:
    if not re.fullmatch(LANGUAGE_PATTERN, code):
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
