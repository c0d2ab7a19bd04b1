"""Ranks that claim no more than the intervals support."""

from collections.abc import Sequence

from tokenpace.analysis.headline import Figure
from tokenpace.records import Run


def shape_of(run: Run) -> tuple[object, ...]:
    """What two targets' runs must share to be compared."""
    method = run.method
    sizes = method.input_tokens, method.output_tokens, method.concurrency, method.shared_prefix
    return run.workload, run.origin, method.prompts, *sizes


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
