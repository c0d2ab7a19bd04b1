"""The public corrections log, and the notices beside the snapshots that it affects."""

from dataclasses import dataclass
from datetime import timedelta

from tokenpace.config.model import Config
from tokenpace.history.exclusions import Exclusion, load_exclusions
from tokenpace.history.queries import ExcludedRun, Queries
from tokenpace.history.visibility import private_targets
from tokenpace.snapshots import formats
from tokenpace.snapshots.archive import Archive
from tokenpace.snapshots.formats import Files, Notice, SnapshotRef

# The time in a snapshot's id can be a little later than the moment when it was built.
_MARGIN = timedelta(hours=1)


@dataclass(frozen=True)
class PublicCorrection:
    exclusion: Exclusion
    undoing: Exclusion | None
    runs: list[ExcludedRun]  # the public ones, oldest first
    snapshots: list[SnapshotRef]  # those whose figures rest on one of the runs

    @property
    def targets(self) -> list[str]:
        return sorted({run.trend.target for run in self.runs})


def public_corrections(config: Config, queries: Queries) -> list[PublicCorrection]:
    """Newest first. A correction that concerns only private targets is left out."""

    private = private_targets(config, queries.database)
    archive, found = Archive(config.data_dir), []
    for exclusion, undoing in reversed(load_exclusions(config.data_dir)):
        covered = [run for run in queries.excluded if run.exclusion == exclusion.id]
        affected = _affected(archive, exclusion, covered) if covered else {}
        # What a snapshot holds is public for ever, even if its target is private by now.
        published = set().union(*affected.values())
        if runs := [
            run for run in covered if run.trend.target not in private or run.id in published
        ]:
            found.append(PublicCorrection(exclusion, undoing, runs, list(affected)))
    return found


def _affected(
    archive: Archive, exclusion: Exclusion, runs: list[ExcludedRun]
) -> dict[SnapshotRef, set[str]]:
    """Each snapshot that holds some of these runs, with the ids of those that it holds."""
    ids = {run.id for run in runs}
    return {
        listed: held
        for listed in archive.listed()
        if runs[0].started - _MARGIN <= listed.time <= exclusion.time + _MARGIN
        and (manifest := archive.manifest(listed))
        and (held := ids.intersection(manifest.runs))
    }


def notices(corrections: list[PublicCorrection]) -> Files:
    items: dict[str, list[Notice.NoticeItem]] = {}
    for correction in corrections:
        exclusion, undoing = correction.exclusion, correction.undoing
        item = Notice.NoticeItem(
            id=exclusion.id,
            time=exclusion.time,
            reason=exclusion.reason,
            targets=correction.targets,
            undone=undoing.time if undoing else None,
        )
        for listed in correction.snapshots:
            items.setdefault(formats.folder_of(listed.id), []).append(item)
    files = {}
    for folder, own in items.items():
        in_force = any(item.undone is None for item in own)
        files[folder + formats.NOTICE] = formats.encode(Notice(corrections=own))
        files[folder + formats.NOTICE_STYLE] = (
            formats.CORRECTED if in_force else formats.UNCORRECTED
        )
    return files
