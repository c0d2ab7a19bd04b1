"""The snapshot that a build's pages cite: the last published one, or a new one if figures moved."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

import orjson

from tokenpace import __version__
from tokenpace.analysis.figures import FORMULA_VERSION
from tokenpace.analysis.published import Json
from tokenpace.history.run_files import RunFiles
from tokenpace.site.entries import Entry
from tokenpace.site.renderer import Files, Renderer
from tokenpace.snapshots import formats
from tokenpace.snapshots.archive import Archive
from tokenpace.snapshots.formats import LATEST, BadFileError, Listed, Manifest

# What the config declares can change without a new snapshot.
_NO_FIGURES = {"name", "provider", "page", "group", "overdue_at", "provisional"}
_NO_FIGURES |= {"price", "cost_per_request"}


def add_snapshot(
    out: Renderer,
    archive: Archive,
    runs: RunFiles,
    entries: list[Entry],
    latest: Json,
    as_of: datetime,
    render_pages: Callable[[str], None],
) -> list[Listed]:
    """Gives the site's list of snapshots, which ends with this build's."""
    listing = archive.listed()
    previous = listing[-1] if listing else None
    places = {
        run_id: (entry.subject.id, reading.series.latest.workload)
        for entry in entries
        for reading in (entry.reading, *entry.others)
        for run_id in reading.headline.run_ids
    }
    if previous and (files := _files_if_current(archive, previous, latest, set(places))):
        out.files |= files
        return listing

    name = formats.id_at(max(as_of, previous.time + timedelta(seconds=1)) if previous else as_of)
    folder = formats.folder_of(name)
    render_pages(name)
    out.add_json(folder + LATEST, latest | {"snapshot": name})
    own = [*filter(None, out.assets.values()), *(p for p in out.files if p.startswith(folder))]
    public = {run: formats.public_run(runs.find(*places[run], run)) for run in sorted(places)}
    manifest = Manifest(
        id=name,
        formula=FORMULA_VERSION,
        tool_version=__version__,
        simulated=latest["simulated"],
        previous=previous,
        files={path: formats.sha256(out.files[path]) for path in sorted(own)},
        runs={run: formats.sha256(content) for run, content in public.items()},
    )
    out.files |= {formats.run_path(manifest.runs[run]): content for run, content in public.items()}
    out.files[folder + formats.NOTICE_STYLE] = formats.UNCORRECTED
    out.files[formats.manifest_path(name)] = content = formats.encode(manifest)
    return [*listing, Listed(id=name, sha256=formats.sha256(content))]


def _files_if_current(archive: Archive, listed: Listed, latest: Json, runs: set[str]) -> Files:
    """Nothing if it shows other figures, or if our copy of it is damaged."""
    with suppress(BadFileError):
        manifest = formats.read_manifest(archive.read, listed)
        if manifest.runs.keys() == runs:
            hashes = manifest.hashes | {formats.manifest_path(listed.id): listed.sha256}
            files = {path: formats.read_hashed(archive.read, path, hashes[path]) for path in hashes}
            folder = formats.folder_of(listed.id)
            if _figures(orjson.loads(files[folder + LATEST])) == _figures(latest):
                return files | {folder + formats.NOTICE_STYLE: formats.UNCORRECTED}
    return {}


def _figures(latest: Json) -> object:
    entries = {
        (entry["id"], entry["vantage"]): {k: v for k, v in entry.items() if k not in _NO_FIGURES}
        for entry in latest["targets"]
    }
    return latest["formula"], entries
