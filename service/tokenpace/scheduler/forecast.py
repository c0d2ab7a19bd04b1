"""What the schedules will spend in an average month."""

from dataclasses import replace
from datetime import datetime, timedelta

from tokenpace.config.model import Config, Job
from tokenpace.config.schedules import RUNS_A_QUARTER, Schedule
from tokenpace.history.spending import Spent
from tokenpace.measure.calls import usual_size
from tokenpace.measure.plan import Plan
from tokenpace.measure.sweep import planned_levels
from tokenpace.scheduler.budget import spent_on

_YEAR = timedelta(days=365.25)
_ENOUGH_SLOTS = 2_000


def runs_a_month(config: Config, job: Job, now: datetime) -> float:
    """This errs on the high side where several schedules name a job, since a run serves all."""
    return sum(
        _slots_a_month(s, now) for s in config.schedules.values() if job in config.jobs_of(s)
    )


def _slots_a_month(schedule: Schedule, now: datetime) -> float:
    if schedule.is_quarterly:
        return RUNS_A_QUARTER / 3
    if schedule.every:
        return _YEAR.total_seconds() / 12 / schedule.every
    slot, count, weeks = now, 0, 0
    # Whole weeks, since a dense schedule is seldom the same on every day.
    while count < _ENOUGH_SLOTS and weeks < 104:
        weeks += 1
        while (following := schedule.due_after(slot)) <= now + timedelta(weeks=weeks):
            slot, count = following, count + 1
    return count * (_YEAR / 12) / timedelta(weeks=weeks)


def spend_of_a_run(plan: Plan) -> Spent | None:
    """With its warm-up. None where only the server's speed decides how many requests there are."""
    workload = plan.workload
    by_rate = workload.sweep.by == "rate" if workload.sweep else bool(workload.rate)
    if (workload.duration and not by_rate) or (
        workload.sweep and by_rate and not workload.duration
    ):
        return None
    levels = [replace(plan, workload=one, calibrated=True) for one in planned_levels(plan)]
    requests = sum(level.fewest_requests for level in levels) + workload.warmup
    return Spent().plus(spent_on(*usual_size(plan), plan.endpoint.target.price), requests)
