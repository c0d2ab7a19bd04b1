"""Estimates how wide a text is, since an SVG image can neither wrap nor shorten its own.

The widths are those of Arial and Helvetica. `textLength` makes any other font keep to them.
"""

import re
import unicodedata
from functools import lru_cache

_GROUPS = {
    0.23: "ijl'|’",
    0.28: " \u00a0!,./:;I[]\\ft·",
    0.34: '()-r`{}"*“”„',
    0.5: "cksvxyzJ",
    0.61: "FLTZß",
    0.74: "CDGHNOQRUw",
    0.85: "mM%",
    1.0: "W@…—",
}
_EM = {character: em for em, group in _GROUPS.items() for character in group}
_BOLD_LETTER = 1.08


@lru_cache(maxsize=4096)
def width(text: str, size: float, bold: bool = False) -> float:
    """In pixels, at this font size."""
    return round(sum(_em(character, bold) for character in text) * size, 1)


def shorten(text: str, size: float, room: float, bold: bool = False) -> str:
    """Cuts out the middle of a text that is too wide, since models' names differ at the end."""
    if width(text, size, bold) <= room:
        return text
    ems = room / size - _em("…", bold)
    start, end = _start(text, ems * 0.6, bold), _start(text[::-1], ems * 0.4, bold)[::-1]
    return f"{start.rstrip()}…{end.lstrip()}"


@lru_cache(maxsize=1024)
def wrap(text: str, size: float, room: float) -> tuple[str, ...]:
    """Breaks lines at spaces, and anywhere in a word that is wider than a line."""
    lines, rest = [], re.sub(r"[ \t\r\n]+", " ", text).strip()
    while rest:
        line = _start(rest, room / size) or rest[0]
        if line != rest and " " in line:
            line = line.rpartition(" ")[0]
        lines.append(line)
        rest = rest[len(line) :].lstrip()
    return tuple(lines)


def _start(text: str, ems: float, bold: bool = False) -> str:
    for count, character in enumerate(text):
        ems -= _em(character, bold)
        if ems < 0:
            return text[:count]
    return text


@lru_cache(maxsize=4096)
def _em(character: str, bold: bool) -> float:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    if unicodedata.east_asian_width(character) in "WF":
        return 1
    plain = unicodedata.normalize("NFD", character)[0]
    em = _EM.get(plain, 0.68 if plain.isupper() else 0.56)
    return em * _BOLD_LETTER if bold and plain.isalpha() else em
