"""What is due follows from the history alone, so a restart resets nothing and repeats nothing."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel

from tokenpace.config.model import Config, Job
from tokenpace.config.schedules import Schedule
from tokenpace.history.recent import RunOutcome, recent_outcomes
from tokenpace.history.state import load_state, save_state
from tokenpace.records import Moment, StopReason

_MOST_COUNTED = 1_000  # missed slots

Recent = Callable[[Job], list[RunOutcome]]


@dataclass(frozen=True)
class DueJob:
    job: Job
    schedule: Schedule
    slot: datetime
    at: datetime  # with its jitter

    def slot_served(self, now: datetime) -> datetime:
        """A run that is far behind begins the count anew, or the next would follow at once."""
        gap = self.schedule.due_after(self.slot) - self.slot
        return self.slot if now - self.at < gap / 2 else now

    def slots_missed(self, now: datetime) -> int:
        slot, missed = self.slot, 0
        while missed < _MOST_COUNTED and not self.schedule.is_quarterly:
            if (slot := self.schedule.due_after(slot)) > now - (self.at - self.slot):
                break
            missed += 1
        return missed


class FirstSeen(BaseModel):
    """A job that has never run has no history to show that its first slot was missed."""

    jobs: dict[str, Moment] = {}

    def of(self, job: Job, now: datetime) -> datetime:
        return min(self.jobs.get("/".join(job), now), now)


def note_first_seen(config: Config, now: datetime) -> None:
    seen = load_state(config.data_dir, "jobs", FirstSeen)
    jobs = (job for schedule in config.schedules.values() for job in config.jobs_of(schedule))
    seen.jobs = {"/".join(job): seen.of(job, now) for job in jobs}
    with suppress(OSError):
        save_state(config.data_dir, "jobs", seen)


def recent_in(config: Config) -> Recent:
    return lambda job: recent_outcomes(config.data_dir, *job, config.vantage)


def due_jobs(config: Config, recent: Recent, since: datetime) -> list[DueJob]:
    """Each scheduled job's next, the soonest first. `since` is when the config came into force."""
    found, seen = [], load_state(config.data_dir, "jobs", FirstSeen)
    for schedule in config.schedules.values():
        for job in config.jobs_of(schedule):
            served = list(filter(_had_its_slot, recent(job)))
            slot = _next_slot(schedule, served, first_seen := seen.of(job, since))
            at_once = not served and slot == first_seen
            at = slot if at_once else schedule.jittered(slot, config.vantage)
            found.append(DueJob(job, schedule, slot, at))
    soonest = {one.job: one for one in sorted(found, key=lambda one: one.at, reverse=True)}
    return sorted(soonest.values(), key=lambda one: one.at)


def _had_its_slot(outcome: RunOutcome) -> bool:
    """Even if the budget stopped it, though not if a signal did before it measured anything."""
    return outcome.attempted or (
        outcome.slot is not None and outcome.stop_reason != StopReason.SIGNAL
    )


def _next_slot(schedule: Schedule, served: list[RunOutcome], since: datetime) -> datetime:
    if not served:
        return schedule.first_due(since)
    done = [one.slot or one.started for one in served if one.ok or one.fault == "provider"]
    return schedule.due_after(served[0].slot or served[0].started, done)
