"""Requests say what each provider needs, and a run reacts to each provider's refusals."""

import json

import pytest

from tests.support.error_bodies import said
from tests.support.servers import measure, serving
from tokenpace.config.providers import Provider, Target
from tokenpace.errors import UsageError
from tokenpace.measure.http.endpoint import Endpoint
from tokenpace.measure.load import request_loop
from tokenpace.protocols.base import Call

BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
CACHE_CONTROL = {"cache_control": {"type": "ephemeral"}}


def body_for(model="m", shared_chars=0, **provider):
    endpoint = Endpoint(Provider(**provider), Target(provider="p", model=model))
    call = Call(model, "shared own", 10, 40, shared_chars=shared_chars)
    return json.loads(endpoint.request(call, {}).content)


@pytest.mark.parametrize(
    ("provider", "model", "marker"),
    [
        ({"preset": "openai"}, "gpt-5.6", BREAKPOINT),
        ({"preset": "openai"}, "gpt-5.10-mini", BREAKPOINT),
        ({"base_url": "https://api.openai.com/v1"}, "gpt-6", BREAKPOINT),
        ({"preset": "openai"}, "gpt-5.5", None),
        ({"preset": "openai"}, "gpt-35-turbo", None),
        ({"preset": "openrouter"}, "anthropic/claude-haiku-4.5", CACHE_CONTROL),
        ({"preset": "openrouter"}, "openai/gpt-oss-120b", None),
        ({"preset": "vllm"}, "claude-distilled", None),
    ],
)
def test_a_shared_prefix_is_marked_where_it_must_be(provider, model, marker):
    parts = [{"type": "text", "text": "shared ", **(marker or {})}, {"type": "text", "text": "own"}]
    content = body_for(model, 7, **provider)["messages"][0]["content"]
    assert content == (parts if marker else "shared own")
    assert body_for(model, **provider)["messages"][0]["content"] == "shared own"


def test_the_responses_api_gets_the_marker_too():
    body = body_for("gpt-5.6", 7, preset="openai", api="openai-responses")
    assert body["input"][0]["content"][0] == {"type": "input_text", "text": "shared ", **BREAKPOINT}


def test_cerebras_completions_takes_only_min_tokens():
    body = body_for(preset="cerebras", api="openai-completions", ignore_eos=True)
    assert {name: body[name] for name in body if name.startswith("min")} == {"min_tokens": 40}


@pytest.mark.parametrize(
    ("provider", "cap", "cause"),
    [
        ({"api": "openai-responses"}, 15, "under 16 tokens"),
        ({"api": "anthropic", "body": {"thinking": {"budget_tokens": 1024}}}, 1024, "is 1,024"),
    ],
)
def test_a_cap_that_would_be_refused_is_named_before_sending(provider, cap, cause):
    with serving(lambda request: request.reply(500)) as server:
        with pytest.raises(UsageError, match=cause):
            measure(server.url, provider=provider, output_tokens=cap)
        assert server.seen == []
        measure(server.url, provider=provider, output_tokens=cap + 1, warmup=0, requests=1)
    assert len(server.seen) == 1


@pytest.mark.parametrize(("preset", "cap"), [(None, 16), ("llama.cpp", 3)])
def test_a_rows_cap_is_raised_to_the_least_that_is_accepted(tmp_path, preset, cap):
    (dataset := tmp_path / "rows.jsonl").write_text('{"prompt": "Hello", "max_tokens": 3}\n')
    provider = {"api": "openai-responses", "preset": preset}
    with serving(lambda request: request.reply(500)) as server:
        run = measure(
            server.url, provider=provider, dataset=dataset, input_tokens=None, warmup=0, requests=1
        )
    assert (server.seen[0].body["max_output_tokens"], run.samples[0].asked.output) == (cap, cap)


@pytest.mark.parametrize(
    ("error", "headers"),
    [
        (said("Try again", code="queue_exceeded"), {}),
        (said("Slow down"), {"retry_after": "0.1", "retry_after_ms": "0"}),
    ],
)
def test_a_429_is_followed_by_a_pause(monkeypatch, error, headers):
    monkeypatch.setattr(request_loop, "DEFAULT_RETRY_AFTER_S", 0.1)
    with serving(lambda request: request.reply(429, error, **headers)) as server:
        measure(server.url, warmup=0)
    assert server.seen[1].arrived - server.seen[0].arrived > 0.09


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, said("You have reached your specified API usage limits.")),
        (413, said("Limit 6000, Requested 11000", code="rate_limit_exceeded")),
    ],
)
def test_a_limit_that_waiting_cannot_lift_ends_the_run(status, error):
    with serving(lambda request: request.reply(status, error)) as server:
        run = measure(server.url, warmup=0, requests=10)
    assert [sample.error.fault for sample in run.samples] == ["account"] * 3
