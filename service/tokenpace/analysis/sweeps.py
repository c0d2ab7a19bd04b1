"""Computes a sweep's result, for `sweep --json`, the site and `verify`."""

from collections.abc import Sequence
from dataclasses import dataclass

from tokenpace.analysis.formulas import CURRENT_FORMULA, Formula
from tokenpace.analysis.goodput import latest_levels
from tokenpace.analysis.load import Level
from tokenpace.analysis.result import (
    GoodputResult,
    HardwareEfficiency,
    LevelResult,
    SweepLevelResult,
    SweepResult,
)
from tokenpace.records import Hardware, Run


@dataclass(frozen=True)
class MeasuredSweep:
    runs: Sequence[Run]  # in the order of measuring, and not excluded. They need no samples
    levels: Sequence[Level]  # one for each run
    excluded_levels: Sequence[float] = ()  # one for each run that a correction took out
    final_run_excluded: bool = False

    @property
    def interrupted(self) -> bool:
        return not (self.final_run_excluded or any(r.sweep and r.sweep.final for r in self.runs))


def sweep_result(sweep: MeasuredSweep, formula: Formula = CURRENT_FORMULA) -> SweepResult:
    last, goodput = sweep.runs[-1], formula.goodput(sweep.levels, sweep.excluded_levels)
    best, above = goodput.best, goodput.above
    run_of = {level.level: run for run, level in zip(sweep.runs, sweep.levels, strict=True)}
    return SweepResult(
        id=last.sweep.id if last.sweep else last.id,
        target=last.target,
        model=last.setup.model,
        vantage=last.vantage,
        workload=last.workload,
        time=sweep.runs[0].started,
        origin=last.origin,
        interrupted=sweep.interrupted,
        excluded_runs=len(sweep.excluded_levels),
        excluded_levels=sorted(sweep.excluded_levels),
        slo=last.slo,
        goodput=GoodputResult(
            total_tps=_rounded(goodput.total_tps),
            level=_rounded(best.level if best else None),
            per_user_tps=_rounded(best.per_user_tps if best else None),
            at_least=goodput.at_least,
            provisional=goodput.provisional,
            next_level=_rounded(above.level if above else None),
        ),
        hardware=last.hardware,
        derived=efficiency(goodput.total_tps, last.hardware or Hardware()),
        levels=[
            SweepLevelResult(
                **dict(level_result(level)),
                run=run_of[level.level].id,
                method=run_of[level.level].method.hash,
            )
            for level in latest_levels(sweep.levels)
        ],
    )


def level_result(level: Level) -> LevelResult:
    return LevelResult(**{k: _rounded(v) if isinstance(v, float) else v for k, v in level})


def efficiency(total_tps: float | None, hardware: Hardware) -> HardwareEfficiency:
    gpus, price, watts = hardware.gpus, hardware.hourly_price, hardware.watts
    cost = 1e6 * price / 3_600 / total_tps if total_tps and price else None
    return HardwareEfficiency(
        tps_per_gpu=_rounded(total_tps / gpus if total_tps and gpus else None),
        cost_per_million_tokens=_rounded(cost),
        tokens_per_joule=_rounded(total_tps / watts if total_tps and watts else None),
    )


def _rounded(value: float | None) -> float | None:
    """Seven digits are enough for a small cost, and few enough that every machine agrees."""
    return None if value is None else float(f"{value:.7g}")
