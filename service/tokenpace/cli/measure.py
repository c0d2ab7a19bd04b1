"""`tokenpace measure`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tokenpace.cli.flags import Keys, endpoint_flags, from_flags, option, with_flags, workload_flags
from tokenpace.cli.options import AsJson, print_json
from tokenpace.errors import UsageError
from tokenpace.files import write_whole

if TYPE_CHECKING:
    from tokenpace.measure.http.endpoint import Endpoint


@with_flags(endpoint=endpoint_flags, keys=workload_flags)
def measure(
    endpoint: "Endpoint",
    keys: Keys,
    rate: Annotated[float | None, option("Load", "R", "Begin so many requests a second.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the run file, like run.json.gz.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure one endpoint now: by default 10 requests with 10,000 tokens in and 1,000 out."""
    from tokenpace.analysis.summary import summarise
    from tokenpace.cli.progress import progress_of
    from tokenpace.cli.report import print_report
    from tokenpace.config.workloads import Workload
    from tokenpace.history.run_files import encode_run
    from tokenpace.measure import runner
    from tokenpace.measure.process import run_until_stopped

    workload = from_flags(Workload, **keys, rate=rate)
    if out and out.exists() and not out.is_file():
        raise UsageError(f"--out {out} is no plain file. Name one, like run.json.gz.")
    with progress_of(workload) as progress:
        run = run_until_stopped(
            lambda stop: runner.measure(endpoint, workload, runner.Labels(), stop, progress)
        )
    summary = summarise(run)
    (print_json if as_json else print_report)(summary)
    if out:
        write_whole(out, encode_run(run), durable=True)
    if not summary["requests"]["ok"]:
        raise typer.Exit(1)
