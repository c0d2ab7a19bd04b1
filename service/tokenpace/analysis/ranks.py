"""Ranks that claim no more than the intervals support."""

import math
from collections.abc import Sequence

from tokenpace.analysis.headline import Figure
from tokenpace.metrics import METRICS
from tokenpace.records import Run

# The fields of a method that describe the work. The others describe how it is requested.
SHAPE = (
    *("prompts", "input_tokens", "output_tokens", "distribution", "input_stddev", "output_stddev"),
    *("shared_prefix", "image_size", "verbatim", "concurrency", "rate", "arrivals"),
)


def shape_of(run: Run) -> tuple[object, ...]:
    """Two targets are compared only if their runs have the same shape."""
    method = run.method
    return run.workload, run.origin, *(getattr(method, name) for name in SHAPE)


def badness(figure: Figure) -> float:
    """A sort key that puts the best figure first, and withheld figures last."""
    return math.inf if figure.p50 is None else METRICS[figure.metric].badness(figure.p50)


def rank(figure: Figure, rivals: Sequence[Figure]) -> int | None:
    """One plus the number of rivals whose whole interval is better. None without an interval."""
    if not (own := _interval_badness(figure)):
        return None
    return 1 + sum(max(other) < min(own) for other in map(_interval_badness, rivals) if other)


def _interval_badness(figure: Figure) -> list[float]:
    ends = (figure.low, figure.high)
    return [METRICS[figure.metric].badness(end) for end in ends if end is not None]
