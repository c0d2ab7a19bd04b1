"""Each provider's fields for one reply: 50 ms of queue, 100 of prefill, and 100 tok/s."""

import json

import pytest
from pytest import approx

from tests.support.streams import DONE, delta, ending, replay, sse, tokens, usage
from tokenpace.analysis.server_timings import acceptance, server_timing

PARTS = {"queue_time": 0.05, "prompt_time": 0.1, "completion_time": 0.99}
AZURE = {"engine_ttft_ms": 60, "engine_ttlt_ms": 1050, "service_ttft_ms": 150}
AZURE |= {"service_ttlt_ms": 1140}
NIM = {"time_to_first_token_in_ms": 150, "token_to_token_time_in_ms": 10}
FIREWORKS = {"server-time-to-first-token": "0.15", "server-processing-time": "1.14"}
VLLM = {"time_to_first_token_ms": 100, "generation_time_ms": 990, "queue_time_ms": 50}


@pytest.mark.parametrize(
    ("source", "queue", "counts", "beside"),
    [
        ("sambanova", "unknown", usage(100, time_to_first_token=0.15, total_latency=1.14), {}),
        ("groq", "included", usage(100, **PARTS, total_time=1.09), {}),
        ("groq", "included", None, {"x_groq": {"usage": usage(100, **PARTS, total_time=1.09)}}),
        ("cerebras", "included", usage(100), {"time_info": PARTS | {"total_time": 1.14}}),
        ("fireworks", "unknown", usage(100), {"perf_metrics": FIREWORKS}),
        ("azure", "unknown", usage(100), {"latency_checkpoint": AZURE}),
        ("azure", "unknown", usage(100, latency_checkpoint=AZURE), {}),
        ("vllm", "included", usage(100), {"metrics": VLLM | {"tokens_per_second": 91.7}}),
        ("nim", "unknown", usage(100), {"stats": {"response_tokens": NIM}}),
        (
            *("dynamo", "unknown", usage(100)),
            {"nvext": {"timing": {"ttft_ms": 150, "total_time_ms": 1140}}},
        ),
        (
            *("llama.cpp", "excluded", None),
            {"timings": {"prompt_ms": 150, "predicted_ms": 990, "predicted_n": 100}},
        ),
    ],
)
def test_each_source_in_the_right_units(source, queue, counts, beside):
    _, figures = replay([*tokens(100, 0.2, 1.19), (1.2, ending(counts, **beside))])
    server = figures.server
    assert (server.ttft_ms, server.output_tps, server.e2e_ms) == approx((150, 100, 1140))
    assert (figures.timing.source, figures.timing.queue, figures.flags) == (source, queue, ())


def test_ollama_counts_in_nanoseconds():
    line = json.dumps({"message": {"content": " word"}, "done": False}).encode() + b"\n"
    last = {"done": True, "eval_count": 100, "prompt_eval_count": 1000, "load_duration": 5e7}
    last |= {"prompt_eval_duration": 1e8, "eval_duration": 9.9e8, "total_duration": 1.14e9}
    reads = [(0.2 + i / 100, line) for i in range(100)]
    figures = replay([*reads, (1.2, json.dumps(last).encode())], api="ollama")[1]
    server = figures.server
    assert figures.timing.queue == "excluded"
    assert (server.ttft_ms, server.output_tps, server.e2e_ms) == approx((150, 100, 1140))


def test_bedrock_gives_latency_alone():
    timing = server_timing({"metrics.latencyMs": 1140})
    assert (timing.source, timing.ttft_ms, timing.e2e_ms) == ("bedrock", None, 1140)


def test_sambanovas_speed_does_not_come_from_a_short_total_latency():
    counts = usage(100, time_to_first_token=0.15, total_latency=0.9, start_time=10, end_time=11.14)
    _, figures = replay([*tokens(100, 0.2, 1.19), (1.2, ending(counts))])
    assert figures.server.output_tps == approx(100)


@pytest.mark.parametrize("junk", [None, "soon", True, [1], {"a": 1}, "NaN", 10**400, 0])
def test_junk_timings_are_unknown(junk):
    last = sse({"choices": [], "usage": usage(100, time_to_first_token=junk)})
    sample, figures = replay([*tokens(100, 0.2, 1.19), (1.2, delta("stop") + last + DONE)])
    assert (sample.error, figures.server.ttft_ms, figures.flags) == (None, None, ())


def test_acceptance_keeps_a_share_apart_from_tokens_a_step():
    assert acceptance({"timings.draft_n": 80, "timings.draft_n_accepted": 60}) == (0.75, None)
    assert acceptance({"usage.acceptance_rate": 9.5}) == (None, 9.5)
    assert acceptance({"usage.acceptance_rate": 0.6}) == (0.6, None)
    assert acceptance({}) == (None, None)
