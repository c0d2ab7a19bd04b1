"""Finds the entries in CSV and TSV, as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from tokenpace.measure.workloads.datasets.entries import Entries, Numbered, lines_of, within_limit
from tokenpace.measure.workloads.datasets.fields import (
    IMAGE,
    OUTPUT_CAP,
    PROMPT,
    SYSTEM,
    field_name,
    first_name,
)
from tokenpace.measure.workloads.datasets.problems import fault
from tokenpace.measure.workloads.datasets.text import MAX_FILE_BYTES

_HEADER_WITHIN = 20  # lines
_MAX_HEADER_CHARS = 10_000
_DELIMITERS = ",;\t|"
_ONE_COLUMN = "\x1f"  # a delimiter that prompts do not hold, so their commas need no quotes
_KNOWN = {*PROMPT, *SYSTEM, *IMAGE, *OUTPUT_CAP}
_TITLE_WORDS = ("prompts", "questions")  # a header only if no better one follows
_HEADING = re.compile(r"[\w#.-]*( [\w#.-]+)?")


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    columns: list[str]


def find_header(text: str, *, is_table: bool) -> Header | None:
    """Unless the file is named as a table, a header must be unlike any prompt."""
    lines = [line[:_MAX_HEADER_CHARS] for line in islice(lines_of(text), _HEADER_WITHIN)]
    perhaps_title = None
    for index, line in enumerate(lines):
        delimiter = _delimiter_of(line)
        cells = _cells(line, delimiter)
        header = Header(index + 1, delimiter, list(map(field_name, cells)))
        name = first_name(header.columns, PROMPT)
        above = _cells(lines[index - 1], delimiter) if index else []
        follows_data = _filled(above) >= max(_filled(cells), 2)
        if name is None or (follows_data and name != "prompt"):
            continue
        if is_table or _is_plainly_header(cells, is_first=not "".join(lines[:index]).strip()):
            if name not in _TITLE_WORDS:
                return header
            perhaps_title = perhaps_title or header
    return perhaps_title


def _delimiter_of(line: str) -> str:
    def known_columns(delimiter: str) -> int:
        return len(_KNOWN.intersection(map(field_name, _cells(line, delimiter))))

    present = [delimiter for delimiter in _DELIMITERS if delimiter in line]
    return max(present, key=known_columns, default=_ONE_COLUMN)


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _is_plainly_header(cells: list[str], *, is_first: bool) -> bool:
    columns = set(map(field_name, cells))
    if len(cells) == 1:
        return is_first and columns == {"prompt"}
    is_sure = is_first or "prompt" in columns or len(columns & _KNOWN) > 1
    return is_sure and all(map(_HEADING.fullmatch, cells))


def table_entries(path: Path, text: str, header: Header) -> Entries:
    for name in header.columns:
        if name in _KNOWN and header.columns.count(name) > 1:
            raise fault(path, f"line {header.line}", f"two columns are named {name}. Rename one")
    usual_limit = csv.field_size_limit(MAX_FILE_BYTES)
    try:
        records = within_limit(path, _records(path, text, header))
    finally:
        csv.field_size_limit(usual_limit)  # it holds for the whole process
    return Entries("TSV" if header.delimiter == "\t" else "CSV", records)


def _records(path: Path, text: str, header: Header) -> Iterator[Numbered]:
    lines = islice(lines_of(text), header.line - 1, None)
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    width, line = len(header.columns), header.line
    headings = None
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            headings = headings or cells
            if any(cells[width:]):
                problem = "it has more cells than the header. Put its prompt in double quotes"
                raise fault(path, f"line {line}", problem)
            if any(cells) and cells != headings:  # joined files repeat the header
                yield line, dict(zip(header.columns, cells + [""] * width, strict=False))
            line = header.line + reader.line_num
    except csv.Error:
        problem = "its quotes do not pair up. Quote the whole cell, and double each quote inside it"
        raise fault(path, f"line {line}", problem) from None
