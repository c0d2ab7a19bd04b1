"""Makes text from outside safe to store and to print."""

import re
from collections.abc import Iterable

# Control characters, lone surrogates, direction overrides and characters that XML forbids.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069\ufffe\uffff]+")
# Providers also echo keys truncated or partly masked, so any piece of this length is redacted.
_REVEALING_CHARS = 8
# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
FORMULA_START = r"^[=+@-]"


def printable(text: str) -> str:
    """Returns the text as one line that cannot control a terminal or break an XML document."""
    return _UNSAFE.sub(" ", text).strip()


def printable_lines(text: str) -> str:
    """Removes unsafe characters, but keeps line breaks, tabs and surrounding spaces."""
    return _UNSAFE.sub(lambda found: re.sub(r"[^\n\t]", "", found[0]), text)


def redact(text: str, secrets: Iterable[str]) -> str:
    """Replaces every secret, and every long piece of one, with "[redacted]"."""
    hidden = [False] * len(text)
    for secret in filter(None, secrets):
        size = min(len(secret), _REVEALING_CHARS)
        for part in {secret[i : i + size] for i in range(len(secret) - size + 1)}:
            # A short secret such as "x" is redacted only where it is a whole word.
            edge = r"\w" if size < _REVEALING_CHARS else r"[^\s\S]"
            for match in re.finditer(rf"(?<!{edge})(?={re.escape(part)}(?!{edge}))", text):
                hidden[match.start() : match.start() + size] = [True] * size
    return "".join(
        char if not hidden[i] else "" if i and hidden[i - 1] else "[redacted]"
        for i, char in enumerate(text)
    )
