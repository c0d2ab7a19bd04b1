"""The kinds of failure, whose fault each is, and what to do about it."""

from typing import NamedTuple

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
    "quota": FailureKind("account", "The account is out of credit or quota."),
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
    "proxy": FailureKind("ours", "The proxy could not be used. Check its address and credentials."),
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

_QUOTA_WORDS = ("insufficient_quota", "insufficient balance", "credit balance", "billing_")
_KEY_WORDS = ("api key not valid", "api_key_invalid", "invalid_api_key", "incorrect api key")
# llama.cpp and Ollama return HTTP 500 when a model does not accept images.
_NO_IMAGES_WORDS = ("image input is not supported", "required for image input")
_KIND_BY_STATUS = {
    401: "auth",
    402: "quota",
    403: "auth",
    407: "proxy",
    408: "timeout",
    424: "server_error",  # Bedrock sends this when the model failed.
    429: "rate_limit",
    498: "overloaded",  # Groq sends this when it has no capacity.
    503: "overloaded",
    529: "overloaded",
}
_KIND_BY_WORD = {
    "rate_limit": "rate_limit",
    "throttling": "rate_limit",
    "overloaded": "overloaded",
    "serviceunavailable": "overloaded",
    "authentication_error": "auth",
    "context_length_exceeded": "bad_request",
    "validationexception": "bad_request",
}
# The browser test uses these to classify errors in the same way.
RULES = {
    "quotaWords": _QUOTA_WORDS,
    "keyWords": _KEY_WORDS,
    "byStatus": _KIND_BY_STATUS,
    "byWord": list(_KIND_BY_WORD.items()),
}


def failure(kind: str, message: str) -> Failure:
    return Failure(kind=kind, fault=KINDS[kind].fault, message=message)


def kind_of_error(status: int | None, text: str) -> str:
    """Classifies a provider's error by its HTTP status, if there is one, and by its message."""
    words = text.lower()
    if (status or 0) < 500 and any(word in words for word in _QUOTA_WORDS):
        return "quota"
    if status in (None, 400) and any(word in words for word in _KEY_WORDS):
        return "auth"
    if any(word in words for word in _NO_IMAGES_WORDS):
        return "bad_request"
    # TGI and Bedrock also return 429 when the server itself is out of capacity.
    if status == 429 and ("overloaded" in words or "modelnotready" in words):
        return "overloaded"
    if status is None:
        return next((kind for word, kind in _KIND_BY_WORD.items() if word in words), "stream_error")
    return _KIND_BY_STATUS.get(status, "server_error" if status >= 500 else "bad_request")
