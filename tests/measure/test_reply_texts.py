"""Text that is not output, reasoning in each of its forms, and counts in unusual places."""

from itertools import accumulate

import pytest
from pytest import approx

from tests.support.streams import DONE, delta, ending, replay, sse, steady, tokens, usage, words
from tokenpace.measure.http.reply_text import ReplyText
from tokenpace.metrics import SideFigures
from tokenpace.protocols.reply import Piece
from tokenpace.quirks.replies import REASONING_FIELDS, THINK_TAGS

FROM_1500_MS = SideFigures(approx(1500), approx(1500), approx(100), approx(2490))
NOTICE = "Warming up, one moment. "


def each(texts, start=0.2, step=0.01):
    return [(start + n * step, delta(content=text)) for n, text in enumerate(texts)]


def spoken(texts, counts=None):
    reads = each(texts)
    return [*reads, (reads[-1][0], ending(counts))]


@pytest.mark.parametrize(
    "early",
    [
        each([NOTICE], 0.01),
        each(["…"], 0.01),
        each([NOTICE, ".", ".", "."], 0.01, 0.4),
        each(words(20), 0.01, 0.001),
        each([" "] * 3, 0.01, 0.5),
        each(["\n", NOTICE], 0.002, 0.2),
        each(["\u200b"], 0.002),
        each([" "] * 149, 0.01),
    ],
)
def test_text_that_the_count_leaves_out_is_not_the_first_token(early):
    sample, figures = replay([*early, *steady(usage(100), 1.5, 2.49)])
    assert (figures.client, figures.flags) == (FROM_1500_MS, ())
    assert (sample.answer.events, figures.chars_per_s) == (100, approx(500))


def test_a_counted_end_marker_does_not_pass_for_a_notice():
    _, figures = replay([*each([NOTICE], 0.01), *steady(usage(101), 1.5, 2.49)])
    assert (figures.client.ttft_ms, figures.flags) == (approx(1500), ())


@pytest.mark.parametrize("counts", [usage(100), usage(103), None])
@pytest.mark.parametrize("size", [1, 4])
def test_early_spaces_never_give_the_ttft(counts, size):
    end = 2.5 - size / 100
    reads = [*each([" "] * 3, 0.002, 0.5), *tokens(100 // size, 1.5, end, size=size)]
    client = replay([*reads, (end, ending(counts))])[1].client
    assert (client.ttft_ms, client.output_tps) == (approx(1500), approx(100, rel=0.03))


@pytest.mark.parametrize(("counts", "size"), [(usage(100), 4), (usage(110), 1), (None, 1)])
def test_a_notice_that_no_count_can_judge_withholds_ttft_and_speed(counts, size):
    reads = [*each([NOTICE], 0.01), *tokens(100 // size, 1.5, 2.49, size=size)]
    _, figures = replay([*reads, (2.49, ending(counts))])
    assert "early_text" in figures.flags
    assert figures.client == SideFigures(e2e_ms=approx(2490))


def test_a_notice_before_reasoning_is_not_the_first_answer():
    reads = [*each([NOTICE], 0.01), *tokens(50, 1.5, 1.99, "reasoning")]
    client = replay([*reads, *steady(usage(100, reasoning=50), 2, 2.49, 50)])[1].client
    assert client == SideFigures(approx(1500), None, approx(100), approx(2490))


def test_white_space_that_the_model_wrote_counts():
    client = replay(spoken(["\n", "\n", *words(98)], usage(100)))[1].client
    assert (client.ttft_ms, client.output_tps) == approx((200, 100))


def test_a_counted_first_token_before_a_stall_counts():
    _, figures = replay([*each([" Once"], 0.05), *steady(usage(101), 1.5, 2.49)])
    assert (figures.client.ttft_ms, figures.flags) == (approx(50), ())


@pytest.mark.parametrize("counts", [None, usage(100)])
def test_events_that_repeat_all_the_text_so_far(counts):
    sample, figures = replay(spoken(accumulate(words(100)), counts))
    assert (sample.answer.chars, figures.client.output_tps) == (500, approx(100))
    assert set(figures.flags) <= {"estimated_tokens"}


@pytest.mark.parametrize("texts", [[" ha"] * 30, ["a", "ab", "abc", *words(27)]])
def test_a_model_may_write_a_token_twice(texts):
    assert replay(spoken(texts))[0].answer.chars == len("".join(texts))


def test_a_script_gets_the_answer_alone():
    text = ReplyText(None)
    text.add([Piece(0, one) for one in accumulate(["[THINK]", "Hm", "[/THINK]", " Yes", "."])])
    assert text.answer() == "Yes."


@pytest.mark.parametrize("text", [" ", "\n", "\0", "!", "\ufffd", " ."])
def test_a_reply_without_words_has_no_figures(text):
    counts = usage(100, time_to_first_token=0.19, total_latency=1.18)
    _, figures = replay(spoken([text] * 100, counts))
    assert figures.flags == ("blank_output",)
    assert figures.client == figures.server == SideFigures()


@pytest.mark.parametrize(("text", "asked"), [("\n", 1), ("👍", 100), ("4", 100), ("是", 100)])
def test_a_tiny_reply_is_not_blank(text, asked):
    assert replay(spoken([text], usage(1)), asked=asked)[1].client.ttft_ms == approx(200)


@pytest.mark.parametrize(
    ("texts", "flags"),
    [
        ([" the"] * 1000, ("repetitive",)),
        (words(50) * 20, ("repetitive",)),
        (words(300, 1) + words(7) * 100, ("repetitive",)),
        (list("漢字の繰返し") * 167, ("repetitive",)),
        (words(900) + words(10, 1) * 10, ()),
    ],
)
def test_a_loop_keeps_its_figures_and_is_flagged(texts, flags):
    _, figures = replay(spoken(texts, usage(len(texts))), asked=1000)
    assert (figures.flags, figures.client.output_tps) == (flags, approx(100))


@pytest.mark.parametrize(
    ("later", "flags"),
    [("gpt-4o-mini", ("model_changed",)), ("gpt-4o-2024-08-06", ()), ("gpt-4o", ()), ("", ())],
)
def test_a_model_that_changes_in_mid_stream(later, flags):
    reads = [
        (at, b'data: {"model": "%s", %s' % ((later if at > 0.5 else "gpt-4o").encode(), data[7:]))
        for at, data in steady(usage(100))
    ]
    sample, figures = replay(reads)
    assert (figures.flags, sample.model) == (flags, later or "gpt-4o")
    assert figures.client.output_tps == approx(100)


HALF_REASONING = SideFigures(approx(200), approx(700), approx(100), approx(1190))


@pytest.mark.parametrize(
    "form",
    [
        *[lambda text, field=field: {field: text} for field in REASONING_FIELDS],
        lambda text: {"reasoning": [{"type": "summary_text", "text": text}]},
        lambda text: {"reasoning": {"content": text}},
        lambda text: {"reasoning_details": [{"type": "reasoning.text", "text": text}]},
        lambda text: {"reasoning": text, "reasoning_details": [{"text": text}], "content": ""},
        lambda text: {"content": [{"type": "thinking", "thinking": text}]},
        lambda text: {"content": [{"type": "reasoning", "text": text}]},
    ],
)
def test_reasoning_in_any_field(form):
    secret = delta(reasoning_details=[{"type": "reasoning.encrypted", "data": "c2VjcmV0"}])
    thoughts = [(0.2 + n / 100, delta(**form(word))) for n, word in enumerate(words(50))]
    reads = [(0.01, secret), *thoughts, *steady(usage(100, reasoning=50), 0.7, count=50)]
    sample, figures = replay(reads)
    assert (figures.client, figures.flags, sample.reasoning.chars) == (HALF_REASONING, (), 250)


def test_a_marked_summary_is_never_timed_as_the_reasoning():
    marked = [{"type": "reasoning.summary", "summary": " word"}]
    summary = [(1 + n / 1000, delta(reasoning=" word", reasoning_details=marked)) for n in range(9)]
    _, figures = replay([*summary, *steady(usage(110, reasoning=10), 1.01, 2)], asked=110)
    assert (figures.tokens.tokens, figures.client.output_tps) == (100, approx(100))


@pytest.mark.parametrize(("opening", "closing"), list(THINK_TAGS.items()))
def test_reasoning_in_any_familys_tags(opening, closing):
    texts = [opening[:3], opening[3:], *words(46), closing[:4], closing[4:], *words(50, 1)]
    assert replay(spoken(texts, usage(100)))[1].client == HALF_REASONING


def test_an_answer_may_mention_a_tag():
    sample, _ = replay(spoken([*words(10), "<reasoning>", "</reasoning>", *words(10)]))
    assert sample.reasoning.chars == 0


COUNTS = {"prompt_tokens": 1000, "completion_tokens": 100}


@pytest.mark.parametrize(
    "last",
    [
        sse({"choices": [{"delta": {}, "finish_reason": "length", "usage": COUNTS}]}),
        sse({"choices": [{"delta": {"usage": COUNTS}}]}),
        sse({"x_groq": {"usage": COUNTS}}),
        sse({"meta": {"usage": COUNTS}}),
        sse({"usage": {"input_tokens": 1000, "output_tokens": 100}}),
        sse({"usage": {"prompt_tokens": 1000, "total_tokens": 1100}}),
        sse({"usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 100}}),
        DONE + sse({"usage": COUNTS}),
        sse({"usage": COUNTS}) + sse({"usage": dict.fromkeys(COUNTS, 0)}),
    ],
)
def test_usage_in_an_unusual_place(last):
    sample, figures = replay([*tokens(100, 0.2, 1.19), (1.2, last + DONE)])
    assert (sample.usage.input, sample.usage.output, figures.flags) == (1000, 100, ())


def test_only_counts_are_read_after_the_end_marker():
    junk = delta(content="more") + b"data: {\n\n" + sse({"error": "late"})
    sample, _ = replay([*tokens(100, 0.2, 1.19), (1.2, DONE), (1.3, junk), (1.4, ending(COUNTS))])
    assert (sample.error, sample.answer.events, sample.usage.output) == (None, 100, 100)


@pytest.mark.parametrize(
    ("reason", "kind"),
    [
        *[(r, "stream_error") for r in ("network_error", "ERROR", "serverError", "failed")],
        *[(r, "stream_error") for r in ("timeout", "aborted", "cancelled", "engine_overloaded")],
        *[(r, None) for r in ("eos", "content_filter", "something_new", "no_error")],
    ],
)
def test_a_finish_reason_that_names_an_error(reason, kind):
    reads = [*tokens(50, 0.2, 0.69), (0.7, delta(reason) + ending(usage(50), "stop"))]
    sample, figures = replay(reads)
    assert (sample.error and sample.error.kind) == kind
    assert (figures.client == SideFigures()) == bool(kind)


def test_an_upstreams_finish_reason_that_names_an_error():
    choice = {"delta": {}, "finish_reason": "stop", "native_finish_reason": "network_error"}
    sample, _ = replay([*tokens(50, 0.2, 0.69), (0.7, sse({"choices": [choice]}) + DONE)])
    assert sample.error.kind == "stream_error"


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_events_without_a_blank_line_are_timed_as_they_arrive(newline):
    _, figures = replay([(at, data.replace(b"\n\n", newline)) for at, data in steady(usage(100))])
    assert figures.client == SideFigures(approx(200), approx(200), approx(100), approx(1190))


def test_an_event_over_several_lines_waits_for_its_last():
    lines = [b'data: {"choices": [{"delta": {"content": "Hi"}\n', b"data: }]}\n", b"data: [DONE]\n"]
    assert replay(list(zip((0.1, 0.2, 0.3), lines, strict=True)))[1].client.ttft_ms == approx(200)
