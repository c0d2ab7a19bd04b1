"""Tells what kind each file is, and stores all of them or none."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenpace.analysis.rows import Row
from tokenpace.errors import TokenpaceError, UsageError
from tokenpace.files import encoding_of, read_bounded, sha256
from tokenpace.garbage_collection import gc_paused
from tokenpace.history.database import open_history
from tokenpace.history.importers import tables, tool_results
from tokenpace.history.importers.options import ImportContext
from tokenpace.history.importers.plain import batches_of
from tokenpace.history.imports import Batch, Staging, store_rows
from tokenpace.history.ingest import take_in
from tokenpace.history.run_files import MAX_RUN_BYTES, RunFiles, decode_run, run_from
from tokenpace.history.sql import Database, rows
from tokenpace.protocols.values import parse
from tokenpace.records import Run

MAX_TABLE_BYTES = 2 * 2**30
MAX_JSON_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Imported:
    series: list[Row]  # target, workload, vantage, origin, rows, first, last
    known: int  # rows that the history held already


def import_files(paths: list[Path], intake: ImportContext) -> Imported:
    """Reads every file before it opens the history."""
    with tempfile.TemporaryDirectory() as folder:
        staging = Staging(Path(folder))
        try:
            with gc_paused():
                for number, path in enumerate(paths):
                    if path.resolve() not in intake.read:
                        _stage_file(number, path, intake, staging)
        except UsageError as error:
            raise UsageError(f"{error} Nothing was imported.") from None
        data_dir = intake.config.data_dir
        with open_history(data_dir) as database:
            series = store_rows(database, data_dir, staging, intake.headers) if staging.rows else []
            series += _store_runs(database, RunFiles(data_dir), intake.runs)
    total = staging.rows + sum(len(run.measured) for run in intake.runs)
    return Imported(series, total - sum(one["rows"] for one in series))


def _stage_file(number: int, path: Path, intake: ImportContext, staging: Staging) -> None:
    intake.read.add(path.resolve())
    before = staging.rows, len(intake.runs), intake.skipped.total()
    for batch in filter(None, _read(path, intake, staging.folder)):
        staging.add(number, batch)
    if before == (staging.rows, len(intake.runs), intake.skipped.total()):
        raise UsageError(f"{path} has no rows.")


def _read(path: Path, intake: ImportContext, scratch: Path) -> Iterable[Batch]:
    if not path.is_file():
        raise UsageError(f"{path} is no file. Name each file, as in results/*.json.")
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise UsageError(f"{path} is over the limit of {MAX_TABLE_BYTES:,} bytes. Split it.")
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        return batches_of(tables.parquet_table(path, scratch), intake)
    if magic in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
        raise UsageError(f"{path} is a workbook or an archive. Save its table as CSV.")
    if magic.startswith(b"\x1f\x8b"):
        return _take_run(lambda: decode_run(read_bounded(path, MAX_RUN_BYTES), str(path)), intake)
    encoding = encoding_of(path)
    with tables.open_text(path, encoding) as text:
        opening = text.read(10_000).lstrip()
    if not opening:
        raise UsageError(f"{path} is empty.")
    if not opening.startswith(("{", "[")):
        return batches_of(tables.csv_table(path, encoding, str(path)), intake)
    if _is_json_lines(opening):
        return batches_of(tables.json_lines_table(path, encoding), intake)
    return _read_json(path, intake)


def _is_json_lines(opening: str) -> bool:
    try:
        first = parse(opening.splitlines()[0].encode())
    except ValueError:
        return False
    return isinstance(first, dict) and bool(
        {*map(tables.column_name, first)} & {"time", *tables.FIGURES}
    )


def _load_json(path: Path) -> Any:
    try:
        text = read_bounded(path, MAX_JSON_BYTES).decode(encoding_of(path))
        return json.loads(text)  # not orjson: these files hold NaN
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}, line {error.lineno}: it is not JSON ({error.msg}).") from None
    except (ValueError, RecursionError):
        raise UsageError(f"{path} cannot be read as JSON.") from None


def _read_json(path: Path, intake: ImportContext) -> Iterable[Batch]:
    document = _load_json(path)
    if isinstance(document, dict) and {"format", "samples"} <= document.keys():
        return _take_run(lambda: run_from(document, str(path)), intake)
    is_summary = tool_results.is_summary(document)
    if is_summary or tool_results.is_rows(document):
        partner = tool_results.partner_of(path, summary=is_summary)
        other = _load_json(partner) if partner else None
        intake.read.add((partner or path).resolve())
        if partner and not (tool_results.is_rows if is_summary else tool_results.is_summary)(other):
            raise UsageError(f"{partner} is named as the partner of {path}, and is none.")
        if is_summary:
            return [tool_results.convert(partner or path, other, document, intake)]
        return [tool_results.convert(path, document, other or {}, intake)]
    if not isinstance(document, list):
        raise UsageError(f"{path} is JSON of no kind that can be imported.")

    def records() -> Iterator[tuple[int, Any]]:
        return enumerate(document, 1)

    return batches_of(tables.records_table(str(path), records, "entry"), intake) if document else []


def _take_run(load: Callable[[], Run], intake: ImportContext) -> list[Batch]:
    try:
        run = load()
    except TokenpaceError as error:
        raise UsageError(f"{str(error).rstrip('.')}.") from None
    names = {key: getattr(intake.options, key) for key in ("target", "workload", "vantage")}
    if moved := {key: name for key, name in names.items() if name not in (None, getattr(run, key))}:
        # Under another name it is another run, and the same one each time.
        moved["id"] = f"{run.id[:50]}-{sha256(repr(moved).encode())[:6]}"
    origin = "simulated" if run.origin == "simulated" else "imported"
    private = run.private or intake.is_private(moved.get("target", run.target))
    intake.runs.append(run.model_copy(update=moved | {"origin": origin, "private": private}))
    return []


def _store_runs(database: Database, files: RunFiles, runs: list[Run]) -> list[Row]:
    query = "SELECT id FROM runs WHERE id IN (SELECT unnest($ids::TEXT[]))"
    known = {row["id"] for row in rows(database, query, ids=[run.id for run in runs])}
    new = {run.id: run for run in runs if run.id not in known}
    for run in new.values():
        files.save(run)
    take_in(database, files)
    return rows(
        database,
        """SELECT target, workload, vantage, origin, sum(attempts) AS rows, min(started) AS first,
            max(started) AS last
        FROM runs WHERE id IN (SELECT unnest($ids::TEXT[])) GROUP BY ALL ORDER BY ALL""",
        ids=list(new),
    )
