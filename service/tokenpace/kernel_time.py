"""Gets the kernel's timestamp of when bytes reached a socket, so a late read loses no accuracy."""

import socket
import struct
import sys
from time import perf_counter, time

AVAILABLE = sys.platform == "linux"
ANCILLARY_BYTES = 64  # The buffer size that recvmsg needs for the timestamp.
_SO_TIMESTAMP = 29  # The socket module does not define this constant.
_TIMEVAL = struct.Struct("ll")


def enable_timestamps(connection: socket.socket) -> None:
    connection.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)


def arrival_time(ancillary: list[tuple[int, int, bytes]]) -> float | None:
    """Returns when the last of the bytes arrived, as a perf_counter time."""
    if not ancillary:
        return None
    seconds, microseconds = _TIMEVAL.unpack(ancillary[0][2])
    ago_s: float = time() - seconds - microseconds / 1e6
    return perf_counter() - max(ago_s, 0)
