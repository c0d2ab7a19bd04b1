"""The kinds of failure, whose fault each is, and what to do about it."""

import re
from functools import lru_cache
from typing import NamedTuple

from tokenpace.quirks.errors import ERROR_LABELS, ERROR_MARKS, KIND_BY_STATUS, KIND_ON_SHARED_KEY
from tokenpace.records import Failure, Fault


class FailureKind(NamedTuple):
    fault: Fault
    advice: str


KINDS = {
    "server_error": FailureKind("provider", "The server reported an internal error."),
    "overloaded": FailureKind(
        "provider", "The server reported that it is overloaded. Try again later."
    ),
    "timeout": FailureKind(
        "provider", "The reply did not end in time. For a slow server, raise the timeout."
    ),
    "connection": FailureKind(
        "provider",
        "The connection was refused or lost. Check the base URL and that the server is up.",
    ),
    "truncated": FailureKind("provider", "The stream stopped before its final event."),
    "empty": FailureKind("provider", "The reply contained no output."),
    "stream_error": FailureKind(
        "provider", "The server reported an error inside an HTTP 200 reply."
    ),
    "bad_response": FailureKind(
        "provider", "The reply was not a stream of this API. Check the base URL and the API."
    ),
    "too_large": FailureKind(
        "provider", "The reply kept growing, and was cut off at the byte limit."
    ),
    "auth": FailureKind(
        "account", "The key was refused. Check the variable or file that holds it."
    ),
    "quota": FailureKind(
        "account",
        "The account is out of credit or quota, or its plan is too small for the workload.",
    ),
    "rate_limit": FailureKind(
        "account", "The account hit a rate limit. Measure less often, or raise the limit."
    ),
    "bad_request": FailureKind(
        "ours", "The server refused the request. Check the base URL, model and workload size."
    ),
    "config": FailureKind(
        "ours", "The request could not be made. Fix the setting that the message names."
    ),
    "network": FailureKind(
        "ours", "This machine could not reach the host. Check its name and DNS."
    ),
    "tls": FailureKind(
        "ours", "The TLS handshake failed. For a private CA, give its certificates as the CA file."
    ),
    "proxy": FailureKind(
        "ours", "The proxy failed. Check its address and credentials, or list the host in NO_PROXY."
    ),
    "stalled": FailureKind(
        "ours", "This process was stalled until the timeout. Check this machine's load."
    ),
    "internal": FailureKind("ours", "tokenpace itself failed. Please report this message."),
    "no_visible_output": FailureKind(
        "ours",
        "The model spent the whole output cap on hidden reasoning. Raise the output tokens or "
        "lower the reasoning effort.",
    ),
}

_LINK = r"https?://\S+"  # Words in a link to the provider's docs say nothing about the cause.
_PATTERNS = ["|".join(mark.phrases).replace(" ", "[ _-]?") for mark in ERROR_MARKS]
# The browser test uses these to classify errors in the same way.
RULES = {
    "link": _LINK,
    "marks": [
        {"kind": mark.kind, "statuses": mark.statuses, "words": pattern}
        for mark, pattern in zip(ERROR_MARKS, _PATTERNS, strict=True)
    ],
    "byStatus": KIND_BY_STATUS,
    "onSharedKey": KIND_ON_SHARED_KEY,
    "labels": ERROR_LABELS,
}


class Diagnosis(NamedTuple):
    kind: str
    hint: str = ""


def failure(kind: str, message: str) -> Failure:
    return Failure(kind=kind, fault=KINDS[kind].fault, message=message)


def kind_of_error(status: int | None, text: str) -> str:
    return diagnose(status, text).kind


@lru_cache(256)  # Under load, many requests fail at once with the same words.
def diagnose(status: int | None, text: str) -> Diagnosis:
    """Classifies a provider's error by its words, or else by its HTTP status if it has one."""
    status = status or 200
    words = " ".join(re.sub(_LINK, "", text.lower()).split())
    for mark, pattern in zip(ERROR_MARKS, _PATTERNS, strict=True):
        if re.fullmatch(mark.statuses, str(status)) and re.search(pattern, words, re.ASCII):
            return Diagnosis(mark.kind, mark.hint)
    return Diagnosis(KIND_BY_STATUS.get(status, "server_error" if status >= 500 else "bad_request"))
