"""A board: the entries of one vantage point, and how they compare."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from tokenpace.analysis.headline import Figure
from tokenpace.analysis.ranks import badness, rank, shape_of
from tokenpace.config.model import Config
from tokenpace.metrics import HEADLINE_METRICS, MetricName, Side
from tokenpace.site.entries import Entry


@dataclass(frozen=True)
class Leader:
    entry: Entry
    figure: Figure
    rivals: int
    level: list[Entry]  # those that its interval does not set it apart from
    provisional: bool  # someone has too few runs for an interval


@dataclass(frozen=True)
class Standing:
    entry: Entry
    ranks: dict[MetricName, int | None]
    comparable: bool
    provisional: bool

    @property
    def cost(self) -> float | None:
        price = self.entry.subject.declared.price
        return price.of_request(self.entry.series.method) if price else None


@dataclass(frozen=True)
class Board:
    vantage: str
    entries: list[Entry]
    workload: str

    @cached_property
    def reference(self) -> Entry:
        """The entry whose method the others must share to be compared."""

        def fitness(entry: Entry) -> tuple[object, ...]:
            run = entry.series.latest
            return run.workload == self.workload, run.origin == "measured", run.started

        return max(self.entries, key=fitness)

    @cached_property
    def comparable(self) -> list[Entry]:
        shape = shape_of(self.reference.series.latest)
        return [e for e in self.entries if not e.behind and shape_of(e.series.latest) == shape]

    @cached_property
    def side(self) -> Side:
        sides = {entry.side for entry in self.comparable if entry.headline.shows(entry.side)}
        return "server" if sides == {"server"} else "client"

    @cached_property
    def leaders(self) -> dict[MetricName, Leader | None]:
        return {metric: self._leader(metric) for metric in HEADLINE_METRICS}

    @cached_property
    def standings(self) -> list[Standing]:
        return self._standings(self.entries)

    @cached_property
    def groups(self) -> dict[str, list[Standing]]:
        """Each model that several providers serve, ranked among those alone."""
        groups: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.comparable:
            groups[entry.subject.group].append(entry)
        return {name: self._standings(group) for name, group in groups.items() if len(group) > 1}

    def _leader(self, metric: MetricName) -> Leader | None:
        field = [(entry, entry.figure(metric, self.side)) for entry in self.comparable]
        field = sorted((pair for pair in field if pair[1].p50), key=lambda pair: badness(pair[1]))
        if not field:
            return None
        figures = [figure for _, figure in field]
        level = [entry for entry, figure in field[1:] if rank(figure, figures[:1]) == 1]
        unsure = len(field) > 1 and any(figure.low is None for figure in figures)
        return Leader(*field[0], len(field) - 1, [] if unsure else level, unsure)

    def _standings(self, entries: list[Entry]) -> list[Standing]:
        comparable = {entry.subject.id for entry in self.comparable}
        field = [entry for entry in entries if entry.subject.id in comparable]
        figures = {m: [entry.figure(m, "client") for entry in field] for m in HEADLINE_METRICS}
        window_start = self.reference.reading.window_start
        established = any(entry.series.first <= window_start for entry in self.entries)
        standings = []
        for entry in entries:
            fit = entry.subject.id in comparable
            own = {metric: entry.figure(metric, "client") for metric in HEADLINE_METRICS}
            ranks = {m: rank(own[m], figures[m]) if fit else None for m in HEADLINE_METRICS}
            newcomer = established and entry.series.first > window_start
            few_runs = any(figure.p50 and figure.low is None for figure in own.values())
            standings.append(Standing(entry, ranks, fit, fit and (newcomer or few_runs)))
        return sorted(standings, key=_place)


def boards_of(entries: list[Entry], config: Config) -> list[Board]:
    by_vantage: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if not entry.subject.retired:
            by_vantage[entry.vantage].append(entry)
    ours = [
        series.first
        for entry in by_vantage.get(config.vantage, [])
        for series in entry.subject.series
        if series.latest.vantage == config.vantage
    ]
    return [
        Board(vantage, group, config.headline_workload())
        for vantage, group in sorted(
            by_vantage.items(), key=lambda v: (v[0] != config.vantage, v[0])
        )
        # A vantage point that fell silent before ours began was renamed or moved.
        if not ours or max(entry.series.last for entry in group) >= min(ours)
    ]


def _place(standing: Standing) -> tuple[object, ...]:
    speed_rank = standing.ranks["output_tps"] or float("inf")
    return not standing.comparable, speed_rank, badness(standing.entry.figure("output_tps"))
