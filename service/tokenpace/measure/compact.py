"""Shrinks a sample in memory, since a long run holds 100,000 of them."""

from functools import cache, lru_cache
from typing import Any, TypeVar, cast

from tokenpace.records import Connection, Read, Record, RequestedTokens, Sample, Text, Usage

R = TypeVar("R", bound=Record)

_OFTEN_EQUAL = frozenset({str, Text, Usage, RequestedTokens})
_SELDOM_EQUAL = frozenset({Read, Connection})


def compact(sample: Sample) -> Sample:
    """Returns an equal sample that shares repeated values with other samples."""
    values = vars(sample).copy()
    parts: dict[int, Record] = {}  # `first` and `first_answer` are usually the same object.
    for name, value in values.items():
        if type(value) in _OFTEN_EQUAL:
            values[name] = _shared(value)
        elif type(value) in _SELDOM_EQUAL:
            if id(value) not in parts:
                parts[id(value)] = _construct(type(value), vars(value))
            values[name] = parts[id(value)]
    # Among the provider's numbers, token counts repeat and timings do not.
    values["reported"] = {
        _shared(path): _shared(number) if number and number % 1 == 0 else number
        for path, number in sample.reported.items()
    }
    return _construct(Sample, values)


def _construct(model: type[R], values: dict[str, Any]) -> R:
    """Validation gives each instance its own set of field names, which is larger than its values.

    `model_construct` accepts that set as an argument, so all instances of a model can share one.
    """
    return cast(R, cast(Any, model).model_construct(_field_names(model), **values))


@cache
def _field_names(model: type[Record]) -> set[str]:
    return set(model.model_fields)


@lru_cache(maxsize=1_024, typed=True)
def _shared(value: Any) -> Any:
    """Returns the same object for equal values, as long as they stay in the cache."""
    return _construct(type(value), vars(value)) if isinstance(value, Record) else value
