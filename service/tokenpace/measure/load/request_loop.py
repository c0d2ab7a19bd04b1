"""Sends a run's requests, keeps their samples, and heeds what the replies say."""

import asyncio
import gc
import math
from collections.abc import Callable
from time import monotonic

from tokenpace.measure.compact import compact
from tokenpace.measure.http.sender import Due, Sender
from tokenpace.measure.plan import RunPlan
from tokenpace.measure.tuning import Tuning
from tokenpace.measure.workloads.calls import PlannedCall
from tokenpace.records import Sample

Progress = Callable[[Sample], None]

MAX_RETRY_AFTER_S = 300.0
DEFAULT_RETRY_AFTER_S = 1.0
ALLOWANCE_SPENT = "the budget was spent"
# Asking again will not mend these, and every timeout holds up the other targets.
_HOPELESS = ("timeout", "auth", "quota")
_HOPELESS_IN_A_ROW = 3
_FAILURES_A_COLLECTION = 200


class RequestLoop:
    """Raises UsageError if no request can be made."""

    def __init__(self, plan: RunPlan, progress: Progress) -> None:
        self.sender = Sender(plan.endpoint, plan.workload.timeout)
        self.sender.keep_tenths = plan.is_loaded
        self.samples: list[Sample] = []
        self.gave_up: str | None = None
        self.tuning = plan.tuning
        self.allowance = plan.allowance
        self.learning = not plan.calibrated
        self._plan, self._progress = plan, progress
        self.in_flight = self._hopeless = self._failures = 0
        self._not_before = 0.0
        self._primed_chars = 0
        self._silences: float = 0  # while nothing else has come back

    async def send(
        self, order: Callable[[Tuning], PlannedCall], *, warmup: bool, due: Due | None = None
    ) -> Sample | None:
        # A rate does not pause: the wait would be booked as the provider's latency.
        while not (self.gave_up or due) and (wait := self._not_before - monotonic()) > 0:
            await asyncio.sleep(wait)
        if self.allowance < 1:
            self.gave_up = self.gave_up or ALLOWANCE_SPENT
        if self.gave_up:
            return None
        self.allowance -= 1
        tuning, primed_chars = self.tuning, self._primed_chars
        call, asked = order(tuning)
        self.in_flight += 1
        sample = await self.sender.send(call, warmup=warmup, asked=asked, due=due)
        self.in_flight -= 1
        # A request that served to tune or to prime was not the workload. Timing has no say here.
        if self.learning and self._learn(sample, tuning, primed_chars):
            sample = sample.model_copy(update={"warmup": True})
        self._heed(sample)
        self.keep(sample)
        return sample

    def keep(self, sample: Sample) -> None:
        compact(sample)
        self.samples.append(sample)
        self._progress(sample)

    def _learn(self, sample: Sample, tuning: Tuning, primed_chars: int) -> bool:
        better = tuning.after(sample, self._plan.endpoint.protocol)
        if self.tuning is tuning:
            self.tuning = better
        if sample.error:
            return better is not tuning
        self._primed_chars = tuning.chars
        primed_now = self._plan.workload.shared_prefix > 0 and primed_chars != tuning.chars
        return better is not tuning or primed_now

    def _heed(self, sample: Sample) -> None:
        """Pauses or ends the run where a failure calls for it."""
        kind = sample.error.kind if sample.error else None
        wait = sample.retry_after_s
        if wait is None:
            wait = DEFAULT_RETRY_AFTER_S if kind == "rate_limit" else 0.0
        if wait > MAX_RETRY_AFTER_S:
            self.gave_up = f"the provider asked for a pause of {wait:g} s"
        self._not_before = max(self._not_before, monotonic() + wait)
        if not sample.warmup:
            self._hopeless = self._hopeless + 1 if kind in _HOPELESS else 0
            # Under load, requests that were sent together time out together.
            enough = _HOPELESS_IN_A_ROW + (self.in_flight if kind == "timeout" else 0)
            if self._hopeless >= enough:
                self.gave_up = f"{self._hopeless} requests in a row failed ({kind})"
        self._silences = self._silences + 1 if kind == "timeout" and not sample.first else -math.inf
        if self._silences > 1 and not (sample.warmup or self.in_flight):
            self.gave_up = "no request was answered in time"
        # The collector is paused, and only a failure leaves cycles behind.
        self._failures += bool(kind)
        if not self.in_flight or (kind and self._failures % _FAILURES_A_COLLECTION == 0):
            gc.collect(0)
