"""Reads the many shapes in which providers report an error."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from email.utils import parsedate_to_datetime

from tokenpace.failures import failure, kind_of_error
from tokenpace.protocols.values import Json, count, mapping, mappings, number, parse, string
from tokenpace.records import Failure

_MAX_CHARS = 2_000


def error_in(document: object, status: int | None = None, name: str = "") -> Failure:
    """Returns the failure that an error document describes. `status` is None inside a stream."""
    outer = _outer(document)
    inner = mapping(outer.get("error")) or outer
    codes = [inner.get("status_code"), inner.get("code"), outer.get("status_code")]
    code = next((c for c in map(count, codes) if c and 400 <= c < 600), None)
    detail = inner.get("message") or outer.get("error") or outer.get("detail") or document
    names = [name, *(string(inner.get(key)) for key in ("type", "code", "status", "param"))]
    labels = ", ".join(dict.fromkeys(n for n in names if n and n != "error"))
    message = detail if isinstance(detail, str) else _dump(detail)
    message = message[:_MAX_CHARS] + (f" ({labels[:200]})" if labels else "")
    # Inside a stream, code 500 says only that the stream broke, so it counts as a stream error.
    kind = kind_of_error(status or (None if code == 500 else code), message)
    return failure(kind, f"HTTP {status}: {message}" if status else message)


def http_error(status: int, headers: Mapping[str, str], body: bytes) -> Failure:
    if 300 <= status < 400:
        return failure("bad_request", f"HTTP {status}: redirected to {headers.get('location')}")
    name = headers.get("x-amzn-errortype", "").partition(":")[0]
    return error_in(document_or_text(body), status, name)


def document_or_text(body: bytes) -> object:
    try:
        return parse(body)
    except ValueError:
        text = body[: 4 * _MAX_CHARS].decode(errors="replace")
        if title := re.search(r"<title>([^<]*)", text, re.IGNORECASE):
            return f"an HTML page titled {title[1].strip()!r}"
        return " ".join(text.split()) or "no message"


def retry_after(headers: Mapping[str, str], body: bytes, now: datetime) -> float | None:
    """Returns how many seconds the provider asked the client to wait, if it did."""
    if (millis := number(headers.get("retry-after-ms"))) is not None:
        return max(millis / 1000, 0.0)
    if header := headers.get("retry-after"):
        if (seconds := number(header)) is not None:
            return max(seconds, 0.0)
        try:
            return max((parsedate_to_datetime(header) - now).total_seconds(), 0.0)
        except (ValueError, TypeError, OverflowError):
            return None
    for detail in mappings(mapping(_outer(document_or_text(body)).get("error")).get("details")):
        if (seconds := number(string(detail.get("retryDelay")).removesuffix("s"))) is not None:
            return max(seconds, 0.0)
    return None


def _outer(document: object) -> Json:
    """Gemini wraps its error in a list."""
    return next(iter(mappings(document)), mapping(document))


def _dump(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False)
    except RecursionError:
        return "a document nested too deeply"
