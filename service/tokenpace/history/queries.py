"""What the site asks of the history. SQL only filters and aggregates."""

from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from functools import cached_property

from tokenpace.analysis.rows import Row
from tokenpace.history.sql import Database, rows
from tokenpace.records import Method, Run

FIGURE_COLUMNS = (
    *("ttft_ms", "first_answer_ms", "output_tps", "e2e_ms"),
    *("server_ttft_ms", "server_output_tps", "server_e2e_ms"),
)
_ATTEMPTS = "count(*) FILTER (ok OR fault = 'provider') AS attempts, count(*) FILTER (ok) AS ok"
_SPREADS = ", ".join(
    f"count({name}) AS {name}_n, quantile_cont({name}, [0.25, 0.5, 0.75]) AS {name}"
    for name in FIGURE_COLUMNS
)
_MEASURED = "counted_samples WHERE NOT warmup AND run_started <= $as_of"
# A line of measurements keeps going across methods, but never mixes real with simulated.
_LINE = """target = $target AND workload = $workload AND vantage = $vantage
    AND (origin = 'simulated') = ($origin = 'simulated')"""
_SERIES = f"{_LINE} AND origin = $origin AND method = $method"


@dataclass(frozen=True)
class Line:
    target: str
    workload: str
    vantage: str
    origin: str


@dataclass(frozen=True)
class Series:
    """One target, workload, vantage point, method and origin. Series are never pooled."""

    first: datetime
    runs: int
    fewest_requests: int
    most_requests: int
    latest: Run  # without its samples

    @property
    def last(self) -> datetime:
        return self.latest.started

    @property
    def method(self) -> Method:
        return self.latest.method

    @property
    def line(self) -> Line:
        run = self.latest
        return Line(run.target, run.workload, run.vantage, run.origin)


@dataclass(frozen=True)
class ExcludedRun:
    exclusion: str
    id: str
    started: datetime
    line: Line
    private: bool
    undone: bool


class Queries:
    """The history as it stood at one moment."""

    def __init__(self, database: Database, as_of: datetime) -> None:
        self._database, self._as_of = database, as_of

    def all_series(self) -> list[Series]:
        """Oldest first, by their latest run."""
        found = rows(
            self._database,
            """SELECT min(started) AS first, count(*) AS runs, max(id) AS id,
                min(attempts) AS fewest, max(attempts) AS most,
                arg_max(header, (started, id)) AS header
            FROM counted_runs WHERE attempts > 0 AND started <= $as_of
            GROUP BY target, workload, vantage, method, origin ORDER BY max(started), id""",
            as_of=self._as_of,
        )
        return [
            Series(
                r["first"], r["runs"], r["fewest"], r["most"], Run.model_validate_json(r["header"])
            )
            for r in found
        ]

    @cached_property
    def excluded(self) -> list[ExcludedRun]:
        """Each run that an exclusion covers or once covered, oldest first."""
        found = rows(
            self._database,
            """SELECT exclusion, id, started, undone, header, target, workload, vantage, origin
            FROM exclusions JOIN runs ON id = run_id
            WHERE attempts > 0 AND started <= $as_of ORDER BY started, id, exclusion""",
            as_of=self._as_of,
        )
        return [
            ExcludedRun(
                *(row["exclusion"], row["id"], row["started"]),
                Line(row["target"], row["workload"], row["vantage"], row["origin"]),
                Run.model_validate_json(row["header"]).private,
                row["undone"],
            )
            for row in found
        ]

    def excluded_from(self, line: Line) -> list[ExcludedRun]:
        return list({r.id: r for r in self.excluded if r.line == line and not r.undone}.values())

    def run_totals(self) -> dict[str, tuple[int, str]]:
        """Each target's number of runs, excluded ones too, and the id of its latest."""
        query = """SELECT target, count(*) AS n, arg_max(id, (started, id)) AS id FROM runs
            WHERE attempts > 0 AND started <= $as_of GROUP BY target"""
        found = rows(self._database, query, as_of=self._as_of)
        return {row["target"]: (row["n"], row["id"]) for row in found}

    def holds(self, run_ids: list[str]) -> set[str]:
        query = "SELECT id FROM runs WHERE list_contains($ids::TEXT[], id) AND started <= $to"
        return {row["id"] for row in rows(self._database, query, ids=run_ids, to=self._as_of)}

    def window(self, series: Series, start: datetime) -> list[Row]:
        return self._samples(
            series.line,
            f"""SELECT target, vantage, workload, run_id, run_started, ok, error, fault,
                http_status, flags, input_tokens, output_tokens, chars_per_s, server_source,
                server_queue, model, {", ".join(FIGURE_COLUMNS)}
            FROM {_MEASURED} AND {_SERIES} AND run_started > $start
            ORDER BY run_started, run_id, seq""",
            method=series.method.hash,
            start=start,
        )

    def bins(self, line: Line, start: datetime, size: timedelta) -> list[Row]:
        """Quartiles over time. A bin that holds two methods comes as two rows."""
        return self._samples(
            line,
            f"""SELECT method, origin, epoch(time_bucket($size, run_started::TIMESTAMP)) AS bin,
                epoch(min(run_started)) AS first, epoch(max(run_started)) AS last,
                {_ATTEMPTS}, {_SPREADS}
            FROM {_MEASURED} AND {_LINE} AND run_started >= $start
            GROUP BY ALL ORDER BY first, method, origin""",
            start=start,
            size=size,
        )

    def hours(self, series: Series, start: datetime) -> list[Row]:
        return self._samples(
            series.line,
            f"""SELECT hour(run_started::TIMESTAMP) AS hour, {_ATTEMPTS}, {_SPREADS}
            FROM {_MEASURED} AND {_SERIES} AND run_started >= $start GROUP BY ALL ORDER BY hour""",
            method=series.method.hash,
            start=start,
        )

    def days(self, line: Line, start: datetime) -> list[Row]:
        return self._samples(
            line,
            f"""SELECT run_started::TIMESTAMP::DATE AS day, {_ATTEMPTS}
            FROM {_MEASURED} AND {_LINE} AND run_started >= $start GROUP BY ALL ORDER BY day""",
            start=start,
        )

    def failures(self, line: Line, start: datetime) -> list[Row]:
        """Each kind of failure with its count and its latest case, the most recent first."""
        return self._samples(
            line,
            f"""SELECT error, fault, count(*) AS count, max(time) AS time,
                arg_max(error_message, (time, run_id, seq)) AS message
            FROM {_MEASURED} AND {_LINE} AND NOT ok AND run_started >= $start
            GROUP BY ALL ORDER BY time DESC, error""",
            start=start,
        )

    def method_changes(self, line: Line) -> list[tuple[Run, Run]]:
        """The runs on either side of each change."""
        found = rows(
            self._database,
            f"""WITH changes AS (
                SELECT id, lag(id) OVER earlier AS before FROM counted_runs
                WHERE {_LINE} AND attempts > 0 AND started <= $as_of
                WINDOW earlier AS (ORDER BY started, id)
                QUALIFY method != lag(method) OVER earlier)
            SELECT old.header AS old, new.header AS new FROM changes
            JOIN runs old ON old.id = before JOIN runs new ON new.id = changes.id
            ORDER BY new.started, new.id""",
            as_of=self._as_of,
            **asdict(line),
        )
        read = Run.model_validate_json
        return [(read(row["old"]), read(row["new"])) for row in found]

    def _samples(self, line: Line, query: str, **parameters: object) -> list[Row]:
        return rows(self._database, query, as_of=self._as_of, **asdict(line), **parameters)
