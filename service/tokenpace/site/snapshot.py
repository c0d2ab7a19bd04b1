"""The snapshot that a build's pages cite: the last published one, or a new one if figures moved."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path

import orjson
import structlog

from tokenpace import __version__
from tokenpace.analysis.figures import FORMULA_VERSION
from tokenpace.analysis.published import Json
from tokenpace.files import sha256
from tokenpace.history.run_files import DamagedRunError, RunFiles
from tokenpace.records import Run
from tokenpace.site.entries import Entry
from tokenpace.site.renderer import Files, Renderer
from tokenpace.site.sweeps import SweepView
from tokenpace.snapshots import formats
from tokenpace.snapshots.archive import Archive
from tokenpace.snapshots.formats import LATEST, BadFileError, Manifest, SnapshotRef

# What the config declares can change without a new snapshot.
_NO_FIGURES = {"name", "provider", "page", "group", "overdue_at", "provisional"}
_NO_FIGURES |= {"price", "cost_per_request"}

log = structlog.get_logger()


@dataclass(frozen=True)
class Citations:
    listing: list[SnapshotRef]
    current: SnapshotRef | None = None  # the last of the listing, unless no snapshot could be made
    # A target's page cites the first snapshot with its figures, so that others' runs leave it be.
    by_target: dict[str, SnapshotRef] = field(default_factory=dict)


def add_snapshot(
    out: Renderer,
    data_dir: Path,
    entries: list[Entry],
    sweeps: list[SweepView],
    imported: dict[str, Run],
    latest: Json,
    as_of: datetime,
    render_pages: Callable[[str], None],
) -> Citations:
    archive = Archive(data_dir)
    listing = archive.listed()
    previous = listing[-1] if listing else None
    before = archive.manifest(previous) if previous else None
    places = {
        run_id: (entry.subject.id, reading.series.latest.workload)
        for entry in entries
        for reading in (entry.reading, *entry.others)
        for run_id in reading.headline.run_ids
    }
    places |= {run.id: (run.target, run.workload) for one in sweeps for run in one.sweep.runs}
    same_runs = before and before.runs.keys() == places.keys()
    if before and same_runs and (files := _if_current(archive, listing[-1], latest)):
        out.files |= files
        return _citations(listing, before)

    try:
        stored = RunFiles(data_dir)
        runs = {
            run: formats.public_run(imported.get(run) or stored.find(*places[run], run))
            for run in sorted(places)
        }
    except DamagedRunError as error:
        log.warning("no snapshot, so this build cannot be published", reason=str(error))
        return Citations(listing)
    name = formats.id_at(max(as_of, previous.time + timedelta(seconds=1)) if previous else as_of)
    folder = formats.folder_of(name)
    render_pages(name)
    out.add_json(folder + LATEST, latest | {"snapshot": name})
    own = [*filter(None, out.assets.values()), *(p for p in out.files if p.startswith(folder))]
    manifest = Manifest(
        id=name,
        formula=FORMULA_VERSION,
        tool_version=__version__,
        simulated=latest["simulated"],
        previous=previous,
        targets=_targets(entries, sweeps, before, name),
        files={path: sha256(out.files[path]) for path in sorted(own)},
        runs={run: sha256(content) for run, content in runs.items()},
    )
    out.files |= {formats.run_path(manifest.runs[run]): content for run, content in runs.items()}
    out.files[folder + formats.NOTICE_STYLE] = formats.UNCORRECTED
    out.files[formats.manifest_path(name)] = content = formats.encode(manifest)
    return _citations([*listing, SnapshotRef(id=name, sha256=sha256(content))], manifest)


def _citations(listing: list[SnapshotRef], manifest: Manifest) -> Citations:
    by_id = {listed.id: listed for listed in listing}
    firsts = {name: by_id.get(one.since, listing[-1]) for name, one in manifest.targets.items()}
    return Citations(listing, listing[-1], firsts)


def _targets(
    entries: list[Entry], sweeps: list[SweepView], before: Manifest | None, name: str
) -> dict[str, Manifest.Target]:
    basis: dict[str, list[object]] = {}
    for entry in entries:
        runs = [reading.headline.run_ids for reading in (entry.reading, *entry.others)]
        basis.setdefault(entry.subject.id, [FORMULA_VERSION]).append([entry.side, runs])
    for one in sweeps:
        basis.setdefault(one.subject.id, [FORMULA_VERSION]).append([r.id for r in one.sweep.runs])
    targets = {}
    for target, parts in basis.items():
        digest = sha256(orjson.dumps(parts))
        old = before.targets.get(target) if before else None
        new = Manifest.Target(digest=digest, since=name)
        targets[target] = old if old and old.digest == digest else new
    return targets


def _if_current(archive: Archive, listed: SnapshotRef, latest: Json) -> Files:
    """Its files. Nothing if it shows other figures, or if our copy of it is damaged."""
    with suppress(BadFileError):
        manifest, folder = formats.read_manifest(archive.read, listed), formats.folder_of(listed.id)
        hashes = manifest.hashes | {formats.manifest_path(listed.id): listed.sha256}
        files = {path: formats.read_hashed(archive.read, path, hashes[path]) for path in hashes}
        if _figures(orjson.loads(files[folder + LATEST])) == _figures(latest):
            return files | {folder + formats.NOTICE_STYLE: formats.UNCORRECTED}
    return {}


def _figures(latest: Json) -> object:
    entries = {
        (entry["id"], entry["vantage"]): {k: v for k, v in entry.items() if k not in _NO_FIGURES}
        for entry in latest["targets"]
    }
    return latest["formula"], entries, latest.get("sweeps", [])
