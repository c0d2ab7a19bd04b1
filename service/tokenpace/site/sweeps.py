"""Chooses the sweeps that the site shows: for each workload, the latest one with a result."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from tokenpace.analysis.estimate import estimate_for
from tokenpace.analysis.goodput import Goodput, goodput_of, latest_levels
from tokenpace.analysis.load import Level
from tokenpace.analysis.result import SweepResult
from tokenpace.analysis.sweeps import MeasuredSweep, sweep_result
from tokenpace.history.sweeps import StoredSweep
from tokenpace.records import Run
from tokenpace.site.targets import PublicTarget

_GRACE = timedelta(days=1)  # a sweep takes a while to measure and publish
_UNSCHEDULED_LIFE = timedelta(days=30)


@dataclass(frozen=True)
class SweepView:
    target: PublicTarget
    sweep: MeasuredSweep
    earlier: list[tuple[Run, Goodput]]  # sweeps of the same work and SLO, newest first
    later: StoredSweep | None  # a newer sweep that has no result
    stale_at: datetime

    @property
    def run(self) -> Run:
        return self.sweep.runs[-1]

    @property
    def started(self) -> datetime:
        return self.sweep.runs[0].started

    def is_current(self, as_of: datetime) -> bool:
        """Whether its verdicts still describe the model that a reader would get."""
        superseded = self.target.retired or self.target.earlier_model(self.run)
        return as_of < self.stale_at and not superseded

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

    @property
    def download_name(self) -> str:
        run = self.run
        return f"{run.target}-load-{run.workload}-{run.vantage}-{self.started:%Y-%m-%d}.csv"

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
    later = None if shown is sweeps[-1] else sweeps[-1]
    return SweepView(target, shown.counted, earlier, later, _stale_at(target, shown, sweeps))


def _stale_at(target: PublicTarget, shown: StoredSweep, sweeps: list[StoredSweep]) -> datetime:
    last, done = shown.first.started, [one.first.started for one in sweeps]
    dues = [
        one.due_after(last, done) + timedelta(seconds=one.jitter or 0)
        for one in target.sweep_schedules[shown.latest.workload]
    ]
    return min(dues) + _GRACE if dues else last + _UNSCHEDULED_LIFE


def _goodput(sweep: MeasuredSweep) -> Goodput:
    return goodput_of(sweep.levels, sweep.excluded_levels)


def _has_result(sweep: StoredSweep) -> bool:
    """A sweep that was interrupted, or failed by our fault, must not replace an earlier result."""
    return not sweep.counted.interrupted and _goodput(sweep.counted).total_tps is not None


def _conditions(run: Run) -> object:
    """Everything about a sweep's run except the load that the sweep varies."""
    varied = {"rate"} if run.method.rate else {"concurrency"}
    return run.origin, run.slo, run.method.model_dump(exclude=varied)
