"""Decodes the small, versioned JSON files of the history."""

from typing import TypeVar

import orjson

from tokenpace.errors import TokenpaceError
from tokenpace.files import require_format
from tokenpace.records import Record

R = TypeVar("R", bound=Record)


def decode_stored(kind: type[R], name: object, content: bytes, newest_format: int) -> R:
    try:
        document = orjson.loads(content)
        require_format(name, document.get("format", 1), newest_format)
        return kind.model_validate(document)
    except (ValueError, TypeError, AttributeError):
        raise TokenpaceError(
            f"{name} is damaged. Restore it from a backup, or move it aside."
        ) from None
