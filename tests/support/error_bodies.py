"""Errors whose status alone would mislead, each with its status and its right kind."""

import json


def said(message, **labels):
    return {"error": {"message": message, **labels}}


def from_openrouter(raw, code=None, **more):
    metadata = {"provider_name": "Acme", "raw": raw, **more}
    return said("Provider returned error", code=code, metadata=metadata)


ERRORS = [
    # The provider is full.
    (429, {"message": "Try again soon.", "code": "queue_exceeded"}, "overloaded"),
    (429, said("The system is experiencing high demand. Your request is too big."), "overloaded"),
    (429, [said("Resource exhausted. Try later.", status="RESOURCE_EXHAUSTED")], "overloaded"),
    (429, {"message": "Service tier capacity exceeded for this model."}, "overloaded"),
    (429, said("All GPUs are busy"), "overloaded"),
    (429, said("We do not have enough capacity to serve your request"), "overloaded"),
    (429, said("Capacity limit reached for this model."), "overloaded"),
    (429, said("We're currently processing too many requests."), "overloaded"),
    (503, said("Overloaded: exceeded the limit of 1000 requests per second"), "overloaded"),
    (400, said("The model is temporarily unavailable"), "overloaded"),
    (401, said("Authentication service unavailable"), "overloaded"),
    (404, said("no healthy upstream"), "overloaded"),
    (400, said("Something went wrong on our end"), "server_error"),
    # The account is at its limit.
    (429, {"message": "Too many requests sent.", "code": "request_quota_exceeded"}, "rate_limit"),
    (429, said("You exceeded your current quota.", status="RESOURCE_EXHAUSTED"), "rate_limit"),
    (429, said("You have reached your rate limit, which is lower in high demand"), "rate_limit"),
    (429, said("Slow down. See https://docs.example/overloaded"), "rate_limit"),
    (503, said("Your account has exceeded its rate limit"), "rate_limit"),
    (429, said("Concurrency limit exceeded for your key at peak load"), "rate_limit"),
    (503, said("Limit of 60 requests per minute"), "rate_limit"),
    (403, said("Rate limit exceeded"), "rate_limit"),
    (413, said("Limit 6000, Requested 11000", code="rate_limit_exceeded"), "quota"),
    (429, said("Request too large for m on tokens per min (TPM): Limit 6000"), "quota"),
    (400, said("You have reached your API usage limits.", type="invalid_request_error"), "quota"),
    (400, said("Your workspace has reached its monthly usage limit"), "quota"),
    (400, said("Your trial has expired."), "quota"),
    (503, said("Billing is not enabled for this project"), "quota"),
    (500, said("Insufficient credits"), "quota"),
    (500, said("Invalid API key"), "auth"),
    (400, said("This organization has been disabled."), "auth"),
    # The request is wrong.
    (413, said("Request Entity Too Large"), "bad_request"),
    (500, said("tools param requires --jinja flag", type="server_error"), "bad_request"),
    (500, said("Cannot use both json_schema and grammar", type="server_error"), "bad_request"),
    (500, said("This model's maximum context length is 4096 tokens"), "bad_request"),
    (500, said("Failed to parse request body"), "bad_request"),
    (500, said("temperature must be between 0 and 2"), "bad_request"),
    (403, {"message": "Your request did not allow prompt caching."}, "bad_request"),
    (422, {"detail": [{"loc": ["body"], "input": "The server is busy"}]}, "bad_request"),
    # A failing server uses some of the same words about itself.
    (500, said("disk quota exceeded"), "server_error"),
    (500, said("Failed to validate API key: database timeout"), "server_error"),
    (502, said("upstream returned: invalid api key"), "server_error"),
    (503, said("Too many requests"), "overloaded"),
    # A gateway's key at its upstream is not the user's, unless the user brought it.
    (429, from_openrouter("m is temporarily rate-limited upstream."), "overloaded"),
    (429, from_openrouter(json.dumps(said("Rate limit reached per minute"))), "overloaded"),
    (429, from_openrouter("m is temporarily rate-limited upstream.", is_byok=True), "rate_limit"),
    (401, from_openrouter("Invalid API key", is_byok=False), "server_error"),
    (502, from_openrouter(json.dumps(said("prompt is too long"))), "bad_request"),
    (429, said("Rate limit exceeded: free-models-per-day"), "rate_limit"),
]
