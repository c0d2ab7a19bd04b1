"""The requests that go first and alone, to learn the prompt's size and a request's duration."""

from dataclasses import replace
from functools import partial

from tokenpace.measure.load.request_loop import RequestLoop
from tokenpace.measure.plan import RunPlan
from tokenpace.measure.tuning import MAX_CHARS_A_TOKEN
from tokenpace.measure.workloads.calls import Calls
from tokenpace.records import Sample

_TRIES = 3
_PROBE_SHARE, _PROBE_OUTPUT = 0.25, 16
_FEWEST_TOKENS_APART = 50


async def calibrate(plan: RunPlan, session: RequestLoop) -> RunPlan:
    workload = plan.workload
    if plan.calibrated:
        return plan
    if _learns_as_it_goes(plan):
        sample = await _warm_up(plan, session) if workload.warmup else None
        return replace(plan, took_s=_took_s(sample), warmups_left=max(workload.warmup - 1, 0))

    sample = await _settle(plan, session)
    session.learning = False
    plan = replace(plan, tuning=session.tuning, calibrated=True)
    if sample and (tokens := sample.usage.input) and not plan.dataset:
        if workload.input_stddev:
            plan = replace(plan, chars_a_token=await _slope(plan, session, sample))
        if abs(tokens / workload.input_tokens - 1) <= 0.05:
            plan = replace(plan, text_tokens=tokens)
    if sample and workload.image_size:
        sample = await _until_good(plan, session)
    left = max(workload.warmup - len(session.samples), 0)
    return replace(plan, took_s=_took_s(sample), warmups_left=left)


def _learns_as_it_goes(plan: RunPlan) -> bool:
    """Then any request can tune the next ones, and is replaced if it does."""
    workload = plan.workload
    alike = not (workload.draws_lengths or workload.image_size or plan.dataset)
    return alike and not (workload.rate or workload.ray or plan.holds_load or plan.workers > 1)


async def _warm_up(plan: RunPlan, session: RequestLoop) -> Sample | None:
    workload, calls = plan.workload, Calls(plan)
    order = partial(calls.text, tokens_in=workload.input_tokens, tokens_out=workload.output_tokens)
    while True:
        before = session.tuning.adaptations
        row = partial(calls.at, 0, warmup=True)
        sample = await session.send(row if plan.dataset else order, warmup=True)
        if session.tuning.adaptations == before:  # a refused field warmed nothing up
            return sample


async def _settle(plan: RunPlan, session: RequestLoop) -> Sample | None:
    """The first success that teaches nothing new."""
    failures = 0
    while not session.gave_up:
        chars = session.tuning.chars
        sample = await _warm_up(plan, session)
        if sample and sample.error:
            failures += 1
            _give_up_after(failures, sample, session)
        elif session.tuning.chars == chars:
            return sample
    return None


async def _until_good(plan: RunPlan, session: RequestLoop) -> Sample | None:
    for failures in range(1, _TRIES + 1):
        sample = await session.send(partial(Calls(plan).at, 0, warmup=True), warmup=True)
        if sample is None or not sample.error:
            return sample
        _give_up_after(failures, sample, session)
    return None


def _give_up_after(failures: int, sample: Sample, session: RequestLoop) -> None:
    """Load is not put on a server that cannot answer one request."""
    if sample.error and (failures >= _TRIES or sample.error.kind == "timeout"):
        session.gave_up = session.gave_up or f"the warm-up failed ({sample.error.kind})"


async def _slope(plan: RunPlan, session: RequestLoop, usual: Sample) -> float | None:
    """A second size tells the chat template's tokens from those of the text."""
    size = round(_PROBE_SHARE * plan.workload.input_tokens)
    order = partial(Calls(plan).text, tokens_in=size, tokens_out=_PROBE_OUTPUT)
    probe = await session.send(order, warmup=True)
    if not (probe and probe.usage.input and usual.usage.input):
        return None
    if (apart := usual.usage.input - probe.usage.input) < _FEWEST_TOKENS_APART:
        return None
    slope = (usual.prompt_chars - probe.prompt_chars) / apart
    return slope if 0 < slope <= MAX_CHARS_A_TOKEN else None


def _took_s(sample: Sample | None) -> float:
    return sample.last.ms / 1000 if sample and sample.last and not sample.error else 0.0
