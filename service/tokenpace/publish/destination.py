"""What a place to publish to must do, and the headers that each file gets."""

from pathlib import PurePosixPath
from typing import Protocol

# Not from `mimetypes`, whose answers depend on the machine.
_CONTENT_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".json": "application/json; charset=utf-8",
    ".csv": "text/csv; charset=utf-8",
    ".xml": "application/xml; charset=utf-8",
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".webp": "image/webp",
}


class Destination(Protocol):
    def holds(self, path: str, content: bytes) -> bool | None:
        """Whether the file there has this content. None if there is no such file."""

    def read(self, path: str) -> bytes | None: ...

    def write(self, path: str, content: bytes) -> None: ...

    def remove(self, path: str) -> None: ...


def is_content_named(path: str) -> bool:
    return path.startswith("assets/")


def content_type(path: str) -> str:
    return _CONTENT_TYPES.get(PurePosixPath(path).suffix, "application/octet-stream")


def cache_control(path: str) -> str:
    if is_content_named(path):
        return "public, max-age=31536000, immutable"
    return "public, max-age=60, must-revalidate"
