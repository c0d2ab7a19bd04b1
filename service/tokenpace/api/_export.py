"""`Project.export` and `Project.history`."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, get_args

import duckdb

from tokenpace.api._arguments import FilePath, Ids, invalid, require_choice
from tokenpace.api._config import known_targets
from tokenpace.api._reports import ExportReport
from tokenpace.config.model import Config
from tokenpace.files import replacing
from tokenpace.history.database import open_history
from tokenpace.history.export import Format
from tokenpace.history.export import export as write_export

_FORMAT_OF_SUFFIX: dict[str, Format] = {f".{name}": name for name in get_args(Format)}


def export(
    config: Config,
    out: FilePath | BinaryIO,
    file_format: Format | None,
    target: Ids | None,
    *,
    warmups: bool,
) -> ExportReport:
    require_choice("format", file_format, get_args(Format))
    destination = Path(out) if isinstance(out, str | os.PathLike) else out
    if isinstance(destination, Path):
        if destination.is_dir():
            raise invalid("out", f"{destination} is a folder. Name a file.")
        file_format = file_format or _FORMAT_OF_SUFFIX.get(destination.suffix.lower())
    with (
        _temporary_export(config, file_format or "csv", target, warmups=warmups) as (path, rows),
        path.open("rb") as source,
        _opened(destination) as sink,
    ):
        shutil.copyfileobj(source, sink)
        sink.flush()
    return ExportReport(rows=rows, _document={"rows": rows})


def history(config: Config, target: Ids | None, *, warmups: bool) -> duckdb.DuckDBPyRelation:
    """Copies the rows into memory, because an open history.duckdb would lock out the service."""
    with _temporary_export(config, "parquet", target, warmups=warmups) as (path, _):
        copy = duckdb.connect(config={"autoinstall_known_extensions": False})
        copy.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        copy.execute("CREATE TABLE exported_rows AS FROM read_parquet(?)", [str(path)])
    return copy.table("exported_rows")


@contextmanager
def _temporary_export(
    config: Config, file_format: Format, target: Ids | None, *, warmups: bool
) -> Iterator[tuple[Path, int]]:
    """Yields a file and its number of rows. The database is closed while the caller reads it."""
    targets = known_targets(config, target)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export")
        with open_history(config.data_dir) as database:
            rows = write_export(config, database, path, file_format, targets, warmups=warmups)
        yield path, rows


@contextmanager
def _opened(destination: Path | BinaryIO) -> Iterator[BinaryIO]:
    """A regular file is replaced in one step. A link, pipe or device is written to directly."""
    if not isinstance(destination, Path):
        yield destination
    elif destination.is_symlink() or (destination.exists() and not destination.is_file()):
        with destination.open("wb") as file:
            yield file
    else:
        with replacing(destination) as temporary, temporary.open("wb") as file:
            yield file
