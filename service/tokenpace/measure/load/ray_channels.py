"""Runs workers on Ray. Each actor starts a normal worker process and relays its messages."""

import asyncio
import logging
import os
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from importlib import import_module
from typing import Any

from tokenpace.errors import UsageError
from tokenpace.measure.load.worker_channels import ProcessChannel, WorkerChannel

_API_SERVER_HOOK = "start_api_server"
_override_lock = threading.Lock()


@asynccontextmanager
async def ray_channels(address: str, count: int) -> AsyncIterator[list[WorkerChannel]]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    options: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.ERROR}
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Ray then listens only on loopback.
        options |= {"num_cpus": count, "num_gpus": 0, "include_dashboard": False}
        options["resources"] = {"TPU": 0}  # Ray asks a metadata address about any TPU it finds.
        options["object_store_memory"] = 2**29
    try:
        import ray
    except ImportError:
        raise UsageError("Ray is not installed. Install tokenpace with its `ray` extra.") from None

    def start_ray() -> None:
        # The override is made in the thread, so that it lasts even if this task is cancelled.
        with _api_server_disabled():
            try:
                ray.init(address, **options)
            except Exception as error:  # Ray raises a plain Exception if its startup times out.
                cause = str(error).partition("\n")[0][:200]
                raise UsageError(
                    f"Ray cannot be reached at {address}. Check the address and Ray's logs. "
                    f"({cause})"
                ) from None

    # Outside the main thread, Ray does not replace this process's signal handlers.
    await asyncio.to_thread(start_ray)
    try:
        actor = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(ProcessChannel)
        yield [_ActorChannel(actor.remote()) for _ in range(count)]
    finally:
        await asyncio.to_thread(ray.shutdown)


@contextmanager
def _api_server_disabled() -> Iterator[None]:
    """Keeps a new Ray instance from starting its API server, which probes cloud metadata addresses.

    The server does so even with the dashboard and usage reporting turned off, and Ray has no
    option to prevent it. So this replaces the private method that starts the server.
    """
    with _override_lock:
        node = _node_class()
        original = getattr(node, _API_SERVER_HOOK)
        setattr(node, _API_SERVER_HOOK, lambda *args, **kwargs: None)
        try:
            yield
        finally:
            setattr(node, _API_SERVER_HOOK, original)


def _node_class() -> Any:
    """Raises UsageError unless Ray still starts its API server through the expected method."""
    with suppress(ImportError, AttributeError):
        node = import_module("ray._private.node").Node
        is_called = _API_SERVER_HOOK in node.start_head_processes.__code__.co_names
        if is_called and hasattr(node, _API_SERVER_HOOK):
            return node
    raise UsageError(
        "Ray was not started, because tokenpace cannot keep this version of Ray from probing "
        "cloud metadata addresses. Install Ray 2.61, or use workers without Ray."
    )


class _ActorChannel:
    """Only `receive` reports a lost actor. The other methods ignore the error."""

    def __init__(self, actor: Any) -> None:
        from ray.exceptions import RayError

        self._actor, self._ray_error = actor, RayError

    async def open(self) -> None:
        with suppress(self._ray_error):
            await self._actor.open.remote()

    async def send(self, message: bytes) -> None:
        with suppress(self._ray_error):
            await self._actor.send.remote(message)

    async def receive(self) -> bytes | None:
        with suppress(self._ray_error):
            message: bytes | None = await self._actor.receive.remote()
            return message
        return None

    async def close(self) -> None:
        import ray

        ray.kill(self._actor)
