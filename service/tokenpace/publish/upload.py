"""Uploads what changed, in an order that leaves a whole site at every moment."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TypeVar

from tokenpace.config.model import Publish
from tokenpace.publish.destination import Destination, is_content_named
from tokenpace.publish.folder import Folder

# Lists the files that we wrote, so that we can take back ours and never touch anyone else's.
LEDGER = "data/published.json"
INDEX = "index.html"
_THREADS = 8

T = TypeVar("T")


@dataclass(frozen=True)
class Plan:
    stages: list[list[str]]  # each is complete before the next begins
    stale: list[str]
    unchanged: int

    @property
    def uploads(self) -> list[str]:
        return [path for stage in self.stages for path in stage]


def destination_of(settings: Publish) -> Destination:
    if settings.to.startswith("s3://"):
        from tokenpace.publish.s3 import Bucket  # boto3 is slow to import

        return Bucket(settings)
    return Folder(Path(settings.to))


def upload(site: Path, destination: Destination, *, dry_run: bool = False) -> Plan:
    paths = sorted(p.relative_to(site).as_posix() for p in site.rglob("*") if p.is_file())
    # Old assets stay: a page in someone's cache may still ask for them.
    listed, ours = _read_ledger(destination), {p for p in paths if not is_content_named(p)}
    held = _each(lambda path: destination.holds(path, (site / path).read_bytes()), paths)
    stages: list[list[str]] = [[] for _ in range(5)]
    for path, same in zip(paths, held, strict=True):
        if not same:
            stages[_stage(path, new=same is None)].append(path)
    plan = Plan(stages, sorted(listed - ours), held.count(True))
    if dry_run:
        return plan

    def send(path: str) -> None:
        destination.write(path, (site / path).read_bytes())

    _each(send, stages[0])
    if ours - listed:
        _write_ledger(destination, listed | ours)
    for stage in stages[1:]:
        _each(send, stage)
    if plan.stale:
        # Pages go before the files that they link to.
        _each(destination.remove, [path for path in plan.stale if path.endswith(".html")])
        _each(destination.remove, [path for path in plan.stale if not path.endswith(".html")])
        _write_ledger(destination, ours)
    return plan


def _stage(path: str, *, new: bool) -> int:
    """Assets, data, new pages, the pages that may now link to them, and last the index."""
    if is_content_named(path):
        return 0
    if not path.endswith((".html", "sitemap.xml")):
        return 1
    if path == INDEX:
        return 4
    return 2 if new and path.endswith(".html") else 3


def _each(work: Callable[[str], T], paths: list[str]) -> list[T]:
    pool = ThreadPoolExecutor(_THREADS)
    try:
        return list(pool.map(work, paths))
    finally:
        pool.shutdown(cancel_futures=True)


def _read_ledger(destination: Destination) -> set[str]:
    try:
        paths = [PurePosixPath(path) for path in json.loads(destination.read(LEDGER) or "[]")]
    except (ValueError, TypeError):
        return set()
    return {str(path) for path in paths if not path.is_absolute() and ".." not in path.parts}


def _write_ledger(destination: Destination, paths: set[str]) -> None:
    destination.write(LEDGER, json.dumps(sorted(paths), indent=0).encode())
