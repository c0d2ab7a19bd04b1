"""Chart geometry: from rows of quartiles to SVG paths in percent."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from tokenpace.analysis.rows import Row
from tokenpace.analysis.statistics import enough_valid
from tokenpace.metrics import MetricName, Side, column
from tokenpace.site.charts.axes import Axis, value_axis
from tokenpace.site.text.language import Language

_MAX_DOTS = 32
_SPARK_MIN_RANGE = 0.3  # of its level, so that a steady line looks steady


@dataclass(frozen=True)
class Slot:
    """A place on the x axis, with the history's row for it."""

    x: float
    label: str
    row: Row
    joined: bool  # a line leads here from the slot before, as no gap or new method is between


@dataclass(frozen=True)
class Spread:
    low: float
    p50: float
    high: float
    n: int


@dataclass(frozen=True)
class Trace:
    side: Side
    spreads: list[Spread | None]  # one for each slot
    line: str
    band: str
    dots: str


@dataclass(frozen=True)
class Mark:
    x: float
    number: int
    kind: str


@dataclass(frozen=True)
class Chart:
    name: str  # of its CSV and SVG files
    metric: MetricName
    caption: str
    x_axis: Axis
    y_axis: Axis | None  # None when there is nothing to draw
    slots: list[Slot]
    traces: list[Trace]  # the headline's side first
    marks: list[Mark] = field(default_factory=list)

    def table(self, language: Language) -> Iterator[tuple[Slot, list[tuple[str, str]]]]:
        """The exact values: for each slot and side, the p50, its quartiles and its sample count."""
        metric, missing = self.metric, language("chart.too_few")
        for number, slot in enumerate(self.slots):
            yield (
                slot,
                [
                    (
                        language.figure(metric, s.p50),
                        f"{language.span(metric, s.low, s.high)} · n = {language.number(s.n)}",
                    )
                    if (s := trace.spreads[number])
                    else ("–", missing)
                    for trace in self.traces
                ],
            )


def chart(
    name: str,
    metric: MetricName,
    caption: str,
    x_axis: Axis,
    slots: list[Slot],
    sides: list[Side],
    language: Language,
    marks: list[Mark],
) -> Chart:
    spreads = {side: _spreads(slots, side, metric) for side in sides}
    spreads = {side: found for side, found in spreads.items() if any(found)}
    edges = [v for found in spreads.values() for s in found if s for v in (s.low, s.high)]
    if not edges:
        return Chart(name, metric, caption, x_axis, None, slots, [])
    y_axis = value_axis(min(edges), max(edges), metric, language)
    traces = [_trace(side, slots, found, y_axis) for side, found in spreads.items()]
    return Chart(name, metric, caption, x_axis, y_axis, slots, traces, marks)


def sparkline(source: Chart, side: Side) -> Trace | None:
    spreads = _spreads(source.slots, side, source.metric)
    levels = [spread.p50 for spread in spreads if spread]
    if not levels:
        return None
    middle = (min(levels) + max(levels)) / 2
    reach = max(max(levels) - middle, middle * _SPARK_MIN_RANGE / 2)
    return _trace(side, source.slots, spreads, Axis(middle - reach, middle + reach, []), dots=6)


def _spreads(slots: list[Slot], side: Side, metric: MetricName) -> list[Spread | None]:
    name = column(side, metric)
    return [
        Spread(row[name][0], row[name][1], row[name][2], row[f"{name}_n"])
        if enough_valid(row.get(f"{name}_n", 0), row["attempts"])
        else None
        for row in (slot.row for slot in slots)
    ]


def _trace(
    side: Side, slots: list[Slot], spreads: list[Spread | None], y: Axis, dots: int = _MAX_DOTS
) -> Trace:
    def point(x: float, value: float) -> str:
        return f"{x:g} {100 - y.at(value):.1f}"

    segment, points = 0, []
    for slot, spread in zip(slots, spreads, strict=True):
        segment += not (slot.joined and spread)
        if spread:
            points.append((segment, slot.x, spread))
    lines, bands, lone = [], [], []
    for _, group in groupby(points, key=lambda found: found[0]):
        run = [(x, spread) for _, x, spread in group]
        middle = [point(x, spread.p50) for x, spread in run]
        edge = [point(x, s.high) for x, s in run] + [point(x, s.low) for x, s in reversed(run)]
        lines.append(f"M{' '.join(middle)}")
        bands.append(f"M{' '.join(edge)}Z")
        if len(run) == 1 or len(points) <= dots:
            lone += middle
    return Trace(side, spreads, "".join(lines), "".join(bands), "".join(f"M{p}h0" for p in lone))
