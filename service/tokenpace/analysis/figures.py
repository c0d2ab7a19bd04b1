"""The one place where a sample's facts become figures and flags."""

from dataclasses import dataclass, replace

from tokenpace.analysis.cut_offs import too_many_cut_off
from tokenpace.analysis.server_timings import ServerTiming, server_timing
from tokenpace.analysis.tokens import Streamed, streamed
from tokenpace.metrics import METRICS, MetricName, Side, SideFigures
from tokenpace.protocols.decoder import reached_cap
from tokenpace.records import (
    BURST_WINDOW_MS,
    ImportedFigures,
    Method,
    Read,
    RequestedTokens,
    Run,
    Sample,
)

MIN_TOKENS_FOR_SPEED = 20
BURST_SHARE = 0.8
_SHORT, _LONG = 0.9, 1.1
# A buffered reply may take a few round trips to arrive, which is longer than the burst window.
# So a speed above this counts as buffered, unless the server's own timings confirm it.
MAX_UNCONFIRMED_TPS = 20_000
# A reply is also buffered if it exceeds this speed and arrives within this share of its TTFT.
_DRAINING_TPS, _DRAINING_SHARE = 3_000, 0.05
_OPENING_SHARE = 0.1
# No network slows a stream by this factor, so a server that claims it has its units wrong.
_MAX_STRETCH = 20
MIN_LAG_MS = 25.0
LAG_SHARE = 0.02
_NO_FIGURES = SideFigures()
_FEWEST_IMAGE_TOKENS = 16
_DRAWN_SLACK = 25  # tokens of tolerance, since each drawn length is not calibrated separately


@dataclass(frozen=True, slots=True)
class Figures:
    client: SideFigures = _NO_FIGURES
    server: SideFigures = _NO_FIGURES
    flags: tuple[str, ...] = ()
    chars_per_s: float | None = None
    tokens: Streamed | None = None
    timing: ServerTiming | None = None
    speed_as_read: float | None = None  # the client speed before any flag or minimum applies

    def value(self, side: Side, metric: MetricName) -> float | None:
        return METRICS[metric].of(self.client if side == "client" else self.server)


def figures_of(sample: Sample, method: Method, *, others_cut_off: bool = False) -> Figures:
    first, last = sample.first, sample.last
    if sample.stated and not sample.error:
        return _imported_figures(sample.stated)
    if sample.error or sample.cut_off or first is None or last is None:
        return Figures()
    tokens = streamed(sample)
    timing = server_timing(sample.reported)
    answer_ms = sample.first_answer.ms if sample.first_answer else None
    client = SideFigures(first.ms, answer_ms, _client_speed(tokens, last), last.ms)
    server = _server_side(timing, sample.usage.output) if timing else SideFigures()

    impossible = timing is not None and (
        _impossible(timing, server, sample, first) or _too_fast(timing, server, client, sample)
    )
    lagged = _client_lagged(first, tokens.start or first, last, sample.late_ms or 0)
    asked_out = sample.asked.output if sample.asked else method.output_tokens
    fewest = min(MIN_TOKENS_FOR_SPEED, 0.9 * asked_out)
    too_few = (tokens.tokens or tokens.output_tokens) < fewest
    confirmed_tps = None if impossible else server.output_tps
    raised = {
        # When this process stalls, our own socket buffers the reply, and not the provider.
        "buffered": not (too_few or lagged) and _burst(sample, tokens, client, confirmed_tps),
        **_length_flags(sample, tokens, method),
        "client_bound": lagged,
        "cut_off": others_cut_off,
        "server_mismatch": impossible,
        "hidden_reasoning": tokens.hidden,
        "estimated_tokens": tokens.estimated,
    }
    flags = tuple(flag for flag, up in raised.items() if up)

    speed_as_read = client.output_tps
    if too_few:
        client = replace(client, output_tps=None)
    if tokens.output_tokens < fewest:
        server = replace(server, output_tps=None)
    if waited := sample.queued_ms:  # at a rate, latency counts from the scheduled time
        answer_ms = answer_ms and answer_ms + waited
        client = SideFigures(first.ms + waited, answer_ms, client.output_tps, last.ms + waited)
    if flags:
        client, server = _unspoiled(client, "client", flags), _unspoiled(server, "server", flags)
    chars_per_s = _chars_per_s(sample, tokens, last) if client.output_tps else None
    return Figures(client, server, flags, chars_per_s, tokens, timing, speed_as_read)


def _unspoiled(figures: SideFigures, side: Side, flags: tuple[str, ...]) -> SideFigures:
    """A flag withholds the figures that it spoils, and no others."""
    spoiled = [m.name for m in METRICS.values() if not m.derive and m.spoiling(side, flags)]
    return replace(figures, **dict.fromkeys(spoiled))


def measured_figures(run: Run) -> list[Figures]:
    cut_off = too_many_cut_off(run)
    return [figures_of(sample, run.method, others_cut_off=cut_off) for sample in run.measured]


def _imported_figures(stated: ImportedFigures) -> Figures:
    client = SideFigures(stated.ttft_ms, stated.first_answer_ms, stated.output_tps, stated.e2e_ms)
    server = SideFigures(
        stated.server_ttft_ms, None, stated.server_output_tps, stated.server_e2e_ms
    )
    source = stated.server_source
    timing = ServerTiming(source, stated.server_queue or "unknown") if source else None
    return Figures(client, server, tuple(stated.flags.split()), stated.chars_per_s, None, timing)


def stated_client_figures(
    ttft_ms: float | None, e2e_ms: float | None, tokens: float | None, asked: int
) -> tuple[SideFigures, list[str]]:
    """Client figures from the few facts that other tools keep. The first read is one token."""
    speed, flags = None, []
    if ttft_ms and e2e_ms and tokens and tokens >= MIN_TOKENS_FOR_SPEED:
        span_ms = e2e_ms - ttft_ms
        if span_ms <= BURST_WINDOW_MS or 1000 * (tokens - 1) / span_ms > MAX_UNCONFIRMED_TPS:
            flags.append("buffered")
        else:
            speed = 1000 * (tokens - 1) / span_ms
    if tokens and tokens < _SHORT * asked:
        flags.append("short_output")
    return SideFigures(ttft_ms, None, speed, None if "short_output" in flags else e2e_ms), flags


def _client_speed(tokens: Streamed, last: Read) -> float | None:
    if tokens.tokens is None or tokens.start is None or last.ms <= tokens.start.ms:
        return None
    later = tokens.tokens - tokens.in_first_read
    return 1000 * later / (last.ms - tokens.start.ms) if later > 0 else None


def _chars_per_s(sample: Sample, tokens: Streamed, last: Read) -> float | None:
    if tokens.start is None:
        return None
    chars = sample.answer.chars + (0 if tokens.answer_only else sample.reasoning.chars)
    return 1000 * (chars - tokens.start.chars) / (last.ms - tokens.start.ms)


def _server_side(timing: ServerTiming, output_tokens: int | None) -> SideFigures:
    speed = timing.stated_tps
    if speed is None and output_tokens and output_tokens > 1 and timing.decode_ms:
        speed = 1000 * (output_tokens - 1) / timing.decode_ms
    # A zero is a field that the server left unfilled.
    return SideFigures(timing.ttft_ms or None, None, speed, timing.e2e_ms or None)


def _impossible(timing: ServerTiming, server: SideFigures, sample: Sample, first: Read) -> bool:
    """The server works while the client waits, so it cannot have taken longer than that wait."""

    def exceeds(claimed: float | None, waited: float) -> bool:
        return claimed is not None and not 0 <= claimed <= waited * 1.02 + 5

    waited = sample.end_ms or first.ms
    later_tokens = max((sample.usage.output or 1) - 1, 0)
    decode = 1000 * later_tokens / server.output_tps if server.output_tps else None
    return (
        exceeds(server.ttft_ms, first.ms)
        or exceeds(server.e2e_ms, waited)
        or exceeds(decode, waited - (server.ttft_ms or 0))
        or (timing.decode_ms or 0) < 0
        or (server.output_tps or 0) > 100 * MAX_UNCONFIRMED_TPS
    )


def _too_fast(
    timing: ServerTiming, server: SideFigures, client: SideFigures, sample: Sample
) -> bool:
    """Whether the server's speed contradicts its other timings, or a stream that arrived evenly."""
    speed, later_tokens = server.output_tps or 0, (sample.usage.output or 1) - 1
    if later_tokens and speed * (timing.decode_ms or 0) > 3 * 1000 * later_tokens:
        return True
    evenly = sample.reads >= 10 and (sample.burst_share or 0) < 0.25
    return evenly and speed > _MAX_STRETCH * (client.output_tps or speed)


def _client_lagged(first: Read, start: Read, last: Read, late_ms: float) -> bool:
    def moves(lag_ms: float, figure_ms: float) -> bool:
        return lag_ms > max(MIN_LAG_MS, LAG_SHARE * figure_ms)

    return moves(first.lag_ms + late_ms, first.ms) or moves(
        max(start.lag_ms, last.lag_ms), last.ms - start.ms
    )


def _burst(sample: Sample, tokens: Streamed, client: SideFigures, server_tps: float | None) -> bool:
    if (tokens.tokens or tokens.output_tokens) < 2:
        return False
    if sample.reads < 2:
        return True
    crowded = (sample.burst_share or 0) > BURST_SHARE
    if client.output_tps is None:
        return crowded
    crowded = crowded or _drained(sample, tokens, client)
    if server_tps is None:
        return crowded or client.output_tps > MAX_UNCONFIRMED_TPS
    # The server's own speed distinguishes a short, really fast reply from a burst.
    ratio = client.output_tps / server_tps
    return ratio > 2 or (crowded and not 0.8 < ratio < 1.25)


def _drained(sample: Sample, tokens: Streamed, client: SideFigures) -> bool:
    """Whether a buffered reply, or its buffered start, arrived in several quick reads."""
    wait_ms, streamed_tokens = client.ttft_ms or 0, tokens.tokens or 0
    span_ms = (client.e2e_ms or 0) - wait_ms
    timed_from_first = (
        tokens.start is not None and tokens.start.ms == wait_ms
    )  # no summary came first
    opening = (sample.opening_share or 0) * timed_from_first
    at_an_even_pace = BURST_WINDOW_MS / span_ms
    if opening > max(_OPENING_SHARE, 5 * at_an_even_pace, MIN_TOKENS_FOR_SPEED / streamed_tokens):
        return True
    held_ms = wait_ms * streamed_tokens / tokens.output_tokens  # hidden tokens explain a wait
    return (client.output_tps or 0) > _DRAINING_TPS and span_ms < _DRAINING_SHARE * held_ms


def _length_flags(sample: Sample, tokens: Streamed, method: Method) -> dict[str, bool]:
    asked = sample.asked or RequestedTokens(input=method.input_tokens, output=method.output_tokens)
    share = tokens.output_tokens / asked.output
    # An estimate is too rough to contradict a server that says it reached the cap.
    low, high = (
        (0.5, 2) if tokens.estimated and reached_cap(sample.finish_reason) else (_SHORT, _LONG)
    )
    counted, cached = sample.usage.input, sample.usage.cached or 0
    expected_in_cache = (method.shared_prefix + 0.05) * (counted or method.input_tokens)
    return {
        "short_output": share < low and not method.is_dataset,  # a dataset's replies may end early
        "long_output": share > high,
        "input_mismatch": bool(counted and asked.input and _is_off(counted, asked.input, method)),
        "cached": cached > expected_in_cache and not method.verbatim,
    }


def _is_off(counted: int, asked: int, method: Method) -> bool:
    if method.image_size:  # providers count an image differently, but never as zero tokens
        return counted < asked + _FEWEST_IMAGE_TOKENS
    near = method.input_stddev and abs(counted - asked) <= _DRAWN_SLACK
    return not near and abs(counted / asked - 1) > 0.05
