"""Publishes a built site: checks it, keeps its snapshot, and uploads it under a lock."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from tokenpace.analysis.result import Result
from tokenpace.config.locations import PublishConfig
from tokenpace.config.model import Config
from tokenpace.datadir import DataDir
from tokenpace.errors import TokenpaceError
from tokenpace.files import reader_of
from tokenpace.publish import guards, review
from tokenpace.publish.changes import FigureChange, changes_between
from tokenpace.publish.destinations import open_location
from tokenpace.publish.upload import UploadPlan, plan_upload, upload
from tokenpace.site.build import build_site
from tokenpace.snapshots.archive import Archive
from tokenpace.snapshots.formats import (
    LATEST,
    BadFileError,
    SnapshotRef,
    decode_result,
    read_listing,
)

_LOCK_WAIT_S = 120


@contextmanager
def site_lock(config: Config) -> Iterator[None]:
    """Keeps a build from changing the site while it is being uploaded."""
    config.data_dir.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(DataDir(config.data_dir).site_lock, timeout=_LOCK_WAIT_S):
            yield
    except Timeout:
        raise TokenpaceError("Another tokenpace is building or publishing. Try again.") from None


@dataclass(frozen=True)
class PublishOutcome:
    site: Path
    plan: UploadPlan
    changes: list[FigureChange]
    snapshot: SnapshotRef
    new_snapshots: list[SnapshotRef]  # those that the destination lacked


class Publisher:
    """The caller holds `site_lock`. `as_of` is the time that data_dir/site was built for."""

    def __init__(self, config: Config, settings: PublishConfig, *, force: bool = False) -> None:
        self._config, self._settings, self._force = config, settings, force
        self._archive = Archive(config.data_dir)
        self._destination = open_location(settings)

    def preview(self, as_of: datetime) -> PublishOutcome:
        """Changes nothing at the destination."""
        config, site = self._config, self._config.site_dir
        self._catch_up(as_of)
        if self._settings.approval == "manual":
            review.set_aside(config.data_dir, site, self._settings.to, as_of)
            site = DataDir(config.data_dir).review
        return self._prepare(site)

    def publish_built(self, as_of: datetime) -> PublishOutcome:
        with self._destination.locked(self._config.data_dir):
            self._catch_up(as_of)
            return self._send(self._prepare(self._config.site_dir))

    def publish_reviewed(self) -> PublishOutcome:
        data_dir = self._config.data_dir
        reviewed, site = (
            review.load_review(data_dir, self._settings.to),
            DataDir(data_dir).review,
        )
        with self._destination.locked(data_dir):
            ours = read_listing(reader_of(site))
            if not all(
                _leads_to(known, ours) for known in (self._theirs(), self._archive.listed())
            ):
                raise TokenpaceError(f"A newer site was published since the review. {review.AGAIN}")
            self._check_history(reviewed.as_of)
            outcome = self._prepare(site)
            review.record_approval(data_dir, reviewed, outcome.snapshot.id)
            return self._send(outcome)

    def _catch_up(self, as_of: datetime) -> None:
        """Where the site has snapshots that we lack, ours must continue its chain."""
        self._check_history(as_of)
        if not _leads_to(self._theirs(), self._archive.listed()):
            self._archive.sync_from(self._destination.read)
            build_site(self._config, as_of)

    def _check_history(self, as_of: datetime) -> None:
        if not self._force:
            guards.require_whole_history(self._config, self._destination, as_of)

    def _theirs(self) -> list[SnapshotRef]:
        try:
            return read_listing(self._destination.read)
        except BadFileError as error:
            if self._force:
                return []
            raise TokenpaceError(f"The site's {error}. Replace it with --force.") from None

    def _published_result(self) -> Result | None:
        with suppress(BadFileError):
            return decode_result(LATEST, self._destination.read(LATEST))
        return None

    def _prepare(self, site: Path) -> PublishOutcome:
        read = reader_of(site)
        ours, theirs = read_listing(read), self._theirs()
        new = ours[len(theirs) :]
        guards.require_nothing_private(self._config, site, [] if self._force else new)
        result = decode_result(LATEST, read(LATEST))
        guards.require_verified(site, result, ours)
        plan = plan_upload(site, self._destination, force=self._force)
        changes = changes_between(self._published_result(), result)
        return PublishOutcome(site, plan, changes, ours[-1], new)

    def _send(self, outcome: PublishOutcome) -> PublishOutcome:
        # Kept first, so that after an interruption the next publish completes this very snapshot.
        self._archive.sync_from(reader_of(outcome.site))
        upload(outcome.site, self._destination, outcome.plan)
        return outcome


def _leads_to(start: list[SnapshotRef], whole: list[SnapshotRef]) -> bool:
    return start == whole[: len(start)]
