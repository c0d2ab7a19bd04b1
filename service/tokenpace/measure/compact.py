"""Shrinks a sample in memory, since a long run holds 100,000 of them."""

from functools import cache, lru_cache
from typing import Any, TypeVar, cast

from tokenpace.records import Record, Text, Usage

R = TypeVar("R", bound=Record)

_OFTEN_EQUAL = (str, int, Text, Usage)


def compact(record: R) -> R:
    """Returns an equal record that shares repeated values with other records."""
    values = {name: _compact_value(value) for name, value in record}
    if values.get("first_answer") and values["first_answer"] == values["first"]:
        values["first_answer"] = values["first"]
    # Validation gives each model its own set of field names, which takes more memory than its
    # values. `model_construct` accepts a set, so all models of one class can share it.
    kind: Any = type(record)
    return cast(R, kind.model_construct(_field_names(kind), **values))


def _compact_value(value: Any) -> Any:
    kind = type(value)
    if kind in _OFTEN_EQUAL:
        return _shared(value)
    if kind is dict:  # The provider's numbers. Token counts repeat, and timings do not.
        return {_shared(path): _shared(n) if n and n % 1 == 0 else n for path, n in value.items()}
    # This avoids isinstance, which is slow for pydantic models.
    return compact(value) if Record in kind.__bases__ else value


@cache
def _field_names(kind: type[Record]) -> set[str]:
    return set(kind.model_fields)


@lru_cache(maxsize=1_024, typed=True)
def _shared(value: Any) -> Any:
    """Returns the same object for equal values, as long as they stay in the cache."""
    return compact(value) if isinstance(value, Record) else value
