"""Opens CSV, JSON lines and Parquet as one kind of table: named columns of text, with lines."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import duckdb

from tokenpace.errors import UsageError
from tokenpace.history.sql import sql_text
from tokenpace.protocols.values import parse

FIGURES = (
    "ttft_ms",
    "output_tps",
    "e2e_ms",
    "server_ttft_ms",
    "server_output_tps",
    "server_e2e_ms",
)
_HEADER_WITHIN = 50  # lines
_ALIASES = {"timestamp": "time", "datetime": "time", "date_time": "time", "time_utc": "time"}
_ALIASES |= {"success": "ok", "status_code": "http_status"}

Numbered = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    rows: Callable[[], Numbered]  # each as long as `columns`, from the start at every call
    delimiter: str = ","
    unit: str = "line"

    def fault(self, number: int, problem: str) -> UsageError:
        return UsageError(f"{self.name}, {self.unit} {number}: {problem}.")


def column_name(heading: str) -> str:
    """ "TTFT (ms)" is ttft_ms."""
    name = re.sub(r"[\W_]+", "_", heading.lower()).strip("_")
    return _ALIASES.get(name, name)


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            yield file
    except UnicodeError:
        raise UsageError(f"{path} is not text in UTF-8 or UTF-16. Save it as CSV.") from None


def csv_table(path: Path, encoding: str, name: str) -> Table:
    with open_text(path, encoding) as file:
        opening = [file.readline(100_000) for _ in range(_HEADER_WITHIN)]
    above, delimiter, columns = _find_header(opening, name)
    width = len(columns)

    def rows() -> Numbered:
        with open_text(path, encoding) as file:
            header = next(csv.reader(islice(file, above, above + 1), delimiter=delimiter))
            reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
            line = above + 2
            try:
                for row in reader:
                    first = row[0] if row else ""
                    usual = (
                        len(row) == width and first and first[0] not in "# " and first != header[0]
                    )
                    if usual or _is_data(row, columns):
                        yield line, row if len(row) == width else _fitted(row, width, table, line)
                    line = above + 2 + reader.line_num
            except csv.Error as error:
                raise table.fault(line, f"{error}. Check its quotes") from None

    table = Table(name, columns, rows, delimiter)
    return table


def _find_header(lines: list[str], name: str) -> tuple[int, str, list[str]]:
    """The line that names the most columns, since a title may name a figure too."""
    known = {
        (number, delimiter): len(names & {*FIGURES, "time", "date", "target"})
        for number, line in enumerate(lines)
        for delimiter in ",;\t|"
        if "\0" not in line and (names := {*map(column_name, line.split(delimiter))}) & {*FIGURES}
    }
    if known:
        number, delimiter = max(known, key=lambda place: known[place])  # the first of equals
        cells = next(csv.reader([lines[number]], delimiter=delimiter, skipinitialspace=True))
        return number, delimiter, list(map(column_name, cells))
    raise UsageError(
        f"{name} is in no format that can be imported. A CSV needs a header row with time, target "
        f"and one of {', '.join(FIGURES)}."
    )


def _is_data(row: list[str], columns: list[str]) -> bool:
    """Not blank, no comment, and not the header again, as where files were joined."""
    if not "".join(row).strip() or re.match(r"#+ " if "".join(row[1:]).strip() else "#", row[0]):
        return False
    return list(map(column_name, row)) != columns


def _fitted(row: list[str], width: int, table: Table, line: int) -> list[str]:
    if "".join(row[width:]).strip():
        raise table.fault(line, f"it has {len(row)} cells, and the header has {width}")
    return (row + [""] * width)[:width]


def json_lines_table(path: Path, encoding: str) -> Table:
    def records() -> Iterator[tuple[int, Any]]:
        with open_text(path, encoding) as file:
            for number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        yield number, parse(line.encode())
                except ValueError:
                    raise UsageError(f"{path}, line {number}: it is not JSON.") from None

    return records_table(str(path), records, "line")


def records_table(name: str, records: Callable[[], Iterator[tuple[int, Any]]], unit: str) -> Table:
    keys: dict[str, None] = {}
    for number, record in records():
        if not isinstance(record, dict):
            raise UsageError(f"{name}, {unit} {number}: it is no JSON object.")
        if not record.keys() <= keys.keys():
            keys |= dict.fromkeys(record)

    def rows() -> Numbered:
        for number, record in records():
            yield number, ["" if value is None else str(value) for value in map(record.get, keys)]

    return Table(name, list(map(column_name, keys)), rows, unit=unit)


def parquet_table(path: Path, scratch: Path) -> Table:
    # Under a plain name, since DuckDB would take a * or ? in the real one for a pattern.
    plain, text = scratch / "table.parquet", scratch / "table.csv"
    plain.unlink(missing_ok=True)
    plain.symlink_to(path.resolve())
    try:
        with duckdb.connect() as database:
            source = f"FROM read_parquet({sql_text(str(plain))})"
            database.execute(f"SET TimeZone = 'UTC'; COPY ({source}) TO {sql_text(str(text))}")
    except duckdb.Error as error:
        raise UsageError(f"{path} cannot be read as Parquet: {error}") from None
    table = csv_table(text, "utf-8", str(path))

    def rows() -> Numbered:
        return enumerate((row for _, row in table.rows()), 1)

    return Table(str(path), table.columns, rows, unit="row")
