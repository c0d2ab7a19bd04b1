"""Measures a workload: once, or level after level if it is a sweep."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace

from tokenpace.analysis.load import Level, level_of
from tokenpace.analysis.search import NextLevel, ladder, next_step
from tokenpace.config.workloads import MAX_REQUESTS, SweepConfig, Workload
from tokenpace.measure.plan import RunPlan
from tokenpace.records import Run, SweepStep

CarryOut = Callable[
    [RunPlan], Awaitable[tuple[Run, RunPlan]]
]  # gives the plan with what it learned

_FEWEST_REQUESTS = 20
_ROUNDS = 3  # of requests for each stream


async def runs_of(plan: RunPlan, carry_out: CarryOut, stop: asyncio.Event) -> AsyncIterator[Run]:
    """Gives each run as it ends."""
    workload, sweep = plan.workload, plan.workload.sweep
    if not sweep:
        yield (await carry_out(plan))[0]
        return
    # Whoever bounds the levels has said what they may cost.
    confirm = not workload.model_fields_set & {"requests", "duration"}
    levels: list[Level] = []
    step, sweep_id = next_step(sweep, levels, confirm=confirm), None
    while step:
        plan = replace(plan, workload=_at_level(plan, workload, sweep, step))
        run, learned = await carry_out(plan)
        levels.append(level := level_of(run))
        # A level that the provider's failures cut short is a miss like any other.
        broken = stop.is_set() or (run.status != "complete" and level.verdict != "missed")
        step = None if broken else next_step(sweep, levels, confirm=confirm)
        if not learned.took_s:  # not even one request alone succeeded
            step = None
        sweep_id = sweep_id or run.id
        yield run.model_copy(update={"sweep": SweepStep(id=sweep_id, final=not (step or broken))})
        plan = replace(
            learned,
            first_index=plan.first_index + len(run.measured),
            took_s=_took_s(levels, step) or learned.took_s,
            warmups_left=0,
        )


def planned_levels(plan: RunPlan) -> list[Workload]:
    """Those of a sweep that misses at none, without the few that a search may add."""
    if not (sweep := plan.workload.sweep):
        return [plan.workload]
    return [_at_level(plan, plan.workload, sweep, NextLevel(level)) for level in ladder(sweep)]


def _at_level(plan: RunPlan, workload: Workload, sweep: SweepConfig, step: NextLevel) -> Workload:
    by_rate = sweep.by == "rate"
    streams = step.level * plan.took_s if by_rate else step.level
    requests = max(_FEWEST_REQUESTS, math.ceil(_ROUNDS * streams), step.requests)
    if "requests" in workload.model_fields_set:
        requests = max(workload.requests, 1 if by_rate else round(streams))
    load = {"rate": step.level} if by_rate else {"concurrency": round(step.level)}
    return workload.model_copy(update=load | {"requests": min(requests, MAX_REQUESTS)})


def _took_s(levels: list[Level], step: NextLevel | None) -> float | None:
    """How long a request took at the nearest level below, so that the next start is spread well."""
    below = [one for one in levels if step and one.level <= step.level and one.duration_ms]
    nearest = max(below, key=lambda one: one.level, default=None)
    return (nearest.duration_ms or 0) / 1000 if nearest else None
