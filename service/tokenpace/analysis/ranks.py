"""Ranks that claim no more than the intervals support."""

from collections.abc import Sequence

from tokenpace.analysis.headline import Figure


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
