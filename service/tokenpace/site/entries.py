"""An entry holds the current figures of one target from one vantage point."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from tokenpace.analysis.compute import MeasuredWindow, is_up_to
from tokenpace.analysis.headline import Figure, Headline, headline
from tokenpace.analysis.side import choose_side
from tokenpace.config.model import Config, Job
from tokenpace.history.queries import Queries, Series
from tokenpace.history.recent import RECENT_RUNS
from tokenpace.metrics import MetricName, Side
from tokenpace.site.targets import PublicTarget

_MIN_GRACE = timedelta(minutes=30)
_MAX_GRACE = timedelta(days=1)


@dataclass(frozen=True)
class WindowResult(MeasuredWindow):
    series: Series


@dataclass(frozen=True)
class Entry:
    subject: PublicTarget
    reading: WindowResult
    others: list[WindowResult]  # its other workloads
    side: Side
    behind: bool  # it has no run in the window that the other entries share
    late: bool  # it is behind, and a slower schedule does not explain that
    due: datetime | None  # of its next run
    overdue_at: datetime | None

    @property
    def series(self) -> Series:
        return self.reading.series

    @property
    def headline(self) -> Headline:
        return self.reading.headline

    @property
    def vantage(self) -> str:
        return self.series.latest.vantage

    def figure(self, metric: MetricName, side: Side | None = None) -> Figure:
        return self.headline.figures[side or self.side, metric]

    @property
    def up_to(self) -> WindowResult | None:
        """The `short` workload, if it gives an "up to" speed."""
        return next((one for one in self.others if is_up_to(one, self.reading, self.side)), None)


def common_ends(subjects: list[PublicTarget], workload: str) -> dict[str, datetime]:
    """Where the shared window of each vantage point ends: at its latest run of this workload."""
    runs = [
        series.latest for subject in subjects if not subject.retired for series in subject.series
    ]
    runs.sort(key=lambda run: (run.origin != "imported", run.started))
    return {run.vantage: run.started for run in runs if run.workload == workload}


def entries_of(
    subject: PublicTarget, config: Config, queries: Queries, ends: dict[str, datetime]
) -> list[Entry]:
    """One entry for each vantage point, starting with our own."""
    window = timedelta(seconds=config.site.window)
    current: dict[str, dict[str, Series]] = {}
    # Measured series sort last, so they replace imported ones.
    for series in sorted(subject.series, key=lambda one: one.line.origin != "imported"):
        current.setdefault(series.latest.vantage, {})[series.latest.workload] = series

    entries = []
    for vantage in sorted(current, key=lambda name: (name != config.vantage, name)):
        workloads = current[vantage]
        main = workloads.get(config.headline_workload()) or max(
            workloads.values(), key=lambda series: series.last
        )
        common_end = max(ends.get(vantage, main.last), main.last)
        behind = main.last <= common_end - window
        ranked = config.site.mode == "leaderboard"
        reading = _read(queries, main, common_end if ranked and not behind else main.last, window)
        others = [
            _read(queries, series, series.last, window)
            for _, series in sorted(workloads.items())
            if series is not main
        ]
        side = choose_side(config.site, reading.headline.coverage)
        due = _next_due(config, main, queries)
        # A run takes a while to measure and publish, so it is not late the moment it is due.
        grace = min(max((due - main.last) / 2, _MIN_GRACE), _MAX_GRACE) if due else window
        overdue_at = None if subject.retired else (due or main.last) + grace
        late = behind and not (due and due + grace > common_end)
        entries.append(Entry(subject, reading, others, side, behind, late, due, overdue_at))
    return entries


def _read(queries: Queries, series: Series, end: datetime, window: timedelta) -> WindowResult:
    start = end - window
    excluded = sum(run.started > start for run in queries.excluded_from(series.line))
    found = headline(queries.window(series, start))
    return WindowResult(series.latest, series.level, found, start, end, excluded, series)


def _next_due(config: Config, series: Series, queries: Queries) -> datetime | None:
    job = Job(series.latest.target, series.latest.workload)
    schedules = config.schedules_of(job)
    counts = any(schedule.is_quarterly for schedule in schedules)
    done = queries.latest_starts(series.line, RECENT_RUNS) if counts else []
    dues = [(one, one.due_after(series.last, done)) for one in schedules]
    # The whole jitter is added, so that a run is never called late while it may still start.
    return min((due + timedelta(seconds=one.jitter or 0) for one, due in dues), default=None)
