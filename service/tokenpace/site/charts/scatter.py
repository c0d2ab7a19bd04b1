"""The leaderboard's plot of speed against time to first token."""

from dataclasses import dataclass
from string import ascii_uppercase

from tokenpace.site.charts.axes import Axis, value_axis
from tokenpace.site.entries import Entry
from tokenpace.site.text.language import Language

# A label's size, in percent of the narrowest plot that shows labels.
_CHAR_WIDTH, _LINE_HEIGHT, _DOT_WIDTH = 0.76, 4.5, 1.8


@dataclass(frozen=True)
class Dot:
    entry: Entry
    letter: str
    x: float
    y: float
    label: str
    anchor: str | None  # None where its label would cover something


@dataclass(frozen=True)
class Scatter:
    x_axis: Axis
    y_axis: Axis
    dots: list[Dot]


def scatter_of(entries: list[Entry], language: Language) -> Scatter | None:
    points = [
        (entry, ttft, speed)
        for entry in entries
        if (ttft := entry.figure("ttft_ms").p50) and (speed := entry.figure("output_tps").p50)
    ]
    if len(points) < 2:
        return None
    x_axis = value_axis(0, max(ttft for _, ttft, _ in points), "ttft_ms", language)
    y_axis = value_axis(0, max(speed for _, _, speed in points), "output_tps", language)
    places = [(x_axis.at(ttft), round(100 - y_axis.at(speed), 2)) for _, ttft, speed in points]
    taken = [(x - _DOT_WIDTH, x + _DOT_WIDTH, y) for x, y in places]
    dots = []
    for number, ((entry, _, _), (x, y)) in enumerate(zip(points, places, strict=True)):
        label = f"{entry.target.name} · {entry.target.provider}"
        anchor = _place(x, y, len(label) * _CHAR_WIDTH, taken)
        dots.append(Dot(entry, _letter(number), x, y, label, anchor))
    return Scatter(x_axis, y_axis, dots)


def _place(x: float, y: float, width: float, taken: list[tuple[float, float, float]]) -> str | None:
    for anchor, left in (("start", x + _DOT_WIDTH + 0.01), ("end", x - _DOT_WIDTH - width - 0.01)):
        right = left + width
        covers = any(left < b and right > a and abs(y - at) < _LINE_HEIGHT for a, b, at in taken)
        if left >= 0 and right <= 100 and not covers:
            taken.append((left, right, y))
            return anchor
    return None


def _letter(number: int) -> str:
    """Dots get letters, since numbers would be mistaken for ranks."""
    return (_letter(number // 26 - 1) if number >= 26 else "") + ascii_uppercase[number % 26]
