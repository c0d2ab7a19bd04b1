"""`run` and `serve`."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tokenpace.cli.options import (
    DEFAULT_CONFIG,
    AsJson,
    ConfigFile,
    Vantage,
    open_config,
    print_json,
)
from tokenpace.errors import TokenpaceError, UsageError

if TYPE_CHECKING:
    from tokenpace.analysis.published import Json
    from tokenpace.config.model import Config, Job


def run(
    config_file: ConfigFile = DEFAULT_CONFIG,
    target: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Measure only this. Repeatable.")
    ] = None,
    workload: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Use this workload, scheduled or not. Repeatable."),
    ] = None,
    vantage: Vantage = None,
    as_json: AsJson = False,
) -> None:
    """Measure every target once, store the runs, build the site and publish it."""
    from tokenpace.analysis.summary import summarise
    from tokenpace.config.model import Job
    from tokenpace.history.safe_store import SafeStore
    from tokenpace.measure.process import run_until_stopped
    from tokenpace.records import Run
    from tokenpace.scheduler.job_queue import JobQueue

    config = _measuring_config(config_file, vantage)
    if not (jobs := _chosen_jobs(config, target or [], workload or [])):
        raise UsageError(f"{config_file} has no target to measure. Add a [targets.ID] table.")
    summaries, store = [], SafeStore(config.data_dir)

    def keep(run: Run) -> None:
        summaries.append({"target": run.target, "workload": run.workload, **summarise(run)})

    async def measure_all(stop: asyncio.Event) -> bool:
        await JobQueue(store, stop, keep).take_all(config, jobs)
        return stop.is_set()

    try:
        stopped = run_until_stopped(measure_all)
        if as_json:
            summaries.sort(key=lambda one: jobs.index(Job(one["target"], one["workload"])))
            print_json({"runs": summaries})
        store.make_ready()
    except TokenpaceError as error:
        with suppress(OSError):
            _send_news(config, str(error))
        raise
    if stopped:
        raise TokenpaceError("Stopped. What was measured is stored; `tokenpace publish` shows it.")
    succeeded = any(summary["requests"]["ok"] for summary in summaries)
    _follow_up(config, healthy=succeeded)
    if all(summary["status"] == "skipped" for summary in summaries):
        raise TokenpaceError(f"Nothing was measured: {summaries[0]['reason']}.")
    if not succeeded:
        raise TokenpaceError("No request succeeded. The log above gives each target's cause.")


def _chosen_jobs(config: "Config", targets: list[str], workloads: list[str]) -> "list[Job]":
    from tokenpace.config.fields import unknown
    from tokenpace.config.model import Job
    from tokenpace.config.workloads import BUILT_IN

    for name in set(targets) - set(config.targets):
        raise UsageError(f"--target: {unknown('target', name, config.targets)}")
    for name in set(workloads) - (known := BUILT_IN | config.workloads).keys():
        raise UsageError(f"--workload: {unknown('workload', name, known)}")
    jobs = config.all_jobs()
    if workloads:
        jobs = list(dict.fromkeys(Job(job.target, name) for name in workloads for job in jobs))
    return [job for job in jobs if not targets or job.target in targets]


def _send_news(config: "Config", problem: str | None = None) -> "Json":
    from tokenpace.scheduler.alerts import AlertSender
    from tokenpace.scheduler.status import status_of

    status = status_of(config, datetime.now(UTC))
    asyncio.run(AlertSender().send_news(config, status, problem))
    return status


def _follow_up(config: "Config", *, healthy: bool) -> None:
    from tokenpace.scheduler.alerts import send_heartbeat
    from tokenpace.scheduler.background_tasks import run_task  # only now: DuckDB starts threads
    from tokenpace.scheduler.task_runner import backup_due, tasks_of

    backup_is_due = backup_due(config) <= datetime.now(UTC)
    due = [chore for chore in tasks_of(config) if chore != "backup" or backup_is_due]
    failed = [chore for chore in due if not run_task(config, chore)]
    status = _send_news(config)
    if failed:
        errors = (status[chore]["error"] or "The log above gives the cause." for chore in failed)
        raise TokenpaceError("\n".join(errors))
    if healthy:
        asyncio.run(send_heartbeat(config))


def serve(config_file: ConfigFile = DEFAULT_CONFIG, vantage: Vantage = None) -> None:
    """Measure, build and publish on the config's schedules, until stopped. SIGHUP reloads it."""
    from tokenpace.measure.process import run_until_stopped
    from tokenpace.scheduler.service import Service

    def load() -> "Config":
        config = _measuring_config(config_file, vantage)
        if not (config.inbox or any(map(config.jobs_of, config.schedules.values()))):
            raise UsageError(
                f"{config_file} schedules nothing. It needs a [targets.ID] table, and a table like "
                '[schedules.headline] with every = "3h".'
            )
        return config

    run_until_stopped(lambda stop: Service(load).serve(stop))


def _measuring_config(config_file: Path, vantage: str | None) -> "Config":
    config = open_config(config_file, vantage)
    if config.probe and config.vantage == "default":
        raise UsageError('A probe needs a name: set vantage = "frankfurt", or pass --vantage.')
    for name in ("webhook", "heartbeat"):
        config.alerts.url(name)  # now, and not when the first alert is lost
    return config
