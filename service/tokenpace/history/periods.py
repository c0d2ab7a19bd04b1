"""Queries over one series in one period of time, for drift and comparisons."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

import numpy as np
import orjson

from tokenpace.analysis.attempts import ERROR_RATE, Attempts, NoFigure, renumbered
from tokenpace.analysis.headline import caveats_of
from tokenpace.analysis.models import REQUESTED_MODEL_SQL
from tokenpace.analysis.rows import Row
from tokenpace.history.queries import ATTEMPTS, END_OF_TIME, MEASURED, SERIES, Queries, Series
from tokenpace.history.sql import rows, with_failures_sql
from tokenpace.metrics import COLUMNS, Side

_EPOCH = datetime.fromtimestamp(0, UTC)
_QUARTER = "date_trunc('quarter', {}::TIMESTAMP)"


@dataclass(frozen=True)
class PeriodFigure:
    """A p50 or the error rate in one period, or the reason why there is none."""

    value: float | None
    withheld: NoFigure | None
    n: int  # the valid samples
    p50_of_successes: float | None
    caveats: tuple[str, ...]

    @classmethod
    def of(cls, attempts: Attempts, side: Side, totals: Row) -> Self:
        metric, n, withheld = attempts.metric, attempts.valid, attempts.why_no_figure()
        if metric == ERROR_RATE:
            caveats: tuple[str, ...] = ()
        else:
            caveats = caveats_of(side, metric, set(totals["flags"].split()), totals["queue"], n)
        value = None if withheld else attempts.figure()
        return cls(value, withheld, n, attempts.p50_of_successes(), caveats)

    @property
    def shown_caveats(self) -> tuple[str, ...]:
        return () if self.withheld else self.caveats


@dataclass(frozen=True)
class SeriesPeriod:
    """The runs of a series that began from `start` up to `end`, or only the run `run_id`."""

    queries: Queries
    series: Series
    start: datetime = _EPOCH
    end: datetime = END_OF_TIME
    run_id: str | None = None

    def totals(self, *, by_quarter: bool = False) -> list[Row]:
        """The counts and flags of its requests. Oldest first."""
        group = _QUARTER.format("run_started") if by_quarter else "method"
        return self._rows(
            f"""SELECT min(run_started) AS first, max(run_started) AS last, {ATTEMPTS},
                count(*) - count(*) FILTER (ok) AS failures,
                string_agg(DISTINCT flags, ' ') AS flags, max(server_queue) AS queue,
                count(DISTINCT run_id) AS runs
            FROM {self._samples} GROUP BY {group} ORDER BY first"""
        )

    def attempts(self, columns: Iterable[str]) -> dict[str, Attempts]:
        """Those of each column, and of the error rate."""
        metrics = {name: COLUMNS[name][1].name for name in columns}
        # A time of zero has no ratio to another, so it counts as missing.
        figures = "".join(
            f", coalesce(nullif({with_failures_sql(name)}, 0), 'nan') AS {name}" for name in metrics
        )
        query = f"""SELECT floor(epoch(run_started))::BIGINT AS time, hash(run_id) AS run,
                (NOT ok)::DOUBLE AS {ERROR_RATE} {figures}
            FROM {self._samples} AND (ok OR fault = 'provider')
            ORDER BY run_started, run_id, seq"""
        found = self.queries.database.execute(query, self._parameters).fetchnumpy()
        table = {name: np.asarray(values) for name, values in found.items()}
        run = renumbered(table["run"])
        return {
            name: Attempts(metric, table["time"], run, table[name])
            for name, metric in (metrics | {ERROR_RATE: ERROR_RATE}).items()
        }

    def requested_models(self) -> list[tuple[datetime, str]]:
        """Each model that its runs asked for, with its first run in each quarter. Oldest first."""
        query = f"""SELECT min(started) AS first, {REQUESTED_MODEL_SQL} AS model FROM runs
            WHERE {SERIES} AND id IN (SELECT run_id FROM {self._samples}) AND attempts > 0
            GROUP BY model, {_QUARTER.format("started")} ORDER BY first, model"""
        return [(row["first"], row["model"]) for row in self._rows(query) if row["model"]]

    def usual(self, name: str) -> str | None:
        """The value that over half of the successful requests have in this column, if any."""
        query = f"""SELECT {name} AS text FROM {self._samples} AND ok GROUP BY {name}
            QUALIFY 2 * count(*) > sum(count(*)) OVER ()"""
        return next((row["text"] for row in self._rows(query)), None)

    def deployments(self) -> list[dict[str, str]]:
        """Each distinct set of declared deployment facts, ordered by its latest run."""
        query = f"""SELECT header FROM runs
            WHERE id IN (SELECT run_id FROM {self._samples}) AND source IS NULL ORDER BY started"""
        declared = [orjson.loads(row["header"])["deployment"] for row in self._rows(query)]
        return list({str(facts): facts for facts in reversed(declared)}.values())[::-1]

    @property
    def _samples(self) -> str:
        one = "AND run_id = $run" if self.run_id else ""
        return f"{MEASURED} AND {SERIES} AND run_started >= $start AND run_started < $end {one}"

    @property
    def _parameters(self) -> dict[str, object]:
        chosen = {"start": self.start, "end": self.end, "method": self.series.method.hash}
        one = {"run": self.run_id} if self.run_id else {}
        return {"as_of": self.queries.as_of, **vars(self.series.trend), **chosen, **one}

    def _rows(self, query: str) -> list[Row]:
        return rows(self.queries.database, query, **self._parameters)


def reported_columns(*periods: Mapping[str, Attempts]) -> list[str]:
    """The columns that have a value in any of the periods.

    If none has one because requests failed, it gives the client's, so that the failures show.
    """
    names = [name for name in periods[0] if name != ERROR_RATE]
    valid = [name for name in names if any(period[name].valid for period in periods)]
    return valid or [
        name
        for name in names
        if COLUMNS[name][0] == "client" and any(period[name].failed for period in periods)
    ]
