"""Reads the config file."""

import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tokenpace.config.model import Config
from tokenpace.config.problems import problems
from tokenpace.errors import UsageError
from tokenpace.files import read_text
from tokenpace.frontend import argument


def load_config(path: Path) -> Config:
    if not path.exists():
        raise UsageError(
            f"{path} does not exist. Write one with `tokenpace init`, or pass {argument('config')}."
        )
    tables = read_toml(path)
    try:
        return Config.model_validate(tables, context={"folder": path.absolute().parent})
    except ValidationError as error:
        lines = [": ".join(filter(None, (str(path), *found))) for found in problems(error, Config)]
        raise UsageError("\n".join(lines)) from None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(
            f"{path} is not valid TOML: {error}. {_syntax_hint(text, error)}"
        ) from None


def _syntax_hint(text: str, error: Exception) -> str:
    # The line itself is not shown, since someone may have pasted a key into it.
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    if re.search("[“”„‘’]", line):  # noqa: RUF001
        return 'That line has curly quotes: use straight ones (").'
    if "\xa0" in line:
        return "That line has a no-break space: use a plain one."
    if "\\" in line:
        return "Put a Windows path in single quotes, or use forward slashes."
    return 'Text needs quotes, as in every = "3h", and a key or table may appear only once.'
