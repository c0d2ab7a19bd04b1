"""When bytes reached a socket, by the kernel's own note. So reading them late costs no accuracy."""

import socket
import struct
import sys
from time import perf_counter, time

AVAILABLE = sys.platform == "linux"
ROOM = 64  # for the note, in a call of recvmsg
_SO_TIMESTAMP = 29  # Python has no name for it
_TIMEVAL = struct.Struct("ll")


def ask_for_stamps(connection: socket.socket) -> None:
    connection.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)


def stamp_in(notes: list[tuple[int, int, bytes]]) -> float | None:
    """When the last of the bytes arrived, on the clock of perf_counter."""
    if not notes:
        return None
    seconds, microseconds = _TIMEVAL.unpack(notes[0][2])
    ago_s: float = time() - seconds - microseconds / 1e6
    return perf_counter() - max(ago_s, 0)
