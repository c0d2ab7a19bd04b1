"""Consoles and tables that never interpret text as markup."""

from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from tokenpace.analysis.change import Change
    from tokenpace.site.text.language import Language


def plain_console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def plain_table(*headings: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def change_cells(change: "Change", words: "Language") -> tuple[str, str, str]:
    if change.change is None:
        return "", "", ""
    ends = [words.signed(end) for end in (change.low, change.high) if end is not None]
    return words.signed(change.change), " to ".join(ends), change.verdict
