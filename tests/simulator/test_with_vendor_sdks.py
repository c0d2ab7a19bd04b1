"""Checks the simulator's streams with the vendors' own SDKs, independently of tokenpace's client.

The clients take seconds to import, so that is left to the one worker that runs these tests.
"""

from pkgutil import resolve_name

import httpx
import pytest

MESSAGES = [{"role": "user", "content": "Hello there"}]
MODEL = "visible-reasoning+reasoning_share=0.5"
THOUGHT, ANSWER = " this reply is", " made up by"


def chat(simulator, model):
    import openai

    client = openai.OpenAI(base_url=simulator.url, api_key="x", _strict_response_validation=True)
    options = {"stream": True, "stream_options": {"include_usage": True}, "max_tokens": 6}
    chunks = list(client.chat.completions.create(model=model, messages=MESSAGES, **options))
    deltas = [choice.delta for chunk in chunks for choice in chunk.choices]
    thought = "".join(getattr(delta, "reasoning", "") for delta in deltas)
    return thought, "".join(d.content or "" for d in deltas), chunks[-1].usage.completion_tokens


def completions(simulator, model):
    import openai

    client = openai.OpenAI(base_url=simulator.url, api_key="x")
    options = {"stream": True, "stream_options": {"include_usage": True}, "max_tokens": 6}
    chunks = list(client.completions.create(model=model, prompt="Hello", **options))
    texts = [choice.text for chunk in chunks for choice in chunk.choices]
    return "".join(texts[:3]), "".join(texts[3:]), chunks[-1].usage.completion_tokens


def responses(simulator, model):
    import openai

    client = openai.OpenAI(base_url=simulator.url, api_key="x", _strict_response_validation=True)
    events = list(
        client.responses.create(model=model, input="Hi", max_output_tokens=6, stream=True)
    )
    if error := events[-1].response.error:
        raise RuntimeError(error.message)
    texts = [
        "".join(event.delta for event in events if event.type == f"response.{kind}_text.delta")
        for kind in ("reasoning", "output")
    ]
    return *texts, events[-1].response.usage.output_tokens


def messages(simulator, model):
    import anthropic

    url = simulator.url.removesuffix("/v1")
    client = anthropic.Anthropic(base_url=url, api_key="x", _strict_response_validation=True)
    with client.messages.stream(model=model, messages=MESSAGES, max_tokens=6) as stream:
        message = stream.get_final_message()
    return message.content[0].thinking, message.content[1].text, message.usage.output_tokens


def gemini(simulator, model):
    from google import genai

    client = genai.Client(api_key="x", http_options={"base_url": simulator.url_for("gemini")})
    config = {"max_output_tokens": 6}
    chunks = list(client.models.generate_content_stream(model=model, contents="Hi", config=config))
    parts = [part for chunk in chunks for part in chunk.parts or []]
    texts = ["".join(p.text for p in parts if bool(p.thought) == kind) for kind in (True, False)]
    usage = chunks[-1].usage_metadata
    return *texts, usage.candidates_token_count + usage.thoughts_token_count


def bedrock(simulator, model):
    import boto3

    client = boto3.client("bedrock-runtime", endpoint_url=simulator.url_for("bedrock"))
    content = [{"role": "user", "content": [{"text": "Hello"}]}]
    reply = client.converse_stream(
        modelId=model, messages=content, inferenceConfig={"maxTokens": 6}
    )
    events = list(reply["stream"])
    deltas = [
        event["contentBlockDelta"]["delta"] for event in events if "contentBlockDelta" in event
    ]
    thought = "".join(delta.get("reasoningContent", {}).get("text", "") for delta in deltas)
    answer = "".join(delta.get("text", "") for delta in deltas)
    return thought, answer, events[-1]["metadata"]["usage"]["outputTokens"]


def ollama_chat(simulator, model):
    import ollama

    client = ollama.Client(simulator.url_for("ollama"))
    lines = list(client.chat(model, MESSAGES, stream=True, options={"num_predict": 6}))
    thought = "".join(line.message.thinking or "" for line in lines)
    return thought, "".join(line.message.content for line in lines), lines[-1].eval_count


CLIENTS = {
    chat: "openai:APIError",
    completions: "openai:APIError",
    responses: "builtins:RuntimeError",
    messages: "anthropic:APIError",
    gemini: "google.genai.errors:APIError",
    bedrock: "botocore.exceptions:EventStreamError",
    ollama_chat: "ollama:ResponseError",
}


@pytest.mark.parametrize("client", CLIENTS)
def test_the_sdk_reads_the_stream(simulator, client):
    assert client(simulator, MODEL) == (THOUGHT, ANSWER, 6)


@pytest.mark.parametrize("client", CLIENTS)
def test_the_sdk_sees_an_error_in_the_stream(simulator, client):
    with pytest.raises(resolve_name(CLIENTS[client]), match="simulated failure"):
        client(simulator, "stream-error")


@pytest.mark.parametrize("body", [b"", b"[]", b'{"model": 3}', b'{"model": "tps=-1"}'])
def test_a_bad_request_is_refused(simulator, body):
    assert httpx.post(f"{simulator.url}/chat/completions", content=body).status_code == 400
