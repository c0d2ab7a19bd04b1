"""Accepts connections, and asks the kernel when each request arrived.

A busy simulator reads a request late. Without the kernel's timestamp, that delay would look like
a measuring error in the client.
"""

import asyncio
import socket
from collections.abc import Callable

from tokenpace import kernel_time

_BACKLOG = 4_096
_ACCEPT_RETRY_S = 0.1


class Listener:
    def __init__(self, host: str, port: int, serve: Callable[[float], asyncio.Protocol]) -> None:
        family = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0][0]
        self._socket = socket.create_server((host, port), family=family, backlog=_BACKLOG)
        self._socket.setblocking(False)
        if kernel_time.AVAILABLE:
            kernel_time.enable_timestamps(self._socket)
        self.port: int = self._socket.getsockname()[1]
        self._serve, self._loop = serve, asyncio.get_running_loop()
        self._tasks = {self._loop.create_task(self._accept())}

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _accept(self) -> None:
        with self._socket:
            while True:
                try:
                    connection = await self._next_connection()
                except OSError:
                    await asyncio.sleep(_ACCEPT_RETRY_S)
                    continue
                self._tasks.add(task := self._loop.create_task(self._hand_over(connection)))
                task.add_done_callback(self._tasks.discard)

    async def _next_connection(self) -> socket.socket:
        try:  # Accept every waiting connection without yielding to the event loop.
            return self._socket.accept()[0]
        except BlockingIOError:
            return (await self._loop.sock_accept(self._socket))[0]

    async def _hand_over(self, connection: socket.socket) -> None:
        try:
            connection.setblocking(False)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            arrived = await self._arrival(connection) if kernel_time.AVAILABLE else 0.0
            await self._loop.connect_accepted_socket(lambda: self._serve(arrived), connection)
        except OSError:
            connection.close()

    async def _arrival(self, connection: socket.socket) -> float:
        readable = asyncio.Event()
        self._loop.add_reader(connection.fileno(), readable.set)
        try:
            await readable.wait()
        finally:
            self._loop.remove_reader(connection.fileno())
        _, ancillary, _, _ = connection.recvmsg(1, kernel_time.ANCILLARY_BYTES, socket.MSG_PEEK)
        return kernel_time.arrival_time(ancillary) or 0.0
