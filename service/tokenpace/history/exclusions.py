"""Exclusions take runs out of the figures. The runs themselves stay in the history."""

from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from tokenpace.history.small_files import SmallFile
from tokenpace.history.sql import Database, rows
from tokenpace.records import Id, Moment

_COVERED = """FROM runs
    WHERE (list_contains($runs::VARCHAR[], id)
        OR started BETWEEN $start::TIMESTAMPTZ AND $end::TIMESTAMPTZ)
    AND (len($targets::VARCHAR[]) = 0 OR list_contains($targets::VARCHAR[], target))"""


class Exclusion(SmallFile):
    """Covers the named runs, or those that began in a period, even if they arrive later."""

    folder = "exclusions"

    time: Moment  # when it was made
    reason: str
    runs: list[str] = Field([])
    start: Moment | None = None
    end: Moment | None = None
    targets: list[Id] = Field([])  # none means all
    undoes: str | None = None  # then it covers nothing itself


class Correction(NamedTuple):
    exclusion: Exclusion
    undoing: Exclusion | None


def load_exclusions(data_dir: Path) -> list[Correction]:
    records = Exclusion.load_all(data_dir)
    undoings = {record.undoes: record for record in records}
    return [Correction(record, undoings.get(record.id)) for record in records if not record.undoes]


def covered_runs(database: Database, exclusion: Exclusion) -> list[str]:
    query = f"SELECT id {_COVERED} AND attempts > 0 ORDER BY started"
    return [row["id"] for row in rows(database, query, **_scope(exclusion))]


def apply_exclusions(database: Database, corrections: list[Correction]) -> None:
    """Makes the views in `counted`, which every figure comes from.

    A sweep's levels are no series, so they are in `sweeps` and not in `runs` and `samples`.
    """
    # In memory, so that the files are the only record and an undoing needs no bookkeeping.
    database.execute(
        """ATTACH ':memory:' AS counted;
        CREATE TABLE counted.exclusions (exclusion TEXT, run_id TEXT, undone BOOLEAN)"""
    )
    for exclusion, undoing in corrections:
        database.execute(
            f"INSERT INTO counted.exclusions SELECT $id, id, $undone {_COVERED}",
            {"id": exclusion.id, "undone": undoing is not None, **_scope(exclusion)},
        )
    for view, table, column, chosen in (
        ("runs", "runs", "id", "sweep IS NULL"),
        ("samples", "samples", "run_id", "sweep IS NULL"),
        ("sweeps", "runs", "id", "sweep IS NOT NULL"),
    ):
        kept = f"{column} NOT IN (SELECT run_id FROM counted.exclusions WHERE NOT undone)"
        only = f"{chosen} AND {kept}" if corrections else chosen
        database.execute(f"CREATE VIEW counted.{view} AS FROM history.{table} WHERE {only}")


def _scope(exclusion: Exclusion) -> dict[str, object]:
    return exclusion.model_dump(include={"runs", "start", "end", "targets"})
