"""An error's words decide whose fault it is, whatever its status and wherever it arrives."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.error_bodies import ERRORS, from_openrouter, said
from tests.support.streams import replay, sse, tokens
from tokenpace.failures import KINDS
from tokenpace.protocols.provider_errors import error_in, http_error


def refusal(status, document):
    return http_error(status, {}, json.dumps(document).encode())


@pytest.mark.parametrize(("status", "document", "kind"), ERRORS)
def test_the_kind_of_an_error(status, document, kind):
    assert refusal(status, document).kind == kind


@pytest.mark.parametrize(
    ("document", "kind"),
    [
        (said("Rate limit reached on tokens per min (TPM)"), "rate_limit"),
        (said("Your credit balance is too low"), "quota"),
        (said("Input validation error: `inputs` must have fewer tokens"), "bad_request"),
        (said("The request exceeds the available context size", code=500), "bad_request"),
        (said("We are experiencing high demand", code=429), "overloaded"),
        (from_openrouter("Slow down", code=429), "overloaded"),
        (said("The rate limiter crashed"), "stream_error"),
    ],
)
def test_words_decide_in_mid_stream_too(document, kind):
    assert replay([*tokens(3, 0.1, 0.3), (0.4, sse(document))])[0].error.kind == kind


@pytest.mark.parametrize("raw", ["No luck", json.dumps(said("No luck"))])
def test_openrouters_upstream_and_its_words_are_shown(raw):
    message = refusal(502, from_openrouter(raw)).message
    assert message == "HTTP 502: Provider returned error; Acme said: No luck"


@pytest.mark.parametrize(
    ("status", "body", "advice"),
    [
        (200, b'{"error": "Unexpected endpoint or method. (POST /chat/completions)"}', "/v1"),
        (404, b'{"detail": "Not Found"}', "/v1"),
        (404, b"<html><title>404 Not Found</title></html>", "/v1"),
        (413, b'{"error": {"code": "rate_limit_exceeded"}}', "smaller workload or a higher plan"),
        (403, b'{"message": "This request did not allow prompt caching."}', "no prompt cache"),
    ],
)
def test_the_message_gives_the_next_step(status, body, advice):
    error = replay([(0.1, body)], status=status)[0].error
    assert advice in error.message
    assert error.fault != "provider"


FIELDS = st.sampled_from(
    ["error", "message", "code", "status", "metadata", "raw", "provider_name", "is_byok", "detail"]
)
DOCUMENTS = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=20),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=4),
)


@given(DOCUMENTS, st.none() | st.integers(400, 599))
def test_any_document_becomes_a_known_kind_of_failure(document, status):
    error = error_in(document, status)
    assert error.fault == KINDS[error.kind].fault
