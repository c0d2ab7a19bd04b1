"""What the live pages may say about the snapshots that they cite."""

from contextlib import suppress
from functools import cache
from typing import NamedTuple

import orjson

from tokenpace.config.model import Config
from tokenpace.snapshots import formats
from tokenpace.snapshots.archive import Archive
from tokenpace.snapshots.formats import SnapshotRef
from tokenpace.snapshots.seal import Sealed


class SnapshotNames(NamedTuple):
    """A rename makes no new snapshot, so these can differ from the config's."""

    title: str | None
    models: dict[str, str]  # by the target's id


class Citations:
    def __init__(self, config: Config, sealed: Sealed) -> None:
        self._sealed, self._archive = sealed, Archive(config.data_dir)
        self._is_published = config.publish is not None
        self.names_in = cache(self._names_in)
        runs = (
            formats.read_manifest(sealed.files.get, sealed.current).runs if sealed.current else {}
        )
        self.run_files = {run: formats.run_path(digest) for run, digest in runs.items()}

    def is_permanent(self, snapshot: SnapshotRef) -> bool:
        """Only a publish keeps a snapshot. Without a destination, the next build replaces it."""
        return self._is_published or snapshot in self._archive.listed()

    def _names_in(self, snapshot: str) -> SnapshotNames:
        path = formats.folder_of(snapshot) + formats.LATEST
        # A leaderboard cites dozens of snapshots, and validating each would slow the build.
        with suppress(ValueError, LookupError, TypeError):
            result = orjson.loads(self._sealed.files.get(path) or self._archive.read(path) or b"")
            return SnapshotNames(result["title"], {t["id"]: t["name"] for t in result["targets"]})
        return SnapshotNames(None, {})
