"""Decides which targets the site may show. Nothing else reads the history unfiltered."""

from collections import defaultdict
from dataclasses import dataclass

from tokenpace.config.model import Config
from tokenpace.config.providers import Target
from tokenpace.history.queries import Queries, Series
from tokenpace.records import Method


@dataclass(frozen=True)
class Subject:
    """A public target."""

    id: str
    name: str
    provider: str
    declared: Target
    retired: bool
    series: list[Series]  # oldest first
    secrets: frozenset[str]  # names of headers and fields, in lower case

    @property
    def path(self) -> str:
        return f"targets/{self.id}/index.html"

    @property
    def group(self) -> str:
        return self.declared.group or self.name

    @property
    def simulated(self) -> bool:
        return any(series.latest.origin == "simulated" for series in self.series)


def public_subjects(config: Config, queries: Queries) -> list[Subject]:
    """In the config's order, and then those that only the history still knows."""
    by_target: dict[str, list[Series]] = defaultdict(list)
    for one in queries.all_series():
        by_target[one.latest.target].append(one)
    subjects = []
    for name in [*config.targets, *sorted(by_target.keys() - config.targets.keys())]:
        series, secrets = _of_latest_kind(by_target[name]), frozenset[str]()
        if target := config.targets.get(name):
            marked = (*target.secret, *config.providers[target.provider].secret)
            secrets = frozenset(map(str.lower, marked))
            series = [one for one in series if not gives_away(one.method, secrets)]
            public, provider = config.is_public(name), config.provider_name(target.provider)
        else:
            run = max(series, key=lambda one: (one.line.origin != "imported", one.last)).latest
            later = [
                r for r in queries.excluded if r.line.target == name and r.started > run.started
            ]
            # An import cannot make public what an earlier one, or our own latest run, kept private.
            hidden = run.origin == "imported" and any(one.latest.private for one in by_target[name])
            public = not hidden and not (later[-1] if later else run).private
            provider = run.provider or ""
            target = Target(provider="", model=run.setup.model, name=run.name, retired=True)
        if public:
            title = target.name or target.model
            subjects.append(Subject(name, title, provider, target, target.retired, series, secrets))
    return subjects


def gives_away(method: Method, secrets: frozenset[str]) -> bool:
    """A run from before a field was marked secret holds it in its method."""
    return any(name.lower() in secrets for name in (*method.headers, *method.body))


def _of_latest_kind(series: list[Series]) -> list[Series]:
    """A trial against the simulator is no part of a real target's past, and the reverse."""
    simulated = [one.latest.origin == "simulated" for one in series]
    return [one for one, kind in zip(series, simulated, strict=True) if kind == simulated[-1]]
