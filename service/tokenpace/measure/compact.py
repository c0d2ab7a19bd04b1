"""Lets samples share their equal parts, since a long run holds 100,000 of them."""

from functools import lru_cache
from typing import Any

from tokenpace.records import Record, Text, Usage

_OFTEN_EQUAL = (str, Text, Usage)


def compact(record: Record) -> None:
    """Changes no value."""
    given = _field_set(frozenset(record.model_fields_set))
    object.__setattr__(record, "__pydantic_fields_set__", given)
    fields = vars(record)
    for name, value in fields.items():
        if Record in type(value).__bases__:  # isinstance is slow for models
            compact(value)
        if type(value) in _OFTEN_EQUAL:
            fields[name] = _shared(value)
        elif type(value) is dict:
            fields[name] = {_shared(key): number for key, number in value.items()}


@lru_cache(maxsize=256)
def _field_set(names: frozenset[str]) -> set[str]:
    return set(names)


@lru_cache(maxsize=1_024, typed=True)
def _shared(value: Any) -> Any:
    return value
