"""Builds the whole site. The same history, config and time give the same bytes."""

from datetime import datetime
from pathlib import Path
from typing import Any

from tokenpace.analysis.figures import SPOILS
from tokenpace.analysis.headline import HEADLINE_METRICS
from tokenpace.config.model import Config
from tokenpace.files import read_text, write_whole
from tokenpace.history.database import open_history
from tokenpace.history.notes import load_notes
from tokenpace.history.queries import Queries
from tokenpace.site import data_files, wording
from tokenpace.site.boards import Board, boards_of
from tokenpace.site.entries import Entry, common_ends, entries_of
from tokenpace.site.methods import used_methods
from tokenpace.site.prose import Prose
from tokenpace.site.renderer import Files, Renderer
from tokenpace.site.scatter import scatter_of
from tokenpace.site.subjects import Subject, public_subjects
from tokenpace.site.target_pages import Sparklines, render_target


def build_site(config: Config, as_of: datetime) -> None:
    """Renders everything first, so that a failed build leaves the last one as it was."""
    out = Renderer(config, as_of)
    notes = [note for note in load_notes(config.data_dir) if note.time <= as_of]
    entries: list[Entry] = []
    sparklines: dict[str, dict[str, Sparklines]] = {}
    with open_history(config.data_dir) as database:
        queries = Queries(database, as_of)
        subjects = public_subjects(config, queries.all_series())
        ends = common_ends(subjects, config.headline_workload())
        for subject in subjects:
            own = entries_of(subject, config, queries, ends)
            sparklines[subject.id] = render_target(subject, own, queries, notes, out)
            entries += own
    _render_shared(config, subjects, boards_of(entries, config), sparklines, out)
    _write(out.files, config.site_dir)


def _render_shared(
    config: Config,
    subjects: list[Subject],
    boards: list[Board],
    sparklines: dict[str, dict[str, Sparklines]],
    out: Renderer,
) -> None:
    site, language = config.site, out.language
    entries = [entry for board in boards for entry in board.entries]
    shown = {entry.subject.id for entry in entries}
    waiting = [subject for subject in subjects if not subject.retired and subject.id not in shown]
    simulated = any(entry.subject.simulated for entry in entries)
    summary = language("index.nothing_yet")
    if boards:
        workload = wording.workload(boards[0].reference.series.method, language)
        summary = language("index.method", workload=workload, window=language.duration(site.window))
    described = f"{language('page.simulated')} {summary}" if simulated else summary
    names = [language(f"metric.{metric}") for metric in HEADLINE_METRICS]
    out.page(
        "index.html",
        "index.html",
        boards=boards,
        entries=entries,
        waiting=waiting,
        retired=[subject for subject in subjects if subject.retired],
        sparklines=sparklines,
        scatters=[scatter_of(board, language) for board in boards if site.mode == "leaderboard"],
        summary=summary,
        simulated=simulated,
        dataset=boards and data_files.dataset(site, described, boards, names),
        **_own_words(config, Prose(subjects, next(iter(boards), None), site.window, language)),
    )
    out.page(
        "method/index.html",
        "method.html",
        used=used_methods(subjects),
        entries=entries,
        flags=SPOILS,
        simulated=simulated,
    )
    latest = data_files.latest_json(site, boards, waiting)
    out.add_json("data/latest.json", latest)
    out.add("data/latest.csv", data_files.latest_csv(latest))
    out.add("data/latest.schema.json", out.source("latest.schema.json"))
    if site.url:  # a sitemap needs whole URLs
        out.page("sitemap.xml", "sitemap.xml", subjects=subjects, measured=latest["measured_at"])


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


def _write(files: Files, folder: Path) -> None:
    for name in sorted(files, key=lambda name: (name.endswith(".html"), name == "index.html")):
        path = folder / name
        if not (path.is_file() and path.read_bytes() == files[name]):
            write_whole(path, files[name])
    for path in sorted(folder.rglob("*"), reverse=True):
        if not path.is_dir():
            if path.relative_to(folder).as_posix() not in files:
                path.unlink()
        elif not any(path.iterdir()):
            path.rmdir()
