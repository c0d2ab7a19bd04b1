"""Looks up the quirks that apply to one endpoint's requests."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple, TypeVar

from tokenpace.protocols.values import Json, count, mapping
from tokenpace.quirks import requests as quirks
from tokenpace.quirks.scope import Addressee, QuirkScope

_Row = TypeVar("_Row")


class LeastCap(NamedTuple):
    tokens: int
    budget_field: str | None = None  # The body field whose thinking budget sets it, if one does.

    @property
    def thinking_budget(self) -> int:
        return self.tokens - 1 if self.budget_field else 0


def least_cap(to: Addressee, body: Json) -> LeastCap:
    """The least output cap that the provider accepts together with these extra body fields."""
    for field in _row(quirks.THINKING_BUDGETS, to) or ():
        if budget := count(_value_at(body, field)):
            return LeastCap(budget + 1, field)
    return LeastCap(_row(quirks.LEAST_CAPS, to) or 1)


def prefix_marker(to: Addressee) -> Json | None:
    return _row(quirks.PREFIX_MARKERS, to)


def writes_cache_unasked(to: Addressee, body: Json) -> bool:
    opt_out = _row(quirks.UNASKED_CACHE_WRITES, to)
    return opt_out is not None and _value_at(body, opt_out[0]) != opt_out[1]


def forced_length(to: Addressee, tokens: int) -> Json:
    """Returns the body fields that implement `ignore_eos` for this provider."""
    field = _row(quirks.MIN_TOKENS_FIELDS, to)
    return {field: tokens} if field else {"ignore_eos": True}


def _row(table: Mapping[QuirkScope, _Row], to: Addressee) -> _Row | None:
    return next((row for scope, row in table.items() if scope.covers(to)), None)


def _value_at(body: object, dotted_path: str) -> object:
    return reduce(lambda value, name: mapping(value).get(name), dotted_path.split("."), body)
