"""Generates the `vision` workload's images: nested tiles, in new colours for each request."""

import base64
import secrets
import struct
import zlib
from functools import cache

from tokenpace.protocols.base import Image

_TILES_A_SIDE = 8


def new_image(size: int) -> Image:
    """A new palette changes every pixel, so no cache knows it, and it costs almost no time."""
    header = _chunk(b"IHDR", struct.pack(">IIBBBBB", size, size, 8, 3, 0, 0, 0))
    palette = _chunk(b"PLTE", secrets.token_bytes(3 * 256))
    png = b"\x89PNG\r\n\x1a\n" + header + palette + _pixels(size) + _chunk(b"IEND", b"")
    return Image("image/png", base64.b64encode(png).decode())


@cache
def _pixels(size: int) -> bytes:
    def place(pixel: int) -> tuple[int, int]:
        """Its tile, and which of four rings it is in."""
        tile, within = divmod(pixel * _TILES_A_SIDE * 8 // size, 8)
        return tile, min(within, 7 - within)

    places = [place(pixel) for pixel in range(size)]
    rows = {
        (row, down): bytes([0, *(4 * (row * _TILES_A_SIDE + t) + min(down, r) for t, r in places)])
        for row, down in set(places)
    }
    return _chunk(b"IDAT", zlib.compress(b"".join(rows[one] for one in places)))


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
