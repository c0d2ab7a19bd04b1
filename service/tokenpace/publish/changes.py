"""Lists the headline figures and goodputs that a publish changes."""

from collections.abc import Iterator
from dataclasses import dataclass

from tokenpace.analysis.compute import SHORT_WORKLOAD
from tokenpace.analysis.result import Result

GOODPUT = "goodput_tps"
# Target, vantage point and metric. A target can have several sweeps, so theirs add the workload.
Key = tuple[str, ...]


@dataclass(frozen=True)
class PublishedFigure:
    p50: float | None  # None when it is withheld. For a sweep, this is the goodput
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


def changes_between(old: Result | None, new: Result) -> list[FigureChange]:
    before, after = dict(_figures(old)) if old else {}, dict(_figures(new))
    return [
        FigureChange(key[0], key[1], key[2], before.get(key), after.get(key))
        for key in after | before
        if before.get(key) != after.get(key)
    ]


def _figures(result: Result) -> Iterator[tuple[Key, PublishedFigure]]:
    for target in result.targets:
        place, side, method = (
            (target.id, target.vantage),
            target.side,
            target.method.get("hash", ""),
        )
        for metric, figure in target.headline.items():
            yield (*place, metric), PublishedFigure(figure.p50, side, target.workload, method)
        if speed := target.up_to_tps:
            yield (*place, "up_to_tps"), PublishedFigure(speed, side, SHORT_WORKLOAD, method)
    for sweep in result.sweeps:
        # Each level has its own method hash, so the lowest level's stands for the whole sweep.
        method = next((level.method for level in sweep.levels), "")
        goodput = PublishedFigure(sweep.goodput.total_tps, "client", sweep.workload, method)
        yield (sweep.target, sweep.vantage, GOODPUT, sweep.workload), goodput
