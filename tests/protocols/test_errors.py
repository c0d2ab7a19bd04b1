"""Failures are failures, with the right kind, in every shape that providers send."""

import gzip
import json
from datetime import UTC, datetime

import httpx
import pytest

from tests.conftest import KEY
from tests.support.streams import DONE, delta, ending, replay, sse, tokens, usage
from tokenpace.analysis.figures import Figures
from tokenpace.protocols.provider_errors import retry_after

BOOM = {"message": "boom"}


@pytest.mark.parametrize("before", [0, 3])
@pytest.mark.parametrize(
    ("api", "error"),
    [
        ("openai-chat", sse({"error": BOOM}) + DONE),
        ("openai-chat", sse({"error": "boom"}) + DONE),
        ("openai-chat", sse(BOOM, "error")),
        ("openai-chat", json.dumps({"error": BOOM}).encode() + b"\n\n" + DONE),
        ("openai-chat", b"event: error\ndata: boom\n\n"),
        ("openai-chat", b'error: {"message": "boom"}\n\n' + DONE),
        ("openai-chat", sse({"x_groq": {"error": "boom"}})),
        ("openai-chat", sse({"object": "error", **BOOM}) + DONE),
        (
            "openai-chat",
            delta("stop") + sse({"choices": [], "error": {"code": 500, **BOOM}}) + DONE,
        ),
        ("openai-chat", sse({"choices": [{"error": BOOM}]}) + DONE),
        ("openai-responses", sse({"type": "error", "code": "x", **BOOM})),
        ("openai-responses", sse({"type": "response.failed", "response": {"error": BOOM}})),
        ("anthropic", sse({"type": "error", "error": BOOM}, "error")),
        ("gemini", json.dumps({"error": BOOM}, indent=2).encode()),
        ("gemini", json.dumps([{"error": BOOM}], indent=2).encode()),
    ],
)
def test_an_error_inside_http_200(api, error, before):
    sample, figures = replay([*tokens(before, 0.1, 0.3), (0.4, error)], api=api)
    assert (sample.error.kind, sample.error.fault) == ("stream_error", "provider")
    assert "boom" in sample.error.message
    assert figures == Figures()


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (b"", "empty"),
        (DONE, "empty"),
        (b": ping\n\n", "empty"),
        (delta(role="assistant") + ending(usage(0), "stop"), "empty"),
        (delta(content="hi") * 5, "truncated"),
        (delta(content="hi") + b'data: {"choices": [{"del', "truncated"),
        (delta(content="hi") + b"data: {oops}\n\n" + ending(usage(2)), "bad_response"),
        (delta(content="hi") + delta("error") + DONE, "stream_error"),
        (delta(content="hi") + delta("abort") + DONE, "stream_error"),
        (b"<html><title>Sign in</title></html>", "bad_response"),
        (b'{"choices": [{"message": {"content": "not streamed"}}]}', "bad_response"),
        (b'{"error": {"message": "boom"}}', "stream_error"),
        (sse({"error": {"type": "overloaded_error"}}), "overloaded"),
        (sse({"error": {"code": "insufficient_quota"}}), "quota"),
        (sse({"error": {"code": 429, **BOOM}}), "rate_limit"),
        (sse({"error": BOOM, "status_code": 429}), "rate_limit"),
    ],
)
def test_kinds_of_bad_stream(body, kind):
    assert replay([(0.1, body)])[0].error.kind == kind


@pytest.mark.parametrize("last", [delta("stop"), DONE, b"data: [DONE]", delta("stop").rstrip()])
def test_either_a_finish_reason_or_an_end_marker_is_a_proper_ending(last):
    assert replay([(0.1, delta(content="hi") + last)])[0].error is None


@pytest.mark.parametrize(
    ("status", "body", "kind", "fault"),
    [
        (500, b"<title>Oops</title>", "server_error", "provider"),
        (500, b'{"error": "billing_service unreachable"}', "server_error", "provider"),
        (502, b"", "server_error", "provider"),
        (529, b"{}", "overloaded", "provider"),
        (429, b'{"error": "Model is overloaded"}', "overloaded", "provider"),
        (429, b'{"message": "slow down"}', "rate_limit", "account"),
        (429, b'{"error": {"code": "insufficient_quota"}}', "quota", "account"),
        (402, b"{}", "quota", "account"),
        (400, b'{"error": {"message": "Your credit balance is too low"}}', "quota", "account"),
        (401, b"no", "auth", "account"),
        (400, b'{"error": {"message": "API key not valid."}}', "auth", "account"),
        (404, b"{}", "bad_request", "ours"),
        (422, b'{"message": {"detail": [{"msg": "no"}]}}', "bad_request", "ours"),
        (301, b"", "bad_request", "ours"),
    ],
)
def test_whose_fault_a_status_is(status, body, kind, fault):
    error = replay([(0.1, body)], status=status)[0].error
    assert (error.kind, error.fault) == (kind, fault)
    assert error.message.startswith(f"HTTP {status}")


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "2"}, b"", 2),
        ({"retry-after": "0.25"}, b"", 0.25),
        ({"retry-after": "9", "retry-after-ms": "1500"}, b"", 9),
        ({"retry-after": "1", "retry-after-ms": "0"}, b"", 1),
        ({"retry-after": "1", "retry-after-ms": "1500"}, b"", 1.5),
        ({"retry-after": "soon", "retry-after-ms": "250"}, b"", 0.25),
        ({"retry-after": "Thu, 01 Jan 2026 00:00:30 GMT"}, b"", 30),
        ({"retry-after": "-4"}, b"", 0),
        ({"retry-after": "soon"}, b"", None),
        ({}, b'{"error": {"details": [{"retryDelay": "12.5s"}]}}', 12.5),
    ],
)
def test_retry_after(headers, body, seconds):
    assert retry_after(httpx.Headers(headers), body, datetime(2026, 1, 1, tzinfo=UTC)) == seconds


def test_a_key_or_control_code_in_any_text_of_the_provider_is_not_stored():
    said = f"bad key {KEY}, or {KEY[:12]}***{KEY[-9:]} \x1b[31m\ud800"
    event = {"model": said, "system_fingerprint": said, "provider": said, "usage": {KEY: 1}}
    event["choices"] = [{"finish_reason": said}]
    body = f"data: {json.dumps(event)}\n\ndata: {json.dumps({'error': said})}\n\n"
    sample, _ = replay([(0.1, body.encode())])
    assert sample.error.message == "bad key [redacted], or [redacted]***[redacted]  [31m"
    assert KEY[8:16] not in sample.model_dump_json()


def test_a_compressed_stream_is_read_and_a_bomb_is_cut_off():
    headers = {"content-encoding": "gzip"}
    good = gzip.compress(delta(content="hi") + DONE)
    assert replay([(0.1, good)], headers=headers)[0].answer.chars == 2
    bomb = gzip.compress(b"a" * 50_000_000)
    assert replay([(0.1, bomb)], headers=headers)[0].error.kind == "too_large"
