"""Checks arguments, and converts both a flag's text and the natural Python value to one form."""

import os
import tempfile
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from numbers import Integral
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from tokenpace.config.fields import unknown
from tokenpace.config.problems import problems
from tokenpace.errors import TokenpaceError, UsageError
from tokenpace.frontend import argument

FilePath = str | os.PathLike[str]
Time = str | date | datetime
Duration = str | float | timedelta
Ids = str | Sequence[str]

Model = TypeVar("Model", bound=BaseModel)

_KEYWORD_OF_CONFIG_KEY = {"headers": "header", "like": "workload", "sweep": ""}


def invalid(keyword: str, advice: object) -> UsageError:
    return UsageError(f"{argument(keyword)}: {advice}")


def validated(table: type[Model], **values: object) -> Model:
    """Builds a config table from arguments, so that both follow the same rules."""
    try:
        return table.model_validate({k: _plain(v) for k, v in values.items() if v is not None})
    except ValidationError as error:
        key, advice = problems(error, table)[0]
    name, _, inner_key = key.removeprefix("sweep.").partition(".")
    name = name.partition("[")[0]
    if name == "slo" and inner_key:
        raise UsageError(f"{argument(name)} {inner_key}: {advice}")
    keyword = _KEYWORD_OF_CONFIG_KEY.get(name, name)
    raise invalid(keyword, advice) if keyword else UsageError(advice)


def _plain(value: object) -> object:
    """Converts a value to the type that a config file would hold."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Integral) and not isinstance(value, bool):  # such as NumPy's integers
        return int(value)
    return value


def whole_number(keyword: str, value: object, highest: int) -> int:
    if type(number := _plain(value)) is not int or not 1 <= number <= highest:
        raise invalid(keyword, f"write a whole number from 1 to {highest:,}.")
    return number


def require_choice(keyword: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise invalid(keyword, unknown("value", str(value), choices))


def require_known(keyword: str, names: Iterable[str], known: Iterable[str]) -> None:
    """Refuses a target or workload that does not exist. The keyword says which kind it is."""
    known = sorted(known)
    for name in names:
        if name not in known:
            raise invalid(keyword, unknown(keyword, name, known))


def id_list(keyword: str, ids: Ids | None) -> list[str]:
    """Reads a repeatable argument. An empty list is refused, because no ids would mean all."""
    if ids is None:
        return []
    names = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
    if not names or not all(isinstance(name, str) for name in names):
        raise invalid(keyword, "give one id or a list of at least one.")
    return names


def time_text(value: Time) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)


def utc_time(keyword: str, value: Time | None, *, end_of_day: bool = False) -> datetime:
    """Reads an ISO 8601 date or time, which is in UTC unless it names a zone. None means now."""
    from tokenpace.times import parse_iso  # Babel and dateutil are slow to import

    if value is None:
        return datetime.now(UTC)
    text = time_text(value)
    try:
        if len(text) <= len("2026-01-31"):
            moment = datetime.combine(parse_iso(text), time.max if end_of_day else time.min, UTC)
        else:
            moment = parse_iso(text)
        if 2000 <= moment.year < 3000:
            return moment.astimezone(UTC)
    except ValueError:
        pass
    raise invalid(keyword, f"{text!r} is not a date. Write 2026-01-31 or 2026-01-31T12:00Z.")


def as_of_time(value: Time | None) -> datetime:
    return utc_time("as_of", value, end_of_day=True)


def writable_file(keyword: str, name: FilePath, refusal: type[TokenpaceError]) -> Path:
    """Checks an output file in advance, before any money is spent on requests."""
    path = Path(name)
    if path.exists() and not path.is_file():
        raise invalid(keyword, f"{path} is not a regular file. Name a file.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        advice = f"Pass another path as {argument(keyword)}."
        raise refusal(f"Cannot write {path}: {error.strerror}. {advice}") from None
    return path
