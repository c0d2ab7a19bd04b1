"""A sweep's goodput: the most output tokens per second at which its SLO held."""

from collections.abc import Sequence
from dataclasses import dataclass

from tokenpace.analysis.load import Level


@dataclass(frozen=True)
class Goodput:
    total_tps: float | None  # 0 if the provider met the SLO at no level, None if we cannot tell
    best: Level | None
    above: Level | None  # the next level above all those that met the SLO
    skips_excluded: bool = False  # an excluded level below `above` might have done better

    @property
    def at_least(self) -> bool:
        """The sweep did not find the provider's limit, so the true goodput may be higher."""
        found_limit = self.above and self.above.by_provider and not self.skips_excluded
        return self.best is not None and not found_limit

    @property
    def provisional(self) -> bool:
        """It rests on too few requests for the SLO's percentile."""
        basis = self.best or self.above
        return basis is not None and basis.ok > 0 and not basis.enough


def latest_levels(levels: Sequence[Level]) -> list[Level]:
    """The latest measurement of each level, from the lowest level up."""
    return sorted({one.level: one for one in levels}.values(), key=lambda one: one.level)


def goodput_of(levels: Sequence[Level], excluded: Sequence[float] = ()) -> Goodput:
    """`excluded` lists the levels that a correction took out of the sweep."""
    ordered = latest_levels(levels)
    met = [one for one in ordered if one.verdict == "met" and one.total_tps]
    best = max(met, key=lambda one: one.total_tps or 0, default=None)
    above = next((one for one in ordered if not met or one.level > met[-1].level), None)
    skips = any(
        (not best or level > best.level) and (not above or level < above.level)
        for level in set(excluded) - {one.level for one in ordered}
    )
    if best:
        return Goodput(best.total_tps, best, above, skips)
    return Goodput(0 if above and above.by_provider and not skips else None, None, above, skips)
