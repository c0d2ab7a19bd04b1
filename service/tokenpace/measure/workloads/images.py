"""Generates the `vision` workload's images: nested tiles, in new colours for each request."""

import base64
import secrets
import struct
import zlib
from functools import cache

from tokenpace.protocols.base import Image

_TILES_PER_SIDE = 8


def new_image(size: int) -> Image:
    """Only the palette is new. That changes every pixel to defeat caches, and takes little time."""
    header = _chunk(b"IHDR", struct.pack(">IIBBBBB", size, size, 8, 3, 0, 0, 0))
    palette = _chunk(b"PLTE", secrets.token_bytes(3 * 256))
    png = b"\x89PNG\r\n\x1a\n" + header + palette + _pixels(size) + _chunk(b"IEND", b"")
    return Image("image/png", base64.b64encode(png).decode())


@cache
def _pixels(size: int) -> bytes:
    def place(pixel: int) -> tuple[int, int]:
        """Returns the pixel's tile along one axis, and which of the tile's four rings it is in."""
        tile, within = divmod(pixel * _TILES_PER_SIDE * 8 // size, 8)
        return tile, min(within, 7 - within)

    places = [place(pixel) for pixel in range(size)]
    rows = {
        (row, down): bytes(
            [0, *(4 * (row * _TILES_PER_SIDE + t) + min(down, r) for t, r in places)]
        )
        for row, down in set(places)
    }
    return _chunk(b"IDAT", zlib.compress(b"".join(rows[one] for one in places)))


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
