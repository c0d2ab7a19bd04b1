"""Separates a local network failure from a provider's outage, using a URL that is always up."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx
from pydantic import BaseModel

from tokenpace.failures import failure
from tokenpace.history.state import remove_state, save_state
from tokenpace.logs import log
from tokenpace.measure.http.proxy import raise_for_proxy_error, untimed_client
from tokenpace.records import Run, Sample

_TIMEOUT_S = 5.0
_NEAR = timedelta(seconds=2 * _TIMEOUT_S)
# A local network failure would show as one of these kinds of failure.
_NETWORK_LIKE_KINDS = ("connection", "timeout", "truncated", "empty")


class ControlState(BaseModel):
    broken: bool = False  # the control URL did not answer, although a provider did


async def is_reachable(client: httpx.AsyncClient, url: str) -> bool:
    """Any reply counts but a proxy's own error, which a 502 or 504 is taken to be."""
    try:
        async with asyncio.timeout(_TIMEOUT_S), client.stream("GET", url) as response:
            raise_for_proxy_error(response)
            return response.status_code not in (502, 504)
    except (httpx.HTTPError, TimeoutError):
        return False


class NetworkMonitor:
    """Checks the control URL during one job, and remembers when it did not answer."""

    def __init__(self, client: httpx.AsyncClient, url: str, data_dir: Path) -> None:
        self._client, self._url, self._data_dir = client, url, data_dir
        self._answered = False
        self._unreachable_at: list[datetime] = []
        self._running_check: asyncio.Task[None] | None = None

    def on_sample(self, sample: Sample) -> None:
        if _may_be_network_failure(sample):
            self.start_check()

    def start_check(self) -> None:
        if not self._running_check or self._running_check.done():
            self._running_check = asyncio.create_task(self._check())

    async def wait_for_check(self) -> None:
        if self._running_check:
            await self._running_check

    async def relabel_failures(self, run: Run) -> Run:
        """Relabels a failure as `network` if the control URL was unreachable at about its time."""
        if not self._answered or any(map(_may_be_network_failure, run.samples)):
            self.start_check()
        await self.wait_for_check()
        if self._answered:
            remove_state(self._data_dir, "control")
        elif run.measured and not run.measured[-1].error:
            log.warning("control URL does not answer, though a provider does", target=run.target)
            with suppress(OSError):
                save_state(self._data_dir, "control", ControlState(broken=True))
            return run
        return run.model_copy(update={"samples": list(map(self._relabel, run.samples))})

    def _relabel(self, sample: Sample) -> Sample:
        lasted_ms = sample.end_ms if sample.end_ms is not None else float("inf")
        near = (
            sample.time - _NEAR <= at
            and (at - _NEAR - sample.time).total_seconds() <= lasted_ms / 1000
            for at in self._unreachable_at
        )
        if not (sample.error and _may_be_network_failure(sample) and any(near)):
            return sample
        message = f"the control URL did not answer either: {sample.error.message}"
        return sample.model_copy(update={"error": failure("network", message)})

    async def _check(self) -> None:
        if await is_reachable(self._client, self._url):
            self._answered = True
        else:
            self._unreachable_at.append(datetime.now(UTC))


@asynccontextmanager
async def monitor_network(url: str | None, data_dir: Path) -> AsyncIterator[NetworkMonitor | None]:
    """Also checks before the run, since the network may be back when a request times out."""
    if not url:
        yield None
        return
    async with untimed_client(url) as client:
        monitor = NetworkMonitor(client, url, data_dir)
        monitor.start_check()
        await monitor.wait_for_check()
        yield monitor
        await monitor.wait_for_check()


def _may_be_network_failure(sample: Sample) -> bool:
    return sample.error is not None and sample.error.kind in _NETWORK_LIKE_KINDS
