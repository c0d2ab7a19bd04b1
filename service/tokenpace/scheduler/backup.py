"""Copies what cannot be made again to a backup, and back. Neither way is anything lost."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import orjson

from tokenpace.config.locations import Location
from tokenpace.errors import NewerFormatError, TokenpaceError
from tokenpace.files import files_below, reader_of, write_whole
from tokenpace.history.run_files import SUFFIX, DamagedRunError, decode_run
from tokenpace.history.spending import read_spent
from tokenpace.publish.destinations import open_location
from tokenpace.publish.destinations.base import Destination, in_parallel
from tokenpace.records import RUN_FORMAT, Moment, Record
from tokenpace.snapshots import formats

BACKUP_FORMAT = 1
MARKER = "tokenpace-backup.json"
# The database is left out: it is made from these.
_FOLDERS = ("runs", "imports", "notes", "exclusions", "approvals", "archive", "spend")
_LISTING = f"archive/{formats.LISTING}"
_SAID = ("state/alerts.json", "state/drift.json")
_PLAIN_PATH = re.compile(r"([^./\\:][^/\\:]*/)+[^./\\:][^/\\:]*")

Read = Callable[[str], bytes | None]


class _Marker(Record):
    format: int = BACKUP_FORMAT
    run_format: int = RUN_FORMAT
    time: Moment


@dataclass
class Copied:
    files: int = 0
    unchanged: int = 0
    damaged: list[str] = field(default_factory=list)


def back_up(data_dir: Path, location: Location) -> Copied:
    place = open_location(location, durable=True)
    there = place.listing()
    if MARKER in there:
        _read_marker(place, location)
    elif others := [path for path in there if not path.rpartition("/")[2].startswith(".")]:
        raise TokenpaceError(
            f"{location.to} holds other files, such as {others[0]}. Back up to an empty place."
        )
    place.write(MARKER, formats.encode(_Marker(time=datetime.now(UTC))))
    if place.is_public(MARKER):
        raise TokenpaceError(
            f"Anyone can read {location.to}, and a backup holds private targets and error "
            "messages. Nothing was copied. Use a private bucket."
        )

    own, read = _own_files(data_dir), reader_of(data_dir)
    whole = there.keys() - _damaged(_of_another_size(data_dir, own, there), place.read, read)
    return _copy(own, read, whole, place.read, place.write)


def restore(data_dir: Path, location: Location) -> Copied:
    """Adds to what is there. The caller makes the database take it in."""
    place = open_location(location)
    there = place.listing()
    if MARKER not in there:
        raise TokenpaceError(f"{location.to} holds no backup. Check the address.")
    _read_marker(place, location)

    def write(path: str, content: bytes) -> None:
        write_whole(data_dir / path, content, durable=True)

    own, read = _own_files(data_dir), reader_of(data_dir)
    runs = {path for path in own & there.keys() if path.endswith(SUFFIX)}
    whole = own - _damaged(runs | _of_another_size(data_dir, own, there), read, place.read)
    return _copy(set(filter(_belongs, there)), place.read, whole, read, write, fresher=False)


def _of_another_size(data_dir: Path, own: set[str], there: Mapping[str, int]) -> set[str]:
    return {path for path in own & there.keys() if (data_dir / path).stat().st_size != there[path]}


def _damaged(suspects: set[str], read: Read, read_twin: Read) -> set[str]:
    """A page cannot tell that it was cut short, but its twin can."""

    def is_damaged(path: str) -> bool:
        if not _is_whole(path, content := read(path) or b""):
            return True
        twin = b"" if path.endswith(SUFFIX) else read_twin(path) or b""
        return len(twin) > len(content) and twin.startswith(content)

    return set(filter(is_damaged, suspects))


def _read_marker(place: Destination, location: Location) -> None:
    name = f"{location.to}/{MARKER}"
    marker = formats.decode(_Marker, name, place.read(MARKER), BACKUP_FORMAT)
    if marker.run_format > RUN_FORMAT:
        raise NewerFormatError(f"{location.to} is from a newer tokenpace. Upgrade tokenpace.")


def _own_files(data_dir: Path) -> set[str]:
    found = {f"{folder}/{path}" for folder in _FOLDERS for path in files_below(data_dir / folder)}
    return {*filter(_belongs, found), *(path for path in _SAID if (data_dir / path).exists())}


def _belongs(path: str) -> bool:
    """No name may begin with a dot, so no scratch file is copied, and no path leads outside."""
    return path in _SAID or (bool(_PLAIN_PATH.fullmatch(path)) and path.split("/")[0] in _FOLDERS)


def _copy(
    paths: Iterable[str],
    read: Read,
    present: set[str],
    read_present: Read,
    write: Callable[[str, bytes], None],
    *,
    fresher: bool = True,
) -> Copied:
    """`fresher` says whether the source knows better what has been alerted."""
    result, paths = Copied(), set(paths)
    listing = read(_LISTING) if _LISTING in paths else None
    if listing and _LISTING in present:
        listing = _if_it_continues(listing, read_present(_LISTING))

    def copy(path: str) -> bool:
        changes = path.startswith("spend/") or (path in _SAID and fresher)
        if path in present and not changes:
            return False
        if not (content := read(path)) or not _is_whole(path, content):
            result.damaged.append(path)
            return False
        if path in present and not _is_later(path, content, read_present(path)):
            return False
        write(path, content)
        return True

    result.files = sum(in_parallel(copy, sorted(paths - {_LISTING})))
    if listing:  # last, so that it names only snapshots that are there
        write(_LISTING, listing)
        result.files += 1
    result.unchanged = len(paths) - result.files - len(result.damaged)
    return result


def _if_it_continues(new: bytes, old: bytes | None) -> bytes | None:
    ours, theirs = (formats.read_listing({formats.LISTING: text}.get) for text in (new, old))
    shared = min(len(ours), len(theirs))
    if ours[:shared] != theirs[:shared]:
        raise TokenpaceError(
            "The backup holds the snapshots of another site, so nothing was copied. Use a place "
            "of its own for each data_dir, and restore into an empty one."
        )
    return new if len(ours) > len(theirs) else None


def _is_later(path: str, new: bytes, old: bytes | None) -> bool:
    if path.startswith("spend/") and _is_whole(path, old):
        return read_spent(new, path).tokens > read_spent(old, path).tokens
    return new != old


def _is_whole(path: str, content: bytes | None) -> bool:
    """As far as the file itself can tell."""
    try:
        if path.endswith(SUFFIX):
            decode_run(content or b"", path)
        elif path.endswith(".json"):
            orjson.loads(content or b"")
    except (DamagedRunError, ValueError):
        return False
    return bool(content) and (not path.endswith(".parquet") or (content or b"").endswith(b"PAR1"))
