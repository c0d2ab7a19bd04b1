"""Finds the methods behind the site's figures, and which of them are still in use."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from tokenpace.config.model import Config, Job
from tokenpace.history.queries import Series
from tokenpace.records import Method, Run
from tokenpace.site.entries import Entry
from tokenpace.site.sweeps import SweepView
from tokenpace.site.targets import PublicTarget

_IsRepeated = Callable[[PublicTarget, Run], bool]


@dataclass(frozen=True)
class UsedMethod:
    method: Method
    uses: list[tuple[PublicTarget, Series]]
    current: bool  # it is still in use
    headlines: int  # the number of entries whose headline figures rest on it

    @property
    def last(self) -> datetime:
        return max(series.last for _, series in self.uses)


@dataclass(frozen=True)
class SweepMethod:
    """What some sweeps have in common: everything but the load, which they vary."""

    method: Method  # at a load of 1
    sweeps: list[SweepView]
    current: bool

    @property
    def last(self) -> datetime:
        return max(view.run.started for view in self.sweeps)

    @property
    def level_hashes(self) -> list[str]:
        return sorted({run.method.hash for view in self.sweeps for run in view.sweep.runs})


@dataclass(frozen=True)
class UsedMethods:
    plain: list[UsedMethod]  # the headline's come first, and then the others that are in use
    swept: list[SweepMethod]


def used_methods(
    config: Config, targets: list[PublicTarget], entries: list[Entry], sweeps: list[SweepView]
) -> UsedMethods:
    jobs = set(config.all_jobs())
    newest = max((series.last for target in targets for series in target.series), default=None)

    def is_repeated(target: PublicTarget, run: Run) -> bool:
        """The config decides for our own vantage point. A probe's runs must speak for it."""
        if target.retired or run.origin == "imported":
            return False
        if run.vantage == config.vantage:
            return Job(run.target, run.workload) in jobs
        return newest is None or run.started > newest - timedelta(seconds=config.site.window)

    return UsedMethods(_plain(targets, entries, is_repeated), _swept(sweeps, is_repeated))


def _plain(
    targets: list[PublicTarget], entries: list[Entry], is_repeated: _IsRepeated
) -> list[UsedMethod]:
    uses: dict[str, list[tuple[PublicTarget, Series]]] = defaultdict(list)
    current: set[str] = set()
    for target in targets:
        for series in target.series:
            uses[series.method.hash].append((target, series))
        latest = {series.trend: series.latest for series in target.series}
        current.update(run.method.hash for run in latest.values() if is_repeated(target, run))
    headlines = [entry.series.method.hash for entry in entries]
    methods = [
        UsedMethod(own[0][1].method, own, key in current, headlines.count(key))
        for key, own in uses.items()
    ]
    return sorted(
        methods,
        key=lambda m: (
            *(not m.headlines, not m.current, -m.headlines),
            *(-m.method.input_tokens, m.method.shared_prefix, m.method.hash),
        ),
    )


def _swept(sweeps: list[SweepView], is_repeated: _IsRepeated) -> list[SweepMethod]:
    groups: dict[str, list[SweepView]] = defaultdict(list)
    for view in sweeps:
        groups[_without_load(view.run.method).hash].append(view)
    return [
        SweepMethod(
            _without_load(own[0].run.method),
            own,
            current=any(is_repeated(view.target, view.run) for view in own),
        )
        for own in groups.values()
    ]


def _without_load(method: Method) -> Method:
    return method.model_copy(update={"rate" if method.rate else "concurrency": 1})
