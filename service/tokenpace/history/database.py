"""Opens history.duckdb briefly: DuckDB lets in one writer or many readers, never both."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from filelock import Timeout

from tokenpace.errors import NewerFormatError, TokenpaceError
from tokenpace.files import replacing
from tokenpace.history.exclusions import apply_exclusions, load_exclusions
from tokenpace.history.imports import take_in_imports
from tokenpace.history.ingest import take_in
from tokenpace.history.migrations import MIGRATIONS
from tokenpace.history.run_files import RunFiles
from tokenpace.history.sql import Database, sql_text
from tokenpace.history.state import lock_on

FILE_NAME = "history.duckdb"
LOCK_WAIT_S = 20.0  # for another program, which may never let go
_OWN_WAIT_S = 600.0
_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "memory_limit": "512MB",
}


@contextmanager
def open_history(data_dir: Path) -> Iterator[Database]:
    """The database, migrated, holding every run file and import, and knowing what is excluded."""
    data_dir.mkdir(parents=True, exist_ok=True)
    path = data_dir / FILE_NAME
    try:
        with lock_on(data_dir, "history", _OWN_WAIT_S), _connect(path) as database:
            database.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
            _migrate(database, path)
            take_in(database, RunFiles(data_dir))
            take_in_imports(database, data_dir)
            apply_exclusions(database, load_exclusions(data_dir))
            yield database
    except Timeout:
        raise TokenpaceError(
            f"Another tokenpace has been using {path} for long. Try again."
        ) from None
    except (duckdb.OperationalError, duckdb.FatalException) as error:
        raise TokenpaceError(
            f"{path} cannot be used: {error}. The run files are safe. If the database is damaged "
            "or from a newer DuckDB, move it aside and it is rebuilt from them."
        ) from None


def _connect(path: Path) -> Database:
    deadline = time.monotonic() + LOCK_WAIT_S
    while True:
        try:
            return duckdb.connect(path, config=_SETTINGS)
        except duckdb.IOException as error:
            if not any(sign in str(error) for sign in ("Could not set lock", "another process")):
                raise
            if time.monotonic() > deadline:
                raise TokenpaceError(
                    f"Another program holds {path} open. Close it and try again. "
                    "New runs are safe on disk, and are taken in next time."
                ) from None
            time.sleep(0.1)


def _migrate(database: Database, path: Path) -> None:
    database.execute(
        "CREATE TABLE IF NOT EXISTS migrations (version INTEGER NOT NULL, applied TIMESTAMPTZ)"
    )
    version = database.execute("SELECT coalesce(max(version), 0) FROM migrations").fetchall()[0][0]
    if version > max(MIGRATIONS):
        raise NewerFormatError(
            f"{path} has format {version}, and this tokenpace reads up to {max(MIGRATIONS)}. "
            "Upgrade tokenpace. The file was not changed."
        )
    pending = [number for number in sorted(MIGRATIONS) if number > version]
    if pending and version:
        _back_up(database, path.with_name(f"{path.stem}.format-{version}{path.suffix}"))
    for number in pending:
        database.execute(
            f"BEGIN; {MIGRATIONS[number]}; INSERT INTO migrations VALUES ({number}, now()); COMMIT"
        )
        database.execute("CHECKPOINT")  # some schema changes cannot be replayed after a kill


def _back_up(database: Database, backup: Path) -> None:
    # Not a file copy: closing a second handle to the file would drop our lock on it.
    with replacing(backup) as scratch:
        database.execute(f"ATTACH {sql_text(str(scratch))} AS backup (TYPE duckdb)")
        database.execute("COPY FROM DATABASE history TO backup; DETACH backup")
