"""A headline as JSON. The site publishes this, and `verify` computes it again."""

from datetime import UTC, datetime
from typing import Any

from tokenpace.analysis.headline import Figure, Headline
from tokenpace.metrics import SIDES

Json = dict[str, Any]


def headline_json(headline: Headline) -> Json:
    sides: Json = {
        side: {metric: figure_json(f) for (of, metric), f in headline.figures.items() if of == side}
        for side in SIDES
    }
    return {
        "measured_at": iso(headline.last),
        "runs": headline.runs,
        "attempts": headline.attempts,
        "failed": headline.attempts - headline.ok,
        "error_rate": headline.error_rate and round(headline.error_rate, 6),
        "latest_run_error": headline.failed_run and headline.failed_run["error"],
        "flags": headline.flags,
        "chars_per_s": rounded(headline.chars_per_s),
        "cached_share": rounded(headline.cached_share),
        "server_queue": headline.server_queue,
        **sides,
    }


def figure_json(figure: Figure) -> Json:
    tails = ("p5", "p1") if figure.metric == "output_tps" else ("p95", "p99")
    return {
        "p50": rounded(figure.p50),
        "low": rounded(figure.low),
        "high": rounded(figure.high),
        tails[0]: rounded(figure.worst_5),
        tails[1]: rounded(figure.worst_1),
        "n": figure.n,
        "runs": figure.runs,
        "withheld": figure.withheld,
        "causes": list(figure.causes),
        "caveats": list(figure.caveats),
    }


def iso(moment: datetime | None) -> str | None:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if moment else None


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3)
