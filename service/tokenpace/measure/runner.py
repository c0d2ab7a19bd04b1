"""Carries out one run: warm-up, calibration, and then the measured requests."""

import asyncio
import gc
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from time import monotonic

from tokenpace.config.workloads import Workload
from tokenpace.failures import failure
from tokenpace.measure.endpoint import Endpoint
from tokenpace.measure.process import collector_paused, unless_stopped
from tokenpace.measure.prompts import Prompts
from tokenpace.measure.sender import Sender
from tokenpace.measure.tuning import CHARS_A_TOKEN, MAX_RESIZES, Tuning
from tokenpace.protocols.base import Call
from tokenpace.records import Run, Sample, Status, new_id

Progress = Callable[[Sample], None]

MAX_RETRY_AFTER_S = 300.0
DEFAULT_RETRY_AFTER_S = 1.0
# Asking again will not mend these, and every timeout holds up the other targets.
_HOPELESS = ("timeout", "auth", "quota")
_HOPELESS_IN_A_ROW = 3
MAX_RETUNINGS = MAX_RESIZES + 3


@dataclass(frozen=True)
class Labels:
    """What a run is filed under."""

    target: str = "adhoc"
    workload: str = "adhoc"
    vantage: str = "default"
    provider: str | None = None
    private: bool = False
    simulated: bool = False  # assumed when the server never answers


def new_run(endpoint: Endpoint, workload: Workload, labels: Labels, status: Status) -> Run:
    """A run that begins now, as yet without samples."""
    now, target = datetime.now(UTC), endpoint.target
    return Run(
        id=new_id(now),
        target=labels.target,
        workload=labels.workload,
        vantage=labels.vantage,
        origin="simulated" if labels.simulated else "measured",
        status=status,
        started=now,
        ended=now,
        method=endpoint.method(workload),
        setup=endpoint.setup(workload),
        name=target.name,
        provider=labels.provider,
        private=labels.private,
        deployment=endpoint.provider.deployment | target.deployment,
    )


async def measure(
    endpoint: Endpoint,
    workload: Workload,
    labels: Labels,
    stop: asyncio.Event,
    progress: Progress = lambda sample: None,
) -> Run:
    """Raises UsageError if no request can be made. Every other failure is in the run."""
    run = new_run(endpoint, workload, labels, "complete")
    sender = Sender(endpoint, workload.timeout)
    seed = secrets.randbits(32)
    session = _Session(endpoint, workload, sender, Prompts(run.method, seed), progress)
    most_requests = workload.requests + workload.warmup + MAX_RETUNINGS
    limit_s = workload.run_timeout or most_requests * workload.timeout + MAX_RETRY_AFTER_S
    try:
        with collector_paused(), sender.lag.watching():
            async with asyncio.timeout(limit_s):
                finished = await unless_stopped(session.carry_out(), stop)
        reason = session.gave_up if finished else "stopped by a signal"
    except TimeoutError:
        reason = f"the run's time limit of {limit_s:g} s was reached"
        if all(sample.warmup for sample in session.samples):
            session.samples.append(Sample(time=run.started, error=failure("timeout", reason)))

    samples = sorted(session.samples, key=lambda sample: sample.scheduled_ms)
    if samples and samples[-1].error and all(sample.warmup for sample in samples):
        samples[-1] = samples[-1].model_copy(update={"warmup": False})  # or nobody would see it
    complete = sum(not sample.warmup for sample in samples) == workload.requests
    if session.gave_up:
        samples += _unsent(samples, workload)
    simulated = labels.simulated if sender.simulated is None else sender.simulated
    learned = {
        "seed": seed,
        "cap_field": session.tuning.cap_field,
        "stream_options": session.tuning.stream_options,
        "adaptations": list(session.tuning.adaptations),
    }
    return run.model_copy(
        update={
            "origin": "simulated" if simulated else "measured",
            "status": "complete" if complete else "partial",
            "reason": None if complete else reason,
            "ended": datetime.now(UTC),
            "setup": run.setup.model_copy(update=learned),
            "samples": samples,
        }
    )


def _unsent(samples: list[Sample], workload: Workload) -> list[Sample]:
    """Or a provider's outage would count for less, the sooner it made us give up."""
    cause = next((sample.error for sample in reversed(samples) if sample.error), None)
    if cause is None or cause.fault != "provider":
        return []
    error = failure(cause.kind, f"not sent, after: {cause.message}")
    missing = workload.requests - sum(not sample.warmup for sample in samples)
    return [Sample(time=datetime.now(UTC), error=error)] * missing


class _Session:
    def __init__(
        self,
        endpoint: Endpoint,
        workload: Workload,
        sender: Sender,
        prompts: Prompts,
        progress: Progress,
    ) -> None:
        self.samples: list[Sample] = []
        self.gave_up: str | None = None
        chars = round(workload.input_tokens * CHARS_A_TOKEN)
        self.tuning = Tuning(
            workload.input_tokens, chars, endpoint.cap_field, endpoint.stream_options
        )
        self._endpoint, self._workload, self._sender = endpoint, workload, sender
        self._prompts, self._progress = prompts, progress
        self._unsent = workload.requests
        self._in_flight = 0
        self._hopeless = 0
        self._not_before = 0.0
        self._primed_chars = 0

    async def carry_out(self) -> None:
        warmups = self._workload.warmup
        while warmups and not self.gave_up:
            before = self.tuning.adaptations
            await self._send(warmup=True)
            warmups -= self.tuning.adaptations == before  # a refused field warmed nothing up
        # Streams that all start at once would measure the opening burst.
        slots = min(self._workload.concurrency, self._workload.requests)
        took_ms = next((s.last.ms for s in reversed(self.samples) if s.last and not s.error), 0)
        async with asyncio.TaskGroup() as group:
            for slot in range(slots):
                group.create_task(self._fill_slot(delay_s=took_ms / 1000 * slot / slots))

    async def _fill_slot(self, delay_s: float) -> None:
        await asyncio.sleep(delay_s)
        while self._unsent and not self.gave_up:
            self._unsent -= 1
            while (sample := await self._send(warmup=False)) and sample.warmup:
                pass

    async def _send(self, *, warmup: bool) -> Sample | None:
        while not self.gave_up and (wait := self._not_before - monotonic()) > 0:
            await asyncio.sleep(wait)
        if self.gave_up:
            return None
        tuning = self.tuning
        priming = self._workload.shared_prefix > 0 and self._primed_chars != tuning.chars
        self._in_flight += 1
        sample = await self._sender.send(self._call(tuning), warmup=warmup)
        self._in_flight -= 1

        better = tuning.after(sample, self._endpoint.protocol)
        if self.tuning is tuning:
            self.tuning = better
        if not sample.error:
            self._primed_chars = tuning.chars
        # A request that served to tune or to prime was not the workload. Timing has no say here.
        if better is not tuning or (priming and not sample.error):
            sample = sample.model_copy(update={"warmup": True})
        self.samples.append(sample)
        self._heed(sample)
        self._progress(sample)
        if not self._in_flight:
            gc.collect(0)
        return sample

    def _call(self, tuning: Tuning) -> Call:
        prompt = self._prompts.next(tuning.chars)
        return Call(
            model=self._endpoint.target.model,
            prompt=prompt.text,
            shared_chars=prompt.shared_chars,
            input_tokens=self._workload.input_tokens,
            output_tokens=self._workload.output_tokens,
            cap_field=tuning.cap_field or "",
            stream_options=bool(tuning.stream_options),
        )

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
            if self._hopeless >= _HOPELESS_IN_A_ROW:
                self.gave_up = f"{_HOPELESS_IN_A_ROW} requests in a row failed ({kind})"
