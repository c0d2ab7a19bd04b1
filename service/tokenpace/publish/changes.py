"""Which headline figures a publish changes."""

from collections.abc import Iterator
from dataclasses import dataclass

import orjson

from tokenpace.analysis.published import Json

Key = tuple[str, str, str]  # target, vantage point and metric


@dataclass(frozen=True)
class PublishedFigure:
    p50: float | None  # None when it is withheld
    side: str
    workload: str
    method: str


@dataclass(frozen=True)
class FigureChange:
    target: str
    vantage: str
    metric: str
    old: PublishedFigure | None  # None when the site has no such figure
    new: PublishedFigure | None


def changes_between(old: bytes | None, new: bytes | None) -> list[FigureChange]:
    """Of two latest.json files."""
    before, after = _figures(old), _figures(new)
    return [
        FigureChange(*key, before.get(key), after.get(key))
        for key in after | before
        if before.get(key) != after.get(key)
    ]


def _figures(content: bytes | None) -> dict[Key, PublishedFigure]:
    try:
        return {k: v for entry in orjson.loads(content or b"")["targets"] for k, v in _of(entry)}
    except (ValueError, KeyError, TypeError, AttributeError):
        return {}


def _of(entry: Json) -> Iterator[tuple[Key, PublishedFigure]]:
    values = {metric: figure["p50"] for metric, figure in entry["headline"].items()}
    if entry["up_to_tps"]:
        values["up_to_tps"] = entry["up_to_tps"]
    for metric, p50 in values.items():
        workload = "short" if metric == "up_to_tps" else entry["workload"]
        shown = PublishedFigure(p50, entry["side"], workload, entry["method"]["hash"])
        yield (entry["id"], entry["vantage"], metric), shown
