"""Chooses whose clock a set of figures is shown by. The two sides are never mixed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from tokenpace.analysis.failure_rule import has_p50
from tokenpace.config.site import SiteConfig
from tokenpace.metrics import HEADLINE_METRICS, MetricName, Side, column


@dataclass(frozen=True)
class Coverage:
    """The metrics that have a figure on each side."""

    client: frozenset[MetricName]
    server: frozenset[MetricName]
    server_source: str | None = None  # the format of the server's timings

    @classmethod
    def of_counts(
        cls,
        valid: Mapping[str, int],
        attempts: int,
        server_source: str | None = None,
        *,
        failed: int = 0,
    ) -> Self:
        """`valid` gives the number of valid samples by column name."""

        def covered(side: Side) -> frozenset[MetricName]:
            return frozenset(
                metric
                for metric in HEADLINE_METRICS
                if has_p50(valid.get(column(side, metric), 0), failed, attempts)
            )

        return cls(covered("client"), covered("server"), server_source)

    def only(self, metric: MetricName) -> "Coverage":
        return Coverage(self.client & {metric}, self.server & {metric}, self.server_source)


def best_side(*coverages: Coverage) -> Side:
    """The server's side, unless one of them would show less on it than on the client's."""
    complete = all(one.server and one.server >= one.client for one in coverages)
    return "server" if coverages and complete else "client"


def side_to_compare(*coverages: Coverage) -> Side:
    """Servers of different kinds time different things, such as with or without the queue."""
    same_kind = len({one.server_source for one in coverages}) == 1
    return best_side(*coverages) if same_kind else "client"


def configured_side(site: SiteConfig) -> Side | None:
    """A leaderboard compares providers, and only the client's clock is the same for all."""
    return "client" if site.mode == "leaderboard" else site.side


def choose_side(site: SiteConfig, *coverages: Coverage) -> Side:
    """The side that the site shows these figures by."""
    return configured_side(site) or best_side(*coverages)


def choose_side_to_compare(site: SiteConfig, *coverages: Coverage) -> Side:
    """The side that the site compares by. The config cannot force a comparison of unlike clocks."""
    return "client" if configured_side(site) == "client" else side_to_compare(*coverages)
