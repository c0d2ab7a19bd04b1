"""`run` and `serve`."""

import asyncio
from typing import Annotated

import typer

from tokenpace.cli.options import (
    DEFAULT_CONFIG,
    AsJson,
    ConfigFile,
    open_config,
    print_json,
)
from tokenpace.errors import TokenpaceError, UsageError


def run(
    config_file: ConfigFile = DEFAULT_CONFIG,
    target: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Measure only this. Repeatable.")
    ] = None,
    workload: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Use this workload, scheduled or not. Repeatable."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure every target once, store the runs, build the site and publish it."""
    from tokenpace.analysis.summary import summarise
    from tokenpace.config.fields import unknown
    from tokenpace.config.model import Job
    from tokenpace.config.workloads import BUILT_IN
    from tokenpace.measure.process import run_until_stopped
    from tokenpace.records import Run
    from tokenpace.scheduler.jobs import measure_jobs

    config = open_config(config_file)
    for name in set(target or []) - set(config.targets):
        raise UsageError(f"--target: {unknown('target', name, config.targets)}")
    for name in set(workload or []) - (known := BUILT_IN | config.workloads).keys():
        raise UsageError(f"--workload: {unknown('workload', name, known)}")
    jobs = config.all_jobs()
    if workload:
        jobs = list(dict.fromkeys(Job(job.target, name) for name in workload for job in jobs))
    jobs = [job for job in jobs if not target or job.target in target]
    if not jobs:
        raise UsageError(f"{config_file} has no target to measure. Add a [targets.ID] table.")

    async def measure_all(stop: asyncio.Event) -> tuple[list[Run], bool]:
        return await measure_jobs(config, jobs, stop), stop.is_set()

    runs, stopped = run_until_stopped(measure_all)
    if as_json:
        named = [{"target": r.target, "workload": r.workload, **summarise(r)} for r in runs]
        print_json({"runs": named})
    if stopped:
        raise TokenpaceError("Stopped. What was measured is stored; `tokenpace publish` shows it.")

    from tokenpace.scheduler.release import release  # only now: DuckDB starts threads

    release(config)
    if not any(sample.error is None for run in runs for sample in run.measured):
        raise TokenpaceError("No request succeeded. The log above gives each target's cause.")


def serve(config_file: ConfigFile = DEFAULT_CONFIG) -> None:
    """Measure, build and publish on the config's schedules, until stopped."""
    from tokenpace.measure.process import run_until_stopped
    from tokenpace.scheduler.service import Service

    config = open_config(config_file)
    if not any(map(config.jobs_of, config.schedules.values())):
        raise UsageError(
            f"{config_file} schedules nothing. It needs a [targets.ID] table, and a table like "
            '[schedules.headline] with every = "3h".'
        )
    run_until_stopped(lambda stop: Service(config).serve(stop))
