"""File helpers that several parts share."""

import codecs
import hashlib
import os
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tokenpace.errors import NewerFormatError, UsageError

MAX_USER_FILE_BYTES = 1_000_000
_SCRATCH, _SCRATCH_AGE_S = re.compile(r"\.[0-9a-f]{12}\.tmp"), 3_600
_PACKAGE = Path(__file__).parent


def shipped(folder: str) -> Path:
    """A data folder: inside the package in a wheel, at the top of a checkout otherwise."""
    inside = _PACKAGE / folder
    return inside if inside.is_dir() else _PACKAGE.parents[1] / folder


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yields a scratch path that becomes `path` in one step, so nobody sees half a file.

    A durable file also survives a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        yield scratch
        if durable:
            _sync(scratch, os.O_RDWR)
        scratch.replace(path)
        if durable and os.name == "posix":
            _sync(path.parent, os.O_RDONLY)
    finally:
        scratch.unlink(missing_ok=True)


def remove_old_scratch(root: Path) -> None:
    """What `replacing` left behind when its process was killed."""
    for folder, _, names in os.walk(root):
        for name in filter(_SCRATCH.fullmatch, names):
            with suppress(OSError):
                if time.time() - (path := Path(folder, name)).stat().st_mtime > _SCRATCH_AGE_S:
                    path.unlink()


def _sync(path: Path, mode: int) -> None:
    handle = os.open(path, mode)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


def write_whole(path: Path, content: bytes, *, durable: bool = False) -> None:
    with replacing(path, durable=durable) as scratch:
        scratch.write_bytes(content)


def require_format(name: object, found: int, newest: int) -> None:
    """Refuses a stored file whose format version is newer than this release can read."""
    if found > newest:
        raise NewerFormatError(
            f"{name} is from a newer tokenpace: it has format {found}, and this one reads up to "
            f"{newest}. Upgrade tokenpace. Nothing was changed."
        )


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_if_there(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None


def reader_of(root: Path) -> Callable[[str], bytes | None]:
    return lambda path: read_if_there(root / path)


def files_below(root: Path) -> set[str]:
    """Relative paths with forward slashes. Plain strings, since there can be very many."""
    found: set[str] = set()
    for folder, _, names in os.walk(root):
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
        found.update(prefix + name for name in names)
    return found


def remove_below(root: Path, path: str) -> None:
    (root / path).unlink(missing_ok=True)
    with suppress(OSError):  # folders go only once they are empty
        for parent in Path(path).parents[:-1]:
            (root / parent).rmdir()


def read_bounded(path: Path, limit: int = MAX_USER_FILE_BYTES) -> bytes:
    """Reads a file that the user named."""
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(content) > limit:
        raise UsageError(f"{path} is over the limit of {limit:,} bytes. Is it the right file?")
    return content


def encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(4)
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return "utf-16"
        if len(start) == 4 and start.count(0) == 2:
            return "utf-16-le" if start[0] else "utf-16-be"
        file.seek(0)
        try:
            for _ in codecs.iterdecode(iter(lambda: file.read(2**20), b""), "utf-8"):
                pass
        except UnicodeDecodeError:
            return "cp1252"  # what Excel saves on Windows
    return "utf-8-sig"


def read_text(path: Path) -> str:
    """Reads a user's text file as editors save it: with any byte-order mark and line ending."""
    content = read_bounded(path)
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}, is not UTF-8. Save the file as UTF-8.") from None
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text. Save the file as UTF-8.")
    return re.sub(r"\r*\n|\r", "\n", text.lstrip("\ufeff"))
