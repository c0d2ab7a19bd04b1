"""Queries over one series in one period of time, for drift and comparisons."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import orjson

from tokenpace.analysis.headline import caveats_of
from tokenpace.analysis.rows import Row
from tokenpace.analysis.run_medians import Floats, RunMedians
from tokenpace.history.queries import ATTEMPTS, END_OF_TIME, MEASURED, SERIES, Queries, Series
from tokenpace.history.sql import rows
from tokenpace.metrics import MetricName, Side, column

_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class SeriesPeriod:
    """The runs of a series that began from `start` up to `end`, or only the run `run_id`."""

    queries: Queries
    series: Series
    start: datetime = _EPOCH
    end: datetime = END_OF_TIME
    run_id: str | None = None

    def totals(self, columns: Sequence[str], *, by_quarter: bool = False) -> list[Row]:
        """Counts, and each column's p50 and number of values. Oldest first."""
        figures = "".join(f", median({c}) AS {c}, count({c}) AS {c}_n" for c in columns)
        group = "date_trunc('quarter', run_started::TIMESTAMP)" if by_quarter else "method"
        return self._rows(
            f"""SELECT min(run_started) AS first, max(run_started) AS last, {ATTEMPTS},
                count(*) - count(*) FILTER (ok) AS failures,
                string_agg(DISTINCT flags, ' ') AS flags, max(server_queue) AS queue,
                count(DISTINCT run_id) AS runs {figures}
            FROM {self._samples} GROUP BY {group} ORDER BY first"""
        )

    def run_medians(self, columns: Sequence[str]) -> dict[str, RunMedians]:
        figures = "".join(
            f", coalesce(median({c}), 0) AS {c}, count({c}) AS {c}_n" for c in columns
        )
        query = f"""SELECT floor(epoch(run_started))::BIGINT AS time {figures}
            FROM {self._samples} GROUP BY run_started, run_id ORDER BY run_started, run_id"""
        found = self.queries.database.execute(query, self._parameters).fetchnumpy()
        table = {name: np.asarray(values) for name, values in found.items()}
        valid = {c: table[c] > 0 for c in columns}
        return {
            c: RunMedians(table["time"][keep], table[c][keep], table[f"{c}_n"][keep])
            for c, keep in valid.items()
        }

    def values(self, name: str) -> Floats:
        query = f"SELECT {name} FROM {self._samples} AND {name} > 0 ORDER BY run_id, seq"
        return np.array([row[name] for row in self._rows(query)], np.float64)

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


def caveats_in(totals: Row, side: Side, metric: MetricName) -> tuple[str, ...]:
    n = totals[f"{column(side, metric)}_n"]
    return caveats_of(side, metric, set(totals["flags"].split()), totals["queue"], n)
