"""What must hold for any bytes, however they are split."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.streams import delta, ending, replay, sse, usage
from tokenpace.protocols import PROTOCOLS
from tokenpace.protocols.decoder import Decoder
from tokenpace.records import Sample
from tokenpace.simulator.dialect import Timings
from tokenpace.simulator.openai_dialects import Chat, Completions, Responses
from tokenpace.simulator.other_dialects import Anthropic, Bedrock, Gemini, Ollama
from tokenpace.simulator.reply_plan import Counts, Step

DIALECTS = {d.api: d for d in (Chat, Completions, Responses, Anthropic, Gemini, Bedrock, Ollama)}
AWKWARD = "漢\u2028\u2029\x85\r\n😀 data: x"


def stream(api, texts, fail=False):
    dialect = DIALECTS[api]("m", {"stream_options": {"include_usage": True}})
    counts = Counts(1000, 0, len(texts), None, capped=True)
    body = dialect.opening(counts)
    body += b"".join(dialect.token(Step(0, "answer", text, 1, 1), None) for text in texts)
    end = dialect.finish(counts) + dialect.ending(counts, True, Timings(0.1, 0.2))
    return body + (dialect.stream_error() if fail else end)


def decode(api, body, cuts=()):
    decoder = Decoder(PROTOCOLS[api])
    for start, end in pairwise([0, *sorted(cuts), len(body)]):
        decoder.feed(0, body[start:end])
    return decoder.close()


def test_the_simulator_speaks_every_protocol():
    assert set(DIALECTS) == set(PROTOCOLS)


@pytest.mark.parametrize("api", PROTOCOLS)
@given(texts=st.lists(st.text(min_size=1), max_size=4), fail=st.booleans(), data=st.data())
def test_any_split_gives_the_same_reply(api, texts, fail, data):
    body = stream(api, [AWKWARD, *texts], fail)
    whole = decode(api, body)
    assert [piece.text for piece in whole.pieces] == [AWKWARD, *texts]
    assert bool(whole.error) == fail
    assert decode(api, body, data.draw(st.lists(st.integers(0, len(body))))) == whole
    assert decode(api, body, range(len(body))) == whole


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("prefix", [b"data: ", b"data:", b"id: 7\nretry: 1\n: note\ndata:"])
def test_every_spelling_of_server_sent_events(newline, prefix):
    plain = delta(content=AWKWARD) + ending(usage(1))
    lines = [line.replace(b"data: ", prefix, 1) for line in plain.split(b"\n")]
    spelt = b"\xef\xbb\xbf" + b"\n".join(lines).replace(b"\n", newline)
    for cuts in ((), range(len(spelt))):
        assert decode("openai-chat", spelt, cuts) == decode("openai-chat", plain)


@pytest.mark.parametrize("api", sorted(set(PROTOCOLS) - {"bedrock", "ollama"}))
@given(texts=st.lists(st.text(min_size=1), max_size=4), data=st.data())
def test_blank_lines_between_events_may_be_missing(api, texts, data):
    body = stream(api, [AWKWARD, "}", *texts])
    bare = body.replace(b"\r\n\r\n", b"\r\n").replace(b"\n\n", b"\n")
    cuts = data.draw(st.lists(st.integers(0, len(bare))))
    assert decode(api, bare, cuts) == decode(api, body)


def test_an_event_may_span_data_lines():
    body = b'data: {"choices":\ndata: [{"delta": {"content": "hi"}}]}\n\ndata: [DONE]\n\n'
    assert decode("openai-chat", body).pieces[0].text == "hi"


@pytest.mark.parametrize("api", PROTOCOLS)
def test_a_stream_cut_before_its_last_token_is_never_a_success(api):
    body = stream(api, ["one", "two", "LAST"])
    for end in range(body.index(b"LAST") + 4):
        assert decode(api, body[:end]).error.fault == "provider"


FRAGMENTS = [b"data:", b"event: error", b"\n", b"\n\n", b"\r", b"{", b"}", b"[DONE]", b'"error"']


@pytest.mark.parametrize("api", PROTOCOLS)
@given(
    reads=st.lists(st.binary() | st.sampled_from([*FRAGMENTS, b"[" * 5000])),
    status=st.sampled_from([200, 200, 429]),
)
def test_arbitrary_bytes_give_a_failed_sample(api, reads, status):
    sample, _ = replay([(0.1, data) for data in reads], api=api, status=status)
    assert sample.error.kind != "internal"


JUNK = [None, True, -1, 0, 1e308, 10**400, float("nan"), "", "x", "\ud800", [], [None], {}, [{}]]


def mutations(value):
    """The document with each of its parts in turn replaced by junk."""
    yield from JUNK
    if isinstance(value, dict):
        for key in value:
            yield from (value | {key: changed} for changed in mutations(value[key]))
    elif isinstance(value, list) and value:
        yield from ([changed] for changed in mutations(value[0]))


@pytest.mark.parametrize("api", sorted(set(PROTOCOLS) - {"bedrock"}))
def test_junk_in_any_field_gives_a_sample_that_can_be_stored(api):
    lines = stream(api, ["one", "two"]).splitlines(keepends=True)
    for number, line in enumerate(lines):
        head, brace, rest = line.partition(b"{")
        for changed in mutations(json.loads(brace + rest)) if brace else ():
            mutated = [*lines[:number], head + json.dumps(changed).encode() + b"\n"]
            reads = [(0.1 * i, data) for i, data in enumerate(mutated + lines[number + 1 :], 1)]
            sample, figures = replay(reads, api=api, asked=2)
            assert not sample.error or sample.error.kind != "internal", changed
            assert Sample.model_validate_json(sample.model_dump_json()) == sample
            speeds = (figures.client.output_tps, figures.server.output_tps)
            assert all(speed is None or 0 < speed < 1e7 for speed in speeds), changed


def test_anthropic_adds_cached_tokens_and_ignores_its_placeholder():
    start = {"input_tokens": 100, "cache_read_input_tokens": 800, "output_tokens": 1}
    start["cache_creation_input_tokens"] = 100
    body = sse({"type": "message_start", "message": {"usage": start}})
    assert decode("anthropic", body).counts == {"input": 1000, "cached": 800}
    body += sse({"type": "message_delta", "usage": {"input_tokens": 100, "output_tokens": 9}})
    assert decode("anthropic", body).counts == {"input": 1000, "cached": 800, "output": 9}
