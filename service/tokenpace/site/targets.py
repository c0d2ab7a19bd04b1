"""Decides which targets the site may show. Nothing else reads the history unfiltered."""

from collections import defaultdict
from dataclasses import dataclass

from tokenpace.config.model import Config
from tokenpace.config.providers import Target
from tokenpace.history.queries import Queries, Series
from tokenpace.history.sweeps import StoredSweep, recent_sweeps
from tokenpace.records import Method


@dataclass(frozen=True)
class PublicTarget:
    """A public target."""

    id: str
    name: str
    provider: str
    declared: Target
    retired: bool
    series: list[Series]  # oldest first
    secrets: frozenset[str]  # names of headers and fields, in lower case
    sweeps: list[StoredSweep]  # oldest first

    @property
    def path(self) -> str:
        return f"targets/{self.id}/index.html"

    @property
    def group(self) -> str:
        return self.declared.group or self.name

    @property
    def simulated(self) -> bool:
        return any(map(_is_simulated, self.series)) or any(map(_is_simulated, self.sweeps))


def public_targets(config: Config, queries: Queries) -> list[PublicTarget]:
    """In the config's order, and then those that only the history still knows."""
    by_target: dict[str, list[Series]] = defaultdict(list)
    for one in queries.all_series():
        by_target[one.latest.target].append(one)
    all_sweeps, subjects = recent_sweeps(queries), []
    for name in [*config.targets, *sorted(by_target.keys() - config.targets.keys())]:
        series, secrets = _of_latest_kind(by_target[name]), frozenset[str]()
        sweeps = [one for one in all_sweeps if one.latest.target == name]
        if target := config.targets.get(name):
            marked = (*target.secret, *config.providers[target.provider].secret)
            secrets = frozenset(map(str.lower, marked))
            series = [one for one in series if not gives_away(one.method, secrets)]
            sweeps = [one for one in sweeps if not gives_away(one.latest.method, secrets)]
            public, provider = config.is_public(name), config.provider_name(target.provider)
        else:
            run = max(series, key=lambda one: (one.line.origin != "imported", one.last)).latest
            later = [
                r for r in queries.excluded if r.line.target == name and r.started > run.started
            ]
            # An import cannot make public what an earlier one, or our own latest run, kept private.
            hidden = run.origin == "imported" and any(one.latest.private for one in by_target[name])
            hidden = hidden or any(
                s.latest.private and s.latest.started > run.started for s in sweeps
            )
            sweeps = [one for one in sweeps if not one.latest.private]
            public = not hidden and not (later[-1] if later else run).private
            provider = run.provider or ""
            target = Target(provider="", model=run.setup.model, name=run.name, retired=True)
        if public:
            kind = next((_is_simulated(own[-1]) for own in (series, sweeps) if own), None)
            sweeps = [one for one in sweeps if _is_simulated(one) == kind]
            about = name, target.name or target.model, provider, target, target.retired
            subjects.append(PublicTarget(*about, series, secrets, sweeps))
    return subjects


def gives_away(method: Method, secrets: frozenset[str]) -> bool:
    """A run from before a field was marked secret holds it in its method."""
    return any(name.lower() in secrets for name in (*method.headers, *method.body))


def _of_latest_kind(series: list[Series]) -> list[Series]:
    """A trial against the simulator is no part of a real target's past, and the reverse."""
    return [one for one in series if _is_simulated(one) == _is_simulated(series[-1])]


def _is_simulated(one: Series | StoredSweep) -> bool:
    return one.latest.origin == "simulated"
