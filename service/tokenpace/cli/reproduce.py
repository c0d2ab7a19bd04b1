"""`tokenpace reproduce`."""

import asyncio
import json
import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from tokenpace.cli.options import AsJson, SiteAddress, print_json
from tokenpace.cli.verify import Expect, verified
from tokenpace.errors import TokenpaceError, UsageError
from tokenpace.files import write_whole
from tokenpace.text import printable

if TYPE_CHECKING:
    from tokenpace.records import Run
    from tokenpace.reproduce.plan import ReproductionPlan

DEFAULT_RUNS = 5
DEFAULT_TOLERANCE = 0.1
_COLOURS = {"consistent": "green", "different": "red", "inconclusive": "yellow"}


def reproduce(
    site: SiteAddress,
    target: Annotated[str, Option(metavar="ID", help="The published target to test.")],
    api_key_env: Annotated[
        str | None, Option(metavar="VAR", help="The variable that holds your key.")
    ] = None,
    aws: Annotated[bool, Option("--aws", help="Sign for Bedrock with your AWS login.")] = False,
    base_url: Annotated[str | None, Option(metavar="URL", help="Another endpoint.")] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="Another model name.")] = None,
    ca_file: Annotated[
        str | None, Option(metavar="FILE", help="Certificates to trust for the endpoint.")
    ] = None,
    workload: Annotated[
        str | None, Option(metavar="ID", help="Another published workload.")
    ] = None,
    vantage: Annotated[
        str | None, Option(metavar="ID", help="Another published vantage point.")
    ] = None,
    runs: Annotated[int, Option(metavar="N", min=1, max=20, help="Runs to make.")] = DEFAULT_RUNS,
    tolerance: Annotated[
        float, Option(metavar="SHARE", help="The difference that does not matter.")
    ] = DEFAULT_TOLERANCE,
    expect: Expect = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Where the report goes. By default here.")
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask before sending.")] = False,
    as_json: AsJson = False,
) -> None:
    """Repeat a published test with your own key, and compare the figures."""
    from tokenpace.measure.http.credentials import Credentials
    from tokenpace.reproduce.comparison import compare
    from tokenpace.reproduce.plan import Choices, plan_for
    from tokenpace.reproduce.report import render_report

    if not 0.01 <= tolerance <= 1:
        raise UsageError("--tolerance: give a share from 0.01 to 1, like 0.1 for 10%.")
    root, snapshot = verified(site, expect)
    if snapshot.problems or not snapshot.listed:
        raise TokenpaceError(
            f"The snapshot does not verify, so nothing was sent: {snapshot.problems[0]}. "
            "`tokenpace verify` lists every problem."
        )
    choices = Choices(target, runs, vantage, workload, base_url, model, api_key_env, aws, ca_file)
    plan = plan_for(snapshot, choices)
    corrected = [item.reason for item in snapshot.corrections if target in item.targets]
    plan.notes.extend(f"The publisher has corrected this snapshot: {why}" for why in corrected)
    report = report or Path(f"reproduce-{target}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.html")
    _check_writable(report)
    for line in _describe(plan, aws=aws):
        print(printable(line), file=sys.stderr)
    Credentials(plan.endpoint)  # a missing key is said before the question
    if not yes:
        _ask()

    measured = _measure(plan)
    result = compare(plan, measured, tolerance)
    result["report"] = str(report)
    result["snapshot"] = snapshot.listed.model_dump() | {"url": f"{root}/{snapshot.listed.page}"}
    (print_json if as_json else _print_result)(result)
    write_whole(report, render_report(result, measured))
    if result["verdict"] == "different" or not result["requests"]["ok"]:
        raise typer.Exit(1)


def _check_writable(report: Path) -> None:
    """Before any money is spent."""
    try:
        if report.exists() and not report.is_file():
            raise IsADirectoryError(0, "it is no ordinary file")
        report.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=report.parent).close()
    except OSError as error:
        raise UsageError(f"Cannot write {report}: {error.strerror}. Pass --report.") from None


def _describe(plan: "ReproductionPlan", *, aws: bool) -> Iterator[str]:
    from tokenpace.measure.http.credentials import LOOPBACK

    endpoint, method = plan.endpoint, plan.like.method
    url, variable = endpoint.url, endpoint.provider.api_key_env
    # The host as it goes on the wire, since another alphabet can imitate a familiar one.
    yield f"Destination: {url.scheme}://{url.netloc.decode()}{url.path}"
    yield f"Model:       {endpoint.target.model}"
    signed = "your AWS credentials sign each request" if aws and method.api == "bedrock" else ""
    key = f"the value of {variable} is sent there" if variable else signed
    yield f"Key:         {key or 'none is sent; pass --api-key-env if the endpoint needs one'}"
    for name, extra in (("Fields: ", method.body), ("Headers:", method.headers)):
        if extra:
            yield f"{name}     {json.dumps(extra)}"
    yield (
        f"Requests:    {plan.requests:,} in {plan.runs} run(s), {method.concurrency} at a time "
        f"(at most {plan.most_requests:,}, if sizing the prompt needs more)"
    )
    tokens = [plan.requests * size for size in (method.input_tokens, method.output_tokens)]
    price = plan.price
    money = (
        f"about {plan.cost:,.{2 if plan.cost >= 0.1 else 4}f} {price.currency} at the publisher's "
        f"prices of {price.date}"
        if price and plan.cost is not None
        else "at your own prices (none is published)"
    )
    yield f"Cost:        {tokens[0]:,} tokens in and {tokens[1]:,} out, {money}"
    if e2e_ms := plan.published.headline.figures["client", "e2e_ms"].p50:
        yield f"Time:        about {plan.requests * e2e_ms / 1000 / method.concurrency:,.0f} s"
    if variable and url.scheme == "http" and url.host not in LOOPBACK:
        yield "Warning: this is plain HTTP, so anyone on the way can read your key."
    yield from plan.notes


def _ask() -> None:
    print("Send these requests? [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not answer:
        print(file=sys.stderr)
        raise UsageError("Nobody answered, so nothing was sent. Pass --yes to go ahead unasked.")
    if answer.strip().lower() not in ("y", "yes"):
        raise TokenpaceError("Nothing was sent.")


def _measure(plan: "ReproductionPlan") -> list["Run"]:
    from tokenpace.cli.progress import progress_bar
    from tokenpace.measure.process import run_until_stopped
    from tokenpace.measure.runner import Labels, measure

    labels, shape = Labels(plan.like.target, plan.like.workload, "customer"), plan.workload

    async def in_turn(stop: asyncio.Event) -> list["Run"]:
        runs: list[Run] = []
        with progress_bar(plan.runs * shape.requests, shape.warmup) as progress:
            while len(runs) < plan.runs:
                runs.append(run := await measure(plan.endpoint, shape, labels, stop, progress))
                if run.status != "complete" or all(sample.error for sample in run.measured):
                    break
        return runs

    return run_until_stopped(in_turn)


def _print_result(result: dict[str, Any]) -> None:
    from tokenpace.cli.tables import plain_console, plain_table
    from tokenpace.reproduce.report import meaning, remarks, table_rows

    console = plain_console()
    table = plain_table("p50", "Side", "Published", "Yours", "Change", "Verdict")
    for row in table_rows(result):
        plain = row.verdict in ("", "consistent")
        verdict = row.verdict if plain else f"{row.verdict}: {row.reason}"
        table.add_row(*row[:5], verdict, style=None if row.verdict else "dim")
    console.print("", table, "", sep="")
    for line in (*remarks(result), *result["error_messages"].values()):
        console.print(printable(line), style="dim")
    console.print(f"Verdict: {result['verdict']}", style=f"bold {_COLOURS[result['verdict']]}")
    console.print(meaning(result))
    console.print(f"Report: {result['report']}", soft_wrap=True)
