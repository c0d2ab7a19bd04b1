"""The summary of one run: the document that `measure --json` prints."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from tokenpace.analysis.figures import METRICS, Figures, SideName, figures_of
from tokenpace.analysis.server_timings import acceptance
from tokenpace.analysis.statistics import median, median_interval, percentile
from tokenpace.records import Run, Sample

Document = dict[str, Any]


def summarise(run: Run) -> Document:
    samples = run.measured
    good = [sample for sample in samples if sample.error is None]
    figures = [figures_of(sample, run.method) for sample in good]
    tokens = [figure.tokens for figure in figures if figure.tokens]
    timing = next((figure.timing for figure in figures if figure.timing), None)
    accepted = [acceptance(sample.reported) for sample in good]
    errors = [sample.error for sample in samples if sample.error]
    return {
        "requests": {"ok": len(good), "failed": len(errors)},
        "errors": dict(Counter(error.kind for error in errors)),
        "faults": dict(Counter(error.fault for error in errors)),
        "error_messages": {error.kind: error.message for error in errors},
        "warmup": {
            "requests": len(run.samples) - len(samples),
            "errors": dict(Counter(s.error.kind for s in run.samples if s.warmup and s.error)),
        },
        "flags": dict(Counter(flag for figure in figures for flag in figure.flags)),
        "input_tokens": _p50(sample.usage.input or None for sample in good),
        "output_tokens": _p50(count.output_tokens for count in tokens),
        "reasoning_tokens": _p50(sample.usage.reasoning for sample in good),
        "cached_tokens": _p50(sample.usage.cached for sample in good),
        "cached_share": _p50(_cached_share(sample) for sample in good),
        "first_read_tokens": _p50(count.in_first_read for count in tokens if count.tokens),
        "first_read_basis": dict(Counter(count.basis for count in tokens if count.tokens)),
        "finish_reasons": dict(Counter(s.finish_reason for s in good if s.finish_reason)),
        "total_tps": _total_tps(samples, figures),
        "chars_per_s": _p50(figure.chars_per_s for figure in figures),
        "client": _side(figures, "client"),
        "server": server if any((server := _side(figures, "server")).values()) else None,
        "server_timing": timing and {"source": timing.source, "queue": timing.queue},
        "acceptance_rate": _p50(share for share, _ in accepted),
        "accepted_tokens_per_step": _p50(per_step for _, per_step in accepted),
        "connection": {
            step: _p50(getattr(sample.connection, step) for sample in samples)
            for step in ("dns_ms", "tcp_ms", "tls_ms")
        },
        "interval": "within this run",
        "origin": run.origin,
        "status": run.status,
        "reason": run.reason,
        "time": run.started.isoformat(),
        "method": run.method.described(),
        "setup": run.setup.model_dump(),
    }


def _p50(values: Iterable[float | None]) -> Document | None:
    known = [value for value in values if value is not None]
    return {"p50": median(known)} if known else None


def _cached_share(sample: Sample) -> float | None:
    usage = sample.usage
    return usage.cached / usage.input if usage.cached is not None and usage.input else None


def _side(figures: list[Figures], side: SideName) -> Document:
    result: Document = dict.fromkeys(METRICS)
    for metric in METRICS:
        values = [v for figure in figures if (v := figure.value(side, metric)) is not None]
        if values:
            low, high = median_interval(values) or (None, None)
            percents = (5, 50, 95, 99) if metric == "output_tps" else (50, 95, 99)
            tails = {f"p{percent}": percentile(values, percent) for percent in percents}
            result[metric] = {"n": len(values), **tails, "low": low, "high": high}
    return result


def _total_tps(samples: list[Sample], figures: list[Figures]) -> float | None:
    """Output tokens over the time from the first request written to the last one's end."""
    # A sum cannot leave a spoilt request out, so one such request withholds it.
    if not figures or any({"input_mismatch", "cached"} & set(f.flags) for f in figures):
        return None
    spans = [
        (s.sent_ms, s.sent_ms + (s.last.ms if s.last and not s.error else s.end_ms or 0))
        for s in samples
        if s.sent_ms is not None
    ]
    if not spans:
        return None
    window_ms = max(end for _, end in spans) - min(start for start, _ in spans)
    tokens = sum(figure.tokens.output_tokens for figure in figures if figure.tokens)
    return 1000 * tokens / window_ms if window_ms > 0 else None
