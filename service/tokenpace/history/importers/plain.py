"""Converts a table whose columns are named as in our export."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any

from tokenpace.errors import UsageError
from tokenpace.failures import KINDS, kind_of_error
from tokenpace.flags import FLAG_ADVICE
from tokenpace.history.importers.numbers import EMPTY, Numbers
from tokenpace.history.importers.options import ImportContext, imported_method
from tokenpace.history.importers.tables import FIGURES, Table
from tokenpace.history.importers.times import Times
from tokenpace.history.imports import Batch
from tokenpace.records import Origin
from tokenpace.text import printable

_ROWS_A_BATCH = 2_048
_ROWS_FOR_EVIDENCE = 5_000
_FIGURES = (*FIGURES, "first_answer_ms", "chars_per_s")
_COUNTS = ("input_tokens", "output_tokens", "reasoning_tokens", "cached_tokens", "http_status")
_SERIES = ("target", "workload", "vantage", "method", "origin", "private")
_TEXTS = ("model", "fingerprint", "server_source", "run_id")
_OUTCOME = ("ok", "error", "fault", "http_status")
_LEFT_OUT = {"warmup": "warm-ups", "excluded": "excluded by a correction"}
_USED = {"time", "date", "flags", "server_queue", *_FIGURES, *_COUNTS, *_SERIES, *_TEXTS}
_USED |= {*_OUTCOME, *_LEFT_OUT}
_YES, _NO = (
    {"true", "1", "yes", "y", "ok", "wahr", "ja"},
    {"false", "0", "no", "n", "falsch", "nein"},
)

Cells = dict[str, Sequence[str]]


def batches_of(table: Table, intake: ImportContext) -> Iterator[Batch]:
    converter, rows = _Converter(table, intake), table.rows()
    while chunk := list(islice(rows, _ROWS_A_BATCH)):
        yield converter.convert(chunk)


class _Converter:
    """Works a column at a time, which is several times faster than a row at a time."""

    def __init__(self, table: Table, intake: ImportContext) -> None:
        self._table, self._intake, options = table, intake, intake.options
        self._places = {name: i for i, name in enumerate(table.columns) if name in _USED}
        self._check_columns()
        numeric = [self._places[name] for name in _FIGURES if name in self._places]
        opening = [row for _, row in islice(table.rows(), _ROWS_FOR_EVIDENCE)]
        self._numbers = Numbers(
            options.decimal, table.delimiter, (r[i] for r in opening for i in numeric)
        )
        self._times = Times(options.zone, options.date_order, self._all_times)
        self._series, self._outcome = cache(self._read_series), cache(_read_outcome)
        self._lines: Sequence[int] = ()

    def _check_columns(self) -> None:
        name, columns, options = self._table.name, self._table.columns, self._intake.options
        for twice in (column for column in self._places if columns.count(column) > 1):
            raise UsageError(f"{name} has two columns named {twice}. Remove one.")
        if not self._places.keys() & {*FIGURES}:
            raise UsageError(f"{name} has none of the figures {', '.join(FIGURES)}.")
        if not (self._places.keys() & {"time", "date"} or options.date):
            raise UsageError(f"{name} has no time column. Pass --date to say when it was measured.")
        if "target" not in columns and "model" in columns:
            self._places["target"] = self._places["model"]
        if "target" not in self._places and not options.target:
            raise UsageError(f"{name} has no target column. Pass --target.")
        unused = [c for c in columns if c and c not in _USED]
        is_our_export = "run_started" in columns
        if unused and not is_our_export:
            self._intake.remarks.append(f"{name}: these columns are not used: {', '.join(unused)}.")

    def _all_times(self) -> Iterator[str]:
        places = [self._places[name] for name in ("date", "time") if name in self._places]
        return (row[place] for _, row in self._table.rows() for place in places)

    def convert(self, chunk: list[tuple[int, list[str]]]) -> Batch:
        for name, reason in _LEFT_OUT.items():
            if (place := self._places.get(name)) is not None:
                self._lines = [line for line, _ in chunk]
                marked = self._each(name, _yes_or_no, [row[place] for _, row in chunk])
                self._intake.skipped[reason] += sum(map(bool, marked))
                chunk = [row for row, out in zip(chunk, marked, strict=True) if not out]
        if not chunk:
            return {}
        self._lines, rows = zip(*chunk, strict=True)
        columns = list(zip(*rows, strict=True))
        cells: Cells = {name: columns[place] for name, place in self._places.items()}
        batch: Batch = {
            "time": self._each("time", self._times.seconds, self._time_texts(cells)),
            "series": self._each("", self._series, self._together(cells, _SERIES)),
        }
        outcomes = self._each("", self._outcome, self._together(cells, _OUTCOME))
        batch |= dict(zip(("ok", "error", "fault"), zip(*outcomes, strict=True), strict=True))
        cells = {name: column for name, column in cells.items() if any(column) or name == "ok"}
        for name in cells.keys() & {*_FIGURES, *_COUNTS}:
            batch[name] = self._numeric(name, cells[name], batch["ok"])
        readers: dict[str, Callable[[str], str | None]] = {"flags": _flags, "server_queue": _queue}
        readers |= dict.fromkeys(_TEXTS, _text)
        batch |= {name: list(map(readers[name], cells[name])) for name in cells.keys() & readers}
        if "ok" not in cells:
            self._require_a_figure(batch)
        return batch

    def _together(self, cells: Cells, names: tuple[str, ...]) -> list[tuple[str, ...]]:
        blank = [""] * len(self._lines)
        return list(zip(*(cells.get(name, blank) for name in names), strict=True))

    def _time_texts(self, cells: Cells) -> Sequence[str]:
        times, day = cells.get("time", [""] * len(self._lines)), self._intake.options.date
        if "date" not in cells and not day:
            return times
        return [
            time
            if re.search(r"\d[-/.]\d+[-/.]\d|^[\d.]{5,}$|[a-z]{3}", time.lower())
            else f"{date} {time}"
            for date, time in zip(cells.get("date", [day or ""] * len(times)), times, strict=True)
        ]

    def _numeric(self, name: str, cells: Sequence[str], ok: Sequence[bool]) -> list[float | None]:
        if name in _FIGURES and not all(ok):  # a failure has no figures, whatever its cells say
            cells = [cell if good else "" for cell, good in zip(cells, ok, strict=True)]
        try:
            values = self._numbers.column(cells)
        except ValueError:
            values = self._each(name, self._numbers.read, cells)
        if name in _FIGURES and 0 in values:
            problem = f"{name} is 0. Leave it empty if it is unknown, or set ok to false"
            raise self._table.fault(self._lines[values.index(0)], problem)
        return values

    def _require_a_figure(self, batch: Batch) -> None:
        figures = [batch[name] for name in FIGURES if name in batch]
        if all(None in column for column in figures):
            for line, ok, *values in zip(self._lines, batch["ok"], *figures, strict=True):
                if ok and not any(values):
                    raise self._table.fault(
                        line, "it has no figure. If it failed, add an ok column"
                    )

    def _each(self, name: str, read: Callable[[Any], Any], cells: Sequence[Any]) -> list[Any]:
        values: list[Any] = []
        try:
            values.extend(map(read, cells))
        except ValueError as error:
            what = f"{name} {cells[len(values)].strip()[:60]!r} " if name else ""
            raise self._table.fault(self._lines[len(values)], f"{what}{error}") from None
        return values

    def _read_series(self, cells: tuple[str, ...]) -> int:
        target, workload, vantage, method, origin, private = (_text(cell) or "" for cell in cells)
        if not (target or self._intake.options.target):
            raise ValueError("its target is empty")
        source = f"export {method[:40]}" if method else "CSV"
        kind: Origin = "simulated" if origin.lower() == "simulated" else "imported"
        return self._intake.series(
            target,
            workload,
            vantage,
            imported_method(source),
            kind,
            private=private.lower() in _YES,
        )


@cache
def _yes_or_no(cell: str) -> bool | None:
    word = cell.strip().lower()
    if word not in _YES and word not in _NO and word not in EMPTY:
        raise ValueError("is neither true nor false")
    return None if word in EMPTY else word in _YES


def _read_outcome(cells: tuple[str, ...]) -> tuple[bool, str | None, str | None]:
    said, error, fault, status = (cell.strip() for cell in cells)
    try:
        ok = _yes_or_no(said)
    except ValueError as problem:
        raise ValueError(f"ok {said[:60]!r} {problem}") from None
    refused = bool(re.fullmatch(r"[45]\d\d([.,]0+)?", status))
    if ok or (ok is None and not refused and error.lower() in EMPTY | _NO):
        return True, None, None
    kind = error if error in KINDS else kind_in(f"{status if refused else ''} {error}")
    return False, kind, fault if fault in ("provider", "account", "ours") else KINDS[kind].fault


def kind_in(text: str) -> str:
    """Another tool's error text is only classed and never stored, since it may hold a key."""
    if status := re.search(r"(?i)(?:^\W*|(?:http|status|code|error)\W*)([45]\d\d)\b", text):
        return kind_of_error(int(status[1]), text)
    if re.search(r"timed? ?out", text.lower()):
        return "timeout"
    kind = kind_of_error(None, re.sub(r"(?i)rate[ -]limit", "rate_limit", text))
    return "server_error" if kind == "stream_error" else kind


@cache
def _text(cell: str) -> str | None:
    """Without the apostrophe that guards a cell from being run as a formula."""
    return re.sub(r"^'(?=[=+@-])", "", printable(cell))[:200] or None


@cache
def _flags(cell: str) -> str:
    return " ".join(flag for flag in cell.split() if flag in FLAG_ADVICE)


def _queue(cell: str) -> str | None:
    return cell if cell in ("included", "excluded", "unknown") else None
