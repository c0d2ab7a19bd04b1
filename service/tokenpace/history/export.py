"""Writes the history out, a row a sample."""

from pathlib import Path
from typing import Literal

from tokenpace.history.sql import Database, rows, sql_text
from tokenpace.text import FORMULA_START

Format = Literal["csv", "jsonl", "parquet"]

_OPTIONS = {"csv": "FORMAT csv, HEADER", "jsonl": "FORMAT json", "parquet": "FORMAT parquet"}


def export(
    database: Database,
    path: Path,
    form: Format,
    targets: list[str],
    public: dict[str, bool],
    *,
    warmups: bool,
) -> int:
    """Gives the number of rows. `public` has the configured targets; for others, runs decide."""
    columns = ", ".join(
        _column(row["column_name"], row["column_type"], form)
        for row in rows(database, "DESCRIBE samples")
    )
    chosen = f"target IN ({', '.join(map(sql_text, targets))})" if targets else "true"
    declared = "".join(f"WHEN {sql_text(name)} THEN {not shown} " for name, shown in public.items())
    by_run = """run_id IN (SELECT id FROM runs WHERE contains(header, '"private":true'))"""
    private = f"CASE target {declared} ELSE {by_run} END" if declared else by_run
    query = f"""
        SELECT {columns},
            run_id IN (SELECT run_id FROM counted.exclusions WHERE NOT undone) AS excluded,
            {private} AS private
        FROM samples WHERE {chosen} AND ({warmups} OR NOT warmup)
        ORDER BY samples.time, run_id, seq
    """
    copy = f"COPY ({query}) TO {sql_text(str(path))} ({_OPTIONS[form]})"
    return int(database.execute(copy).fetchall()[0][0])


def _column(name: str, kind: str, form: Format) -> str:
    if kind.startswith("TIMESTAMP") and form != "parquet":
        return f"strftime({name}, '%Y-%m-%dT%H:%M:%S.%fZ') AS {name}"
    if kind == "VARCHAR" and form == "csv":
        guarded = f"regexp_replace({name}, {sql_text(FORMULA_START)}, '''\\0')"
        return f"nullif({guarded}, '') AS {name}"
    return name
