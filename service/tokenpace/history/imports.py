"""Imported rows. One import is one Parquet file, since a run file each would be far too many.

Its rows are figures as another tool stated them, so no formula is applied to them again.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import orjson
import structlog

from tokenpace.analysis.rows import Row, series_of
from tokenpace.errors import NewerFormatError
from tokenpace.files import replacing
from tokenpace.history.sql import Database, rows, sql_text
from tokenpace.records import Failure, ImportedFigures, Run, Sample, Usage

IMPORT_FORMAT = 1

Batch = dict[str, Sequence[Any]]  # columns of equal length, of those in _STAGED

_FIGURES = (
    *("ttft_ms", "first_answer_ms", "output_tps", "e2e_ms", "chars_per_s"),
    *("server_ttft_ms", "server_output_tps", "server_e2e_ms"),
)
_COUNTS = ("input_tokens", "output_tokens", "reasoning_tokens", "cached_tokens", "http_status")
_TEXTS = ("error", "fault", "flags", "model", "fingerprint", "server_source", "server_queue")
_STAGED = {
    "time": "DOUBLE",  # seconds since 1970
    "series": "INTEGER",  # the place of its header
    "run_id": "VARCHAR",  # the file's own, if it has one
    "ok": "BOOLEAN",
    **dict.fromkeys((*_FIGURES, *_COUNTS), "DOUBLE"),
    **dict.fromkeys(_TEXTS, "VARCHAR"),
}
_ROOM = "SET memory_limit = '2GB'"  # one import is one transaction
_SERIES = "target, workload, vantage, method, origin"
# A row is the same row however its file was saved.
_IDENTITY = f"hash({_SERIES}, epoch_ms(time), ok, {', '.join(f'round({n}, 3)' for n in _FIGURES)})"

log = structlog.get_logger()


class Staging:
    """Checked rows that wait in a scratch folder, a file of columns for each batch."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.rows, self.columns = folder, 0, set[str]()

    def add(self, file: int, batch: Batch) -> None:
        filled = {
            name: values for name, values in batch.items() if values.count(None) < len(values)
        }
        (self.folder / f"rows-{self.rows:012}.json").write_bytes(
            orjson.dumps({"file": file, **filled})
        )
        self.rows += len(batch["time"])
        self.columns |= filled.keys()


def store_rows(
    database: Database, data_dir: Path, staging: Staging, headers: list[Run]
) -> list[Row]:
    """Stores the staged rows that the history lacks, and gives their number for each series."""
    database.execute(_ROOM)
    _stage(database, staging, headers)
    _drop_known(database)
    added = rows(
        database,
        f"""SELECT target, workload, vantage, origin, count(*) AS rows, min(time) AS first,
            max(time) AS last, count(stored) AS at_stored_times
        FROM staged LEFT JOIN (
            SELECT DISTINCT {_SERIES}, time, true AS stored FROM samples
            WHERE method IN (SELECT method FROM headers)) USING ({_SERIES}, time)
        GROUP BY ALL ORDER BY ALL""",
    )
    if added:
        digest = "SELECT left(md5(concat(sum(identity), ' ', (SELECT count(*) FROM runs))), 16)"
        name = database.execute(f"{digest} FROM staged").fetchall()[0][0]
        with replacing(data_dir / "imports" / f"{name}.parquet", durable=True) as scratch:
            _write(database, name, scratch)
        take_in_imports(database, data_dir)
    database.execute("DROP TABLE staged; DROP TABLE headers")
    return added


def _stage(database: Database, staging: Staging, headers: list[Run]) -> None:
    described = staging.folder / "headers.jsonl"
    with described.open("wb") as file:
        for number, run in enumerate(headers):
            header = run.model_dump_json(exclude={"samples"})
            file.write(orjson.dumps({"series": number, "header": header, **series_of(run)}) + b"\n")
    texts = ", ".join(f"{name}: 'VARCHAR'" for name in f"{_SERIES}, header".split(", "))
    lists = ", ".join(
        f"{name}: '{kind}[]'" for name, kind in _STAGED.items() if name in staging.columns
    )
    columns = [
        f"unnest({name}) AS {name}" if name in staging.columns else f"NULL::{kind} AS {name}"
        for name, kind in _STAGED.items()
    ]
    database.execute(
        f"""CREATE TEMP TABLE headers AS FROM read_json({sql_text(str(described))},
            format = 'newline_delimited', columns = {{series: 'INTEGER', {texts}}});
        CREATE TEMP TABLE staged AS SELECT *, {_IDENTITY} AS identity FROM (
            SELECT * EXCLUDE (header) REPLACE (make_timestamptz((time * 1e6)::BIGINT) AS time)
            FROM (
                SELECT file, {", ".join(columns)}
                FROM read_json({sql_text(str(staging.folder / "rows-*"))},
                    format = 'newline_delimited',
                    columns = {{file: 'INTEGER', {lists}}}, maximum_object_size = 33554432)
            ) JOIN headers USING (series))"""
    )


def _drop_known(database: Database) -> None:
    """Equal rows within one file are separate requests. Across files and imports they are not."""
    database.execute(
        f"""DELETE FROM staged WHERE (run_id, target) IN (SELECT (id, target) FROM runs
            WHERE id IN (SELECT run_id FROM staged));
        CREATE TEMP TABLE copies AS
            SELECT {_IDENTITY} AS identity, -1 AS file, count(*) AS n FROM samples
            WHERE method IN (SELECT method FROM headers) GROUP BY ALL;
        INSERT INTO copies SELECT identity, file, count(*) FROM staged
            WHERE file < (SELECT max(file) FROM staged) GROUP BY ALL;
        DELETE FROM staged WHERE rowid IN (
            SELECT place FROM (
                SELECT rowid AS place, identity, file,
                    row_number() OVER (PARTITION BY identity, file ORDER BY rowid) AS copy
                FROM staged WHERE identity IN (SELECT identity FROM copies)
            ) AS new JOIN copies USING (identity) WHERE copies.file < new.file AND n >= copy);
        DROP TABLE copies"""
    )


def _write(database: Database, name: str, path: Path) -> None:
    """Without a run of their own, the rows of one series and hour count as a run."""
    database.execute(
        """UPDATE staged SET run_id = NULL WHERE (series, run_id) IN (
            SELECT (series, run_id) FROM staged WHERE run_id IS NOT NULL GROUP BY series, run_id
            HAVING max(time) - min(time) > INTERVAL 12 HOURS)"""  # a number that is used again
    )
    # One of our own ids is kept where it is free, so that its run file is known when it comes.
    kept = """SELECT run_id FROM staged
        WHERE regexp_full_match(run_id, '\\d{8}T\\d{12}Z-[0-9a-f-]+')
        AND len(run_id) <= 64 AND run_id NOT IN (SELECT id FROM runs)
        GROUP BY run_id HAVING count(DISTINCT series) = 1"""
    which = "hash(series, coalesce(run_id, (epoch(time) // 3600)::BIGINT::VARCHAR))"
    database.execute(
        f"""COPY (
            WITH numbered AS (
                SELECT rowid AS place, {which} AS run, min(time) OVER own AS run_started,
                    row_number() OVER (own ORDER BY time, rowid) - 1 AS seq
                FROM staged WINDOW own AS (PARTITION BY {which}))
            SELECT {IMPORT_FORMAT} AS format, time, {_SERIES}, header, ok, run_started, seq,
                CASE WHEN staged.run_id IN ({kept}) THEN staged.run_id
                ELSE strftime(run_started, '%Y%m%dT%H%M%S%fZ-') || left(md5('{name}' || run), 10)
                END AS run_id,
                {", ".join((*_FIGURES, *_TEXTS))},
                {", ".join(f"{n}::BIGINT AS {n}" for n in _COUNTS)}
            FROM staged JOIN numbered ON place = staged.rowid
            JOIN (SELECT series, header FROM headers) USING (series)
        ) TO {sql_text(str(path))} (FORMAT parquet)"""
    )


def take_in_imports(database: Database, data_dir: Path) -> None:
    files = {path.stem: path for path in (data_dir / "imports").glob("*.parquet")}
    known = database.execute("SELECT DISTINCT source FROM runs").fetchall() if files else []
    for name in sorted(files.keys() - {row[0] for row in known}):
        database.execute(f"{_ROOM}; BEGIN")
        try:
            _take_in(database, name, files[name])
            database.execute("COMMIT")
        except (duckdb.InvalidInputException, duckdb.BinderException) as error:
            database.execute("ROLLBACK")
            log.warning("import file left out", file=str(files[name]), reason=str(error))


def _take_in(database: Database, name: str, path: Path) -> None:
    pattern = "".join(f"[{char}]" if char in "[*?" else char for char in str(path))
    source = f"read_parquet({sql_text(pattern)}, hive_partitioning = false)"
    if database.execute(f"SELECT max(format) FROM {source}").fetchall()[0][0] > IMPORT_FORMAT:
        raise NewerFormatError(f"{path} is from a newer tokenpace. Upgrade tokenpace.")
    database.execute(
        f"""INSERT INTO samples BY NAME
            SELECT * EXCLUDE (format, header) REPLACE (coalesce(flags, '') AS flags),
                1000 / output_tps AS tpot_ms, 1000 / server_output_tps AS server_tpot_ms,
                false AS warmup
            FROM {source};
        INSERT INTO runs BY NAME
            SELECT * FROM (
                SELECT run_id AS id, {_SERIES}, min(time) AS started, max(time) AS ended,
                    count(*) AS attempts, 'complete' AS status, 0 AS formula,
                    {sql_text(name)} AS source
                FROM {source} GROUP BY ALL
            ) JOIN (SELECT DISTINCT {_SERIES}, header FROM {source}) USING ({_SERIES})"""
    )


def imported_runs(database: Database, run_ids: list[str]) -> dict[str, Run]:
    """Those of the runs that came from an import's rows, made whole for a snapshot."""
    wanted = "IN (SELECT unnest($ids::TEXT[]))"
    found = rows(database, f"FROM runs WHERE source IS NOT NULL AND id {wanted}", ids=run_ids)
    samples: dict[str, list[Sample]] = {row["id"]: [] for row in found}
    if found:
        query = f"FROM samples WHERE run_id {wanted} ORDER BY run_id, seq"
        for row in rows(database, query, ids=list(samples)):
            samples[row["run_id"]].append(_sample(row))
    return {
        row["id"]: Run.model_validate_json(row["header"]).model_copy(
            update={key: row[key] for key in ("id", "started", "ended")}
            | {"samples": samples[row["id"]]}
        )
        for row in found
    }


def _sample(row: Row) -> Sample:
    return Sample(
        time=row["time"],
        http_status=row["http_status"],
        usage=Usage(**{kind: row[f"{kind}_tokens"] for kind in Usage.model_fields}),
        model=row["model"],
        fingerprint=row["fingerprint"],
        error=None if row["ok"] else Failure(kind=row["error"], fault=row["fault"], message=""),
        stated=ImportedFigures(**{name: row[name] for name in ImportedFigures.model_fields}),
    )
