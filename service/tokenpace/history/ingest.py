"""Takes run files into the database by id, so that taking one twice changes nothing."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import orjson
import structlog

from tokenpace.analysis.figures import FORMULA_VERSION, METRICS, figures_of
from tokenpace.analysis.server_timings import acceptance
from tokenpace.history.run_files import SUFFIX, DamagedRunError, RunFiles
from tokenpace.history.sql import Database, Row, sql_text
from tokenpace.records import Run, Sample

_SAMPLES_A_BATCH = 20_000

log = structlog.get_logger()


def take_in(database: Database, files: RunFiles) -> None:
    """Adds new runs, and recomputes those whose figures came from another formula."""
    query = "SELECT id FROM runs WHERE formula = ?"
    known = {row[0] for row in database.execute(query, [FORMULA_VERSION]).fetchall()}
    new = [Path(folder, name + SUFFIX) for name, folder in files.listing() if name not in known]
    batch: list[Run] = []
    size = 0
    for run in _readable(files, sorted(new)):
        if run.id not in known:  # a renamed copy is still the same run
            known.add(run.id)
            batch.append(run)
            size += len(run.samples) + 1
        if size >= _SAMPLES_A_BATCH:
            _store(database, batch)
            batch, size = [], 0
    if batch:
        _store(database, batch)


def _readable(files: RunFiles, paths: list[Path]) -> Iterator[Run]:
    for path in paths:
        try:
            yield files.load(path)
        except (DamagedRunError, OSError) as error:
            log.warning("run file left out", reason=str(error))


def _store(database: Database, runs: list[Run]) -> None:
    database.execute("BEGIN")
    ids = [run.id for run in runs]
    database.execute("DELETE FROM samples WHERE run_id IN (SELECT unnest(?))", [ids])
    database.execute("DELETE FROM runs WHERE id IN (SELECT unnest(?))", [ids])
    _copy(database, "runs", map(_run_row, runs))
    _copy(database, "samples", (row for run in runs for row in _sample_rows(run)))
    database.execute("COMMIT")


def _copy(database: Database, table: str, table_rows: Iterable[Row]) -> None:
    # A file is the fastest way in: a statement a row is about a hundred times slower.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.jsonl")
        with path.open("wb") as file:
            file.writelines(orjson.dumps(row) + b"\n" for row in table_rows)
        if path.stat().st_size:
            database.execute(f"COPY {table} FROM {sql_text(str(path))} (FORMAT json)")


def _series(run: Run) -> Row:
    return {
        "target": run.target,
        "workload": run.workload,
        "vantage": run.vantage,
        "method": run.method.hash,
        "origin": run.origin,
    }


def _run_row(run: Run) -> Row:
    return _series(run) | {
        "id": run.id,
        "status": run.status,
        "started": run.started,
        "ended": run.ended,
        "attempts": len(run.measured),
        "formula": FORMULA_VERSION,
        "header": run.model_dump_json(exclude={"samples"}),
    }


def _sample_rows(run: Run) -> Iterator[Row]:
    shared = _series(run) | {"run_id": run.id, "run_started": run.started}
    for seq, sample in enumerate(run.samples):
        yield shared | {"seq": seq} | _facts(sample) | _derived(sample, run)


def _facts(sample: Sample) -> Row:
    error = sample.error
    return {
        "time": sample.time,
        "warmup": sample.warmup,
        "ok": error is None,
        "error": error and error.kind,
        "fault": error and error.fault,
        "error_message": error and error.message,
        "http_status": sample.http_status,
        "finish_reason": sample.finish_reason,
        "model": sample.model,
        "fingerprint": sample.fingerprint,
        "upstream": sample.upstream,
        "input_tokens": sample.usage.input,
        "reasoning_tokens": sample.usage.reasoning,
        "cached_tokens": sample.usage.cached,
        "dns_ms": sample.connection.dns_ms,
        "tcp_ms": sample.connection.tcp_ms,
        "tls_ms": sample.connection.tls_ms,
    }


def _derived(sample: Sample, run: Run) -> Row:
    figures = figures_of(sample, run.method)
    share, per_step = acceptance(sample.reported)
    return {
        **{metric: figures.value("client", metric) for metric in METRICS},
        **{f"server_{m}": figures.value("server", m) for m in METRICS if m != "first_answer_ms"},
        "chars_per_s": figures.chars_per_s,
        "output_tokens": figures.tokens.output_tokens if figures.tokens else sample.usage.output,
        "flags": " ".join(figures.flags),
        "server_source": figures.timing and figures.timing.source,
        "server_queue": figures.timing and figures.timing.queue,
        "acceptance_rate": share,
        "accepted_tokens_per_step": per_step,
    }
