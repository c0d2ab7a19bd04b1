"""Says each piece of news once, by comparing what holds now with what has been said."""

import asyncio
import html
import ssl
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Literal

import httpx
import structlog
from filelock import Timeout
from pydantic import BaseModel

from tokenpace.analysis.published import Json, iso
from tokenpace.config.model import Config
from tokenpace.errors import UsageError
from tokenpace.failures import KINDS
from tokenpace.history.state import TASKS, load_state, lock_on, save_state
from tokenpace.scheduler.budget import Refusal
from tokenpace.text import printable

_TIMEOUT_S = 10.0
_REMEMBERED = 5_000
_CHORE_NAMES = {
    "publish": "Publishing",
    "backup": "The backup",
    "inbox": "Taking in the probes' runs",
    "upload": "Uploading runs to the inbox",
}
_MENDED = {
    "spend": "The spend is known again.",
    "control_url": "The control URL answers again.",
    "set_aside": "No file from the inbox is set aside any more.",
}

log = structlog.get_logger()


class Alert(BaseModel):
    key: str  # the same for the same news
    event: str
    text: str
    target: str | None = None
    workload: str | None = None
    recovery: str | None = None  # what to say once it holds no longer


class DriftAlerts(BaseModel):
    confirmed: list[Alert] = []


class SentAlerts(BaseModel):
    open: dict[str, Alert] = {}  # troubles that await their recovery
    keys: list[str] = []  # of the other news


class AlertSender:
    def __init__(self) -> None:
        self._unsaved: SentAlerts | None = (
            None  # on a full disk, or we would say it again and again
        )

    async def send_news(self, config: Config, status: Json, problem: str | None = None) -> None:
        """What the webhook does not take is sent again next time."""
        if not (url := _url(config, "webhook")):
            return
        with suppress(Timeout), lock_on(config.data_dir, "alerts", 0):
            said = self._unsaved or load_state(config.data_dir, "alerts", SentAlerts)
            current = {news.key: news for news in _current(config, status, problem)}
            for news in _unsaid(said, current, status):
                if not await post(url, config, news):
                    return
                if news.event == "recovery":
                    del said.open[news.key]
                elif news.recovery:
                    said.open[news.key] = news
                else:
                    said.keys = [*said.keys[-_REMEMBERED:], news.key]
                self._unsaved = said
                with suppress(OSError):
                    save_state(config.data_dir, "alerts", said)
                    self._unsaved = None


def _current(config: Config, status: Json, problem: str | None) -> Iterator[Alert]:
    if problem:
        yield Alert(key="storage", event="failure", text=problem, recovery="Runs are stored again.")
    for key, text in status["warnings"].items():
        yield Alert(key=key, event="warning", text=text, recovery=_MENDED[key])
    for job in status["jobs"]:
        if (count := job["failures_in_a_row"]) >= config.alerts.failures:
            run, names = job["last_run"], {name: job[name] for name in ("target", "workload")}
            simulated = ", simulated" if run["origin"] == "simulated" else ""
            who = f"{job['target']} ({job['workload']}{simulated})"
            advice = KINDS[run["error"]].advice if run["error"] in KINDS else ""
            text = f"{who} failed {count} run(s) in a row: {run['error']}, fault: {run['fault']}."
            again = f"{who} answers again."
            yield Alert(
                key=_key(job), event="failure", text=f"{text} {advice}", recovery=again, **names
            )
    for chore in TASKS:
        if (state := status[chore]) and state["failures"]:
            name = _CHORE_NAMES[chore]
            text, again = f"{name} failed: {state['error']}", f"{name} works again."
            yield Alert(key=chore, event=f"{chore}_failed", text=text, recovery=again)
    refusal = load_state(config.data_dir, "budget", Refusal)
    if refusal.period and status["time"].startswith(refusal.period):
        text = f"A run was stopped: {refusal.reason}. This is said once for {refusal.period}."
        yield Alert(key=f"budget {refusal.period}", event="budget", text=text)
    yield from load_state(config.data_dir, "drift", DriftAlerts).confirmed


def _key(job: Json) -> str:
    return "failing {target}/{workload}".format(**job)


def _unsaid(said: SentAlerts, current: dict[str, Alert], status: Json) -> list[Alert]:
    # What has left the config has not recovered, and neither has a job below a raised threshold.
    well = {_key(job) for job in status["jobs"] if job["last_run"] and job["last_run"]["ok"]}
    well |= {"storage", *_MENDED, *(chore for chore in TASKS if status[chore])}
    recoveries = [
        news.model_copy(update={"event": "recovery", "text": news.recovery})
        for key, news in said.open.items()
        if key in well and key not in current
    ]
    known = {*said.open, *said.keys}
    return recoveries + [news for key, news in current.items() if key not in known]


async def post(url: str, config: Config, news: Alert) -> bool:
    place = "" if config.vantage == "default" else f", from {config.vantage}"
    document = {
        # Slack reads `text`, and takes what is in angle brackets for mentions and links.
        "text": html.escape(printable(f"{config.site.title}{place}: {news.text}"), quote=False),
        **news.model_dump(include={"event", "target", "workload"}),
        "vantage": config.vantage,
        "time": iso(datetime.now(UTC)),
    }
    if sent := await _call("webhook", "POST", url, document):
        log.info("alert sent", alert=news.event, target=news.target)
    return sent


async def send_heartbeat(config: Config) -> None:
    if url := _url(config, "heartbeat"):
        await _call("heartbeat", "GET", url, None)


def _url(config: Config, name: Literal["webhook", "heartbeat"]) -> str | None:
    try:
        return config.alerts.url(name)
    except UsageError as error:
        log.error(f"{name} not sent", reason=str(error))
        return None


@cache
def _tls() -> ssl.SSLContext:
    """Made once, since that takes long enough to disturb a timing."""
    return httpx.create_ssl_context()


async def _call(name: str, method: str, url: str, document: Json | None) -> bool:
    try:
        async with (
            asyncio.timeout(_TIMEOUT_S),
            httpx.AsyncClient(verify=_tls(), timeout=None) as client,
            client.stream(method, url, json=document) as response,
        ):
            reason = None if response.is_success else f"HTTP {response.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        reason = type(error).__name__  # its message may hold the URL
    if reason:
        log.error(f"{name} not sent", reason=reason)
    return not reason
