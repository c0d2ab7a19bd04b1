"""Measures a workload: once, or level after level if it is a sweep."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from tokenpace.analysis.load import Level, level_of
from tokenpace.analysis.search import Step, next_step
from tokenpace.config.workloads import MAX_REQUESTS, Sweep, Workload
from tokenpace.measure.endpoint import Endpoint
from tokenpace.measure.plan import Plan
from tokenpace.measure.runner import Labels, Runner, first_plan
from tokenpace.measure.session import Progress
from tokenpace.records import Run, SweepStep

_FEWEST_REQUESTS = 20
_ROUNDS = 3  # of requests for each stream


def _no_progress(workload: Workload) -> AbstractContextManager[Progress]:
    return nullcontext(lambda sample: None)


async def runs_of(
    endpoint: Endpoint,
    workload: Workload,
    labels: Labels,
    stop: asyncio.Event,
    progress: Callable[[Workload], AbstractContextManager[Progress]] = _no_progress,
) -> AsyncIterator[Run]:
    """Gives each run as it ends. Raises UsageError if no request can be made."""
    plan, sweep = first_plan(endpoint, workload), workload.sweep
    if not sweep:
        with progress(workload) as advance:
            run = await Runner(plan, labels, advance).run(stop)
        yield run
        return
    # Whoever bounds the levels has said what they may cost.
    confirm = not workload.model_fields_set & {"requests", "duration"}
    levels: list[Level] = []
    step, sweep_id = next_step(sweep, levels, confirm=confirm), None
    while step:
        plan = replace(plan, workload=_at_level(plan, workload, sweep, step))
        with progress(plan.workload) as advance:
            runner = Runner(plan, labels, advance)
            run = await runner.run(stop)
        levels.append(level := level_of(run))
        # A level that the provider's failures cut short is a miss like any other.
        broken = stop.is_set() or (run.status != "complete" and level.verdict != "missed")
        step = None if broken else next_step(sweep, levels, confirm=confirm)
        if not runner.plan.took_s:  # not even one request alone succeeded
            step = None
        sweep_id = sweep_id or run.id
        yield run.model_copy(update={"sweep": SweepStep(id=sweep_id, final=not (step or broken))})
        plan = replace(
            runner.plan,
            first_index=plan.first_index + len(run.measured),
            took_s=_took_s(levels, step) or runner.plan.took_s,
            warmups_left=0,
        )


def _at_level(plan: Plan, workload: Workload, sweep: Sweep, step: Step) -> Workload:
    by_rate = sweep.by == "rate"
    streams = step.level * plan.took_s if by_rate else step.level
    requests = max(_FEWEST_REQUESTS, math.ceil(_ROUNDS * streams), step.requests)
    if "requests" in workload.model_fields_set:
        requests = max(workload.requests, 1 if by_rate else round(streams))
    load = {"rate": step.level} if by_rate else {"concurrency": round(step.level)}
    return workload.model_copy(update=load | {"requests": min(requests, MAX_REQUESTS)})


def _took_s(levels: list[Level], step: Step | None) -> float | None:
    """How long a request took at the nearest level below, so that the next start is spread well."""
    below = [one for one in levels if step and one.level <= step.level and one.duration_ms]
    nearest = max(below, key=lambda one: one.level, default=None)
    return (nearest.duration_ms or 0) / 1000 if nearest else None
