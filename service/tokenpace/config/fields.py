"""Value types that the config's tables share."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo

from tokenpace.records import ID_PATTERN
from tokenpace.text import printable

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_DURATION_PART = re.compile(r"\s*([0-9]+(?:\.[0-9]+)?)\s*(ms|[smhdw])")
_MAX_SECONDS = 10 * 366 * 86_400


class ConfigTable(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Writes the error for an unknown name. It suggests the closest name, or lists all of them."""
    choices = list(known)
    near = difflib.get_close_matches(name.lower(), choices, n=1)
    hint = f"Did you mean {near[0]!r}?" if near else f"Choose from: {', '.join(choices)}."
    return f"unknown {what} {name!r}. " + (hint if choices else "None is defined.")


def seconds(value: object) -> float:
    """Reads a duration such as "90s" or "1h30m", or a number of seconds."""
    text = str(value).strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        total = float(text)
    elif not _DURATION_PART.sub("", text):
        total = sum(float(n) * _UNIT_SECONDS[unit] for n, unit in _DURATION_PART.findall(text))
    else:
        total = 0
    if not 0.001 <= total <= _MAX_SECONDS:
        raise ValueError('write a duration from 1 ms up to ten years, like "90s", "10m", "3h"')
    return total


def web_url(value: str) -> str:
    value = value.strip()
    try:
        parts = urlsplit(value)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"\s", value) or printable(value) != value:
        raise ValueError("write a whole URL that starts with https:// or http://")
    if "@" in parts.netloc:
        raise ValueError("remove the user name and password: secrets come from the environment")
    return value


def _identifier(value: str) -> str:
    if not re.fullmatch(ID_PATTERN, value):
        proposal = re.sub(r"[^a-z0-9._-]+", "-", value.lower())[:64].strip("._-") or "my-id"
        raise ValueError(
            "an id is used in URLs, so it has up to 64 lower-case letters, digits, '-', '_' or "
            f"'.', and starts and ends with a letter or digit. Try {proposal!r}"
        )
    return value


def resolve_path(value: Path, info: ValidationInfo) -> Path:
    """Resolves a path against the folder of the config file."""
    if "\0" in str(value):
        raise ValueError("a path cannot hold a NUL character")
    try:
        return Path((info.context or {}).get("folder", Path.cwd()), value.expanduser())
    except RuntimeError:
        raise ValueError("the user after ~ does not exist. Write the full path") from None


def _variable_name(value: str) -> str:
    # The value is never echoed: it may be the key itself, pasted in the wrong place.
    looks_like_key = len(value) >= 24 and value != value.upper() and re.search(r"[0-9]", value)
    if looks_like_key or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", value):
        raise ValueError("give the name of an environment variable, like ACME_API_KEY, not a key")
    return value


Seconds = Annotated[float, BeforeValidator(seconds)]
WebUrl = Annotated[str, AfterValidator(web_url)]
Identifier = Annotated[str, AfterValidator(_identifier)]
ConfigPath = Annotated[Path, AfterValidator(resolve_path)]
VariableName = Annotated[str, AfterValidator(_variable_name)]
Line = Annotated[str, AfterValidator(printable), Field(min_length=1, max_length=500)]
