"""An entry holds the current figures of one target from one vantage point."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from tokenpace.analysis.compute import MeasuredWindow, is_up_to
from tokenpace.analysis.headline import Figure, Headline
from tokenpace.analysis.models import requested_model, usual_model
from tokenpace.analysis.side import choose_side
from tokenpace.analysis.window import headline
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
    target: PublicTarget
    main: WindowResult  # of the headline workload
    others: list[WindowResult]  # its other workloads
    side: Side
    stale: bool  # it has no run in the window that the other entries share
    late: bool  # it is stale, and a slower schedule does not explain that
    due: datetime | None  # of its next run
    overdue_at: datetime | None

    @property
    def series(self) -> Series:
        return self.main.series

    @property
    def headline(self) -> Headline:
        return self.main.headline

    @property
    def vantage(self) -> str:
        return self.series.latest.vantage

    def figure(self, metric: MetricName, side: Side | None = None) -> Figure:
        return self.headline.figures[side or self.side, metric]

    @property
    def earlier_model(self) -> str | None:
        return self.target.earlier_model(self.series.latest)

    @property
    def up_to(self) -> WindowResult | None:
        """The `short` workload, if it gives an "up to" speed."""
        return next((one for one in self.others if is_up_to(one, self.main, self.side)), None)


def common_ends(targets: list[PublicTarget], workload: str) -> dict[str, datetime]:
    """Where the shared window of each vantage point ends: at its latest run of this workload."""
    runs = [series.latest for target in targets if not target.retired for series in target.series]
    runs.sort(key=lambda run: (run.origin != "imported", run.started))
    return {run.vantage: run.started for run in runs if run.workload == workload}


def entries_of(
    target: PublicTarget, config: Config, queries: Queries, ends: dict[str, datetime]
) -> list[Entry]:
    """One entry for each vantage point, starting with our own."""
    window = timedelta(seconds=config.site.window)
    current: dict[str, dict[str, Series]] = {}
    # Measured series sort last, so they replace imported ones.
    for series in sorted(target.series, key=lambda one: one.trend.origin != "imported"):
        current.setdefault(series.latest.vantage, {})[series.latest.workload] = series

    entries = []
    for vantage in sorted(current, key=lambda name: (name != config.vantage, name)):
        workloads = current[vantage]
        series = workloads.get(config.headline_workload()) or max(
            workloads.values(), key=lambda one: one.last
        )
        common_end = max(ends.get(vantage, series.last), series.last)
        stale = series.last <= common_end - window
        shares_window = config.site.mode == "leaderboard" and not stale
        main = _read(queries, series, common_end if shares_window else series.last, window)
        others = [
            _read(queries, other, other.last, window)
            for _, other in sorted(workloads.items())
            if other is not series and _same_model(other, series)
        ]
        side = choose_side(config.site, main.headline.coverage)
        due = _next_due(config, series, queries)
        # A run takes a while to measure and publish, so it is not late the moment it is due.
        grace = min(max((due - series.last) / 2, _MIN_GRACE), _MAX_GRACE) if due else window
        overdue_at = None if target.retired else (due or series.last) + grace
        late = stale and not (due and due + grace > common_end)
        entries.append(Entry(target, main, others, side, stale, late, due, overdue_at))
    return entries


def _same_model(one: Series, other: Series) -> bool:
    return len({requested_model(one.latest), requested_model(other.latest)} - {None}) < 2


def _read(queries: Queries, series: Series, end: datetime, window: timedelta) -> WindowResult:
    start = end - window
    excluded = sum(run.started > start for run in queries.excluded_from(series.trend))
    rows = queries.window(series, start)
    usual = queries.earlier_reply_model(series, start) or usual_model(r["model"] for r in rows)
    found = headline(rows).with_usual_model(usual)
    return WindowResult(series.latest, series.level, found, start, end, excluded, series)


def _next_due(config: Config, series: Series, queries: Queries) -> datetime | None:
    job = Job(series.latest.target, series.latest.workload)
    schedules = config.schedules_of(job)
    counts = any(schedule.is_quarterly for schedule in schedules)
    done = queries.latest_starts(series.trend, RECENT_RUNS) if counts else []
    dues = [(one, one.due_after(series.last, done)) for one in schedules]
    # The whole jitter is added, so that a run is never called late while it may still start.
    return min((due + timedelta(seconds=one.jitter or 0) for one, due in dues), default=None)
