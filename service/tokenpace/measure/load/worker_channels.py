"""Carries messages between a run and one of its worker processes."""

import asyncio
import struct
import sys
import typing
from contextlib import suppress

_LENGTH = struct.Struct(">Q")


def framed(message: bytes) -> bytes:
    return _LENGTH.pack(len(message)) + message


async def read_frame(reader: asyncio.StreamReader) -> bytes | None:
    """Returns the next message, or None if the other side has closed the pipe."""
    try:
        (length,) = _LENGTH.unpack(await reader.readexactly(_LENGTH.size))
        return await reader.readexactly(length)
    except (asyncio.IncompleteReadError, ConnectionError):
        return None


class WorkerChannel(typing.Protocol):
    async def open(self) -> None: ...

    async def send(self, message: bytes) -> None: ...

    async def receive(self) -> bytes | None:
        """Returns the next message, or None if the worker has exited."""

    async def close(self) -> None: ...


class ProcessChannel:
    """A worker on this machine. It exits when its input closes, so it cannot outlive the run."""

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None

    async def open(self) -> None:
        command = (sys.executable, "-P", "-m", "tokenpace.measure.load.worker")
        pipe = asyncio.subprocess.PIPE
        # In a new session the worker does not get Ctrl-C, so its samples can still be collected.
        self._process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, start_new_session=True
        )

    async def send(self, message: bytes) -> None:
        assert self._process and self._process.stdin
        if not self._process.stdin.is_closing():  # `receive` reports a lost worker.
            self._process.stdin.write(framed(message))

    async def receive(self) -> bytes | None:
        assert self._process and self._process.stdout
        return await read_frame(self._process.stdout)

    async def close(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.wait()
