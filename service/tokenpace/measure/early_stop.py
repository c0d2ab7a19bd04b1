"""Why a run ended before all of its requests were measured."""

from typing import NamedTuple

from tokenpace.records import StopReason


class EarlyStop(NamedTuple):
    message: str  # This becomes `Run.reason`. It is for people, so code must test `code` instead.
    code: StopReason = StopReason.OTHER


STOPPED_BY_SIGNAL = EarlyStop("stopped by a signal", StopReason.SIGNAL)
BUDGET_SPENT = EarlyStop("the budget was spent", StopReason.BUDGET)
