"""Measures jobs one after another, and stores each run as soon as it ends."""

import asyncio
from collections.abc import AsyncIterator, Iterable

import structlog

from tokenpace.analysis.summary import summarise
from tokenpace.config.model import Config, Job
from tokenpace.config.workloads import Workload
from tokenpace.errors import UsageError
from tokenpace.failures import failure
from tokenpace.history.run_files import RunFiles
from tokenpace.measure.endpoint import Endpoint
from tokenpace.measure.runner import Labels, new_run
from tokenpace.measure.sweep import runs_of
from tokenpace.records import Failure, Run, Sample

log = structlog.get_logger()


async def measure_jobs(config: Config, jobs: Iterable[Job], stop: asyncio.Event) -> list[Run]:
    runs = []
    for job in jobs:
        if stop.is_set():
            break
        log.info("measuring", **job._asdict())
        async for run in _measure(config, job, stop):
            RunFiles(config.data_dir).save(run)
            _log_run(run)
            runs.append(run)
    return runs


def record_skip(config: Config, job: Job, reason: str) -> None:
    run = new_run(*prepare(config, job), "skipped").model_copy(update={"reason": reason})
    RunFiles(config.data_dir).save(run)
    log.warning("run skipped", **job._asdict(), reason=reason)


async def _measure(config: Config, job: Job, stop: asyncio.Event) -> AsyncIterator[Run]:
    """Whatever goes wrong with one target becomes its failed run, and stops no other."""
    parts = prepare(config, job)
    try:
        async for run in runs_of(*parts, stop):
            yield run
    except UsageError as error:
        yield _failed(new_run(*parts, "partial"), failure("config", str(error)))
    except Exception as error:
        log.exception("measuring failed", **job._asdict())
        yield _failed(new_run(*parts, "partial"), failure("internal", type(error).__name__))


def prepare(config: Config, job: Job) -> tuple[Endpoint, Workload, Labels]:
    target, workload = config.targets[job.target], config.workload(job.workload)
    endpoint = Endpoint(config.providers[target.provider], target)
    # A simulator that is down cannot say that it is one, but the run before can.
    before = RunFiles(config.data_dir).latest(*job, config.vantage)
    simulated = (
        before is not None
        and before.origin == "simulated"
        and before.setup.base_url == endpoint.setup(workload).base_url
    )
    provider = config.provider_name(target.provider)
    private = not config.is_public(job.target)
    return endpoint, workload, Labels(*job, config.vantage, provider, private, simulated)


def _failed(run: Run, error: Failure) -> Run:
    samples = [Sample(time=run.started, error=error)]
    return run.model_copy(update={"samples": samples, "reason": "no request could be made"})


def _log_run(run: Run) -> None:
    # A provider's error may quote a dataset's prompt. Where nothing was sent, the words are ours.
    quotes = run.method.is_dataset and any(sample.http_status for sample in run.samples)
    summary = summarise(run.without_messages() if quotes else run)
    medians = {
        metric: round(figure["p50"], 1)
        for metric in ("ttft_ms", "output_tps", "e2e_ms")
        if (figure := summary["client"][metric])
    }
    troubles = {key: summary[key] for key in ("flags", "error_messages", "reason") if summary[key]}
    wanted = ("level", "total_tps", "verdict")
    load = {key: value for key, value in (summary["load"] or {}).items() if key in wanted and value}
    (log.warning if troubles else log.info)(
        "run stored",
        run=run.id,
        target=run.target,
        workload=run.workload,
        origin=run.origin,
        **summary["requests"],
        client_p50=medians,
        **load,
        **troubles,
    )
