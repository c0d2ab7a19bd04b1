"""Every protocol and misbehaviour over real sockets, judged by what the simulator really sent."""

import statistics
import uuid

import pytest

from tests.support.servers import measure
from tokenpace.analysis.figures import figures_of
from tokenpace.analysis.summary import summarise
from tokenpace.cli.measure_report import warnings_and_errors
from tokenpace.protocols import PROTOCOLS


def run_on(simulator, api, behaviour, **workload):
    model = f"{behaviour}+{uuid.uuid4().hex[:8]}"
    provider = {"api": api, "api_key_env": "TEST_KEY"}
    sizes = {"output_tokens": 100, "requests": 3} | workload
    return measure(simulator.url_for(api), model, provider, **sizes), simulator.sent(model)


def errors_against_log(run, sent):
    """The median error of TTFT in ms and of speed as a share. A median ignores one stall."""
    ttft, speed = [], []
    for sample, truth in zip(run.samples, sent, strict=True):
        client = figures_of(sample, run.method).client
        if client.output_tps:
            later = truth["streamed_tokens"] - truth["first_write_tokens"]
            real = 1000 * later / (truth["last_ms"] - truth["first_ms"])
            ttft.append(client.ttft_ms - truth["first_ms"])
            speed.append(client.output_tps / real - 1)
    return statistics.median(ttft), statistics.median(speed)


def flags_of(run):
    return set(summarise(run)["flags"]) - {"client_bound"}  # the test machine may stall


@pytest.mark.timed
@pytest.mark.parametrize(
    ("api", "behaviour", "flags"),
    [
        *[(api, "plain", set()) for api in PROTOCOLS],
        *[(api, "visible-reasoning+big-first-chunk", set()) for api in PROTOCOLS],
        *[(api, "no-usage", {"estimated_tokens"}) for api in ("openai-chat", "gemini", "ollama")],
        *[
            (api, "hidden-reasoning+reasoning_share=0.4", {"hidden_reasoning"})
            for api in ("openai-chat", "openai-responses", "anthropic", "gemini")
        ],
        ("openai-chat", "chunky", set()),
        ("openai-chat", "tagged-reasoning", set()),
        ("openai-chat", "late-usage", set()),
        ("openai-chat", "cumulative-usage+big-first-chunk", set()),
        ("gemini", "cumulative-usage+chunk=10", set()),
        ("openai-chat", "wrong-timings", {"server_mismatch"}),
        *[(api, "banner+ttft_ms=300", set()) for api in PROTOCOLS],
        *[(api, "early-spaces+ttft_ms=250", set()) for api in ("openai-chat", "anthropic")],
        *[(api, "no-blank-lines", set()) for api in ("openai-chat", "anthropic", "gemini")],
        *[
            (api, "rounded-reasoning+output_share=1.1+reasoning_share=0.7", {"hidden_reasoning"})
            for api in ("openai-chat", "openai-responses")
        ],
        *[
            (api, "model-change", {"model_changed"})
            for api in ("openai-chat", "openai-responses", "gemini", "ollama")
        ],
        ("openai-chat", "uncapped-reasoning", {"uncapped_reasoning", "hidden_reasoning"}),
        ("openai-chat", "reasoning-parts", set()),
        ("openai-chat", "reasoning-details", set()),
        ("openai-chat", "tagged-reasoning+think_tag=[THINK]", set()),
        ("openai-chat", "usage-in-choice", set()),
        ("openai-chat", "growing+no-usage", {"estimated_tokens"}),
        ("openai-chat", "looping", {"repetitive"}),
        ("openai-chat", "preamble=120", set()),
        ("openai-chat", "fast-timings", {"server_mismatch"}),
        ("openai-chat", "short", {"short_output"}),
        ("openai-chat", "long", {"long_output"}),
    ],
)
def test_figures_match_the_log(simulator, api, behaviour, flags):
    run, sent = run_on(simulator, api, behaviour, requests=2)
    ttft_error, speed_error = errors_against_log(run, sent)
    assert flags_of(run) == flags
    assert 0 <= ttft_error < 25
    assert abs(speed_error) < 0.1
    assert run.origin == "simulated"
    if "estimated_tokens" not in flags:
        assert [s.usage.output for s in run.samples] == [t["output_tokens"] for t in sent]
        assert summarise(run)["input_tokens"]["p50"] == pytest.approx(500, rel=0.02)


@pytest.mark.timed
@pytest.mark.parametrize("api", ["openai-responses", "anthropic", "gemini"])
def test_summarised_reasoning(simulator, api):
    run, _ = run_on(simulator, api, "summarised-reasoning+reasoning_share=0.4", requests=2)
    assert flags_of(run) == {"hidden_reasoning"}
    tokens = figures_of(run.samples[-1], run.method).tokens
    assert (tokens.tokens, tokens.start) == (60, run.samples[-1].first_answer)


@pytest.mark.timed
@pytest.mark.parametrize(
    ("api", "behaviour", "flag", "withheld"),
    [
        *[(api, "buffered", "buffered", "output_tps") for api in PROTOCOLS],
        *[(api, "uncounted-reasoning", "hidden_reasoning", "output_tps") for api in PROTOCOLS],
        ("bedrock", "summarised-reasoning", "hidden_reasoning", "output_tps"),
        *[(api, "cached", "cached", "ttft_ms") for api in PROTOCOLS],
        *[
            ("openai-chat", f"only-{t}", "blank_output", "ttft_ms")
            for t in ("spaces", "nuls", "marks")
        ],
        ("openai-chat", "banner+chunky+ttft_ms=600+tps=1000", "early_text", "ttft_ms"),
        ("openai-responses", "output_share=0.5+count_scale=2", "output_mismatch", "output_tps"),
        ("ollama", "context=100", "input_mismatch", "ttft_ms"),
    ],
)
def test_a_spoilt_figure_is_withheld(simulator, api, behaviour, flag, withheld):
    run, _ = run_on(simulator, api, behaviour, requests=1)
    assert flags_of(run) == {flag}
    assert summarise(run)["client"][withheld] is None


@pytest.mark.parametrize("api", PROTOCOLS)
@pytest.mark.parametrize(
    ("behaviour", "kind"),
    [
        ("cut", "truncated"),
        ("stream-error", "stream_error"),
        ("plain-error", "stream_error"),
        ("empty", "empty"),
        ("html", "bad_response"),
        ("keep-alive", "timeout"),
        ("endless", "too_large"),
        ("only-reasoning", "no_visible_output"),
        ("bad-key", "auth"),
        ("no-credit", "quota"),
        ("down", "overloaded"),
    ],
)
def test_a_failure_has_its_kind_and_no_figures(simulator, api, behaviour, kind):
    timeout = 0.3 if kind == "timeout" else 30
    run, _ = run_on(
        simulator, api, behaviour, requests=1, warmup=0, output_tokens=20, timeout=timeout
    )
    summary = summarise(run)
    assert (summary["requests"], summary["errors"]) == ({"ok": 0, "failed": 1}, {kind: 1})
    assert set(summary["client"].values()) == {None}
    assert (summary["server"], summary["total_tps"]) == (None, None)


@pytest.mark.timed
@pytest.mark.parametrize("api", ["openai-chat", "bedrock"])
def test_a_429_is_recorded_and_waited_out_and_never_retried(simulator, api):
    run, sent = run_on(simulator, api, "status=429+every=9+retry_after=0.4", warmup=0, requests=2)
    assert summarise(run)["errors"] == {"rate_limit": 1}
    assert len(sent) == len(run.samples)
    assert sent[1]["arrived_s"] - sent[0]["arrived_s"] >= 0.4


@pytest.mark.parametrize(
    ("api", "behaviour", "kind"),
    [
        *[
            ("openai-chat", name, "overloaded")
            for name in (
                "queue-full",
                "high-demand",
                "exhausted",
                "no-capacity",
                "upstream-limited",
            )
        ],
        ("openai-chat", "over-plan", "quota"),
        ("anthropic", "spend-limit", "quota"),
        ("openai-chat", "wrong-path", "bad_request"),
        ("openai-chat", "error-finish", "stream_error"),
        ("openai-responses", "only-reasoning+zero-usage", "no_visible_output"),
    ],
)
def test_a_providers_own_form_of_failure(simulator, api, behaviour, kind):
    run, _ = run_on(simulator, api, behaviour, requests=1, warmup=0, output_tokens=20)
    assert summarise(run)["errors"] == {kind: 1}


def test_the_longer_of_two_waits_counts(simulator):
    run, _ = run_on(simulator, "openai-chat", "two-waits", requests=1, warmup=0)
    assert run.samples[0].retry_after_s == 1


def test_an_inflated_count_gives_no_speed_on_either_side(simulator):
    run, _ = run_on(simulator, "openai-chat", "overcounted+tps=100", output_tokens=200, requests=1)
    summary = summarise(run)
    assert "output_mismatch" in summary["flags"]
    assert (summary["client"]["output_tps"], summary["total_tps"]) == (None, None)
    assert (summary["server"] or {}).get("output_tps") is None


def test_a_dense_tokenizer_is_not_hidden_reasoning(simulator):
    run, _ = run_on(simulator, "anthropic", "dense-output+ttft_ms=300", requests=1, warmup=0)
    assert figures_of(run.samples[-1], run.method).tokens.tokens == 170


def test_the_summary_names_each_model_of_a_run(simulator):
    run, _ = run_on(simulator, "openai-chat", "plain", output_tokens=5)
    other = run.samples[-1].model_copy(update={"model": "other"})
    summary = summarise(run.model_copy(update={"samples": [*run.samples, other]}))
    assert summary["models"] == {run.setup.model: 3, "other": 1}
    assert "Model changed" in [title for title, *_ in warnings_and_errors(summary)]


def test_a_pause_too_long_to_wait_for_ends_the_run_with_a_failed_sample(simulator):
    run, sent = run_on(simulator, "openai-chat", "status=429+retry_after=86400")
    assert (len(sent), run.status, summarise(run)["errors"]) == (1, "partial", {"rate_limit": 1})


@pytest.mark.timed
def test_failures_count_as_errors_and_not_toward_percentiles(simulator):
    run, _ = run_on(simulator, "openai-chat", "cut+every=4", requests=4, output_tokens=40)
    summary = summarise(run)
    assert summary["requests"] == {"ok": 3, "failed": 1}
    assert (summary["server"]["e2e_ms"]["n"], summary["output_tokens"]["p50"]) == (3, 40)


def test_a_second_run_meets_no_cache(simulator):
    runs = [run_on(simulator, "openai-chat", "plain", output_tokens=5)[1] for _ in range(2)]
    sent = [entry for entries in runs for entry in entries]
    assert {entry["cached_tokens"] for entry in sent} == {0}
    assert len({entry["prompt_start"][:10] for entry in sent}) == len(sent)


@pytest.mark.timed
@pytest.mark.parametrize("api", ["openai-chat", "anthropic", "bedrock"])
def test_a_shared_prefix_is_sized_and_primed(simulator, api):
    shape = {"input_tokens": 5120, "shared_prefix": 0.8, "warmup": 0, "output_tokens": 40}
    run, _ = run_on(simulator, api, "dense", **shape)
    assert flags_of(run) == set()
    for sample in run.measured:
        assert sample.usage.input == pytest.approx(5120, rel=0.02)
        assert sample.usage.cached / sample.usage.input == pytest.approx(0.8, abs=0.02)


def test_an_outage_that_ends_the_run_counts_in_full(simulator):
    run, sent = run_on(simulator, "openai-chat", "status=503+retry_after=600", requests=10)
    assert (len(sent), run.status, summarise(run)["errors"]) == (1, "partial", {"overloaded": 10})
