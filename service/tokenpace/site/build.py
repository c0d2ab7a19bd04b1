"""Builds the whole site. The same history, config and time give the same bytes."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tokenpace.config.model import Config
from tokenpace.files import read_text
from tokenpace.flags import FLAG_ADVICE
from tokenpace.garbage_collection import gc_paused
from tokenpace.history.database import open_history
from tokenpace.history.drift.series import Drift
from tokenpace.history.imports import imported_runs
from tokenpace.history.notes import load_notes
from tokenpace.history.queries import Queries
from tokenpace.history.summary import HISTORY_SUMMARY, HistorySummary, summary_of
from tokenpace.metrics import HEADLINE_METRICS
from tokenpace.records import Run
from tokenpace.site.boards import Board, boards_of
from tokenpace.site.charts.scatter import scatter_of
from tokenpace.site.corrections import PublicCorrection, notices, public_corrections
from tokenpace.site.entries import common_ends, entries_of
from tokenpace.site.output import write_site
from tokenpace.site.pages import data_files, feed, workloads
from tokenpace.site.pages.calculator import render_calculator
from tokenpace.site.pages.drift_pages import (
    ComparisonView,
    QuarterReport,
    comparisons_of,
    drifts_of,
    render_reports,
    reports_of,
)
from tokenpace.site.pages.target_pages import Detail, details_of, render_target
from tokenpace.site.pages.try_page import render_try_page
from tokenpace.site.renderer import Renderer
from tokenpace.site.snapshot import add_snapshot
from tokenpace.site.sweeps import sweeps_of
from tokenpace.site.targets import PublicTarget, public_targets
from tokenpace.site.text import drift_words, load_words, wording
from tokenpace.site.text.methods import used_methods
from tokenpace.site.text.placeholders import Prose
from tokenpace.snapshots import formats
from tokenpace.snapshots.archive import Archive
from tokenpace.snapshots.formats import Listing, SnapshotRef

_RECENT_SNAPSHOTS = 50
_READERS = 3


@dataclass(frozen=True)
class _Content:
    """All that the site takes from the history."""

    subjects: list[PublicTarget]
    details: dict[str, list[Detail]]
    reports: list[QuarterReport]
    comparisons: list[ComparisonView]
    corrections: list[PublicCorrection]
    extent: HistorySummary
    imported: dict[str, Run]  # those behind a headline that have no run file


def build_site(config: Config, as_of: datetime) -> None:
    """Renders everything first, so that a failed build leaves the last one as it was."""
    with gc_paused():  # it would spend a tenth of the build on objects that all stay
        out = Renderer(config, as_of)
        with open_history(config.data_dir) as database:
            content = _read(config, Queries(database, as_of), out)
        _render(config, content, as_of, out)
        write_site(out.files, Archive(config.data_dir), config.site_dir)


def _read(config: Config, queries: Queries, out: Renderer) -> _Content:
    notes = [note for note in load_notes(config.data_dir) if note.time <= queries.as_of]
    subjects = public_targets(config, queries)
    ends = common_ends(subjects, config.headline_workload())
    corrections = public_corrections(config, queries)

    def read_one(subject: PublicTarget) -> tuple[list[Drift], list[Detail]]:
        with queries.for_a_thread() as own:
            drifts = drifts_of(subject, config, own)
            shifts = [found for drift in drifts for found in drift.shifts]
            entries = entries_of(subject, config, own, ends)
            return drifts, details_of(entries, own, notes, shifts, out.language)

    # DuckDB lets go of Python's lock, so queries cost no time while Python has other work.
    with ThreadPoolExecutor(_READERS) as pool:
        results = pool.map(read_one, subjects)
        out.compile_ahead()
        found = dict(zip((subject.id for subject in subjects), results, strict=True))
    details = {name: own for name, (_, own) in found.items()}
    live = [detail.entry for s in subjects if not s.retired for detail in details[s.id]]
    readings = [reading for entry in live for reading in (entry.reading, *entry.others)]
    imported = [run for r in readings if r.series.method.is_imported for run in r.headline.run_ids]
    records = [r.id for c in corrections for r in (c.exclusion, c.undoing) if r]
    return _Content(
        subjects,
        details,
        reports_of(subjects, {name: drifts for name, (drifts, _) in found.items()}),
        comparisons_of(config, queries, subjects),
        corrections,
        summary_of(queries, [subject.id for subject in subjects], records),
        imported_runs(queries.database, imported) if imported else {},
    )


def _render(config: Config, content: _Content, as_of: datetime, out: Renderer) -> None:
    subjects, details, site = content.subjects, content.details, config.site
    boards = boards_of([detail.entry for own in details.values() for detail in own], config)
    entries = [entry for board in boards for entry in board.entries]
    swept = {subject.id: sweeps_of(subject, out.language) for subject in subjects}
    sweeps = [one for subject in subjects if not subject.retired for one in swept[subject.id]]
    shown = {entry.subject.id for entry in entries} | {one.subject.id for one in sweeps}
    waiting = [subject for subject in subjects if not subject.retired and subject.id not in shown]
    latest = data_files.latest_json(site, boards, waiting, sweeps)
    out.share(simulated=latest["simulated"], entries=entries, comparisons=content.comparisons)
    out.share(subjects={s.id: s for s in subjects}, drift_words=drift_words, feed=feed)
    out.share(sweeps=sweeps, load_words=load_words, workloads=workloads)
    render_main = _main_pages(config, subjects, boards, waiting, details, out)

    cited = add_snapshot(
        out, config.data_dir, entries, sweeps, content.imported, latest, as_of, render_main
    )
    out.share(snapshot=cited.current)
    render_main(None)
    for subject in subjects:
        own = details[subject.id], swept[subject.id]
        render_target(subject, *own, cited.by_target.get(subject.id), out)
    _render_archive(cited.listing, content.corrections, out)
    render_reports(content.reports, config.drift.threshold, out)
    if config.comparisons:
        simulated = any(subject.simulated for subject in subjects)
        out.page("comparisons/index.html", "comparisons.html", simulated=simulated)
    if site.browser_test:
        render_try_page(boards, out)
    if site.calculator:
        render_calculator(out)
    news = feed.feed_entries(content.reports, content.corrections, out.language)
    out.page("feed.xml", "feed.xml", news=news)
    out.files[HISTORY_SUMMARY] = formats.encode(content.extent)
    out.add_json(formats.LATEST, latest | {"snapshot": cited.current and cited.current.id})
    out.add("data/latest.csv", data_files.latest_csv(latest))
    out.add("data/latest.schema.json", out.source("latest.schema.json"))
    if site.url:  # a sitemap needs whole URLs
        out.page(
            "sitemap.xml", "sitemap.xml", reports=content.reports, measured=latest["measured_at"]
        )


def _main_pages(
    config: Config,
    subjects: list[PublicTarget],
    boards: list[Board],
    waiting: list[PublicTarget],
    details: dict[str, list[Detail]],
    out: Renderer,
) -> Callable[[str | None], None]:
    """Gives a function that renders the index and the method page, live or for a snapshot."""
    site, language = config.site, out.language
    swept = any(subject.sweeps and not subject.retired for subject in subjects)
    summary = language("load.index_text" if swept else "index.nothing_yet")
    if boards:
        workload = wording.workload(boards[0].reference.series.method, language)
        summary = language("index.method", workload=workload, window=language.duration(site.window))
    simulated = any(entry.subject.simulated for board in boards for entry in board.entries)
    described = f"{language('page.simulated')} {summary}" if simulated else summary
    names = [language(f"metric.{metric}") for metric in HEADLINE_METRICS]
    index = {
        "boards": boards,
        "waiting": waiting,
        "retired": [subject for subject in subjects if subject.retired],
        "sparklines": {d.entry.headline.key: d.sparklines for own in details.values() for d in own},
        "scatters": [scatter_of(b, language) for b in boards if site.mode == "leaderboard"],
        "summary": summary,
        "dataset": boards and data_files.dataset(site, described, boards, names),
        **_own_words(config, Prose(subjects, next(iter(boards), None), site.window, language)),
    }
    method = {"used": used_methods(subjects), "flags": FLAG_ADVICE}

    def render(frozen: str | None) -> None:
        out.page("index.html", "index.html", frozen=frozen, **index)
        out.page("method/index.html", "method.html", frozen=frozen, **method)

    return render


def _own_words(config: Config, prose: Prose) -> dict[str, Any]:
    site = config.site
    faq, sections = [], []
    for number, item in enumerate(site.faq, 1):
        key = f"site.faq[{number}]"
        faq.append((prose.line(item.question, key), prose.markdown(item.answer, key)))
    for number, section in enumerate(site.sections, 1):
        key = str(section.file or f"site.sections[{number}]")
        text = read_text(section.file) if section.file else section.text or ""
        sections.append((prose.line(section.title, key), prose.markdown(text, key)))
    intro = site.intro and prose.markdown(site.intro, "site.intro")
    return {"intro": intro, "faq": faq, "sections": sections}


def _render_archive(
    listing: list[SnapshotRef],
    corrections: list[PublicCorrection],
    out: Renderer,
) -> None:
    out.files[formats.LISTING] = formats.encode(Listing(snapshots=listing))
    out.files |= notices(corrections)
    out.page("corrections/index.html", "corrections.html", corrections=corrections)
    years: dict[int, list[SnapshotRef]] = {}
    for listed in reversed(listing):
        years.setdefault(listed.time.year, []).append(listed)
    corrected = {listed.id for c in corrections if not c.undoing for listed in c.snapshots}
    pages = {"index": listing[::-1][:_RECENT_SNAPSHOTS]} | {str(y): own for y, own in years.items()}
    for name, own in pages.items():
        values = {"name": name, "listed": own, "years": list(years), "corrected": corrected}
        out.page(f"snapshots/{name}.html", "archive.html", **values)
