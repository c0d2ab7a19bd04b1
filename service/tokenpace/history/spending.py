"""What was spent on each day, in UTC. It is booked ahead, so a run that is killed counts too."""

from collections.abc import Iterable
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import Field, ValidationError

from tokenpace.errors import TokenpaceError
from tokenpace.files import read_if_there, write_whole
from tokenpace.history.state import lock_on
from tokenpace.records import Record


class Spent(Record):
    format: Literal[1] = 1
    tokens: float = 0
    costs: dict[str, float] = Field({})  # by currency, for targets that have a price

    def plus(self, other: "Spent", times: float = 1) -> "Spent":
        costs = {
            name: max(self.costs.get(name, 0) + times * other.costs.get(name, 0), 0)
            for name in self.costs | other.costs
        }
        return Spent(tokens=max(self.tokens + times * other.tokens, 0), costs=costs)

    def of(self, unit: str, currency: str) -> float:
        return self.tokens if unit == "tokens" else self.costs.get(currency, 0)


def total(parts: Iterable[Spent]) -> Spent:
    found = Spent()
    for part in parts:
        found = found.plus(part)
    return found


def read_spent(content: bytes | None, name: object) -> Spent:
    try:
        return Spent.model_validate_json(content or b"{}")
    except ValidationError:
        raise TokenpaceError(
            f"{name} is damaged or from a newer tokenpace, so the spend is not known. "
            "Upgrade, or move it aside."
        ) from None


class Ledger:
    def __init__(self, data_dir: Path) -> None:
        self._data_dir, self._folder = data_dir, data_dir / "spend"

    @cached_property
    def lock(self) -> FileLock:
        """Hold it to read and then book, with no other process between."""
        return lock_on(self._data_dir, "spend")

    def spent(self, period: Literal["day", "month"], day: date) -> Spent:
        paths = self._folder.glob(f"{day}.json" if period == "day" else f"{day:%Y-%m}-*.json")
        return total(read_spent(path.read_bytes(), path) for path in paths)

    def rebook(self, day: date, old: Spent, new: Spent, *, durable: bool = True) -> None:
        path = self._folder / f"{day}.json"
        with self.lock:
            spent = read_spent(read_if_there(path), path).plus(new).plus(old, -1)
            write_whole(path, spent.model_dump_json().encode(), durable=durable)
