"""Sentences about load and SLOs. Each follows from the figures."""

from collections.abc import Iterator, Sequence

from tokenpace.analysis.goodput import Goodput
from tokenpace.analysis.load import Level
from tokenpace.analysis.slo import requests_needed
from tokenpace.analysis.statistics import percentile
from tokenpace.failures import KINDS
from tokenpace.metrics import SLO_METRICS
from tokenpace.records import Run, Slo
from tokenpace.site.sweeps import SweepView
from tokenpace.site.text.language import Language


def slo(limits: Slo, language: Language) -> str:
    parts = [
        language(f"slo.{name}", ms=language.plain(limit))
        for name in SLO_METRICS
        if (limit := getattr(limits, name))
    ]
    return language(
        "slo.whole", tail=language.plain(limits.percentile), limits=language.list(parts)
    )


def load(level: Level, language: Language) -> str:
    return _load(level.by, level.level, language)


def _load(by: str, level: float, language: Language) -> str:
    if by == "rate":
        return language("workload.constant", rate=language.plain(level))
    return language("load.streams", n=round(level))


def causes(level: Level, language: Language) -> str:
    return language.list(language.known("cause", cause) for cause in level.causes)


def blank(level: Level, percent: float, language: Language) -> str:
    """What stands in place of a missing percentile, counted from the fastest request."""
    failed = sum(n for kind, n in level.errors.items() if KINDS[kind].fault == "provider")
    reaches_failure = failed and percentile([0] * level.ok + [1] * failed, percent) > 0
    return language("load.failed") if reaches_failure else "–"


def goodput(found: Goodput, language: Language) -> str:
    if found.total_tps is None:
        return language("figure.none")
    return f"{'≥ ' * found.at_least}{language.figure('output_tps', found.total_tps)}"


def findings(view: SweepView, language: Language) -> Iterator[str]:
    found, lowest = view.goodput, view.levels[0]
    best, above = found.best, found.above
    if best and best.total_tps:
        total = language.figure("output_tps", best.total_tps)
        yield language("load.held", load=load(best, language), total=total)
        if best is not lowest and best.per_user_tps and lowest.per_user_tps:
            speeds = [
                language.figure("output_tps", v) for v in (best.per_user_tps, lowest.per_user_tps)
            ]
            yield language(
                "load.each", now=speeds[0], before=speeds[1], load=load(lowest, language)
            )
    else:
        yield language("load.never" if found.total_tps == 0 else "load.unknown")
    if above and above.causes:
        key = "load.missed" if above.by_provider else "load.held_back"
        yield language(key, load=load(above, language), causes=causes(above, language))
    if best and found.skips_excluded:
        yield language("load.higher_excluded")
    elif best and not above:
        yield language("load.no_higher")
    yield from dataset(view.sweep.runs, language)


def dataset(runs: Sequence[Run], language: Language) -> Iterator[str]:
    """Says what became of every row of the dataset that these runs used."""
    if not (uses := [run.dataset for run in runs if run.dataset]):
        return
    repeats = sum(use.repeats for use in uses)
    counts = {
        "rows": uses[-1].rows,
        "dropped": sum(uses[-1].dropped.values()),
        "duplicates": uses[-1].duplicates,
        "sent": sum(use.sent for use in uses) - repeats,
        "repeats": repeats,
    }
    yield from (language(f"kind.{name}", n=n) for name, n in counts.items() if n > 0)


def caveats(view: SweepView, language: Language) -> Iterator[str]:
    if model := view.target.earlier_model(view.run):
        yield language("status.earlier_model", model=model)
    if view.sweep.interrupted:
        yield language("load.interrupted")
    if excluded := sorted(set(view.sweep.excluded_levels)):
        levels = language.list(_load(view.levels[0].by, level, language) for level in excluded)
        yield language("load.excluded", n=len(view.sweep.excluded_levels), levels=levels)
    if later := view.later:
        key = "load.later_excluded" if later.counted.excluded_levels else "load.later"
        yield language(key, date=language.date(later.first.started))
    if view.goodput.provisional and (basis := view.goodput.best or view.goodput.above):
        tail, needed = language.plain(basis.tail), requests_needed(basis.tail)
        yield language("load.provisional", n=basis.judged, tail=tail, needed=needed)


def latest_run(level: Level, language: Language) -> Iterator[str]:
    """What all streams of a run did together."""
    if level.total_tps and level.mean_in_flight:
        yield language(
            "load.together" if level.steady else "load.together_unsteady",
            total=language.figure("output_tps", level.total_tps),
            streams=language.significant(level.mean_in_flight),
        )
    if level.achieved_rate:
        rates = language.significant(level.achieved_rate), language.plain(level.level)
        yield language("load.achieved", achieved=rates[0], asked=rates[1])
    if level.cut_off:
        yield language("load.cut_off", n=level.cut_off)
