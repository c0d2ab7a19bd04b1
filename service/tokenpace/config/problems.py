"""Turns pydantic's errors into sentences that name the key and the fix, and never a value."""

import re
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tokenpace.config.fields import unknown

_KEY_NAMES = {"api_key", "apikey", "key", "token", "password"}
_WANTED = {
    "int": "write a whole number, like 10_000",
    "float": "write a number, like 0.5",
    "string": "write text in quotes",
    "path": "write a path in quotes",
    "bool": "write true or false",
    "list": 'write a list, like ["a", "b"]',
    "dict": "write a table, like [name] with its keys below",
    "model": "write a table, like [name] with its keys below",
    "date": "write a date, like 2026-01-31",
}


def problems(error: ValidationError, model: type[BaseModel]) -> list[tuple[str, str]]:
    """Returns the dotted key of each problem, with advice on fixing it."""
    details = error.errors()
    # A misspelt key is reported as both unknown and missing. Keep only the first report.
    typos = {detail["loc"][:-1] for detail in details if detail["type"] == "extra_forbidden"}
    return [
        (_dotted(detail["loc"]), _advice(detail, model))
        for detail in details
        if not (detail["type"] == "missing" and detail["loc"][:-1] in typos)
    ]


def _dotted(location: tuple[int | str, ...]) -> str:
    parts = [f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in location if p != "[key]"]
    return "".join(parts).removeprefix(".")


def _advice(detail: ErrorDetails, model: type[BaseModel]) -> str:
    kind, location = detail["type"], detail["loc"]
    if kind == "extra_forbidden":
        return _unknown_key(location, detail["input"], model)
    if kind == "missing":
        return f"this key is required. Add {location[-1]} = ..."
    return value_advice(detail)


def value_advice(detail: ErrorDetails) -> str:
    kind = detail["type"]
    if kind == "value_error":
        return detail["msg"].removeprefix("Value error, ")
    if kind.endswith("too_short"):
        return "the value is empty. Fill it in, or remove the key"
    if kind == "literal_error":
        choices = re.findall(r"'([^']*)'", detail["ctx"]["expected"])
        return unknown("value", str(detail["input"])[:30], choices)
    if kind.endswith(("_type", "_parsing", "_from_float")) and kind.split("_")[0] in _WANTED:
        return _WANTED[kind.split("_")[0]]
    return re.sub(r"^\w+ should", "it should", detail["msg"])


def _unknown_key(location: tuple[int | str, ...], value: object, model: type[BaseModel]) -> str:
    name = str(location[-1])
    if name.lower() in _KEY_NAMES:
        return "keys never go in the config. Name a variable with api_key_env, or use api_key_file"
    if len(location) == 3 and isinstance(value, dict) and name[:1].isdigit():
        return f'an id with a dot needs quotes: [{location[0]}."{location[1]}.{name}"]'
    fields = _table_at(location[:-1], model).model_fields
    return unknown("key", name, [field.alias or key for key, field in fields.items()])


def _table_at(location: tuple[int | str, ...], model: type[BaseModel]) -> type[BaseModel]:
    current: Any = model
    for part in location:
        if get_origin(current) in (dict, list):
            current = get_args(current)[-1]
        else:
            current = current.model_fields[part].annotation
        if type(None) in get_args(current):
            current = get_args(current)[0]
    table: type[BaseModel] = current
    return table
