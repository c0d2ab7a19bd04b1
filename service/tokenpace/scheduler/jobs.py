"""Measures one job within the budget, and stores each of its runs as soon as it ends."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from datetime import datetime

import structlog

from tokenpace.analysis.summary import summarise
from tokenpace.config.model import Config, Job
from tokenpace.config.workloads import Workload
from tokenpace.errors import TokenpaceError
from tokenpace.failures import failure
from tokenpace.history.recent import recent_outcomes
from tokenpace.history.safe_store import SafeStore
from tokenpace.measure.http.endpoint import Endpoint
from tokenpace.measure.load.request_loop import Progress
from tokenpace.measure.plan import RunPlan
from tokenpace.measure.runner import Labels, Runner, first_plan, new_run
from tokenpace.measure.sweep import runs_of
from tokenpace.records import Failure, Run, Sample, StopReason
from tokenpace.scheduler.budget import Account
from tokenpace.scheduler.control import control_at

log = structlog.get_logger()


def prepare(config: Config, job: Job) -> tuple[Endpoint, Workload, Labels]:
    target, workload = config.targets[job.target], config.workload(job.workload)
    endpoint = Endpoint(config.providers[target.provider], target)
    # A simulator that is down cannot say that it is one, but the run before can.
    recent = recent_outcomes(config.data_dir, *job, config.vantage)
    before = next(iter(recent), None)
    simulated = (
        before is not None
        and before.origin == "simulated"
        and before.base_url == endpoint.setup(workload).base_url
    )
    provider = config.provider_name(target.provider)
    private = not config.is_public(job.target)
    usual = next((one.ok + one.failed for one in recent if one.status == "complete" and one.ok), 0)
    return endpoint, workload, Labels(*job, config.vantage, provider, private, simulated, usual)


def skipped_run(config: Config, job: Job, reason: str) -> Run:
    return new_run(*prepare(config, job), "skipped").model_copy(update={"reason": reason})


def fatal_run(config: Config, job: Job, deaths: int) -> Run:
    error = failure("internal", f"the process died in each of {deaths} tries. Check its memory")
    return _failed(new_run(*prepare(config, job), "partial"), error)


async def measure_job(
    config: Config,
    job: Job,
    slot: datetime | None,
    stop: asyncio.Event,
    keep: Callable[[Run], None],
    progress: Progress,
) -> None:
    log.info("measuring", **job._asdict())
    async for run in _runs(config, job, stop, progress):
        keep(run.model_copy(update={"slot": slot}))


async def _runs(
    config: Config, job: Job, stop: asyncio.Event, progress: Progress
) -> AsyncIterator[Run]:
    """Whatever goes wrong with one target becomes its failed run, and stops no other."""
    endpoint, workload, labels = parts = prepare(config, job)
    try:
        async with control_at(config.service.control_url, config.data_dir) as control:

            def watch(sample: Sample) -> None:
                progress(sample)
                if control:
                    control.notice(sample)

            async def carry_out(plan: RunPlan) -> tuple[Run, RunPlan]:
                run, plan = await within_budget(config, plan, labels, stop, watch)
                return await control.judged(run) if control else run, plan

            async for run in runs_of(first_plan(endpoint, workload), carry_out, stop):
                yield run
    except (TokenpaceError, OSError) as error:
        yield _failed(new_run(*parts, "partial"), failure("config", str(error)))
    except Exception as error:
        log.exception("measuring failed", **job._asdict())
        yield _failed(new_run(*parts, "partial"), failure("internal", type(error).__name__))


async def within_budget(
    config: Config, plan: RunPlan, labels: Labels, stop: asyncio.Event, progress: Progress
) -> tuple[Run, RunPlan]:
    account = Account(config, plan)

    def count(sample: Sample) -> None:
        account.add(sample)
        runner.allow(account.requests_left)
        progress(sample)

    runner = Runner(plan, labels, count)
    if not account.open():
        run = new_run(plan.endpoint, plan.workload, labels, "skipped")
        return run.model_copy(update={"reason": account.refuse()}), plan
    runner.allow(account.requests_left)
    run = await runner.run(stop)
    with suppress(OSError, TokenpaceError):  # the run comes first, and what was booked stands
        for sample in run.samples:
            if sample.cut_off:
                account.add(sample)
        account.close()
        if run.stop_reason == StopReason.BUDGET:
            run = run.model_copy(update={"reason": account.refuse()})
    return run, runner.plan


def _failed(run: Run, error: Failure) -> Run:
    samples = [Sample(time=run.started, error=error)]
    return run.model_copy(update={"samples": samples, "reason": "no request could be made"})


def store_and_log(run: Run, store: SafeStore) -> None:
    names = {"run": run.id, "target": run.target, "workload": run.workload}
    try:
        store.save(run)
    except OSError as error:
        log.error("run not stored yet", **names, reason=str(error))
        return
    if run.status == "skipped":
        log.warning("run skipped", **names, reason=run.reason)
        return
    # A provider's error may quote a dataset's prompt. Where nothing was sent, the words are ours.
    quotes = run.method.is_dataset and any(sample.http_status for sample in run.samples)
    summary = summarise(run.without_messages() if quotes else run)
    medians = {
        metric: round(figure["p50"], 1)
        for metric in ("ttft_ms", "output_tps", "e2e_ms")
        if (figure := summary["client"][metric])
    }
    troubles = {key: summary[key] for key in ("flags", "error_messages", "reason") if summary[key]}
    level = summary["load"] or {}
    logged_as = {"level": "load_level", "total_tps": "total_tps", "verdict": "verdict"}
    load = {name: level[key] for key, name in logged_as.items() if level.get(key)}
    about = {**names, "origin": run.origin, **summary["requests"], "client_p50": medians}
    (log.warning if troubles else log.info)("run stored", **about, **load, **troubles)
