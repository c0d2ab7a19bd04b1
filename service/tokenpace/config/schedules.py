"""The [schedules] tables."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, model_validator

from tokenpace.config.fields import Seconds, Table, unknown


def known_zone(name: str) -> str:
    if name != "UTC" and name not in (zones := available_timezones()):
        raise ValueError(unknown("time zone", name, sorted(zones)).split(" Choose")[0])
    return name


class Schedule(Table):
    cron: str | None = None
    every: Seconds | None = None
    timezone: Annotated[str, AfterValidator(known_zone)] = "UTC"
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
                'Write minute, hour, day, month and weekday (0 to 7), like "0 */3 * * *"'
            ) from None
        return self

    def due_after(self, last: datetime) -> datetime:
        """When the next run is due, given one that started at `last`."""
        if self.every is not None:
            return last + timedelta(seconds=self.every)
        fields = (self.cron or "").lower().replace("-sun", "-7").split()
        if len(fields) != 5:
            raise ValueError(f"it has {len(fields)} fields")
        try:
            # Not APScheduler's cron: it counts Monday as 0, and can skip a day when clocks change.
            slots = CronSim(" ".join(fields), last.astimezone(ZoneInfo(self.timezone)))
        except CronSimError as error:
            raise ValueError(str(error).lower()) from None
        for slot in slots:
            if slot.astimezone(UTC) > last:  # in a repeated hour the next slot can lie behind us
                return slot.astimezone(UTC)
        raise ValueError("that date never comes")
