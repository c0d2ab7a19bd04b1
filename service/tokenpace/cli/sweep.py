"""`tokenpace sweep`."""

import asyncio
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tokenpace.cli.flags import Keys, endpoint_flags, from_flags, option, with_flags, workload_flags
from tokenpace.cli.options import AsJson, print_json
from tokenpace.errors import TokenpaceError, UsageError
from tokenpace.files import write_whole

if TYPE_CHECKING:
    from tokenpace.measure.http.endpoint import Endpoint


def _sweep_flags(
    by: Annotated[str, option("Sweep", "KIND", "concurrency or rate.")] = "concurrency",
    levels: Annotated[
        str | None, option("Sweep", "LIST", "Like 1,4,16. By default they double from 1.")
    ] = None,
    max_level: Annotated[float, option("Sweep", "N", "Where doubling ends.")] = 256,
    no_search: Annotated[
        bool, option("Sweep", None, "Add no levels to narrow the limit down.", "--no-search")
    ] = False,
) -> Keys:
    listed = levels.replace(",", " ").split() if levels else []
    return {"by": by, "levels": listed, "max_level": max_level, "search": not no_search}


def _hardware_flags(
    gpus: Annotated[int | None, option("Hardware", "N", "For tokens a second a GPU.")] = None,
    hourly_price: Annotated[
        float | None, option("Hardware", "PRICE", "Of all GPUs, for the cost of a million tokens.")
    ] = None,
    currency: Annotated[str | None, option("Hardware", "CODE", "USD by default.")] = None,
    watts: Annotated[float | None, option("Hardware", "W", "Of all, for tokens a joule.")] = None,
) -> Keys:
    return {"gpus": gpus, "hourly_price": hourly_price, "currency": currency, "watts": watts}


@with_flags(
    endpoint=endpoint_flags, steps=_sweep_flags, keys=workload_flags, declared=_hardware_flags
)
def sweep(
    endpoint: "Endpoint",
    steps: Keys,
    keys: Keys,
    declared: Keys,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where each level's run file is saved.")
    ] = Path("tokenpace-sweeps"),
    as_json: AsJson = False,
) -> None:
    """Raise the load step by step, and find the most throughput that keeps an SLO.

    By default requests have 1,000 tokens in and 1,000 out, and the SLO is a p99 TTFT of at most 2 s and a p99 TPOT of at most 50 ms.
    """  # noqa: E501
    from tokenpace.analysis.load import Level
    from tokenpace.analysis.summary import Document, summarise
    from tokenpace.analysis.sweeps import sweep_json
    from tokenpace.cli.progress import progress_of
    from tokenpace.cli.sweep_report import level_line, print_sweep
    from tokenpace.config.workloads import Workload
    from tokenpace.history.run_files import SUFFIX, encode_run
    from tokenpace.measure.plan import RunPlan
    from tokenpace.measure.process import run_until_stopped
    from tokenpace.measure.runner import Labels, Runner, first_plan
    from tokenpace.measure.sweep import runs_of
    from tokenpace.records import Hardware, Run

    workload = from_flags(Workload, **keys | {"like": keys["like"] or "short"}, sweep=steps)
    if any(value is not None for value in declared.values()):
        hardware = from_flags(Hardware, **declared)
        endpoint.target = endpoint.target.model_copy(update={"hardware": hardware})
    if out.exists() and not out.is_dir():
        raise UsageError(f"--out {out} is a file. Name a folder.")
    runs: list[Run] = []
    summaries: list[Document] = []

    async def step_through(stop: asyncio.Event) -> None:
        async def carry_out(plan: RunPlan) -> tuple[Run, RunPlan]:
            with progress_of(plan.workload) as progress:
                runner = Runner(plan, Labels(workload="sweep"), progress)
                return await runner.run(stop), runner.plan

        async for run in runs_of(first_plan(endpoint, workload), carry_out, stop):
            runs.append(run.model_copy(update={"samples": []}))
            write_whole(out / runs[0].id / f"{run.id}{SUFFIX}", encode_run(run), durable=True)
            summaries.append(summarise(run))
            print(level_line(summaries[-1]), file=sys.stderr)

    run_until_stopped(step_through)
    result = sweep_json(runs, [Level(**summary["load"]) for summary in summaries])
    result |= {"saved": str(out / runs[0].id), "runs": summaries}
    (print_json if as_json else print_sweep)(result)
    if result["interrupted"]:
        raise TokenpaceError(f"The sweep was interrupted: {runs[-1].reason or 'it was stopped'}.")
    if not any(summary["requests"]["ok"] for summary in summaries):
        raise typer.Exit(1)
