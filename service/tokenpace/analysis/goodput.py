"""A sweep's result: the most output tokens a second at which its SLO held."""

from collections.abc import Sequence
from dataclasses import dataclass

from tokenpace.analysis.load import Level
from tokenpace.records import Hardware


@dataclass(frozen=True)
class Goodput:
    total_tps: float | None  # 0 if the provider kept the SLO at no level, None if we cannot tell
    best: Level | None
    above: Level | None  # the next level above all that kept the SLO

    @property
    def at_least(self) -> bool:
        """We did not see the provider's limit, so it may lie higher."""
        return self.best is not None and not (self.above and self.above.by_provider)

    @property
    def provisional(self) -> bool:
        """It rests on too few requests for the SLO's percentile."""
        basis = self.best or self.above
        return basis is not None and basis.ok > 0 and not basis.enough


def standing(levels: Sequence[Level]) -> list[Level]:
    """The lowest first. A level that was measured again counts as it was the last time."""
    return sorted({one.level: one for one in levels}.values(), key=lambda one: one.level)


def goodput_of(levels: Sequence[Level]) -> Goodput:
    ordered = standing(levels)
    met = [one for one in ordered if one.verdict == "met" and one.total_tps]
    if not met:
        lowest = next(iter(ordered), None)
        return Goodput(0 if lowest and lowest.by_provider else None, None, lowest)
    best = max(met, key=lambda one: one.total_tps or 0)
    above = next((one for one in ordered if one.level > met[-1].level), None)
    return Goodput(best.total_tps, best, above)


def derived(total_tps: float | None, hardware: Hardware | None) -> dict[str, float | None]:
    """From a measured throughput and declared hardware. Only output tokens bear the cost."""
    gpus, price, watts = (
        (hardware.gpus, hardware.hourly_price, hardware.watts) if hardware else (None,) * 3
    )
    return {
        "tps_per_gpu": total_tps / gpus if total_tps and gpus else None,
        "cost_per_million_tokens": 1e6 * price / 3_600 / total_tps if total_tps and price else None,
        "tokens_per_joule": total_tps / watts if total_tps and watts else None,
    }
