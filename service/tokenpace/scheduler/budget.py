"""Books what one job spends, and says how many requests the budget still allows."""

import math
from contextlib import suppress
from datetime import UTC, datetime

from pydantic import BaseModel

from tokenpace.config.model import Config
from tokenpace.config.providers import Price
from tokenpace.config.service import BudgetLimit
from tokenpace.errors import TokenpaceError
from tokenpace.history.spending import Ledger, Spent
from tokenpace.history.state import save_state
from tokenpace.measure.plan import RunPlan
from tokenpace.measure.workloads.calls import usual_size
from tokenpace.records import Sample

_BOOK_AHEAD = 0.25  # of the requests so far, so that a long run seldom has to write


class Refusal(BaseModel):
    """The last time that the budget stopped a run."""

    period: str | None = None  # such as 2026-12, or 2026-12-25
    reason: str | None = None


def spent_on(tokens_in: float, tokens_out: float, price: Price | None) -> Spent:
    costs = {price.currency: price.of_tokens(tokens_in, tokens_out)} if price else {}
    return Spent(tokens=tokens_in + tokens_out, costs=costs)


class Account:
    """One run's. It is booked in full before it begins, and put right when it ends."""

    def __init__(self, config: Config, plan: RunPlan) -> None:
        self._config, self._ledger = config, Ledger(config.data_dir)
        self._day, self._price = datetime.now(UTC).date(), plan.endpoint.target.price
        self._size = usual_size(plan)
        self._each = spent_on(*self._size, self._price)
        self._in_flight = 1 if plan.workload.rate else plan.workload.slots
        self._booked = Spent()
        self._tokens_in = self._tokens_out = 0.0
        self._needed, self._sent = plan.fewest_requests, 0
        self._free: dict[BudgetLimit, float] = {}  # what the other runs leave for this one

    @property
    def requests_left(self) -> float:
        return min(map(self._room, self._free), default=math.inf)

    def open(self) -> bool:
        """False if the budget does not allow the run."""
        with self._ledger.lock:
            self._look()
            if fits := self.requests_left >= self._needed:
                self._book(Spent().plus(self._each, self._needed))
        return fits

    def add(self, sample: Sample) -> None:
        """A request that was sent counts whether it failed or not, at its size if no count came."""
        if sample.sent_ms is None:
            return
        seen = sample.answer.estimated_tokens + sample.reasoning.estimated_tokens
        self._sent += 1
        self._tokens_in += sample.usage.input or self._size[0]
        self._tokens_out += sample.usage.output or seen
        if self._tokens_in + self._tokens_out > self._booked.tokens:
            with suppress(OSError, TokenpaceError), self._ledger.lock:  # closing tries again
                self._look()
                self._book_ahead()

    def close(self) -> None:
        self._book(self._so_far())

    def refuse(self) -> str:
        """Notes that the budget stopped this run, and gives the reason."""
        period, unit, most = min(self._free, key=self._room)
        amount = self._config.budget.amount(unit, most)
        reason = f"the budget of {amount} a {period} does not cover it"
        name = str(self._day) if period == "day" else f"{self._day:%Y-%m}"
        save_state(self._config.data_dir, "budget", Refusal(period=name, reason=reason))
        return reason

    def _so_far(self) -> Spent:
        return spent_on(self._tokens_in, self._tokens_out, self._price)

    def _amount(self, spent: Spent, limit: BudgetLimit) -> float:
        return spent.of(limit.unit, self._config.budget.currency)

    def _look(self) -> None:
        for limit in self._config.budget.limits:
            others = self._ledger.spent(limit.period, self._day).plus(self._booked, -1)
            self._free[limit] = limit.most - self._amount(others, limit)

    def _room(self, limit: BudgetLimit) -> float:
        """In requests, of their planned size or of the larger that the provider has counted."""
        used = self._amount(self._so_far(), limit)
        each = max(self._amount(self._each, limit), used / max(self._sent, 1))
        return math.floor((self._free[limit] - used) / each + 1e-9) if each else math.inf

    def _book_ahead(self) -> None:
        requests = min(self._in_flight + self._sent * _BOOK_AHEAD, max(self.requests_left, 0))
        self._book(self._so_far().plus(self._each, requests), durable=False)

    def _book(self, spent: Spent, *, durable: bool = True) -> None:
        try:
            self._ledger.rebook(self._day, self._booked, spent, durable=durable)
        except TokenpaceError:
            if self._free:  # with no budget to keep, a damaged file stops nothing
                raise
        self._booked = spent
