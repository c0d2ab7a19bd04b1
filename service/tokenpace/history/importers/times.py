"""Reads times as people and spreadsheets write them. What is ambiguous is refused."""

import re
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import cache, cached_property, lru_cache
from typing import TypeVar

from babel.dates import get_month_names

from tokenpace.history.importers.options import DateOrder

_EARLIEST, _LATEST = (datetime(year, 1, 1, tzinfo=UTC).timestamp() for year in (2000, 2100))
_CLOCK = re.compile(
    r"(?:^|[\sT,]+)(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?"
    r"\s*(z|utc|gmt)?\s*(?:([+-])(\d\d?):?(\d\d)?)?$",
    re.IGNORECASE,
)
_NUMERIC_DATE = re.compile(r"(\d{1,4})\s?([./-])\s?(\d{1,2})\s?\2\s?(\d{1,4})")
_SPREADSHEET_DAY_0 = datetime(1899, 12, 30, tzinfo=UTC)

T = TypeVar("T")


class Times:
    """`all_texts` gives the file's whole column, which may tell the order of day and month."""

    def __init__(
        self, zone: tzinfo, order: DateOrder | None, all_texts: Callable[[], Iterable[str]] = list
    ) -> None:
        self._zone, self._given_order, self._all_texts = zone, order, all_texts
        self._date = cache(self._read_date)

    def seconds(self, text: str) -> float:
        """Since 1970. Raises ValueError with the reason."""
        try:
            # Not for bare numbers, some of which would pass for a date without its dashes.
            moment = datetime.fromisoformat(text) if text[4:5] == "-" else self._read(text)
        except ValueError:
            moment = self._read(text)
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=self._zone)
        if not _EARLIEST <= (seconds := moment.timestamp()) < _LATEST:
            raise ValueError("is not in this century")
        return seconds

    def _read(self, text: str) -> datetime:
        text = text.strip()
        day, _, rest = text.partition(" ")
        if clock := _clock(rest):  # the usual case, in which both halves repeat from row to row
            return datetime.combine(self._date(day.rstrip(",")), clock)
        if (found := _CLOCK.search(text)) and (clock := _clock(found[0])):
            return datetime.combine(self._date(text[: found.start()]), clock)
        if re.fullmatch(r"\d{5}([.,]\d+)?", text):
            days = timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
            return (_SPREADSHEET_DAY_0 + days).replace(tzinfo=None)
        if re.fullmatch(r"(\d{10}|\d{13})([.,]\d+)?", text):
            number = float(text.replace(",", "."))
            return datetime.fromtimestamp(number / 1000 if number > 1e11 else number, UTC)
        if re.fullmatch(r"20\d{6}(T\d{4,6}Z?)?", text):
            return _checked(lambda: datetime.fromisoformat(text))
        return datetime.combine(self._date(text), time.min)

    def _read_date(self, text: str) -> date:
        if not text:
            raise ValueError("has no date. Give it a date column, or pass --date")
        if not (parts := _NUMERIC_DATE.fullmatch(text)):
            return _named_month(text)
        first, mark, middle, last = parts.groups()
        if len(first) == 4:
            return _checked(lambda: date(int(first), int(middle), int(last)))
        if len(last) != 4 and (mark == "-" or len(last) != 2):
            raise ValueError("does not show which number is the year. Write it with four digits")
        day, month = int(first), int(middle)
        order = self._given_order or (
            "dmy" if mark == "." or (day == month and len(last) == 4) else self._order
        )
        if order == "mdy":
            day, month = month, day
        return _checked(lambda: date(int(last) + 2000 * (len(last) == 2), month, day))

    @cached_property
    def _order(self) -> DateOrder:
        starts = {text.strip().partition(" ")[0].partition("T")[0] for text in self._all_texts()}
        found = [parts for text in starts if (parts := _NUMERIC_DATE.match(text))]
        found = [parts for parts in found if len(parts[1]) < 4]
        if found and all(map(_may_be_year_first, found)):
            raise ValueError(
                "is ambiguous: its year may be first. Write it in full, or pass --date-order"
            )
        day_first = any(12 < int(parts[1]) <= 31 for parts in found)
        month_first = any(int(parts[3]) > 12 for parts in found)
        if day_first and month_first:
            raise ValueError("is in a file that has both day-first and month-first dates")
        if not (day_first or month_first):
            raise ValueError(
                "is ambiguous: it may be day first or month first. Pass --date-order dmy or mdy"
            )
        return "dmy" if day_first else "mdy"


def _may_be_year_first(parts: re.Match[str]) -> bool:
    first, _, middle, last = parts.groups()
    in_the_past = 2000 + int(first) <= datetime.now(UTC).year
    return len(first) == len(last) == 2 and in_the_past and int(middle) <= 12 and int(last) <= 31


def _checked(make: Callable[[], T]) -> T:
    try:
        return make()
    except ValueError:
        raise ValueError("is a date or time that does not exist") from None


@lru_cache(100_000)
def _clock(text: str) -> time | None:
    if not (clock := _CLOCK.fullmatch(text)):
        return None
    hours, minutes, seconds, half, utc, sign, zone_hours, zone_minutes = clock.groups()
    hour, second = int(hours), float(seconds.replace(",", ".")) if seconds else 0
    if half and hour <= 12:
        hour = hour % 12 + 12 * (half.lower() == "p")
    offset = timedelta(hours=int(zone_hours), minutes=int(zone_minutes or 0)) if sign else None

    def make() -> time:
        zone = (
            timezone(-offset if sign == "-" else offset) if offset else UTC if utc or sign else None
        )
        fraction = min(round(second % 1 * 1e6), 999_999)
        return time(hour, int(minutes), int(second), fraction, zone)

    return _checked(make)


def _named_month(text: str) -> date:
    """Such as "31 Jan 2026", "January 31st, 2026", "31. März 2026" and "Sat, 31-Jan-26"."""
    words = re.findall(r"[^\W\d_]+", text.lower())
    months = [_months()[word] for word in words if word in _months()]
    numbers = re.findall(r"\d+", text)
    if len(months) != 1 or len(numbers) != 2 or ":" in text:
        raise ValueError("is no date that can be read. Write it like 2026-01-31T14:00Z")
    day, year = map(int, reversed(numbers) if len(numbers[0]) == 4 else numbers)
    return _checked(lambda: date(year + 2000 * (year < 100), months[0], day))


@cache
def _months() -> dict[str, int]:
    names = {"sept": 9, "mrz": 3, "mär": 3}
    for locale in ("de", "en"):
        for spelt in (
            get_month_names("wide", locale=locale),
            get_month_names("abbreviated", locale=locale),
        ):
            names |= {name.lower().rstrip("."): month for month, name in spelt.items()}
    return names
