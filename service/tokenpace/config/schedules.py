"""The [schedules] tables, and the triggers that they stand for."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, Field, model_validator

from tokenpace.config.fields import Seconds, Table, unknown

_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_DAY_PART = re.compile(r"(?:\*|(?P<first>[0-7])(?:-(?P<last>[0-7]))?)(?:/(?P<step>[1-7]))?")


def _zone(name: str) -> str:
    if name != "UTC" and name not in (zones := available_timezones()):
        raise ValueError(unknown("time zone", name, sorted(zones)).split(" Choose")[0])
    return name


class Schedule(Table):
    cron: str | None = None
    every: Seconds | None = None
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    workloads: list[str] = Field(["standard"], min_length=1)
    targets: list[str] | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _check_timing(self) -> Self:
        if (self.cron is None) == (self.every is None):
            raise ValueError('set one of cron = "0 */3 * * *" and every = "3h"')
        if self.every is not None and self.every < 1:
            raise ValueError("every must be at least one second")
        try:
            self.due_after(datetime.now(UTC))
        except ValueError as error:
            raise ValueError(
                f"cron {self.cron!r} is not valid: {error}. "
                'Write minute, hour, day, month and weekday, like "0 */3 * * *"'
            ) from None
        return self

    def trigger(self, first: datetime) -> Any:
        """An APScheduler trigger. An interval counts from `first`."""
        # Imported here, since `measure` reads no schedule and must start quickly.
        from apscheduler.triggers.combining import OrTrigger
        from apscheduler.triggers.cron import CronTrigger
        from apscheduler.triggers.interval import IntervalTrigger

        if self.every is not None:
            return IntervalTrigger(seconds=self.every, start_date=first, timezone=UTC)
        fields = (self.cron or "").split()
        if len(fields) != 5:
            raise ValueError(f"it has {len(fields)} fields")
        minute, hour, day, month, weekday = fields
        days = [{"day": day}, {"day_of_week": _weekday_names(weekday)}]
        # In cron, a date that fits either restricted day field fires. APScheduler wants both.
        if day.startswith("*") or weekday.startswith("*"):
            days = [days[0] | days[1]]
        zone = ZoneInfo(self.timezone)
        return OrTrigger(
            [CronTrigger(minute=minute, hour=hour, month=month, timezone=zone, **d) for d in days]
        )

    def due_after(self, last: datetime) -> datetime:
        """When the next run is due, given one that started at `last`."""
        if self.every is not None:
            return last + timedelta(seconds=self.every)
        due: datetime | None = self.trigger(last).get_next_fire_time(
            None, last + timedelta(microseconds=1)
        )
        if due is None:
            raise ValueError("that date never comes")
        return due.astimezone(UTC)


def _weekday_names(field: str) -> str:
    """Cron counts Sunday as 0 and 7, while APScheduler 3 counts Monday as 0. Names are safe."""
    numbered = re.sub("|".join(_DAYS), lambda day: str(_DAYS.index(day[0])), field.lower())
    days: set[int] = set()
    for part in numbered.split(","):
        match = _DAY_PART.fullmatch(part)
        if not match:
            raise ValueError("a weekday is 0 to 7, or a name like mon")
        first = int(match["first"] or 0)
        last = int(match["last"] or (7 if match["step"] or part == "*" else first))
        if last == 0 < first:  # as in fri-sun
            last = 7
        if last < first:
            raise ValueError("a range of weekdays runs backwards")
        days.update(day % 7 for day in range(first, last + 1, int(match["step"] or 1)))
    return ",".join(_DAYS[day] for day in sorted(days))
