"""Chooses the sweeps that the site shows: for each workload, the latest one with a result."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from tokenpace.analysis.estimate import estimate_for
from tokenpace.analysis.goodput import Goodput, goodput_of, latest_levels
from tokenpace.analysis.load import Level
from tokenpace.analysis.result import SweepResult
from tokenpace.analysis.sweeps import MeasuredSweep, sweep_result
from tokenpace.history.sweeps import StoredSweep
from tokenpace.records import Run
from tokenpace.site.targets import PublicTarget


@dataclass(frozen=True)
class SweepView:
    target: PublicTarget
    sweep: MeasuredSweep
    earlier: list[tuple[Run, Goodput]]  # sweeps of the same work and SLO, newest first
    later: StoredSweep | None  # a newer sweep that has no result

    @property
    def run(self) -> Run:
        return self.sweep.runs[-1]

    @cached_property
    def result(self) -> SweepResult:
        return sweep_result(self.sweep)

    @cached_property
    def goodput(self) -> Goodput:
        return _goodput(self.sweep)

    @cached_property
    def levels(self) -> list[Level]:
        return latest_levels(self.sweep.levels)

    @property
    def key(self) -> str:
        return self.result.key

    @property
    def anchor(self) -> str:
        return f"load-{self.run.workload}-{self.run.vantage}"

    @property
    def table_path(self) -> str:
        return f"sweeps/{self.run.vantage}/{self.run.workload}.csv"

    def estimated_tps(self, level: Level) -> float | None:
        found = estimate_for(self.run, level)
        return found.total_tps if found else None


def sweeps_of(target: PublicTarget) -> list[SweepView]:
    places = _by_place(target)
    return [_view(target, own) for own in places if any(one.counted.runs for one in own)]


def excluded_sweeps_of(target: PublicTarget) -> list[Run]:
    """For each workload whose sweeps are all excluded, the first run of the latest of them."""
    places = _by_place(target)
    return [own[-1].first for own in places if not any(one.counted.runs for one in own)]


def _by_place(target: PublicTarget) -> list[list[StoredSweep]]:
    """The sweeps of each workload and vantage point. Measured ones come last, and so win."""
    places: dict[tuple[str, str], list[StoredSweep]] = defaultdict(list)
    for sweep in sorted(target.sweeps, key=lambda one: one.latest.origin != "imported"):
        places[sweep.latest.workload, sweep.latest.vantage].append(sweep)
    return [places[place] for place in sorted(places)]


def _view(target: PublicTarget, sweeps: list[StoredSweep]) -> SweepView:
    counted = [one for one in sweeps if one.counted.runs]
    origin = counted[-1].latest.origin
    with_result = [one for one in counted if one.latest.origin == origin and _has_result(one)]
    shown = (with_result or counted)[-1]
    earlier = [
        (one.counted.runs[0], _goodput(one.counted))
        for one in reversed(counted[: counted.index(shown)])
        if _conditions(one.latest) == _conditions(shown.latest)
    ]
    return SweepView(target, shown.counted, earlier, None if shown is sweeps[-1] else sweeps[-1])


def _goodput(sweep: MeasuredSweep) -> Goodput:
    return goodput_of(sweep.levels, sweep.excluded_levels)


def _has_result(sweep: StoredSweep) -> bool:
    """A sweep that was interrupted, or failed by our fault, must not replace an earlier result."""
    return not sweep.counted.interrupted and _goodput(sweep.counted).total_tps is not None


def _conditions(run: Run) -> object:
    """Everything about a sweep's run except the load that the sweep varies."""
    varied = {"rate"} if run.method.rate else {"concurrency"}
    return run.origin, run.slo, run.method.model_dump(exclude=varied)
