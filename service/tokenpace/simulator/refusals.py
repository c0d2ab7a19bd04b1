"""Errors in the form that one provider gives them, whose status alone would mislead."""

from typing import Any, NamedTuple


class FixedReply(NamedTuple):
    """A reply that is not a stream."""

    status: int
    body: dict[str, Any] | bytes
    headers: tuple[str, ...] = ()


def _error(message: str, **fields: object) -> dict[str, Any]:
    return {"error": {"message": message, **fields}}


_UPSTREAM = {"provider_name": "Simulated", "raw": "The model is temporarily rate-limited upstream."}

REFUSALS = {
    "queue-full": FixedReply(429, {"message": "Try again soon.", "code": "queue_exceeded"}),
    "high-demand": FixedReply(429, _error("The system is experiencing high demand.")),
    "exhausted": FixedReply(429, _error("Resource exhausted.", status="RESOURCE_EXHAUSTED")),
    "no-capacity": FixedReply(429, {"message": "Service tier capacity exceeded."}),
    "upstream-limited": FixedReply(
        429, _error("Provider returned error", code=429, metadata=_UPSTREAM)
    ),
    "over-plan": FixedReply(413, _error("Limit 6000, Requested 11000", code="rate_limit_exceeded")),
    "spend-limit": FixedReply(
        400, _error("You have reached your API usage limits.", type="invalid_request_error")
    ),
    "two-waits": FixedReply(
        429, _error("Rate limit exceeded."), ("retry-after-ms: 0", "retry-after: 1")
    ),
    "wrong-path": FixedReply(200, {"error": "Unexpected endpoint or method."}),
}
