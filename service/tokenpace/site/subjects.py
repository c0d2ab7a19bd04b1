"""Decides which targets the site may show. Nothing else reads the history unfiltered."""

from collections import defaultdict
from dataclasses import dataclass

from tokenpace.config.model import Config
from tokenpace.config.providers import Target
from tokenpace.history.queries import Series


@dataclass(frozen=True)
class Subject:
    """A public target."""

    id: str
    name: str
    provider: str
    declared: Target
    retired: bool
    series: list[Series]  # oldest first

    @property
    def path(self) -> str:
        return f"targets/{self.id}/index.html"

    @property
    def group(self) -> str:
        return self.declared.group or self.name

    @property
    def simulated(self) -> bool:
        return any(series.latest.origin == "simulated" for series in self.series)


def public_subjects(config: Config, all_series: list[Series]) -> list[Subject]:
    """In the config's order, and then those that only the history still knows."""
    by_target: dict[str, list[Series]] = defaultdict(list)
    for one in all_series:
        by_target[one.latest.target].append(one)
    subjects = []
    for name in [*config.targets, *sorted(by_target.keys() - config.targets.keys())]:
        series = _of_latest_kind(by_target[name])
        if target := config.targets.get(name):
            public, provider = config.is_public(name), config.provider_name(target.provider)
        else:
            run = series[-1].latest
            public, provider = not run.private, run.provider or ""
            target = Target(provider="", model=run.setup.model, name=run.name, retired=True)
        if public:
            title = target.name or target.model
            subjects.append(Subject(name, title, provider, target, target.retired, series))
    return subjects


def _of_latest_kind(series: list[Series]) -> list[Series]:
    """A trial against the simulator is no part of a real target's past, and the reverse."""
    simulated = [one.latest.origin == "simulated" for one in series]
    return [one for one, kind in zip(series, simulated, strict=True) if kind == simulated[-1]]
