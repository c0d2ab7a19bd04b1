"""Finds the drift that is sure enough to tell someone of. Private targets count too."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from tokenpace.analysis.headline import HEADLINE_METRICS
from tokenpace.config.model import Config, Job
from tokenpace.config.schedules import RUNS_A_QUARTER
from tokenpace.drift.series import Drift, FoundShift, QuarterResult, drift_of, side_of
from tokenpace.history.database import open_history
from tokenpace.history.queries import Queries, Series
from tokenpace.history.state import load_state, save_state
from tokenpace.scheduler.alerts import Drifts, News
from tokenpace.site import drift_words
from tokenpace.site.language import Language

# A shift shows after 7 days, but most false ones have gone again by this age.
CONFIRMED_AFTER = timedelta(days=14)
_OLD_NEWS = timedelta(days=100)


def note_drift(config: Config, now: datetime) -> None:
    language, known = Language("en"), load_state(config.data_dir, "drift", Drifts).confirmed
    with open_history(config.data_dir) as database:
        queries = Queries(database, now)
        current = [one for one in queries.all_series() if _is_watched(one, config, now)]
        threshold = config.drift.threshold
        drifts = [drift_of(queries, one, [], [side_of(one, config)], threshold) for one in current]
    found = [news for drift in drifts for news in _news(drift, config, now, known, language)]
    # What was once confirmed stays, so that a shift whose date wanders is not told twice.
    kept = {news.key: news for news in (*found, *known) if _date_of(news) > now - 2 * _OLD_NEWS}
    save_state(config.data_dir, "drift", Drifts(confirmed=list(kept.values())))


def _is_watched(series: Series, config: Config, now: datetime) -> bool:
    target = config.targets.get(series.line.target)
    return target is not None and not target.retired and series.last > now - _OLD_NEWS


def _news(
    drift: Drift, config: Config, now: datetime, known: list[News], language: Language
) -> Iterator[News]:
    series, line = drift.series, drift.series.line
    name = f"{line.target}/{line.workload}/{line.vantage}/{series.method.hash}"
    marks = [line.workload, line.vantage, *["simulated"] * (line.origin == "simulated")]
    who = f"{line.target} ({', '.join(mark for mark in marks if mark != 'default')})"
    about = {"event": "drift", "target": line.target, "workload": line.workload}

    shifts = [s for s in drift.shifts if now - _OLD_NEWS < s.time <= series.last - CONFIRMED_AFTER]
    told = [_date_of(news) for news in known if news.key.startswith(f"shift {name} ")]
    for first in shifts:
        if all(abs(first.time - day) > CONFIRMED_AFTER / 2 for day in told):
            told.append(first.time)
            together = [s for s in shifts if abs(s.time - first.time) <= CONFIRMED_AFTER / 2]
            text = f"{who}, around {first.time:%Y-%m-%d}: {_shift_words(together, language)}"
            yield News(key=f"shift {name} {first.time.isoformat()}", text=text, **about)

    for result in drift.quarters:
        settled = not result.partial or _has_its_runs(result, config)
        if (
            settled
            and result.last > now - _OLD_NEWS
            and (words := _quarter_words(result, language))
        ):
            key = f"quarter {name} {result.quarter.start.isoformat()}"
            yield News(key=key, text=f"{who}, in {result.quarter}: {words}", **about)


def _date_of(news: News) -> datetime:
    return datetime.fromisoformat(news.key.rpartition(" ")[2])


def _has_its_runs(result: QuarterResult, config: Config) -> bool:
    """A quarterly schedule will add no more to its quarter."""
    job = Job(result.series.line.target, result.series.line.workload)
    schedules = config.schedules_of(job)
    quarterly = bool(schedules) and all(one.is_quarterly for one in schedules)
    return quarterly and result.runs >= RUNS_A_QUARTER


def _shift_words(shifts: list[FoundShift], language: Language) -> str:
    ordered = sorted(shifts, key=lambda found: HEADLINE_METRICS.index(found.metric))
    return " ".join(drift_words.shift(found, language) for found in ordered)


def _quarter_words(result: QuarterResult, language: Language) -> str:
    return " ".join(
        f"{language(f'metric.{figure.metric}')} ({language(f'side.{figure.side}')}) is "
        f"{figure.change.verdict}: {language.signed(figure.change.change or 0)} "
        f"against {figure.baseline}."
        for figure in result.figures
        if figure.change.verdict in ("better", "worse")
    )
