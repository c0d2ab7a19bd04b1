"""Reads the many shapes in which providers report an error."""

import json
import re
from collections.abc import Mapping
from datetime import datetime
from email.utils import parsedate_to_datetime

from tokenpace.failures import diagnose, failure
from tokenpace.protocols.values import Json, count, mapping, mappings, number, parse, string
from tokenpace.quirks.errors import ERROR_LABELS, KIND_ON_SHARED_KEY
from tokenpace.records import Failure

_MAX_CHARS = 2_000
_MAX_CHARS_BEFORE_HINT = 700  # A stored message is cut short, and the hint must survive that.
_STATUS_FIELDS = ("status_code", "code", "status")


def error_in(document: object, status: int | None = None, name: str = "") -> Failure:
    """Returns the failure that an error document describes. `status` is None inside a stream."""
    outer, inner = _levels(document)
    codes = [level.get(key) for level in (inner, outer) for key in _STATUS_FIELDS]
    code = next((c for c in map(count, codes) if c and 400 <= c < 600), None)
    metadata = mapping(inner.get("metadata"))
    message = _describe(document, name) + _upstream_cause(metadata)
    # Inside a stream, code 500 says only that the stream broke, so it counts as a stream error.
    kind, hint = diagnose(status or (None if code == 500 else code), message)
    if _is_on_shared_key(metadata, kind):
        kind, hint = KIND_ON_SHARED_KEY[kind], ""
    if hint:
        message = f"{message[:_MAX_CHARS_BEFORE_HINT].rstrip('.')}. {hint}"
    return failure(kind, f"HTTP {status}: {message}" if status else message)


def _describe(document: object, name: str = "") -> str:
    """Returns an error's message, followed by the labels that name its cause."""
    outer, inner = _levels(document)
    detail = inner.get("message") or outer.get("error") or outer.get("detail") or document
    names = [name, *(string(level.get(key)) for level in (inner, outer) for key in ERROR_LABELS)]
    labels = ", ".join(dict.fromkeys(n for n in names if n and n != "error"))
    message = detail if isinstance(detail, str) else _dump(detail)
    return message[:_MAX_CHARS] + (f" ({labels[:200]})" if labels else "")


def _upstream_cause(metadata: Json) -> str:
    """OpenRouter passes on its upstream's error in `raw`, as text or as JSON in a string."""
    if not (raw := metadata.get("raw")):
        return ""
    cause = document_or_text(raw.encode(errors="replace")) if isinstance(raw, str) else raw
    upstream = string(metadata.get("provider_name"))[:100] or "its provider"
    own_key = " (is_byok)" if metadata.get("is_byok") is True else ""
    return f"; {upstream} said: {_describe(cause)}{own_key}"


def _is_on_shared_key(metadata: Json, kind: str) -> bool:
    """Whether the upstream refused the gateway's own key, and not one that the user brought."""
    if not metadata.get("raw") or kind not in KIND_ON_SHARED_KEY:
        return False
    # If the gateway does not say, only a rate limit is likelier on its key than on the user's.
    own_key = metadata.get("is_byok")
    return own_key is False or (own_key is None and kind == "rate_limit")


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
    """Returns the longest wait, in seconds, that the provider asked for in any way."""
    millis = number(headers.get("retry-after-ms"))
    details = mappings(_levels(document_or_text(body))[1].get("details"))
    waits = [
        millis and millis / 1000,
        _seconds_until(headers.get("retry-after", ""), now),
        *(number(string(detail.get("retryDelay")).removesuffix("s")) for detail in details),
    ]
    return max((max(wait, 0.0) for wait in waits if wait is not None), default=None)


def _seconds_until(header: str, now: datetime) -> float | None:
    if (seconds := number(header)) is not None:
        return seconds
    try:
        return (parsedate_to_datetime(header) - now).total_seconds()
    except (ValueError, TypeError, OverflowError):
        return None


def _levels(document: object) -> tuple[Json, Json]:
    """Returns the document and its `error` object, or the document twice if it has none."""
    outer = next(iter(mappings(document)), mapping(document))  # Gemini wraps it in a list.
    return outer, mapping(outer.get("error")) or outer


def _dump(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False)
    except RecursionError:
        return "a document nested too deeply"
