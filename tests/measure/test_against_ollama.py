"""A real server: Ollama, with one slot."""

import pytest

from tests.support.servers import measure
from tokenpace.analysis.server_timings import server_timing
from tokenpace.analysis.summary import summarise

PROVIDER = {"preset": "ollama"}
# Ollama breaks a reply off after 30 equal tokens, and the test model may write those.
SIZES = {"input_tokens": 300, "output_tokens": 24}


@pytest.mark.parametrize(
    "api", ["ollama", "openai-chat", "openai-completions", "openai-responses", "anthropic"]
)
def test_each_of_its_protocols(ollama, api):
    url = ollama if api == "ollama" else f"{ollama}/v1"
    run = measure(url, "smol", PROVIDER | {"api": api}, **SIZES)
    assert summarise(run)["requests"] == {"ok": 2, "failed": 0}
    for sample in run.measured:
        assert sample.usage.input == pytest.approx(300, rel=0.05)
        assert 0 < sample.answer.events <= sample.usage.output <= 24


def test_its_ttft_leaves_out_the_wait_for_a_slot_and_we_say_so(ollama):
    run = measure(ollama, "smol", PROVIDER, concurrency=4, requests=8, **SIZES)
    timings = [server_timing(sample.reported) for sample in run.measured]
    worked = [timing.ttft_ms + timing.decode_ms for timing in timings]
    waited = [timing.e2e_ms - work for timing, work in zip(timings, worked, strict=True)]
    assert max(waited) > min(worked)
    assert summarise(run)["server_timing"] == {"source": "ollama", "queue": "excluded"}


def test_an_image_that_it_silently_drops_withholds_the_figures(ollama):
    summary = summarise(measure(ollama, "smol", PROVIDER, image_size=64, **SIZES))
    assert (summary["flags"]["input_mismatch"], summary["client"]["ttft_ms"]) == (2, None)
