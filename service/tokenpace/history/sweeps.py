"""Reads the latest sweeps from the history."""

from dataclasses import dataclass
from itertools import groupby

from tokenpace.analysis.load import Level
from tokenpace.analysis.rows import Row
from tokenpace.analysis.sweeps import MeasuredSweep
from tokenpace.history.exclusions import EXCLUDED_RUN_IDS
from tokenpace.history.queries import Queries, header_of
from tokenpace.history.sql import rows
from tokenpace.records import Run

_KEPT = 9  # sweeps for each target, workload and vantage point
_PLACE = ("target", "workload", "vantage")


@dataclass(frozen=True)
class StoredSweep:
    first: Run  # both may be excluded, and neither has its samples
    latest: Run
    counted: MeasuredSweep  # it has no runs if all were excluded


def recent_sweeps(queries: Queries) -> list[StoredSweep]:
    """Oldest first. A sweep imported from an export is left out: its rows give no levels."""
    place = ", ".join(_PLACE)
    found = rows(
        queries.database,
        f"""FROM (
            SELECT *, min(started) OVER (PARTITION BY {place}, sweep) AS begun,
                id IN {EXCLUDED_RUN_IDS} AS excluded
            FROM runs
            WHERE sweep IS NOT NULL AND level IS NOT NULL AND attempts > 0 AND started <= $as_of)
        QUALIFY dense_rank() OVER (PARTITION BY {place} ORDER BY begun DESC, sweep) <= {_KEPT}
        ORDER BY begun, sweep, {place}, started, id""",
        as_of=queries.as_of,
    )
    groups = groupby(found, key=lambda row: [row[name] for name in ("sweep", *_PLACE)])
    return [_sweep_of(list(group)) for _, group in groups]


def _sweep_of(run_rows: list[Row]) -> StoredSweep:
    counted = [row for row in run_rows if not row["excluded"]]
    excluded = [header_of(row) for row in run_rows if row["excluded"]]
    measured = MeasuredSweep(
        runs=list(map(header_of, counted)),
        levels=[Level.model_validate_json(row["level"]) for row in counted],
        excluded_levels=[run.method.level for run in excluded],
        final_run_excluded=any(run.sweep and run.sweep.final for run in excluded),
    )
    return StoredSweep(header_of(run_rows[0]), header_of(run_rows[-1]), measured)
