"""Workers on a Ray cluster. An actor only starts the usual worker process and relays its line."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, suppress
from typing import Any
from unittest.mock import patch

from tokenpace.errors import UsageError
from tokenpace.measure.load.worker_channels import ProcessChannel, WorkerChannel


@asynccontextmanager
async def ray_links(address: str, count: int) -> AsyncIterator[list[WorkerChannel]]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    options: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # so it listens on loopback alone
        options |= {"num_cpus": count, "num_gpus": 0, "include_dashboard": False}
        options["object_store_memory"] = 2**29
    try:
        import ray
    except ImportError:
        raise UsageError("Ray is not installed. Install tokenpace with its `ray` extra.") from None
    try:
        # In a thread, where it leaves our signal handlers alone.
        with _without_usage_process():
            await asyncio.to_thread(ray.init, address, **options)
    except (ConnectionError, RuntimeError, ValueError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise UsageError(f"Ray cannot be reached at {address}. Check that. ({cause})") from None
    try:
        actor = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(ProcessChannel)
        yield [_ActorLink(actor.remote()) for _ in range(count)]
    finally:
        await asyncio.to_thread(ray.shutdown)


def _without_usage_process() -> AbstractContextManager[object]:
    """Even with reporting off, a new instance's would probe the clouds' metadata addresses."""
    return patch("ray._private.node.Node.start_api_server")


class _ActorLink:
    def __init__(self, actor: Any) -> None:
        from ray.exceptions import RayError

        self._actor, self._lost = actor, RayError

    async def open(self) -> None:
        with suppress(self._lost):  # `receive` tells of that
            await self._actor.open.remote()

    async def send(self, message: bytes) -> None:
        with suppress(self._lost):
            await self._actor.send.remote(message)

    async def receive(self) -> bytes | None:
        with suppress(self._lost):
            message: bytes | None = await self._actor.receive.remote()
            return message
        return None

    async def close(self) -> None:
        import ray

        ray.kill(self._actor)
