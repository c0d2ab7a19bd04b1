"""Reads numbers with a decimal point or a decimal comma. What is ambiguous is refused."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

from tokenpace.history.importers.options import Decimal

EMPTY = {"", "-", "–", "nan", "null", "none", "na", "n/a", "#n/a", "#nv", "\\n"}
MAX_VALUE = 1e9
_SPACES = re.compile(r"(?<=\d)[\s'’](?=\d{3})")
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # a thousand and more, or a fraction
_FORMS = {
    "point": re.compile(r"\+?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][+-]?\d+)?", re.ASCII),
    "comma": re.compile(r"\+?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][+-]?\d+)?", re.ASCII),
}


class Numbers:
    """The first cell that can be read in only one way settles the file's decimal mark."""

    def __init__(self, given: Decimal | None, delimiter: str, first_cells: Iterable[str]) -> None:
        cells = list(first_cells)
        marks = filter(None, chain(map(_mark_of, cells), map(_likely_mark_of, cells)))
        self._mark = given or next(marks, None)
        # Without evidence, only the mark that is usual beside this delimiter is trusted.
        self._usual: Decimal = "comma" if delimiter == ";" else "point"
        self._undecided = not self._mark and delimiter not in ",;"

    def column(self, cells: Sequence[str]) -> list[float | None]:
        """Raises ValueError, but `read` says better why."""
        mark, quick = self._mark or self._usual, cells
        if mark == "comma" and "." not in (joined := "\0".join(cells)):
            mark, quick = "point", joined.replace(",", ".").split("\0")
        if mark == "point" and len(quick) == len(cells) and not self._undecided:
            try:
                values = [float(cell) if cell else None for cell in quick]
                known = [value for value in values if value is not None]
                # The sum is there to notice a NaN.
                if not known or (sum(known) >= 0 <= min(known) and max(known) <= MAX_VALUE):
                    return values
            except ValueError:
                pass
        return list(map(self.read, cells))

    def read(self, cell: str) -> float | None:
        text, mark = cell.strip(), self._mark or self._usual
        if text.lower() in EMPTY:
            return None
        if not _FORMS[mark].fullmatch(text):
            text = _SPACES.sub("", text)
            if not _FORMS[mark].fullmatch(text):
                raise ValueError(_why_not(text, mark))
        grouping = "," if mark == "point" else "."
        if (self._undecided or (grouping in text and not self._mark)) and _EITHER.fullmatch(text):
            raise ValueError("is ambiguous. Pass --decimal point or --decimal comma")
        try:
            value = float(text.replace(grouping, "").replace(",", "."))
        except ValueError:
            raise ValueError("is no number") from None
        if value > MAX_VALUE:
            raise ValueError(f"is over the limit of {MAX_VALUE:,.0f}")
        return value


def _mark_of(cell: str) -> Decimal | None:
    text = _SPACES.sub("", cell.strip())
    point, comma = (bool(form.fullmatch(text)) for form in _FORMS.values())
    return None if point == comma else "point" if point else "comma"


def _likely_mark_of(cell: str) -> Decimal | None:
    """No request takes 388,123 ms, or writes so many tokens a second."""
    found = re.fullmatch(r"[1-9]\d\d([.,])\d{3}", cell.strip())
    return None if not found else "point" if found[1] == "." else "comma"


def _why_not(text: str, mark: Decimal) -> str:
    if re.match(r"[-−]\d", text):
        return "is negative"
    if _mark_of(text):
        return f"has no decimal {mark}, as the file seems to. Mend it, or pass --decimal"
    return "is no number"
