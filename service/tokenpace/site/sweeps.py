"""What the site says of a target under rising load: each workload's latest sweep with a result."""

from dataclasses import dataclass

from tokenpace.analysis.estimate import estimate_for
from tokenpace.analysis.goodput import Goodput, goodput_of, standing
from tokenpace.analysis.load import Level
from tokenpace.analysis.published import Json
from tokenpace.analysis.sweeps import sweep_json, sweep_key
from tokenpace.history.sweeps import StoredSweep
from tokenpace.records import Run
from tokenpace.site.charts.sweep_curves import Curve, speed_curve, ttft_curve
from tokenpace.site.targets import PublicTarget
from tokenpace.site.text.language import Language


@dataclass(frozen=True)
class SweepView:
    subject: PublicTarget
    sweep: StoredSweep
    result: Json  # as latest.json has it
    goodput: Goodput
    levels: list[Level]  # the lowest first
    curves: list[Curve]
    earlier: list[tuple[Run, Goodput]]  # the newest first, and only those that ask the same
    later: Run | None  # the first of a newer sweep, which gave no result

    @property
    def run(self) -> Run:
        return self.sweep.latest

    @property
    def key(self) -> str:
        return sweep_key(self.result)

    @property
    def anchor(self) -> str:
        return f"load-{self.run.workload}-{self.run.vantage}"

    @property
    def table_path(self) -> str:
        return f"sweeps/{self.run.vantage}/{self.run.workload}.csv"

    def estimated_tps(self, level: Level) -> float | None:
        found = estimate_for(self.run, level)
        return found.total_tps if found else None


def sweeps_of(subject: PublicTarget, language: Language) -> list[SweepView]:
    by_place: dict[tuple[str, str], list[StoredSweep]] = {}
    # What we measured ourselves outranks anything imported.
    for sweep in sorted(subject.sweeps, key=lambda one: one.latest.origin != "imported"):
        by_place.setdefault((sweep.latest.workload, sweep.latest.vantage), []).append(sweep)
    return [_swept(subject, by_place[place], language) for place in sorted(by_place)]


def _swept(subject: PublicTarget, sweeps: list[StoredSweep], language: Language) -> SweepView:
    newest = sweeps[-1]
    whole = [one for one in sweeps if one.latest.origin == newest.latest.origin and _tells(one)]
    sweep = whole[-1] if whole else newest
    before = sweeps[: sweeps.index(sweep)]
    goodput, levels, slo = goodput_of(sweep.levels), standing(sweep.levels), sweep.latest.slo
    curves = [draw(levels, goodput.best, slo, language) for draw in (speed_curve, ttft_curve)]
    alike = [one for one in reversed(before) if _question(one.latest) == _question(sweep.latest)]
    return SweepView(
        subject,
        sweep,
        sweep_json(sweep.runs, sweep.levels),
        goodput,
        levels,
        [curve for curve in curves if curve],
        [(one.runs[0], goodput_of(one.levels)) for one in alike],
        None if sweep is newest else newest.runs[0],
    )


def _tells(sweep: StoredSweep) -> bool:
    """An interruption or a failure of ours says nothing, and must not displace a result."""
    finished = bool(sweep.latest.sweep and sweep.latest.sweep.final)
    goodput = goodput_of(sweep.levels)
    return finished and goodput.total_tps is not None


def _question(run: Run) -> object:
    varied = {"rate"} if run.method.rate else {"concurrency"}
    return run.origin, run.slo, run.method.model_dump(exclude=varied)
