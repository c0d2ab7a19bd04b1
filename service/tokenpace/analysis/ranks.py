"""Ranks that claim no more than the intervals support."""

from collections.abc import Sequence

from tokenpace.analysis.headline import Figure
from tokenpace.records import Run

# The fields of a method that say what is asked of a server. The others say how.
SHAPE = (
    *("prompts", "input_tokens", "output_tokens", "distribution", "input_stddev", "output_stddev"),
    *("shared_prefix", "image_size", "verbatim", "concurrency", "rate", "arrivals"),
)


def shape_of(run: Run) -> tuple[object, ...]:
    """What two targets' runs must share to be compared."""
    method = run.method
    return run.workload, run.origin, *(getattr(method, name) for name in SHAPE)


def badness(figure: Figure) -> float:
    """Sorts the best first, and withheld figures last."""
    if figure.p50 is None:
        return float("inf")
    return -figure.p50 if figure.metric == "output_tps" else figure.p50


def rank(figure: Figure, field: Sequence[Figure]) -> int | None:
    """One plus the number of figures whose interval is wholly better. No interval, no rank."""
    if figure.low is None or figure.high is None:
        return None
    if figure.metric == "output_tps":
        return 1 + sum(other.low is not None and other.low > figure.high for other in field)
    return 1 + sum(other.high is not None and other.high < figure.low for other in field)
