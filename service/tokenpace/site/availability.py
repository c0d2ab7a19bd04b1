"""How many of an entry's test requests succeeded, day by day."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from tokenpace.analysis.rows import Row
from tokenpace.history.queries import Queries
from tokenpace.site.entries import Entry

DAYS = 90


@dataclass(frozen=True)
class Day:
    day: date
    ok: int
    attempts: int  # requests, except those that failed by our fault or the account's


@dataclass(frozen=True)
class Availability:
    days: list[Day]
    failures: list[Row]

    @property
    def measured(self) -> list[Day]:
        return [day for day in self.days if day.attempts]

    @property
    def ok(self) -> int:
        return sum(day.ok for day in self.days)

    @property
    def attempts(self) -> int:
        return sum(day.attempts for day in self.days)


def availability_of(entry: Entry, queries: Queries) -> Availability:
    first = entry.series.last.astimezone(UTC).date() - timedelta(days=DAYS - 1)
    trend, start = entry.series.trend, datetime.combine(first, time.min, UTC)
    counts = {row["day"]: (row["ok"], row["attempts"]) for row in queries.days(trend, start)}
    dates = [first + timedelta(days=number) for number in range(DAYS)]
    days = [Day(day, *counts.get(day, (0, 0))) for day in dates]
    # A message about our account or machine may name it, so such a failure shows only its kind.
    failures = [
        row if row["fault"] == "provider" else row | {"message": None}
        for row in queries.failures(trend, start)
    ]
    return Availability(days, failures)
