"""The throughput of all of a run's streams together, while the run was at its full load."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from tokenpace.analysis.figures import LAG_SHARE, MIN_LAG_MS, Figures
from tokenpace.analysis.statistics import enough_valid, median
from tokenpace.analysis.tokens import streamed
from tokenpace.records import Run, Sample

Span = tuple[float, float]  # in milliseconds since the start of the run

_ODD_PROMPTS = 0.01  # the share of truncated or cached prompts that a steady window may have
_SPOIL_A_TOTAL = {"input_mismatch", "cached", "output_mismatch", "blank_output"}


@dataclass(frozen=True)
class Throughput:
    steady: bool  # if False, the window is the whole run, with ramp-up and ramp-down
    window_s: float
    total_tps: float | None
    requests_per_s: float  # successful requests
    achieved_rate: float | None  # requests started per second, if a rate was set
    mean_in_flight: float
    peak_in_flight: int


def throughput_of(run: Run, figures: Sequence[Figures]) -> Throughput | None:
    """`figures` are those of the measured successes."""
    window = _steady_window(run)
    # In a steady window the requests that are not measured are part of the load.
    samples = run.samples if window else run.measured
    spans = [_span(sample) for sample in samples if sample.sent_ms is not None]
    if not spans or (run.load and run.load.lost_workers):  # a lost worker's streams are unknown
        return None
    start, end = window or (min(s for s, _ in spans), max(e for _, e in spans))
    if end <= start:
        return None
    seconds = (end - start) / 1000
    tokens, requests = _output_within(samples, window)
    inside = [(max(s, start), min(e, end)) for s, e in spans if s < end and e > start]
    valid = _prompts_were_intact(figures, _ODD_PROMPTS if window else 0) and (
        not run.load or _kept_up(run, figures, end - start)
    )
    return Throughput(
        steady=window is not None,
        window_s=seconds,
        total_tps=tokens / seconds if valid else None,
        requests_per_s=requests / seconds,
        achieved_rate=_achieved_rate(run) if run.method.rate else None,
        mean_in_flight=sum(e - s for s, e in inside) / (end - start),
        peak_in_flight=_peak(inside),
    )


def _steady_window(run: Run) -> Span | None:
    if not run.load or run.load.start_ms is None or run.load.end_ms is None:
        return None
    took = [s.last.ms for s in run.measured if s.last and not s.error]
    # In a very short window, all streams may happen to be in prefill, or all to be decoding.
    if not run.load.duration_s and run.load.end_ms - run.load.start_ms < median(took or [0]) / 2:
        return None
    return run.load.start_ms, run.load.end_ms


def _span(sample: Sample) -> Span:
    ended_well = sample.last and not (sample.error or sample.cut_off)
    took = sample.last.ms if sample.last and ended_well else sample.end_ms or 0
    return sample.sent_ms or 0, (sample.sent_ms or 0) + took


def _prompts_were_intact(figures: Sequence[Figures], allowed: float) -> bool:
    """A total cannot leave out a spoiled request, so too many such requests withhold the total."""
    odd = sum(bool(_SPOIL_A_TOTAL & set(one.flags)) for one in figures)
    return bool(figures) and odd <= allowed * len(figures)


def _kept_up(run: Run, figures: Sequence[Figures], window_ms: float) -> bool:
    """Whether this process kept up. At a fixed concurrency, each stall leaves slots idle."""
    lags = [s.last.lag_ms for s in run.measured if s.last and s.last.lag_ms > MIN_LAG_MS]
    if not run.method.rate and sum(lags) > LAG_SHARE * window_ms * run.method.concurrency:
        return False
    return enough_valid(sum("client_bound" not in one.flags for one in figures), len(figures))


def _output_within(samples: Sequence[Sample], window: Span | None) -> tuple[float, float]:
    """The output tokens that arrived in the window, and how many average replies they equal."""
    whole = [s for s in samples if s.last and not (s.error or s.cut_off)]
    counts = [streamed(sample).output_tokens for sample in whole]
    if not (window and counts):
        return sum(counts), len(counts)
    # A reply that we cut off has no count, so its text is taken to be as dense as the others'.
    tokens_per_char = sum(counts) / max(sum(map(_chars, whole)), 1)
    cut = [(s, _chars(s) * tokens_per_char) for s in samples if s.cut_off]
    tokens = sum(
        count * (_share_by(sample, window[1]) - _share_by(sample, window[0]))
        for sample, count in (*zip(whole, counts, strict=True), *cut)
    )
    return tokens, tokens * len(counts) / max(sum(counts), 1)


def _chars(sample: Sample) -> int:
    return sample.answer.chars + sample.reasoning.chars


def _share_by(sample: Sample, moment_ms: float) -> float:
    """How much of a reply had arrived by this time of the run."""
    if not (sample.first and sample.last) or sample.sent_ms is None:
        return 0
    ms = moment_ms - sample.sent_ms
    if ms >= sample.last.ms or ms < sample.first.ms:
        return ms >= sample.last.ms
    edges = [sample.first.ms, *(sample.tenths_ms or ()), sample.last.ms]
    parts = [1 if ms >= b else (ms - a) / (b - a) if ms > a else 0 for a, b in pairwise(edges)]
    return sum(parts) / len(parts)


def _achieved_rate(run: Run) -> float | None:
    """Requests started per second. Connecting is left out, as it is from every figure."""
    begun = [(s, s.scheduled_ms + s.queued_ms) for s in run.samples if s.queued_ms is not None]
    if run.load and run.load.duration_s and (window := _steady_window(run)):
        start, end = window
        return 1000 * sum(start <= at < end for _, at in begun) / (end - start)
    times = [at for sample, at in begun if not sample.warmup]
    return 1000 * (len(times) - 1) / (max(times) - min(times)) if len(set(times)) > 1 else None


def _peak(spans: list[Span]) -> int:
    changes = sorted([(start, 1) for start, _ in spans] + [(end, -1) for _, end in spans])
    return max(accumulate(change for _, change in changes), default=0)
