"""Makes text from outside safe to store and to print."""

import re

# Control characters, lone surrogates, direction overrides and characters that XML forbids.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069\ufffe\uffff]+")
# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
FORMULA_START = r"^[=+@-]"


def printable(text: str) -> str:
    """Returns the text as one line that cannot control a terminal or break an XML document."""
    return _UNSAFE.sub(" ", text).strip()


def printable_lines(text: str) -> str:
    """Removes unsafe characters, but keeps line breaks, tabs and surrounding spaces."""
    return _UNSAFE.sub(lambda found: re.sub(r"[^\n\t]", "", found[0]), text)
