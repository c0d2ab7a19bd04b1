"""Axis ticks. Positions are percentages of the plot, so that a chart fits any width."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count

from tokenpace.analysis.attempts import DAY_S
from tokenpace.metrics import METRICS
from tokenpace.site.text.language import Language

_MIN_RANGE = 0.3  # of the highest value
_MAX_TIME_TICKS = 5
_STEPS_S = (1, 5, 15, 60, 300, 900, 3_600, 3 * 3_600, 6 * 3_600, 12 * 3_600)
_STEPS_S_IN_DAYS = (DAY_S, 2 * DAY_S, 7 * DAY_S, 14 * DAY_S)
_A_MONDAY = 4 * DAY_S


@dataclass(frozen=True)
class Tick:
    at: float
    label: str


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: list[Tick]

    def at(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 2)


def value_axis(lowest: float, highest: float, metric: str, language: Language) -> Axis:
    """The range is narrow enough to show a 5% change, and wide enough to keep noise small."""
    margin = max(0.06 * (highest - lowest), (_MIN_RANGE * highest - (highest - lowest)) / 2)
    low, high = max(lowest - margin, 0), highest + margin
    rough = (high - low) / 5
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= rough)
    steps = range(math.floor(low / step), math.ceil(high / step) + 1)
    axis = Axis(steps[0] * step, steps[-1] * step, [])
    shown = step / 1000 if METRICS[metric].shown_in_seconds else step
    decimals = language.decimals(shown)
    ticks = [Tick(axis.at(i * step), language.number(i * shown, decimals)) for i in steps]
    return Axis(axis.low, axis.high, ticks)


def log_axis(values: list[float], base: int, language: Language) -> Axis:
    """Give `at` the logarithm of a value. Ticks are at powers of the base."""
    logs = [math.log(value, base) for value in values]
    low = math.floor(min(logs) + 1e-9)
    high = max(math.ceil(max(logs) - 1e-9), low + 1)
    axis = Axis(low * math.log(base), high * math.log(base), [])
    ticks = [
        Tick(axis.at(n * math.log(base)), language.plain(base**n)) for n in range(low, high + 1)
    ]
    return Axis(axis.low, axis.high, ticks)


def time_axis(start: float, end: float, language: Language) -> Axis:
    if end - start < 1:
        label = language.time(datetime.fromtimestamp(end, UTC))
        return Axis(end - 1, end + 1, [Tick(50, label)])
    axis = Axis(start, end, [])
    marks = _time_marks(start, end, language)
    return Axis(start, end, [Tick(axis.at(at), text) for at, text in marks if start <= at <= end])


def hour_axis() -> Axis:
    axis = Axis(-0.5, 23.5, [])
    return Axis(-0.5, 23.5, [Tick(axis.at(hour), f"{hour:02}:00") for hour in range(0, 24, 6)])


def _time_marks(start: float, end: float, language: Language) -> list[tuple[float, str]]:
    steps = (*_STEPS_S, *_STEPS_S_IN_DAYS)
    if step := next((s for s in steps if (end - start) / s < _MAX_TIME_TICKS), None):
        first = math.ceil((start - _A_MONDAY) / step) * step + _A_MONDAY
        return [(at, _clock_label(at, step, language)) for at in range(first, int(end) + 1, step)]
    months = (end - start) / (30.4 * DAY_S)
    stride = next(s for n in count() for s in (1, 3, 6, 12 * 2**n) if months / s < _MAX_TIME_TICKS)
    years = range(
        datetime.fromtimestamp(start, UTC).year, datetime.fromtimestamp(end, UTC).year + 1
    )
    firsts = [
        datetime(year, month + 1, 1, tzinfo=UTC)
        for year in years
        for month in range(12)
        if (12 * year + month) % stride == 0
    ]
    return [(first.timestamp(), language.date(first, "month")) for first in firsts]


def _clock_label(at: int, step: int, language: Language) -> str:
    moment = datetime.fromtimestamp(at, UTC)
    if at % DAY_S == 0:
        return language.date(moment, "day")
    return f"{moment:%H:%M:%S}" if step < 60 else f"{moment:%H:%M}"
