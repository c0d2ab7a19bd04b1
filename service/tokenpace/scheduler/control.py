"""Tells our own dead network from a provider's outage, by asking a URL that is always up."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
import structlog
from pydantic import BaseModel

from tokenpace.failures import failure
from tokenpace.history.state import remove_state, save_state
from tokenpace.records import Run, Sample

_TIMEOUT_S = 5.0
_NEAR = timedelta(seconds=2 * _TIMEOUT_S)
_SILENT_KINDS = ("connection", "timeout", "truncated", "empty")  # a dead network looks like these

log = structlog.get_logger()


class ControlState(BaseModel):
    broken: bool = False  # it was silent while a provider answered


async def answers(client: httpx.AsyncClient, url: str) -> bool:
    """Any status will do. A proxy's 502 or 504 may say that it is cut off itself."""
    try:
        async with asyncio.timeout(_TIMEOUT_S), client.stream("GET", url) as response:
            return response.status_code not in (502, 504)
    except (httpx.HTTPError, TimeoutError):
        return False


class Control:
    def __init__(self, client: httpx.AsyncClient, url: str, data_dir: Path) -> None:
        self._client, self._url, self._data_dir = client, url, data_dir
        self._answered = False
        self._dead_at: list[datetime] = []
        self._asking: asyncio.Task[None] | None = None

    def notice(self, sample: Sample) -> None:
        if _is_doubtful(sample):
            self.ask()

    def ask(self) -> None:
        if not self._asking or self._asking.done():
            self._asking = asyncio.create_task(self._ask())

    async def settled(self) -> None:
        if self._asking:
            await self._asking

    async def judged(self, run: Run) -> Run:
        """Failures near a moment at which the control URL did not answer are ours."""
        if not self._answered or any(map(_is_doubtful, run.samples)):
            self.ask()
        await self.settled()
        if self._answered:
            remove_state(self._data_dir, "control")
        elif run.measured and not run.measured[-1].error:
            log.warning("control URL does not answer, though a provider does", target=run.target)
            with suppress(OSError):
                save_state(self._data_dir, "control", ControlState(broken=True))
            return run
        return run.model_copy(update={"samples": list(map(self._judged, run.samples))})

    def _judged(self, sample: Sample) -> Sample:
        lasted_ms = sample.end_ms if sample.end_ms is not None else float("inf")
        near = (
            sample.time - _NEAR <= at
            and (at - _NEAR - sample.time).total_seconds() <= lasted_ms / 1000
            for at in self._dead_at
        )
        if not (sample.error and _is_doubtful(sample) and any(near)):
            return sample
        message = f"the control URL did not answer either: {sample.error.message}"
        return sample.model_copy(update={"error": failure("network", message)})

    async def _ask(self) -> None:
        if await answers(self._client, self._url):
            self._answered = True
        else:
            self._dead_at.append(datetime.now(UTC))


@asynccontextmanager
async def control_at(url: str | None, data_dir: Path) -> AsyncIterator[Control | None]:
    """It is asked before the run too: a network can be back by the time a request times out."""
    if not url:
        yield None
        return
    # No connection is kept, since an open one can outlive the route to its host.
    async with httpx.AsyncClient(limits=httpx.Limits(max_keepalive_connections=0)) as client:
        control = Control(client, url, data_dir)
        control.ask()
        await control.settled()
        yield control
        await control.settled()


def _is_doubtful(sample: Sample) -> bool:
    return sample.error is not None and sample.error.kind in _SILENT_KINDS
