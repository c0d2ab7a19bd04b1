"""The line between a run and one of its worker processes."""

import asyncio
import struct
import sys
import typing
from contextlib import suppress

_LENGTH = struct.Struct(">Q")


def framed(message: bytes) -> bytes:
    return _LENGTH.pack(len(message)) + message


async def read_frame(reader: asyncio.StreamReader) -> bytes | None:
    """None once the other side has gone."""
    try:
        (length,) = _LENGTH.unpack(await reader.readexactly(_LENGTH.size))
        return await reader.readexactly(length)
    except (asyncio.IncompleteReadError, ConnectionError):
        return None


class WorkerChannel(typing.Protocol):
    async def open(self) -> None: ...

    async def send(self, message: bytes) -> None: ...

    async def receive(self) -> bytes | None:
        """None once the worker has gone."""

    async def close(self) -> None: ...


class ProcessChannel:
    """A worker on this machine. It ends when its input does, so it cannot outlive us."""

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None

    async def open(self) -> None:
        command = (sys.executable, "-P", "-m", "tokenpace.measure.load.worker")
        pipe = asyncio.subprocess.PIPE
        # In its own session, so that Ctrl-C reaches us alone and we collect its samples.
        self._process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, start_new_session=True
        )

    async def send(self, message: bytes) -> None:
        assert self._process and self._process.stdin
        if not self._process.stdin.is_closing():  # `receive` tells of that
            self._process.stdin.write(framed(message))

    async def receive(self) -> bytes | None:
        assert self._process and self._process.stdout
        return await read_frame(self._process.stdout)

    async def close(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.wait()
