"""Finds the drift that is sure enough to tell someone of. Private targets count too."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from tokenpace.config.model import Config, Job
from tokenpace.history.database import open_history
from tokenpace.history.drift.series import Drift, FoundShift, QuarterResult, drift_of, side_of
from tokenpace.history.queries import Queries, Series
from tokenpace.history.recent import RECENT_RUNS
from tokenpace.history.state import load_state, save_state
from tokenpace.metrics import HEADLINE_METRICS
from tokenpace.scheduler.alerts import Alert, DriftAlerts
from tokenpace.site.text import drift_words
from tokenpace.site.text.language import Language

# A shift shows after 7 days, but most false ones have gone again by this age.
CONFIRMED_AFTER = timedelta(days=14)
_OLD_NEWS = timedelta(days=100)


def note_drift(config: Config, now: datetime) -> None:
    language, known = Language("en"), load_state(config.data_dir, "drift", DriftAlerts).confirmed
    with open_history(config.data_dir) as database:
        queries = Queries(database, now)
        current = [one for one in queries.all_series() if _is_watched(one, config, now)]
        threshold = config.drift.threshold
        drifts = [drift_of(queries, one, [], [side_of(one, config)], threshold) for one in current]
        found = [news for drift in drifts for news in _shift_news(drift, now, known, language)]
        for result in (result for drift in drifts for result in drift.quarters):
            if result.last > now - _OLD_NEWS and _has_its_runs(result, config, queries):
                found += _quarter_news(result, language)
    # What was once confirmed stays, so that a shift whose date wanders is not told twice.
    kept = {news.key: news for news in (*found, *known) if _date_of(news) > now - 2 * _OLD_NEWS}
    save_state(config.data_dir, "drift", DriftAlerts(confirmed=list(kept.values())))


def _is_watched(series: Series, config: Config, now: datetime) -> bool:
    target = config.targets.get(series.line.target)
    return target is not None and not target.retired and series.last > now - _OLD_NEWS


def _shift_news(
    drift: Drift, now: datetime, known: list[Alert], language: Language
) -> Iterator[Alert]:
    series, kind = drift.series, f"shift {_name_of(drift.series)} "
    shifts = [s for s in drift.shifts if now - _OLD_NEWS < s.time <= series.last - CONFIRMED_AFTER]
    told = [_date_of(news) for news in known if news.key.startswith(kind)]
    for first in shifts:
        if all(abs(first.time - day) > CONFIRMED_AFTER / 2 for day in told):
            told.append(first.time)
            together = [s for s in shifts if abs(s.time - first.time) <= CONFIRMED_AFTER / 2]
            text = f"around {first.time:%Y-%m-%d}: {_shift_words(together, language)}"
            yield _news(series, kind + first.time.isoformat(), text)


def _quarter_news(result: QuarterResult, language: Language) -> Iterator[Alert]:
    if words := _quarter_words(result, language):
        key = f"quarter {_name_of(result.series)} {result.quarter.start.isoformat()}"
        yield _news(result.series, key, f"in {result.quarter}: {words}")


def _news(series: Series, key: str, text: str) -> Alert:
    line = series.line
    marks = [line.workload, line.vantage, *["simulated"] * (line.origin == "simulated")]
    text = f"{line.target} ({', '.join(mark for mark in marks if mark != 'default')}), {text}"
    return Alert(key=key, event="drift", text=text, target=line.target, workload=line.workload)


def _name_of(series: Series) -> str:
    line = series.line
    return f"{line.target}/{line.workload}/{line.vantage}/{series.method.hash}"


def _date_of(news: Alert) -> datetime:
    return datetime.fromisoformat(news.key.rpartition(" ")[2])


def _has_its_runs(result: QuarterResult, config: Config, queries: Queries) -> bool:
    """The quarter is over, or its quarterly schedule will add no more to it."""
    if not result.partial:
        return True
    line = result.series.line
    schedules = config.schedules_of(Job(line.target, line.workload))
    done = [at for at in queries.latest_starts(line, RECENT_RUNS) if at >= result.first]
    return bool(schedules) and all(
        one.is_quarterly and one.fills_quarter(result.last, done) for one in schedules
    )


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
