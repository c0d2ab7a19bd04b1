"""The kinds of failure, whose fault each is, and what to do about it."""

from typing import NamedTuple

from tokenpace.records import Failure, Fault


class Kind(NamedTuple):
    fault: Fault
    advice: str


KINDS = {
    "server_error": Kind("provider", "The server answered with an error of its own."),
    "overloaded": Kind("provider", "The server said that it is overloaded. Try again later."),
    "timeout": Kind(
        "provider", "The reply did not end in time. For a slow server, raise the timeout."
    ),
    "connection": Kind(
        "provider",
        "The connection was refused or lost. Check the base URL and that the server is up.",
    ),
    "truncated": Kind("provider", "The stream stopped before its proper ending."),
    "empty": Kind("provider", "The reply held no output."),
    "stream_error": Kind("provider", "The server reported an error inside an HTTP 200 reply."),
    "bad_response": Kind(
        "provider", "The reply was not a stream of this API. Check the base URL and the API."
    ),
    "too_large": Kind("provider", "The reply kept growing, and was cut off at the byte limit."),
    "auth": Kind("account", "The key was refused. Check the variable or file that holds it."),
    "quota": Kind("account", "The account is out of credit or quota."),
    "rate_limit": Kind("account", "The account hit a rate limit. Measure less, or raise it."),
    "bad_request": Kind(
        "ours", "The server refused the request. Check the base URL, model and workload size."
    ),
    "config": Kind("ours", "The request could not be made. Mend the setting that is named."),
    "network": Kind("ours", "This machine could not reach the host. Check its name and DNS."),
    "tls": Kind(
        "ours", "The TLS handshake failed. For a private CA, set ca_file or pass --ca-file."
    ),
    "proxy": Kind("ours", "The proxy could not be used. Check its address and credentials."),
    "stalled": Kind("ours", "This process stood still until the timeout. Check the machine."),
    "internal": Kind("ours", "tokenpace itself failed. Please report this message."),
    "no_visible_output": Kind(
        "ours",
        "The model spent the whole output cap on hidden reasoning. Raise the output tokens or "
        "lower the reasoning effort.",
    ),
}

_QUOTA_WORDS = ("insufficient_quota", "insufficient balance", "credit balance", "billing_")
_KEY_WORDS = ("api key not valid", "api_key_invalid", "invalid_api_key", "incorrect api key")
# llama.cpp and Ollama answer 500 when a model takes no images.
_MISFIT_WORDS = ("image input is not supported", "required for image input")
_KIND_BY_STATUS = {
    401: "auth",
    402: "quota",
    403: "auth",
    407: "proxy",
    408: "timeout",
    424: "server_error",  # Bedrock: the model itself failed
    429: "rate_limit",
    498: "overloaded",  # Groq: no capacity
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
# For the browser test, which classes errors in the same way.
RULES = {
    "quotaWords": _QUOTA_WORDS,
    "keyWords": _KEY_WORDS,
    "byStatus": _KIND_BY_STATUS,
    "byWord": list(_KIND_BY_WORD.items()),
}


def failure(kind: str, message: str) -> Failure:
    return Failure(kind=kind, fault=KINDS[kind].fault, message=message)


def kind_of_error(status: int | None, text: str) -> str:
    """Classes a provider's error by its status, if it has one, and its own words."""
    words = text.lower()
    if (status or 0) < 500 and any(word in words for word in _QUOTA_WORDS):
        return "quota"
    if status in (None, 400) and any(word in words for word in _KEY_WORDS):
        return "auth"
    if any(word in words for word in _MISFIT_WORDS):
        return "bad_request"
    # TGI and Bedrock answer 429 when they are the ones out of capacity.
    if status == 429 and ("overloaded" in words or "modelnotready" in words):
        return "overloaded"
    if status is None:
        return next((kind for word, kind in _KIND_BY_WORD.items() if word in words), "stream_error")
    return _KIND_BY_STATUS.get(status, "server_error" if status >= 500 else "bad_request")
