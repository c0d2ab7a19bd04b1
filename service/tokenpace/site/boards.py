"""A board holds the entries of one vantage point, and finds the leaders among them."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from tokenpace.analysis.headline import Figure
from tokenpace.analysis.ranks import badness, rank, shape_of
from tokenpace.analysis.side import choose_side
from tokenpace.config.model import Config
from tokenpace.config.site import SiteConfig
from tokenpace.metrics import HEADLINE_METRICS, MetricName, Side
from tokenpace.site.entries import Entry


@dataclass(frozen=True)
class Leader:
    entry: Entry
    figure: Figure
    rivals: int
    tied: list[Entry]  # the rivals whose intervals overlap its own
    provisional: bool  # it or a rival has too few runs for an interval


@dataclass(frozen=True)
class Board:
    vantage: str
    entries: list[Entry]
    workload: str
    site: SiteConfig

    @cached_property
    def reference(self) -> Entry:
        """The entry whose method the others must share to be compared."""

        def preference(entry: Entry) -> tuple[object, ...]:
            run = entry.series.latest
            return run.workload == self.workload, run.origin == "measured", run.started

        return max(self.entries, key=preference)

    @cached_property
    def comparable(self) -> list[Entry]:
        return list(filter(self.is_comparable, self.entries))

    @cached_property
    def side(self) -> Side:
        """The side that leaders are chosen by. An entry that shows no figure has no say."""
        shown = [e.headline.coverage for e in self.comparable if e.headline.shows(e.side)]
        return choose_side(self.site, *shown)

    @cached_property
    def leaders(self) -> dict[MetricName, Leader | None]:
        return {metric: self._leader(metric) for metric in HEADLINE_METRICS}

    def is_comparable(self, entry: Entry) -> bool:
        same_work = shape_of(entry.series.latest) == shape_of(self.reference.series.latest)
        return same_work and not entry.stale

    def is_provisional(self, entry: Entry) -> bool:
        """It joined an established board during the window, or has too few runs for an interval."""
        start = self.reference.main.window_start
        is_new = entry.series.first > start and any(e.series.first <= start for e in self.entries)
        figures = [entry.figure(metric) for metric in HEADLINE_METRICS]
        few_runs = any(figure.p50 and figure.low is None for figure in figures)
        return self.is_comparable(entry) and (is_new or few_runs)

    def _leader(self, metric: MetricName) -> Leader | None:
        pairs = [(entry, entry.figure(metric, self.side)) for entry in self.comparable]
        pairs = sorted((pair for pair in pairs if pair[1].p50), key=lambda pair: badness(pair[1]))
        if not pairs:
            return None
        figures = [figure for _, figure in pairs]
        tied = [entry for entry, figure in pairs[1:] if rank(figure, figures[:1]) == 1]
        unsure = len(pairs) > 1 and any(figure.low is None for figure in figures)
        return Leader(*pairs[0], len(pairs) - 1, [] if unsure else tied, unsure)


def boards_of(entries: list[Entry], config: Config) -> list[Board]:
    by_vantage: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if not entry.target.retired:
            by_vantage[entry.vantage].append(entry)
    own_starts = [
        series.first
        for entry in by_vantage.get(config.vantage, [])
        for series in entry.target.series
        if series.latest.vantage == config.vantage
    ]
    return [
        Board(vantage, group, config.headline_workload(), config.site)
        for vantage, group in sorted(
            by_vantage.items(), key=lambda v: (v[0] != config.vantage, v[0])
        )
        # A vantage point whose last run came before our first was renamed or moved.
        if not own_starts or max(entry.series.last for entry in group) >= min(own_starts)
    ]
