"""The entries of the Atom feed."""

import uuid
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from tokenpace.site.corrections import PublicCorrection
from tokenpace.site.drift_reports import QuarterReport
from tokenpace.site.text import drift_words
from tokenpace.site.text.language import Language

_MAX_ENTRIES = 200


class FeedEntry(NamedTuple):
    time: datetime
    key: str  # it never changes, so that a feed reader shows the entry once
    title: str
    text: str
    page: str


def feed_id(site_url: str | None, key: str) -> str:
    return uuid.uuid5(uuid.NAMESPACE_URL, f"{(site_url or '').rstrip('/')}#tokenpace/{key}").urn


def feed_entries(
    reports: list[QuarterReport], corrections: list[PublicCorrection], language: Language
) -> list[FeedEntry]:
    """The newest first."""
    entries = [entry for report in reports for entry in _of_report(report, language)]
    for one in corrections:
        title = language("corrections.event", n=len(one.runs))
        page = f"corrections/index.html#{one.exclusion.id}"
        if one.undoing:
            title = f"{title} ({language('corrections.undone')})"
        time = (one.undoing or one.exclusion).time
        entries.append(
            FeedEntry(time, f"correction/{one.exclusion.id}", title, one.exclusion.reason, page)
        )
    return sorted(entries, reverse=True)[:_MAX_ENTRIES]


def _of_report(report: QuarterReport, language: Language) -> Iterator[FeedEntry]:
    quarter = report.quarter
    tag = f" ({language('page.simulated_tag')})" if report.simulated else ""
    if not report.partial:
        title = language("drift.report", quarter=str(quarter)) + tag
        yield FeedEntry(
            quarter.end, f"quarter/{quarter}", title, summary(report, language), quarter.page
        )
    seen: Counter[str] = Counter()
    for target, found in report.shifts:
        # The key leaves out the date, which can move a day or two as more runs come in.
        trend, way = found.series.trend, "better" if found.is_better else "worse"
        kind = "/".join([*vars(trend).values(), found.series.method.hash, found.metric, way])
        seen[kind] += 1
        change = drift_words.shift_title(found, language)
        title = f"{target.name}: {change}{tag if target.simulated else ''}"
        if trend.origin == "imported":
            title += f" ({language('page.imported_tag')})"
        key, text = f"shift/{kind}/{quarter}/{seen[kind]}", drift_words.shift(found, language)
        yield FeedEntry(
            found.time, key, title, f"{language.date(found.time)}: {text}", quarter.page
        )


def summary(report: QuarterReport, language: Language) -> str:
    verdicts = ("better", "worse", "steady", "inconclusive")
    counts = [f"{n} {language(f'verdict.{v}')}" for v in verdicts if (n := report.count(v))]
    return (
        language("drift.summary", counts=language.list(counts))
        if counts
        else language("drift.uncompared")
    )
