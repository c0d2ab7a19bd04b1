"""Computes a latest.json again from the raw samples, and names each difference."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from tokenpace.analysis.headline import Headline, headline, headline_key
from tokenpace.analysis.load import level_of
from tokenpace.analysis.published import Json, headline_json, iso
from tokenpace.analysis.ranks import rank, shape_of
from tokenpace.analysis.rows import measured_rows
from tokenpace.analysis.sweeps import level_json, sweep_json, sweep_key
from tokenpace.config.providers import Price
from tokenpace.metrics import HEADLINE_METRICS
from tokenpace.records import Run

_SECOND = timedelta(seconds=1)  # published times are cut to whole seconds


def _formula_1(runs: list[Run]) -> Headline:
    """It takes Ollama's TTFT to include queue time."""
    rows = measured_rows(runs)
    for row, sample in zip(rows, (one for run in runs for one in run.measured), strict=True):
        if row["server_source"] == "ollama" and not sample.stated:
            row["server_queue"] = "included"
    return headline(rows)


def _formula_2(runs: list[Run]) -> Headline:
    return headline(measured_rows(runs))


# Old snapshots must go on verifying. A release that changes a formula keeps the old one here.
FORMULAS: dict[int, Callable[[list[Run]], Headline]] = {1: _formula_1, 2: _formula_2}


@dataclass(frozen=True)
class Recomputed:
    """One target, vantage point and workload."""

    runs: list[Run]  # oldest first
    headline: Headline


def recompute(runs: Iterable[Run], formula: int) -> dict[str, Recomputed]:
    grouped: dict[str, list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: (run.started, run.id)):
        if not run.sweep:
            grouped[headline_key(run.target, run.vantage, run.workload)].append(run)
    return {key: Recomputed(group, FORMULAS[formula](group)) for key, group in grouped.items()}


def recompute_sweeps(runs: Iterable[Run]) -> dict[str, Json]:
    grouped: dict[str, list[Run]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: (run.started, run.id)):
        if run.sweep:
            grouped[headline_key(run.target, run.vantage, run.workload)].append(run)
    results = (sweep_json(own, list(map(level_of, own))) for own in grouped.values())
    return {sweep_key(result): result for result in results}


def key_of(entry: Json, reading: Json | None = None) -> str:
    return headline_key(entry["id"], entry["vantage"], (reading or entry)["workload"])


class Audit:
    """`facts` holds what follows from the samples, by key, in the shape of latest.json."""

    def __init__(self, latest: Json, found: dict[str, Recomputed], sweeps: dict[str, Json]) -> None:
        self._latest, self._found, self._sweeps = latest, found, sweeps
        self.facts = {key: _reading(one) for key, one in found.items()} | sweeps
        self._entries = [entry for entry in latest["targets"] if key_of(entry) in found]
        for entry in self._entries:
            self.facts[key_of(entry)] |= self._entry(entry)

    def differences(self) -> Iterator[str]:
        published = {
            key_of(entry, reading): reading
            for entry in self._latest["targets"]
            for reading in (entry, *entry["other_workloads"])
        }
        published |= {sweep_key(sweep): sweep for sweep in self._latest.get("sweeps", [])}
        listed = sum(1 + len(entry["other_workloads"]) for entry in self._latest["targets"])
        if len(published) < listed + len(self._latest.get("sweeps", [])):
            yield "a target is listed twice"
        for key in sorted(published.keys() ^ self.facts.keys()):
            yield f"{key} has {'no samples' if key in published else 'samples and no figures'}"
        for key in sorted(published.keys() & self.facts.keys()):
            yield from _differences(key, published[key], self.facts[key])
            if key in self._found:
                yield from self._strays(key, published[key]["window"])
        mains = [self._found[key_of(entry)] for entry in self._entries]
        whole = {
            "measured_at": iso(max((one.headline.last for one in mains), default=None)),
            "simulated": any(one.runs[-1].origin == "simulated" for one in mains)
            or any(sweep["origin"] == "simulated" for sweep in self._sweeps.values()),
        }
        yield from _differences("site", self._latest, whole)

    def _entry(self, entry: Json) -> Json:
        run, facts = self._found[key_of(entry)].runs[-1], self.facts[key_of(entry)]
        side = entry["side"]
        short = self.facts.get(key_of(entry, {"workload": "short"}))
        up_to = short[side]["output_tps"]["p50"] if short and entry["up_to_tps"] else None
        price = entry["price"] and Price.model_validate(entry["price"])
        cost = price and price.of_request(run.method)
        return {
            "model": run.setup.model,
            "stale": self._is_stale(entry),
            "headline": {metric: facts[side][metric] for metric in HEADLINE_METRICS},
            "up_to_tps": up_to,
            "cost_per_request": cost and round(cost, 10),
            "ranks": self._ranks(entry, "ranks"),
            "group_ranks": self._ranks(entry, "group_ranks"),
        }

    def _is_stale(self, entry: Json) -> bool:
        """Only a target that another has left a whole window behind can be."""
        window = timedelta(seconds=self._latest["window_seconds"])
        return bool(entry["stale"]) and any(
            other["vantage"] == entry["vantage"] and self._last(entry) <= self._last(other) - window
            for other in self._entries
        )

    def _last(self, entry: Json) -> datetime:
        return self._found[key_of(entry)].headline.last

    def _ranks(self, entry: Json, which: str) -> Json | None:
        """A rank that is claimed must be right. Claiming none is no wrong figure."""
        if not entry[which]:
            return None
        own = self._found[key_of(entry)]
        field = [
            rival.headline
            for other in self._entries
            if other["vantage"] == entry["vantage"]
            and (which == "ranks" or other["group"] == entry["group"])
            and shape_of((rival := self._found[key_of(other)]).runs[-1]) == shape_of(own.runs[-1])
            and not self._is_stale(other)
        ]
        return {
            metric: entry[which][metric]
            and rank(
                own.headline.figures["client", metric], [h.figures["client", metric] for h in field]
            )
            for metric in HEADLINE_METRICS
        }

    def _strays(self, key: str, window: Json) -> Iterator[str]:
        start, end = (datetime.fromisoformat(window[edge]) for edge in ("start", "end"))
        if abs((end - start).total_seconds() - self._latest["window_seconds"]) > 1:
            yield f"{key}: its window is not window_seconds long"
        runs = self._found[key].runs
        for run in runs:
            if not start <= run.started <= end + _SECOND:
                yield f"{key}: the run {run.id} lies outside its window"
            if (run.method, run.origin) != (runs[-1].method, runs[-1].origin):
                yield f"{key}: the run {run.id} is of another series"


def _reading(one: Recomputed) -> Json:
    run = one.runs[-1]
    about = {"origin": run.origin, "method": run.method.described()}
    return about | headline_json(one.headline) | {"load": run.load and level_json(level_of(run))}


def _differences(path: str, published: object, right: object) -> Iterator[str]:
    if isinstance(published, dict) and isinstance(right, dict):
        # Releases add keys, so only those that both know are compared. Counts and settings whole.
        whole = path.endswith((" flags", " body", " headers", " headline", " errors"))
        for key in sorted(published.keys() | right.keys() if whole else published.keys() & right):
            yield from _differences(f"{path} {key}", published.get(key), right.get(key))
    elif isinstance(published, list) and isinstance(right, list) and len(published) == len(right):
        for number, pair in enumerate(zip(published, right, strict=True), 1):
            yield from _differences(f"{path} {number}", *pair)
    elif published != right and not _same_but_for_rounding(published, right):
        yield f"{path} is published as {_shown(published)}, but the samples give {_shown(right)}"


def _same_but_for_rounding(one: object, other: object) -> bool:
    if not (isinstance(one, float) and isinstance(other, float)):
        return False
    return abs(one - other) < 0.0011 and math.isclose(one, other, rel_tol=1e-3)


def _shown(value: object) -> str:
    return "nothing" if value is None else repr(value)[:80]
