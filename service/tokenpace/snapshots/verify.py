"""Checks a snapshot: its hashes, its place in the chain, and each figure against the samples."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import orjson

from tokenpace.analysis.published import Json
from tokenpace.files import sha256
from tokenpace.records import RUN_FORMAT, Run
from tokenpace.snapshots import formats
from tokenpace.snapshots.formats import (
    LATEST,
    LISTING,
    BadFileError,
    Manifest,
    Notice,
    Read,
    SnapshotRef,
)
from tokenpace.snapshots.page_marks import Page
from tokenpace.snapshots.recompute import (
    FORMULAS,
    Audit,
    Recomputed,
    key_of,
    recompute,
    recompute_sweeps,
)

_THREADS = 8


@dataclass
class Findings:
    problems: list[BadFileError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def about(self, path: str) -> Iterator[None]:
        """A stranger's file may have any shape, and what it breaks is a problem of that file."""
        try:
            yield
        except BadFileError as error:
            self.problems.append(error)
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            self.add(path, f"its content makes no sense ({type(error).__name__})")

    def add(self, path: str, *problems: str) -> None:
        self.problems += [BadFileError(path, problem) for problem in problems]


@dataclass
class Verification(Findings):
    """With problems, the fields hold as much as could be read."""

    listed: SnapshotRef | None = None
    manifest: Manifest | None = None
    latest: Json = field(default_factory=dict)
    runs: list[Run] = field(default_factory=list)
    recomputed: dict[str, Recomputed] = field(default_factory=dict)
    sweeps: dict[str, Json] = field(default_factory=dict)
    facts: dict[str, Json] = field(default_factory=dict)
    marks: int = 0
    corrections: list[Notice.Item] = field(default_factory=list)


def verify(read: Read, snapshot: str | None, expect: str | None = None) -> Verification:
    """Without a snapshot's id: the site's newest, and the live figures too."""
    listing: list[SnapshotRef] = []
    result = Verification()
    with result.about(LISTING):
        listing = formats.read_listing(read)
        if not (snapshot or listing):
            raise BadFileError(LISTING, "it is missing, so this is no site with snapshots")
    if result.problems:
        return result
    name = snapshot or listing[-1].id
    path = formats.manifest_path(name)
    with result.about(path):
        if (content := read(path)) is None:
            raise BadFileError(path, "it is missing")
        found = SnapshotRef(id=name, sha256=sha256(content))
        result = verify_contents(read, found)
        _check_hash(result, found, listing, expect)
        _check_chain(result, read, listing)
        _check_notice(result, read, name)
    if not (snapshot or result.problems):
        _check_live(result, read, listing)
    return result


def verify_contents(read: Read, listed: SnapshotRef) -> Verification:
    result, folder = Verification(listed=listed), formats.folder_of(listed.id)
    with result.about(formats.manifest_path(listed.id)):
        result.manifest = manifest = formats.read_manifest(read, listed)
        if manifest.formula not in FORMULAS:
            problem = f"it uses formula {manifest.formula}. Upgrade tokenpace to check it"
            raise BadFileError(formats.manifest_path(listed.id), problem)
        files = _read_all(result, read, manifest)
        if not result.problems:
            result.runs = list(_runs(files, manifest))
            result.recomputed = recompute(result.runs, manifest.formula)
            result.sweeps = recompute_sweeps(result.runs)
    if not result.problems:
        with result.about(folder + LATEST):
            result.latest = orjson.loads(files[folder + LATEST])
            audit = Audit(result.latest, result.recomputed, result.sweeps)
            result.facts = audit.facts
            result.add(folder + LATEST, *audit.differences())
            result.add(folder + LATEST, *_incomplete(result.latest))
            result.notes += _left_out(result.latest)
    if not result.problems:
        with result.about(folder + "index.html"):
            page = Page(files[folder + "index.html"])
            result.marks = len(page.marked)
            result.add(folder + "index.html", *page.differences(result.facts))
            result.notes += _unmarked(result.latest, page, "page")
    return result


def _read_all(findings: Findings, read: Read, manifest: Manifest) -> dict[str, bytes]:
    files = {}
    pool = ThreadPoolExecutor(_THREADS)
    try:
        hashes = manifest.hashes.items()
        jobs = {path: pool.submit(formats.read_hashed, read, path, sha) for path, sha in hashes}
        for path, job in jobs.items():
            with findings.about(path):
                files[path] = job.result()
    finally:
        pool.shutdown(cancel_futures=True)
    return files


def _runs(files: dict[str, bytes], manifest: Manifest) -> Iterator[Run]:
    for name, digest in manifest.runs.items():
        path = formats.run_path(digest)
        run = formats.decode(Run, path, files[path], RUN_FORMAT)
        if run.id != name:  # or one run could count twice
            raise BadFileError(path, f"it holds the run {run.id}, and is listed as {name}")
        yield run


def _incomplete(latest: Json) -> Iterator[str]:
    for entry in latest["targets"]:
        if any({"p50", "n"} - figure.keys() for figure in entry["headline"].values()):
            yield f"a headline figure of {entry['id']} lacks its p50 or its count"


def _unmarked(latest: Json, page: Page, name: str) -> Iterator[str]:
    for entry in latest["targets"]:
        shown = [
            page.shows(key_of(entry), f"{entry['side']}.{metric}.p50")
            for metric, figure in entry["headline"].items()
            if figure["p50"] is not None
        ]
        if not (all(shown) or entry["stale"]):
            yield f"The {name} does not mark every figure of {entry['id']}. Compare those by eye."


def _left_out(latest: Json) -> Iterator[str]:
    for entry in latest["targets"]:
        if excluded := sum(r["excluded_runs"] for r in (entry, *entry["other_workloads"])):
            yield f"The publisher left {excluded} run(s) of {entry['id']} out as a correction."


def _check_hash(
    result: Verification, found: SnapshotRef, listing: list[SnapshotRef], expect: str | None
) -> None:
    path = formats.manifest_path(found.id)
    if expect and expect != found.sha256:
        other = next((one for one in listing if one.sha256 == expect and one.id != found.id), None)
        hint = f". That hash belongs to {other.page}: verify that address" if other else ""
        result.add(path, f"its hash is {found.sha256}, and not the expected one{hint}")
    if found not in listing:
        if any(one.id == found.id for one in listing):
            result.add(path, f"it was changed: its hash is not the one in {LISTING}")
        elif not expect:
            result.add(LISTING, f"it does not list the snapshot {found.id}")


def _check_chain(result: Verification, read: Read, listing: list[SnapshotRef]) -> None:
    if not result.manifest:
        return
    previous, names = result.manifest.previous, [one.id for one in listing]
    if result.manifest.id in names:
        before = [None, *listing][names.index(result.manifest.id)]
        if before != previous:
            result.add(LISTING, "the snapshot before this one is not the one that it names")
    if previous:
        with result.about(formats.manifest_path(previous.id)):
            formats.read_hashed(read, formats.manifest_path(previous.id), previous.sha256)


def _check_notice(result: Verification, read: Read, snapshot: str) -> None:
    style, notice = (
        formats.folder_of(snapshot) + n for n in (formats.NOTICE_STYLE, formats.NOTICE)
    )
    content = read(style)
    if content not in (formats.CORRECTED, formats.UNCORRECTED):
        result.add(style, "it is missing" if content is None else "it was changed")
    # Some hosts answer with a page for a file that is not there.
    with (result if content == formats.CORRECTED else Findings()).about(notice):
        items = formats.decode(Notice, notice, read(notice)).corrections
        result.corrections = [item for item in items if not item.undone]


def _check_live(result: Verification, read: Read, listing: list[SnapshotRef]) -> None:
    """Each live file names its snapshot. An upload or a cache can make that another one."""
    known = {listing[-1].id: result}

    def basis(path: str, snapshot: object) -> Verification | None:
        listed = next((one for one in listing if one.id == snapshot), None)
        listed = listed or _successor(read, listing[-1], str(snapshot))
        if listed is None:
            raise BadFileError(path, f"it names no snapshot of {LISTING}")
        if listed.id not in known:
            known[listed.id] = verify_contents(read, listed)
            result.problems += known[listed.id].problems
            result.notes.append(f"{path} shows the snapshot {listed.id}, which was checked too.")
        return None if known[listed.id].problems else known[listed.id]

    with result.about(LATEST):
        latest = orjson.loads(content) if (content := read(LATEST)) is not None else None
        if latest is None:
            result.notes.append(f"The site has no {LATEST}.")
        elif of := basis(LATEST, latest["snapshot"]):
            audit = Audit(latest, of.recomputed, of.sweeps)
            of.facts = audit.facts  # a price may have changed since the snapshot
            result.add(LATEST, *audit.differences())
    with result.about("index.html"):
        page = Page(read("index.html") or b"")
        if not (page.snapshot and page.marked):
            result.notes.append("The live page marks no figures, so it was not checked.")
        elif of := basis("index.html", page.snapshot):
            result.add("index.html", *page.differences(of.facts))
            result.notes += _unmarked(of.latest, page, "live page")


def _successor(read: Read, newest: SnapshotRef, snapshot: str) -> SnapshotRef | None:
    if not re.fullmatch(formats.ID_PATTERN, snapshot):
        return None
    if (content := read(formats.manifest_path(snapshot))) is None:
        return None
    listed = SnapshotRef(id=snapshot, sha256=sha256(content))
    return listed if formats.read_manifest(read, listed).previous == newest else None
