"""Hand-written streams on a fake clock, each with its right figures."""

import pytest
from pytest import approx

from tests.support.streams import DONE, delta, ending, replay, sse, steady, tokens, usage, words
from tokenpace.analysis.figures import figures_of
from tokenpace.metrics import SideFigures
from tokenpace.records import Method


def test_the_worked_example():
    end = 0.388 + 999 / 713
    _, figures = replay(steady(usage(1000), 0.388, end, 1000), asked=1000)
    client = figures.client
    assert (client.ttft_ms, client.output_tps) == approx((388, 713))
    tpot_ms = figures.value("client", "tpot_ms")
    assert (client.e2e_ms, tpot_ms) == approx((1789.1, 1000 / 713), rel=1e-4)
    assert figures.flags == ()
    assert figures.chars_per_s == approx(5 * 713)


@pytest.mark.parametrize("role", [{}, {"content": None}, {"content": ""}])
def test_a_role_chunk_or_comment_is_no_token(role):
    opening = (0.001, b":\n\n" + delta(role="assistant", **role))
    assert replay([opening, *steady(usage(100))])[1].client.ttft_ms == approx(200)


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
@pytest.mark.parametrize("counted", [190, None])
def test_visible_reasoning_is_output(field, counted):
    reads = [*tokens(190, 0.1, 1.99, field), *tokens(10, 2, 2.09)]
    _, figures = replay([*reads, (2.09, ending(usage(200, reasoning=counted)))], asked=200)
    assert figures.client == SideFigures(approx(100), approx(2000), approx(100), approx(2090))
    assert figures.flags == ()


def test_reasoning_sent_in_two_fields_counts_once():
    both = delta(reasoning="abc", reasoning_content="abc", reasoning_details=[{"text": "abc"}])
    assert replay([(0.1, both), (0.2, ending(usage(1)))])[0].reasoning.chars == 3


def test_a_reply_of_readable_reasoning_alone_is_a_success():
    reads = [*tokens(100, 0.2, 1.19, "reasoning"), (1.2, ending(usage(100, reasoning=100)))]
    client = replay(reads)[1].client
    assert client == SideFigures(approx(200), None, approx(100), approx(1190))


@pytest.mark.parametrize("opener", [["<th", "ink>"], ["Hm", "m"]])
def test_tagged_reasoning_with_split_tags_or_no_opener(opener):
    texts = [*opener, *words(45), "</thi", "nk>", "\n\n", *words(50, 1)]
    reads = [(0.1 + i / 100, delta(content=text)) for i, text in enumerate(texts)]
    client = replay([*reads, (1.1, ending(usage(100)))])[1].client
    assert client == SideFigures(approx(100), approx(600), approx(100), approx(1090))


def test_hidden_reasoning_does_not_inflate_speed():
    _, figures = replay(steady(usage(1000, reasoning=900), 9, 9.99), asked=1000)
    assert figures.client.output_tps == approx(100)
    assert figures.flags == ("hidden_reasoning",)


@pytest.mark.parametrize("output", [1000, 250])
def test_hidden_reasoning_that_is_not_counted_has_no_speed(output):
    wait = (output - 100) / 100
    _, figures = replay(steady(usage(output), wait, wait + 0.99), asked=output)
    assert figures.client.output_tps is None
    assert figures.client.ttft_ms == approx(1000 * wait)
    assert figures.flags == ("hidden_reasoning",)


def test_reasoning_that_is_counted_but_streamed_unmarked_is_not_hidden():
    _, figures = replay(steady(usage(100, reasoning=20)))
    assert (figures.client.output_tps, figures.flags) == (approx(100), ())


def test_summarised_reasoning_gives_the_speed_of_the_answer():
    reads = [*tokens(20, 3, 8, "reasoning"), *steady(usage(1000, reasoning=900), 9, 9.99)]
    _, figures = replay(reads, asked=1000)
    assert figures.client == SideFigures(approx(3000), approx(9000), approx(100), approx(9990))
    assert figures.flags == ("hidden_reasoning",)
    assert figures.chars_per_s == approx(500)


@pytest.mark.parametrize(
    "counts",
    [
        usage(100, reasoning=90, total_tokens=1100),
        usage(10, reasoning=90, total_tokens=1100),
        usage(10, total_tokens=1100),
    ],
)
def test_reasoning_counts_once_in_each_convention(counts):
    sample, _ = replay(steady(counts, count=10))
    assert (sample.usage.output, sample.usage.reasoning) == (100, 90)


def test_more_reasoning_than_output_gives_no_speed():
    sample, figures = replay(steady(usage(10, reasoning=11, total_tokens=1010), count=3), asked=10)
    assert (sample.usage.output, figures.client.output_tps) == (10, None)


def test_a_cap_spent_on_hidden_reasoning_is_not_the_providers_failure():
    sample, _ = replay([(5, ending(usage(100, reasoning=100)))])
    assert (sample.error.kind, sample.error.fault) == ("no_visible_output", "ours")


def test_late_usage_does_not_extend_latency():
    client = replay([*tokens(100, 0.01, 1), (1.5, ending(usage(100)))])[1].client
    assert (client.e2e_ms, client.output_tps) == approx((1000, 100))


def test_one_token_in_one_event():
    sample, figures = replay([(0.2, delta("stop", usage(1), content="Hi") + DONE)], asked=1)
    assert sample.error is None
    assert figures.client == SideFigures(approx(200), approx(200), None, approx(200))
    assert figures.flags == ()


@pytest.mark.parametrize(
    "last", [delta("stop", usage(24), content="") + DONE, ending(usage(24), "stop")]
)
def test_the_generated_length_is_reported_and_not_the_cap(last):
    sample, figures = replay([*tokens(24, 0.1, 0.33), (0.4, last)], asked=512)
    assert (figures.tokens.output_tokens, sample.finish_reason) == (24, "stop")
    assert figures.flags == ("short_output",)
    assert (figures.client.output_tps, figures.client.e2e_ms) == (approx(100), None)


def test_a_few_tokens_give_no_speed():
    _, figures = replay(steady(usage(5), 0.1, 0.104, 5))
    assert (figures.flags, figures.client.output_tps) == (("short_output",), None)


def test_missing_usage_gives_a_labelled_estimate_of_the_joined_text():
    text = " The harbor master wrote a long report." * 3
    for pieces in ([text], list(text)):
        reads = [(0.1 + i / 100, delta(content=piece)) for i, piece in enumerate(pieces)]
        _, figures = replay([*reads, (2, delta("stop") + DONE)], asked=512)
        assert figures.tokens.output_tokens == 24
        assert "estimated_tokens" in figures.flags


def test_chunks_are_not_tokens():
    _, figures = replay([*tokens(25, 0.1, 1.06, size=4), (1.1, ending(usage(100)))])
    assert (figures.client.output_tps, figures.value("client", "tpot_ms")) == approx((100, 10))
    assert figures.flags == ()


def test_a_large_first_chunk_is_estimated_from_its_text():
    reads = [(0.5, delta(content="".join(words(50)))), *steady(usage(100), 0.52, 1.5, 50)]
    _, figures = replay(reads)
    assert (figures.client.output_tps, figures.tokens.basis) == (approx(50), "text")
    assert figures.flags == ()


def test_running_usage_is_preferred_and_never_summed():
    reads = [(0.5, delta(content=" a" * 50, usage=usage(50)))]
    reads += [
        (0.5 + i / 50, delta(content=word, usage=usage(50 + i)))
        for i, word in enumerate(words(50), 1)
    ]
    sample, figures = replay([*reads, (1.5, delta("length") + DONE)])
    assert sample.usage.output == 100
    assert (figures.client.output_tps, figures.tokens.basis) == (approx(50), "usage")


def test_several_events_in_the_first_read_all_count_as_first():
    reads = [(0.5, delta(content="a") * 10), *steady(usage(100), 0.51, 1.4, 90)]
    assert replay(reads)[1].client.output_tps == approx(100)


@pytest.mark.parametrize(
    ("events", "text"), [(100, "x "), (25, "x   "), (25, "xxxx"), (50, "漢字")]
)
def test_dense_text_keeps_the_providers_count(events, text):
    reads = tokens(events, 0.1, 1.1 - 1 / events, text=text)
    _, figures = replay([*reads, (1.1, ending(usage(100)))])
    assert (figures.client.output_tps, figures.flags) == (approx(100), ())


@pytest.mark.parametrize("drain_s", [0, 0.002, 0.0345])
def test_a_buffered_reply_keeps_its_latency_and_loses_its_speed(drain_s):
    _, figures = replay(steady(usage(1000), 2, 2 + drain_s, 1000), asked=1000)
    assert (figures.flags, figures.client.output_tps) == (("buffered",), None)
    assert (figures.client.ttft_ms, figures.client.e2e_ms) == approx((2000, 2000 + 1000 * drain_s))


def test_a_reply_in_under_half_the_servers_span_is_buffered():
    counts = usage(100, time_to_first_token=0.1, total_latency=2.08)
    _, figures = replay(steady(counts, 1.6, 2.1))
    assert (figures.flags, figures.client.output_tps) == (("buffered",), None)
    assert figures.server.output_tps == approx(50)


def test_real_speed_is_no_burst():
    _, figures = replay(steady(usage(1000), 0.1, 0.1 + 999 / 8000, 1000), asked=1000)
    assert (figures.flags, figures.client.output_tps) == ((), approx(8000))
    end = 0.1 + 99 / 8000
    _, figures = replay(steady(usage(100, time_to_first_token=0.1, total_latency=end), 0.1, end))
    assert (figures.flags, figures.client.output_tps) == ((), approx(8000))


TIMED = {"time_to_first_token": 0.19, "total_latency": 1.18}
EVERYTHING = {"ttft_ms", "output_tps", "e2e_ms"}


@pytest.mark.parametrize(
    ("counts", "asked", "flags", "client", "server"),
    [
        (usage(100, **TIMED), 111, (), EVERYTHING, EVERYTHING),
        (usage(100, **TIMED), 112, ("short_output",), *[{"ttft_ms", "output_tps"}] * 2),
        (usage(100, **TIMED), 90, ("long_output",), *[{"ttft_ms", "output_tps"}] * 2),
        (usage(100, 960, **TIMED), 100, (), EVERYTHING, EVERYTHING),
        (usage(100, 940, **TIMED), 100, ("input_mismatch",), set(), set()),
        (usage(100, cached_tokens=250, **TIMED), 100, (), EVERYTHING, EVERYTHING),
        (usage(100, cached_tokens=251, **TIMED), 100, ("cached",), *[{"output_tps"}] * 2),
        (usage(100, prompt_cache_hit_tokens=900), 100, ("cached",), {"output_tps"}, set()),
        (usage(100, time_to_first_token=0.3), 100, ("server_mismatch",), EVERYTHING, set()),
        (usage(100, total_latency=1180), 100, ("server_mismatch",), EVERYTHING, set()),
        (usage(100, time_to_first_token=-1), 100, ("server_mismatch",), EVERYTHING, set()),
        (
            usage(100, completion_tokens_after_first_per_sec=10),
            *(100, ("server_mismatch",), EVERYTHING, set()),
        ),
    ],
)
def test_a_flag_withholds_what_it_spoils_and_no_more(counts, asked, flags, client, server):
    _, figures = replay(steady(counts), asked=asked)
    assert figures.flags == flags
    for side, kept in (("client", client), ("server", server)):
        assert {m for m in EVERYTHING if figures.value(side, m) is not None} == kept


def test_a_cache_hit_that_was_asked_for_is_no_flag():
    counts = usage(100, prompt_tokens_details={"cached_tokens": 800})
    assert replay(steady(counts), shared_prefix=0.8)[1].flags == ()


@pytest.mark.parametrize(
    ("read", "lag_ms", "bound"),
    [("first", 15, False), ("first", 100, True), ("last", 15, False), ("last", 100, True)],
)
def test_our_own_lag_withholds_client_figures_only(read, lag_ms, bound):
    sample, _ = replay(steady(usage(100, **TIMED)))
    late = getattr(sample, read).model_copy(update={"lag_ms": lag_ms})
    method = Method(api="openai-chat", prompts="p", input_tokens=1000, output_tokens=100)
    figures = figures_of(sample.model_copy(update={read: late}), method)
    assert figures.flags == (("client_bound",) if bound else ())
    assert (figures.client == SideFigures()) == bound
    assert figures.server.ttft_ms == approx(190)


def test_tool_calls_and_mistrals_lists_are_output():
    thinking = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hmm"}]}]
    call = [{"index": 0, "function": {"name": "look_up", "arguments": ""}}]
    reads = [(0.1, delta(content=thinking)), (0.3, delta(content=None, tool_calls=call))]
    azure_filter = sse({"choices": [{"index": 0, "content_filter_results": {}}], "model": ""})
    client = replay([(0, azure_filter), *reads, (0.4, ending(usage(2)))], asked=2)[1].client
    assert (client.ttft_ms, client.first_answer_ms) == approx((100, 300))


def test_a_long_held_reply_that_drains_slowly_is_buffered():
    _, figures = replay(steady(usage(1000), 10, 10.065, 1000), asked=1000)
    assert (figures.flags, figures.client.output_tps) == (("buffered",), None)


@pytest.mark.parametrize(("held", "flags"), [(70, ("buffered",)), (30, ("buffered",)), (4, ())])
def test_a_held_start_that_comes_in_several_reads(held, flags):
    reads = [*tokens(held, 1, 1.003), *steady(usage(100), 1.01, 2 - held / 100, 100 - held)]
    assert replay(reads)[1].flags == flags


def test_a_stall_is_the_providers_speed_and_no_burst():
    reads = [*tokens(500, 0.2, 0.9), *steady(usage(1000), 9.49, 10.19, 500)]
    _, figures = replay(reads, asked=1000)
    assert (figures.flags, figures.client.output_tps) == ((), approx(100))


@pytest.mark.parametrize(
    "timings",
    [
        {"time_to_first_token": 0.00019, "total_latency": 0.00118},
        {**TIMED, "completion_tokens_after_first_per_sec": 900},
    ],
)
def test_server_timings_that_are_far_too_fast_are_withheld(timings):
    _, figures = replay(steady(usage(100, **timings)))
    assert (figures.flags, figures.server) == (("server_mismatch",), SideFigures())
    assert figures.client.output_tps == approx(100)


@pytest.mark.parametrize("running", [70, 130])
def test_a_running_count_with_or_without_the_hidden_tokens(running):
    reads = [(1, delta(content=" word" * 70, usage=usage(running)))]
    reads += steady(usage(200, reasoning=60), 1.01, 1.7, 70)
    assert replay(reads, asked=200)[1].client.output_tps == approx(100)


def test_a_long_summary_is_still_a_summary():
    reads = [*tokens(70, 1.15, 1.19, "reasoning"), *steady(usage(200, reasoning=100), 1.2, 2.19)]
    _, figures = replay(reads, asked=200)
    assert (figures.flags, figures.client.output_tps) == (("hidden_reasoning",), approx(100))


def test_a_line_break_before_hidden_reasoning_is_not_the_answer():
    reads = [(0.3, delta(content="\n")), *steady(usage(251, reasoning=150), 1.81, 2.8)]
    client = replay(reads, asked=251)[1].client
    assert (client.first_answer_ms, client.output_tps) == approx((1810, 100), rel=0.011)
