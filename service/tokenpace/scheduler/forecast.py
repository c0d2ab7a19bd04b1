"""What the schedules will spend in an average month, and how much they will publish."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from tokenpace.analysis.published import Json
from tokenpace.config.model import Config, Job
from tokenpace.config.schedules import RUNS_A_QUARTER, Schedule
from tokenpace.errors import TokenpaceError
from tokenpace.history.spending import Spent
from tokenpace.measure.plan import RunPlan
from tokenpace.measure.runner import first_plan
from tokenpace.measure.sweep import planned_levels
from tokenpace.measure.workloads.calls import usual_size
from tokenpace.scheduler.budget import spent_on
from tokenpace.scheduler.jobs import prepare
from tokenpace.snapshots.source import MAX_TOTAL_BYTES

_MONTH = timedelta(days=365.25) / 12
_ENOUGH_SLOTS = 2_000
_BYTES_A_SAMPLE = 1_300


@dataclass(frozen=True)
class SpendForecast:
    job: Job
    runs: float  # in a month
    requests: int | None = None  # of one run, like the spend
    spend: Spent | None = None


def spend_forecasts(config: Config, now: datetime) -> Iterator[SpendForecast]:
    """Each job is planned once, since that reads its whole dataset."""
    for job in config.all_jobs():
        outlook = SpendForecast(job, runs_a_month(config, job, now))
        if outlook.runs or _is_published(config, job):
            with suppress(TokenpaceError):  # the checks say why
                outlook = _planned(outlook, first_plan(*prepare(config, job)[:2]))
            yield outlook


def month_ahead(config: Config, outlooks: list[SpendForecast]) -> Json:
    jobs, currency = [], config.budget.currency
    for outlook in outlooks:
        if runs := outlook.runs:
            each = outlook.spend
            cost = each and each.costs.get(currency)
            spend = {"tokens": each and round(runs * each.tokens), "cost": cost and runs * cost}
            jobs.append({**outlook.job._asdict(), "runs": round(runs, 1), **spend})
    totals = {
        key: None if any(job[key] is None for job in jobs) else sum(job[key] for job in jobs)
        for key in ("tokens", "cost")
    }
    return {"period": "month", "currency": currency, **totals, "jobs": jobs}


def over_budget(config: Config, forecast: Json) -> Iterator[str]:
    for period, unit, most in config.budget.limits:
        expected = sum(job[unit] or 0 for job in forecast["jobs"])
        expected /= _MONTH / timedelta(days=1) if period == "day" else 1
        if expected > most:
            wanted, allowed = (config.budget.amount(unit, value) for value in (expected, most))
            yield f"The schedules need {wanted} a {period}, over {allowed}. Runs will be skipped."


def too_large_to_publish(config: Config, outlooks: list[SpendForecast]) -> Iterator[str]:
    """A snapshot holds every request of a window, and of each latest sweep."""
    requests, months = 0.0, config.site.window / _MONTH.total_seconds()
    for outlook in outlooks:
        if _is_published(config, outlook.job):
            runs = 1 if config.workload(outlook.job.workload).sweep else months * outlook.runs
            requests += max(runs, 1) * (outlook.requests or 0)
    if requests > (most := MAX_TOTAL_BYTES / _BYTES_A_SAMPLE):
        yield (
            f"A snapshot would hold {requests:,.0f} requests, and about {round(most, -5):,.0f} can "
            "be published. Shorten [site] window, or schedule fewer requests."
        )


def runs_a_month(config: Config, job: Job, now: datetime) -> float:
    """This errs on the high side where several schedules name a job, since a run serves all."""
    return sum(_slots_a_month(schedule, now) for schedule in config.schedules_of(job))


def _slots_a_month(schedule: Schedule, now: datetime) -> float:
    if schedule.is_quarterly:
        return RUNS_A_QUARTER / 3
    if schedule.every:
        return _MONTH.total_seconds() / schedule.every
    slot, count, weeks = now, 0, 0
    # Whole weeks, since a dense schedule is seldom the same on every day.
    while count < _ENOUGH_SLOTS and weeks < 104:
        weeks += 1
        while (following := schedule.due_after(slot)) <= now + timedelta(weeks=weeks):
            slot, count = following, count + 1
    return count * _MONTH / timedelta(weeks=weeks)


def _is_published(config: Config, job: Job) -> bool:
    return bool(config.publish) and config.is_public(job.target)


def _planned(outlook: SpendForecast, plan: RunPlan) -> SpendForecast:
    if (requests := _requests_of_a_run(plan)) is None:
        return outlook
    spend = Spent().plus(spent_on(*usual_size(plan), plan.endpoint.target.price), requests)
    return replace(outlook, requests=requests, spend=spend)


def _requests_of_a_run(plan: RunPlan) -> int | None:
    """With its warm-up. None where only the server's speed decides how many requests there are."""
    workload = plan.workload
    by_rate = workload.sweep.by == "rate" if workload.sweep else bool(workload.rate)
    is_open_ended = not by_rate if workload.duration else workload.sweep and by_rate
    if is_open_ended:
        return None
    levels = [replace(plan, workload=one, calibrated=True) for one in planned_levels(plan)]
    return sum(level.fewest_requests for level in levels) + workload.warmup
