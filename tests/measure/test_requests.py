"""What goes on the wire, and what of it is kept."""

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.conftest import KEY
from tests.support.servers import measure, serving
from tokenpace.analysis.summary import summarise
from tokenpace.config.presets import PRESETS
from tokenpace.config.providers import Provider, Target
from tokenpace.errors import UsageError
from tokenpace.measure.http.credentials import Credentials as EndpointCredentials
from tokenpace.measure.http.endpoint import Endpoint
from tokenpace.protocols import PROTOCOLS
from tokenpace.protocols.base import Protocol
from tokenpace.protocols.framing import JsonLines


def first_request(path="/v1", model="m", target=None, **provider):
    with serving() as server:
        run = measure(server.origin + path, model, provider, target, requests=1, warmup=0)
    return server.seen[0], run


def test_the_default_request_has_only_standard_fields():
    request, _ = first_request(api_key_env="TEST_KEY")
    assert set(request.body) == {"model", "messages", "stream", "max_tokens", "stream_options"}
    assert (request.path, request.body["max_tokens"]) == ("/v1/chat/completions", 40)
    assert request.headers["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("preset", "url"),
    [
        ("openai", "https://api.openai.com/v1/chat/completions"),
        ("groq", "https://api.groq.com/openai/v1/chat/completions"),
        ("deepseek", "https://api.deepseek.com/chat/completions"),
        ("anthropic", "https://api.anthropic.com/v1/messages"),
        ("ollama", "http://127.0.0.1:11434/api/chat"),
        ("bedrock", "https://bedrock-runtime.us-east-1.amazonaws.com/model/a%3A0/converse-stream"),
        (
            "gemini",
            "https://generativelanguage.googleapis.com/v1beta/models/a%3A0"
            ":streamGenerateContent?alt=sse",
        ),
    ],
)
def test_a_preset_is_a_whole_provider(preset, url):
    assert str(Endpoint(Provider(preset=preset), Target(provider="p", model="a:0")).url) == url


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_measures_and_sends_its_key(simulator, preset, monkeypatch):
    for variable in PRESETS[preset].key_envs:
        monkeypatch.setenv(variable, KEY)
    url = simulator.url_for(PRESETS[preset].api)
    run = measure(url, provider={"preset": preset}, requests=1, warmup=0, output_tokens=2)
    assert summarise(run)["requests"] == {"ok": 1, "failed": 0}
    request, _ = first_request(preset=preset)
    assert (KEY in str(request.headers)) == bool(PRESETS[preset].key_envs)


def test_a_presets_missing_key_is_named():
    with pytest.raises(UsageError, match="GROQ_API_KEY"):
        EndpointCredentials(Endpoint(Provider(preset="groq"), Target(provider="p", model="m")))


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("", "/openai/v1/chat/completions"),
        ("/openai/v1/", "/openai/v1/chat/completions"),
        (
            "/openai/deployments/{model}?api-version=2026-01-01",
            "/openai/deployments/m/chat/completions?api-version=2026-01-01",
        ),
        (
            "/openai/deployments/d/chat/completions?api-version=1",
            "/openai/deployments/d/chat/completions?api-version=1",
        ),
    ],
)
def test_azures_forms(given, path):
    request, _ = first_request(given, preset="azure", api_key_env="TEST_KEY")
    assert (request.path, request.headers["api-key"]) == (path, KEY)
    assert "authorization" not in request.headers


def test_bedrock_is_signed_with_aws_credentials():
    request, run = first_request("", "vendor.model-v1:0", api="bedrock", region="eu-west-1")
    signed = {name: request.headers[name] for name in ("content-type", "host", "x-amz-date")}
    received = AWSRequest("POST", f"http://{signed['host']}{request.path}", signed, request.raw)
    received.context["timestamp"] = signed["x-amz-date"]
    auth = SigV4Auth(Credentials("testkey", "testsecret"), "bedrock", "eu-west-1")
    text = auth.string_to_sign(received, auth.canonical_request(received))
    assert request.headers["authorization"].endswith(auth.signature(text, received))
    assert "testkey" not in run.model_dump_json()


def test_extras_are_sent_and_are_part_of_the_method_unless_secret():
    provider = {"headers": {"X-Tier": "fast", "X-Org": "org-hidden"}, "secret": ["X-Org"]}
    provider |= {"body": {"provider": {"allow_fallbacks": False}}}
    provider |= {"headers_env": {"X-Gateway": "TEST_KEY"}}
    target = {"body": {"provider": {"only": ["a"]}, "user": "who-hidden"}, "secret": ["user"]}
    request, run = first_request("/v1?key=query-hidden", target=target, **provider)
    assert (request.headers["x-org"], request.headers["x-gateway"]) == ("org-hidden", KEY)
    assert (request.body["user"], request.path[-12:]) == ("who-hidden", "query-hidden")
    assert run.method.headers == {"x-tier": "fast"}
    assert run.method.body == {"provider": request.body["provider"]}
    assert request.body["provider"] == {"allow_fallbacks": False, "only": ["a"]}
    assert "hidden" not in run.model_dump_json()
    assert KEY not in run.model_dump_json()
    assert run.method.hash != first_request()[1].method.hash


def test_extra_options_keep_ollamas_cap_and_context():
    request, _ = first_request("", api="ollama", body={"options": {"seed": 1}})
    assert request.body["options"] == {"num_predict": 40, "num_ctx": 4096, "seed": 1}


def test_ignore_eos_is_opt_in_and_spelt_as_the_provider_wants():
    assert first_request(ignore_eos=True)[0].body["ignore_eos"] is True
    request, run = first_request(preset="cerebras", ignore_eos=True)
    assert (request.body["min_completion_tokens"], run.method.ignore_eos) == (40, True)


def test_a_key_file_as_an_editor_saves_it(tmp_path):
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbf" + KEY.encode() + b"\r\n")
    assert first_request(api_key_file=tmp_path / "key")[0].headers["authorization"][7:] == KEY


def test_a_key_cannot_add_a_header(monkeypatch):
    monkeypatch.setenv("TEST_KEY", "abc\r\nx-evil: 1")
    with pytest.raises(UsageError, match="one line"):
        first_request(api_key_env="TEST_KEY")


@pytest.mark.parametrize("warmup", [0, 1])
@pytest.mark.parametrize(
    ("start", "refused", "status"),
    [("max_tokens", "max_tokens", 400), ("max_completion_tokens", "max_completion_tokens", 422)],
)
def test_refused_fields_are_adapted_and_recorded(start, refused, status, warmup):
    def strict(request):
        for field in (refused, "stream_options"):
            if field in request.body:
                detail = [{"type": "extra_forbidden", "loc": ["body", field]}]
                return request.reply(status, {"message": {"detail": detail}})
        return request.stream()

    with serving(strict) as server:
        run = measure(server.url, provider={"cap_field": start}, warmup=warmup)
    assert summarise(run)["requests"] == {"ok": 2, "failed": 0}
    assert len(run.setup.adaptations) == 2
    assert run.setup.cap_field in set(server.seen[-1].body) - {refused}
    assert run.setup.stream_options is False
    assert len(server.seen) == 4 + warmup
    assert run.method.hash == first_request()[1].method.hash


def test_a_cap_that_is_too_large_is_shown_and_not_adapted():
    with serving(
        lambda request: request.reply(400, {"error": "max_tokens is too large"})
    ) as server:
        run = measure(server.url)
    assert run.setup.adaptations == []
    assert run.measured[0].error.message == "HTTP 400: max_tokens is too large"


def test_a_new_protocol_needs_only_its_definition_and_a_table_row(monkeypatch):
    def read(name, event, reply):
        reply.answer(event.get("word"))
        reply.count(input=event.get("read"), output=event.get("wrote"))
        reply.ended = "wrote" in event

    def body(call):
        return {"ask": call.prompt, "limit": call.output_tokens}

    protocol = Protocol(path="/say", body=body, read=read, framing=JsonLines, key_header="x-key")
    monkeypatch.setitem(PROTOCOLS, "words", protocol)
    stream = b'{"word": " hi"}\n' * 40 + b'{"read": 500, "wrote": 40}\n'
    with serving(lambda request: request.reply(200, stream)) as server:
        run = measure(server.url, provider={"api": "words", "api_key_env": "TEST_KEY"})
    last = server.seen[-1]
    assert (last.path, last.body["limit"], last.headers["x-key"]) == ("/v1/say", 40, KEY)
    assert (run.status, run.method.api) == ("complete", "words")
    assert [(s.error, s.usage.output, s.answer.events) for s in run.measured] == [
        (None, 40, 40)
    ] * 2
