"""`tokenpace status`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from tokenpace.cli.options import (
    DEFAULT_CONFIG,
    AsJson,
    ConfigFile,
    Vantage,
    open_config,
    print_json,
)
from tokenpace.text import printable

if TYPE_CHECKING:
    from tokenpace.analysis.published import Json
    from tokenpace.config.model import Config

_CHORES = {"publish": "Publish", "backup": "Backup", "inbox": "Inbox", "upload": "Upload"}


def status(
    config_file: ConfigFile = DEFAULT_CONFIG, vantage: Vantage = None, as_json: AsJson = False
) -> None:
    """Show the last and next runs, failures, spend and the last publish."""
    from tokenpace.cli.tables import plain_console, plain_table
    from tokenpace.scheduler.status import status_of

    config = open_config(config_file, vantage)
    found = status_of(config, datetime.now(UTC))
    if as_json:
        print_json(found)
        return
    console = plain_console()
    state = "is running" if found["serving"] else "is not running"
    console.print(f"`tokenpace serve` {state}. Times are in UTC.\n", style="bold")
    table = plain_table("Target", "Workload", "Last run", "Result", "Next run")
    for job in found["jobs"]:
        last, due = job["last_run"], job["next_run"]
        when = "not scheduled" if not due else "due now" if due <= found["time"] else _time(due)
        table.add_row(
            job["target"], job["workload"], _time(last and last["time"]), _result(job), when
        )
    console.print(table)
    console.print()
    for name, text in _facts(found, config):
        console.print(f"{name + ':':<12}{printable(text)}")


def _time(moment: str | None) -> str:
    return moment[:16].replace("T", " ") if moment else "never"


def _result(job: "Json") -> str:
    run, parts = job["last_run"], []
    if run:
        parts.append(f"{run['ok']:,} ok" + " (simulated)" * (run["origin"] == "simulated"))
    if run and run["failed"]:
        parts.append(f"{run['failed']:,} failed ({run['error']}, fault: {run['fault']})")
    if job["failures_in_a_row"] > 1:
        parts.append(f"{job['failures_in_a_row']} failed runs in a row")
    if job["skipped"]:
        parts.append(f"skipped since: {job['skipped']}")
    return ", ".join(parts)


def _facts(found: "Json", config: "Config") -> Iterator[tuple[str, str]]:
    for period, name in (("day", "Today"), ("month", "This month")) if found["spend"] else ():
        spend, parts = found["spend"][period], []
        for unit, limit in (("tokens", spend["token_limit"]), ("cost", spend["cost_limit"])):
            if spend[unit] is not None:
                of = "" if limit is None else f" (limit: {config.budget.amount(unit, limit)})"
                parts.append(config.budget.amount(unit, spend[unit]) + of)
        unpriced = found["spend"]["unpriced_targets"] and spend["cost"] is not None
        yield name, ", ".join(parts) + " (some targets have no price)" * bool(unpriced)
    for chore, name in _CHORES.items():
        if state := found[chore]:
            detail = f" ({state['detail']})" if state["detail"] else ""
            failures = f". FAILED {state['failures']} time(s) since: {state['error']}"
            yield name, _time(state["last_success"]) + detail + failures * bool(state["failures"])
    for vantage, time in found["probes"].items():
        yield "Probe", f"{vantage}, last run {_time(time)}"
    for text in found["warnings"].values():
        yield "Warning", text
