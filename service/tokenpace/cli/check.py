"""`tokenpace check`."""

import asyncio
from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from tokenpace.cli.options import DEFAULT_CONFIG, AsJson, ConfigFile, open_config, print_json
from tokenpace.errors import TokenpaceError
from tokenpace.text import printable

if TYPE_CHECKING:
    from tokenpace.analysis.published import Json
    from tokenpace.config.model import Config

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}


def check(
    config_file: ConfigFile = DEFAULT_CONFIG,
    offline: Annotated[bool, typer.Option("--offline", help="Send nothing anywhere.")] = False,
    alert: Annotated[bool, typer.Option("--alert", help="Send the webhook a test.")] = False,
    as_json: AsJson = False,
) -> None:
    """Try the config, keys, model names and buckets, and forecast a month's tokens and cost."""
    from tokenpace.measure.process import run_until_stopped
    from tokenpace.scheduler import checks
    from tokenpace.scheduler.checks import Finding
    from tokenpace.scheduler.forecast import (
        month_ahead,
        over_budget,
        spend_forecasts,
        too_large_to_publish,
    )

    config, findings = open_config(config_file), list[Finding]()

    def tell(finding: Finding) -> None:
        findings.append(finding)
        if not as_json:
            typer.secho(f"{finding.outcome:<8}", fg=_COLOURS[finding.outcome], nl=False)
            print(printable(f"{finding.subject}: {finding.text}"), flush=True)

    async def try_all(stop: asyncio.Event) -> None:
        async for finding in checks.check_targets(config, stop, send=not offline):
            tell(finding)
        if stop.is_set():
            raise TokenpaceError("Stopped.")
        if not offline:
            async for finding in checks.check_contacts(config, alert=alert):
                tell(finding)

    tell(Finding("config", "ok", f"{config_file} is valid, with {len(config.targets)} target(s)."))
    for finding in checks.check_offline(config):
        tell(finding)
    run_until_stopped(try_all)
    for finding in () if offline else checks.check_places(config):
        tell(finding)
    outlooks = list(spend_forecasts(config, datetime.now(UTC)))
    forecast = month_ahead(config, outlooks)
    for text in over_budget(config, forecast):
        tell(Finding("budget", "warning", text))
    for text in too_large_to_publish(config, outlooks):
        tell(Finding("snapshots", "warning", text))
    failed = any(finding.outcome == "failed" for finding in findings)
    if as_json:
        print_json({"ok": not failed, "checks": list(map(asdict, findings)), "forecast": forecast})
    else:
        _print_forecast(config, forecast)
    if failed:
        raise typer.Exit(1)


def _print_forecast(config: "Config", forecast: "Json") -> None:
    from tokenpace.cli.tables import plain_console, plain_table

    def cells(row: "Json") -> list[str]:
        tokens, cost = row["tokens"], row["cost"]
        return [
            "unknown" if tokens is None else f"{tokens:,}",
            "unknown" if cost is None else config.budget.amount("cost", cost),
        ]

    if not forecast["jobs"]:
        return
    table = plain_table("Target", "Workload", "Runs", "Tokens", "Cost")
    for job in forecast["jobs"]:
        table.add_row(job["target"], job["workload"], f"{job['runs']:,g}", *cells(job))
    known = {key: sum(job[key] or 0 for job in forecast["jobs"]) for key in ("tokens", "cost")}
    totals = [
        f"over {part}" if forecast[key] is None and known[key] else whole
        for key, part, whole in zip(known, cells(known), cells(forecast), strict=True)
    ]
    table.add_row("All", "", "", *totals, style="bold")
    for column in table.columns[2:]:
        column.justify = "right"
    console = plain_console()
    console.print("\nForecast for an average month, with warm-ups", style="bold")
    console.print(table)
    if forecast["tokens"] is None:
        console.print("Where the server's speed decides the count, it is unknown.", style="dim")
    if config.unpriced_targets():
        console.print(f"A cost needs the target's price, in {forecast['currency']}.", style="dim")
