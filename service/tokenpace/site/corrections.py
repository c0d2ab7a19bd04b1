"""The public corrections log, and the notices beside the snapshots that it affects."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta

from tokenpace.analysis.result import Result
from tokenpace.config.model import Config
from tokenpace.history.exclusions import Exclusion, load_exclusions
from tokenpace.history.queries import ExcludedRun, Queries
from tokenpace.history.visibility import private_targets
from tokenpace.site.corrected_figures import CorrectedFigures, SnapshotRecalculator
from tokenpace.snapshots import formats
from tokenpace.snapshots.archive import Archive
from tokenpace.snapshots.formats import Files, Manifest, Notice, SnapshotRef

# The time in a snapshot's id can be a little later than the moment when it was built.
_MARGIN = timedelta(hours=1)


@dataclass(frozen=True)
class PublicCorrection:
    exclusion: Exclusion
    undoing: Exclusion | None
    runs: list[ExcludedRun]  # the public ones, oldest first
    snapshots: list[SnapshotRef]  # those whose figures rest on one of the runs
    figures: dict[str, list[CorrectedFigures]]  # by the id of each such snapshot, oldest first

    @property
    def targets(self) -> list[str]:
        return sorted({run.trend.target for run in self.runs})


def public_corrections(config: Config, queries: Queries, result: Result) -> list[PublicCorrection]:
    """Newest first. A correction that concerns only private targets is left out."""
    if not (corrections := load_exclusions(config.data_dir)):
        return []
    private, archive = private_targets(config, queries.database), Archive(config.data_dir)
    recalculator = SnapshotRecalculator(config.data_dir, queries)
    found: list[PublicCorrection] = []
    earlier: set[str] = set()  # the runs of the earlier corrections that still stand
    for exclusion, undoing in corrections:
        covered = [run for run in queries.excluded if run.exclusion == exclusion.id]
        published: set[str] = set()
        figures: dict[SnapshotRef, list[CorrectedFigures]] = {}
        for listed, manifest, held in _affected(archive, exclusion, covered) if covered else ():
            published |= held
            figures[listed] = recalculator.without(listed, manifest, held, earlier)
        later = [one for one in archive.listed() if figures and one.id > [*figures][-1].id]
        following = recalculator.result_of(later[0]) if later else result
        republished = {
            listed.id: [one.as_republished(following) if following else one for one in own]
            for listed, own in figures.items()
        }
        # What a snapshot holds is public for ever, even if its target is private by now.
        if runs := [
            run for run in covered if run.trend.target not in private or run.id in published
        ]:
            found.append(PublicCorrection(exclusion, undoing, runs, list(figures), republished))
        earlier.update(run.id for run in covered if not undoing)
    return found[::-1]


def _affected(
    archive: Archive, exclusion: Exclusion, runs: list[ExcludedRun]
) -> Iterator[tuple[SnapshotRef, Manifest, set[str]]]:
    """Each snapshot that holds some of these runs, with the ids of those that it holds."""
    ids = {run.id for run in runs}
    return (
        (listed, manifest, held)
        for listed in archive.listed()
        if runs[0].started - _MARGIN <= listed.time <= exclusion.time + _MARGIN
        and (manifest := archive.manifest(listed))
        and (held := ids.intersection(manifest.runs))
    )


def notices(
    corrections: list[PublicCorrection], sentences: Callable[[str], dict[str, list[str]]]
) -> Files:
    """`sentences` gives the text of a snapshot's notice in each language."""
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
            items.setdefault(listed.id, []).append(item)
    files = {}
    for name, own in items.items():
        folder, in_force = formats.folder_of(name), any(item.undone is None for item in own)
        files[folder + formats.NOTICE] = formats.encode(Notice(corrections=own))
        files[folder + formats.NOTICE_STYLE] = (
            formats.corrected_style(sentences(name)) if in_force else formats.UNCORRECTED
        )
    return files
