"""Chooses a sweep's next level from those that it has measured."""

from collections.abc import Sequence
from itertools import count, takewhile
from typing import NamedTuple

from tokenpace.analysis.goodput import goodput_of, latest_levels
from tokenpace.analysis.load import Level
from tokenpace.analysis.slo import requests_needed
from tokenpace.config.workloads import SweepConfig

MAX_STEPS = 60
_CLOSE_ENOUGH = 0.1  # the search ends when the gap is this share of the level
_MISSES_IN_A_ROW = 2  # one miss may be chance, so the level after it is tried too
_HALVINGS = 3  # how often the rate is halved if even the first one misses the SLO


class NextLevel(NamedTuple):
    level: float
    requests: int = 0  # the least number to send


def next_step(sweep: SweepConfig, levels: Sequence[Level], *, confirm: bool) -> NextLevel | None:
    if len(levels) >= MAX_STEPS:
        return None
    if level := _next_planned_level(sweep, levels):
        return NextLevel(level)
    if not sweep.search:
        return None
    if level := _between(sweep, latest_levels(levels)):
        return NextLevel(level)
    best = goodput_of(levels).best
    if confirm and best and not best.enough:
        return NextLevel(best.level, requests_needed(best.tail))
    return None


def ladder(sweep: SweepConfig) -> list[float]:
    """The levels to try in order: those listed, or else 1, 2, 4 and so on."""
    doubled = takewhile(lambda level: level < sweep.max_level, (2.0**n for n in count()))
    return sorted({*sweep.levels}) or [*doubled, sweep.max_level]


def _next_planned_level(sweep: SweepConfig, levels: Sequence[Level]) -> float | None:
    # A level that was measured twice keeps its first verdict here.
    verdicts, misses = {one.level: one.verdict for one in reversed(levels)}, 0
    for level in ladder(sweep):
        if level not in verdicts:
            return level
        misses = 0 if verdicts[level] == "met" else misses + 1
        if misses == _MISSES_IN_A_ROW and not sweep.levels:
            break
    return None


def _between(sweep: SweepConfig, ordered: list[Level]) -> float | None:
    """Halves the gap above the highest level that met the SLO."""
    held = max((one.level for one in ordered if one.verdict == "met"), default=None)
    if held is None:
        lower = ordered[0].level / 2
        worth_it = sweep.by == "rate" and not sweep.levels and ordered[0].verdict == "missed"
        return lower if worth_it and lower >= min(1, sweep.max_level) / 2**_HALVINGS else None
    above = next((one for one in ordered if one.level > held), None)
    if above is None or above.verdict != "missed" or above.level - held <= _CLOSE_ENOUGH * held:
        return None
    middle = (held + above.level) / 2
    level = float(f"{middle:.3g}") if sweep.by == "rate" else int(middle)
    return level if level > held else None
