"""Carries out one run: calibration, and then the load, in this process or in workers."""

import asyncio
import secrets
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from time import perf_counter

from tokenpace.config.workloads import MAX_REQUESTS, SloConfig, Workload
from tokenpace.errors import UsageError
from tokenpace.failures import failure
from tokenpace.garbage_collection import gc_paused
from tokenpace.measure.calibration import calibrate
from tokenpace.measure.http.endpoint import Endpoint
from tokenpace.measure.load.pacing import Pacer
from tokenpace.measure.load.request_loop import MAX_RETRY_AFTER_S, Progress, RequestLoop
from tokenpace.measure.load.worker_pool import WorkerPool, worker_pool
from tokenpace.measure.plan import RunPlan
from tokenpace.measure.process import require_open_files, unless_stopped
from tokenpace.measure.tuning import CHARS_A_TOKEN, MAX_RESIZES, Tuning
from tokenpace.measure.workloads.datasets.load import Dataset, load_dataset
from tokenpace.measure.workloads.prompts import nonce
from tokenpace.records import DatasetUse, Load, Run, Sample, Status, SweepStep, new_id

MAX_RETUNINGS = MAX_RESIZES + 3
STOPPED = "stopped by a signal"


@dataclass(frozen=True)
class Labels:
    """What a run is filed under."""

    target: str = "adhoc"
    workload: str = "adhoc"
    vantage: str = "default"
    provider: str | None = None
    private: bool = False
    # From the runs before, for when the server never answers.
    simulated: bool = False
    usual_requests: int = 0


def new_run(endpoint: Endpoint, workload: Workload, labels: Labels, status: Status) -> Run:
    """A run that begins now, as yet without samples."""
    now, target = datetime.now(UTC), endpoint.target
    run_id, slo = new_id(now), workload.slo or (SloConfig() if workload.sweep else None)
    return Run(
        id=run_id,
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
        hardware=target.hardware,
        slo=slo.record() if slo else None,
        sweep=SweepStep(id=run_id) if workload.sweep else None,
    )


def first_plan(endpoint: Endpoint, workload: Workload) -> RunPlan:
    """Raises UsageError for a workload that cannot be sent, before anything is."""
    dataset = load_dataset(workload.dataset) if workload.dataset else None
    turns = (turn for row in dataset.rows for turn in row.messages) if dataset else ()
    if not endpoint.protocol.takes_images and (workload.image_size or any(t.images for t in turns)):
        raise UsageError(f"The API {endpoint.api} takes no images. Use another, like openai-chat.")
    chars = round(workload.input_tokens * CHARS_A_TOKEN)
    tuning = Tuning(
        workload.input_tokens,
        chars,
        endpoint.cap_field,
        endpoint.stream_options,
        settled=dataset is not None,
    )
    return RunPlan(endpoint, workload, dataset, secrets.randbits(32), nonce(), tuning)


async def measure(
    endpoint: Endpoint,
    workload: Workload,
    labels: Labels,
    stop: asyncio.Event,
    progress: Progress = lambda sample: None,
) -> Run:
    """Raises UsageError if no request can be made. Every other failure is in the run."""
    return await Runner(first_plan(endpoint, workload), labels, progress).run(stop)


class Runner:
    """Afterwards `plan` holds what was learned, for a sweep's next level."""

    def __init__(self, plan: RunPlan, labels: Labels, progress: Progress) -> None:
        self.plan, self._labels = plan, labels
        self._session = RequestLoop(plan, progress)
        self._load: Pacer | WorkerPool | None = None
        if not (plan.workload.rate or plan.workload.ray):
            require_open_files(len(plan.own_slots))

    def allow(self, requests: float) -> None:
        """So many more may end, whether they are in flight or not yet sent."""
        self._session.allowance = requests - self._session.in_flight

    async def run(self, stop: asyncio.Event) -> Run:
        workload, session = self.plan.workload, self._session
        run = new_run(self.plan.endpoint, workload, self._labels, "complete")
        limit_s = workload.run_timeout or _longest_s(workload)
        try:
            with gc_paused(), session.sender.lag.watching():
                async with asyncio.timeout(limit_s):
                    finished = await unless_stopped(self._carry_out(), stop)
            reason = (self._lost or session.gave_up) if finished else STOPPED
        except TimeoutError:
            reason = f"the run's time limit of {limit_s:g} s was reached"
            if _hung(session.samples, session.sender.cut_off):
                session.samples.append(Sample(time=run.started, error=failure("timeout", reason)))
        return self._finished(run, reason)

    async def _carry_out(self) -> None:
        spread = self.plan.workers > 1 or self.plan.workload.ray
        async with worker_pool(self.plan, self._session) if spread else nullcontext() as crew:
            self.plan = await calibrate(self.plan, self._session)
            if self._session.gave_up:
                return
            if crew:
                self._load = crew
                await crew.run(self.plan)
            else:
                self._load = pacer = Pacer(self.plan, self._session)
                await unless_stopped(pacer.run(perf_counter()), pacer.done)

    def _finished(self, run: Run, reason: str | None) -> Run:
        plan, session, workload = self.plan, self._session, self.plan.workload
        samples = sorted(session.samples, key=lambda sample: sample.scheduled_ms)
        if samples and samples[-1].error and all(sample.warmup for sample in samples):
            samples[-1] = samples[-1].model_copy(update={"warmup": False})  # or nobody would see it
        counted = sum(not sample.warmup for sample in samples)
        if not workload.duration:
            reason = None if counted == workload.requests else reason
        elif not (reason or counted):
            reason = "no request ended within twice the duration"
            silent = not any(sample.first for sample in session.sender.cut_off)
            if silent and workload.duration > plan.took_s:
                samples.append(Sample(time=run.started, error=failure("timeout", reason)))
        elif counted >= MAX_REQUESTS:
            reason = f"the limit of {MAX_REQUESTS:,} requests was reached"
        if session.gave_up:
            samples += _unsent(samples, self._expected_requests())

        simulated = session.sender.simulated
        if simulated is None:
            simulated = self._labels.simulated
        tuning, dataset = session.tuning, plan.dataset
        learned = {
            "seed": plan.seed,
            "requests": counted if workload.duration else workload.requests,
            "cap_field": tuning.cap_field,
            "stream_options": tuning.stream_options,
            "adaptations": list(tuning.adaptations),
        }
        return run.model_copy(
            update={
                "origin": "simulated" if simulated else "measured",
                "status": "partial" if reason else "complete",
                "reason": reason,
                "ended": datetime.now(UTC),
                "method": plan.endpoint.method(workload, dataset.digest) if dataset else run.method,
                "setup": run.setup.model_copy(update=learned),
                "dataset": dataset and _use_of(dataset, plan.first_index, samples),
                "load": self._load_record() if plan.is_loaded else None,
                "samples": samples + session.sender.cut_off,
            }
        )

    def _expected_requests(self) -> int:
        workload = self.plan.workload
        if not workload.duration:
            return workload.requests
        if workload.rate:
            return round(workload.rate * workload.duration)
        return workload.slots if workload.sweep else self._labels.usual_requests or workload.slots

    @property
    def _lost(self) -> str | None:
        return self._load.lost if isinstance(self._load, WorkerPool) else None

    def _load_record(self) -> Load:
        load = Load(
            duration_s=self.plan.workload.duration,
            workers=self.plan.workers,
            lost_workers=bool(self._lost) or None,
        )
        start, end = (self._load.full_from, self._load.full_until) if self._load else (None, None)
        if start is None or end is None or end <= start:
            return load
        began = self._session.sender.began
        edges = {"start_ms": 1000 * (start - began), "end_ms": 1000 * (end - began)}
        return load.model_copy(update=edges)


def _longest_s(workload: Workload) -> float:
    """Enough for every request to time out."""
    requests = (1 if workload.duration else workload.requests) + workload.warmup + MAX_RETUNINGS
    # Ten times the mean gap is ample for arrivals at random.
    arriving_s = 10 * requests / workload.rate if workload.rate else 0
    return (
        requests * workload.timeout + arriving_s + 2 * (workload.duration or 0) + MAX_RETRY_AFTER_S
    )


def _hung(ended: list[Sample], cut_off: list[Sample]) -> bool:
    """A server that answered as usual has not failed. Our limit was too short for it."""
    good_ms = [sample.end_ms or 0 for sample in ended if not sample.error]
    waited_ms = max((sample.end_ms or 0 for sample in cut_off), default=0)
    return not good_ms or waited_ms > 2 * max(good_ms)


def _unsent(samples: list[Sample], expected: int) -> list[Sample]:
    """Or a provider's outage would count for less, the sooner it made us give up."""
    cause = next((sample.error for sample in reversed(samples) if sample.error), None)
    if cause is None or cause.fault != "provider":
        return []
    error = failure(cause.kind, f"not sent, after: {cause.message}")
    missing = expected - sum(not sample.warmup for sample in samples)
    return [Sample(time=datetime.now(UTC), error=error)] * missing


def _use_of(dataset: Dataset, first_index: int, samples: list[Sample]) -> DatasetUse:
    rows = len(dataset.rows)
    requests = sum(not sample.warmup and sample.sent_ms is not None for sample in samples)
    return DatasetUse(
        form=dataset.form,
        rows=rows,
        duplicates=dataset.duplicates,
        dropped=dataset.dropped,
        sent=requests,
        repeats=min(max(first_index + requests - rows, 0), requests),
    )
