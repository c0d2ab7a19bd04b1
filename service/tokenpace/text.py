"""Makes text from outside safe to store and to print."""

import re
from collections.abc import Iterable

# Control characters, lone surrogates, direction overrides and what XML forbids.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069\ufffe\uffff]+")
# Providers echo keys whole, cut or half masked. Any run this long gives too much away.
_TELLING_RUN = 8
# A spreadsheet runs a CSV cell that starts like this, unless an apostrophe comes first.
FORMULA_START = r"^[=+@-]"


def printable(text: str) -> str:
    """One line that cannot steer a terminal or break an XML document."""
    return _UNSAFE.sub(" ", text).strip()


def printable_lines(text: str) -> str:
    """The same, but with its line breaks, tabs and outer spaces."""
    return _UNSAFE.sub(lambda found: re.sub(r"[^\n\t]", "", found[0]), text)


def redact(text: str, secrets: Iterable[str]) -> str:
    """Replaces every secret, and every telling part of one."""
    hidden = [False] * len(text)
    for secret in filter(None, secrets):
        size = min(len(secret), _TELLING_RUN)
        for part in {secret[i : i + size] for i in range(len(secret) - size + 1)}:
            # A short secret such as "x" counts only as a word of its own.
            edge = r"\w" if size < _TELLING_RUN else r"[^\s\S]"
            for match in re.finditer(rf"(?<!{edge})(?={re.escape(part)}(?!{edge}))", text):
                hidden[match.start() : match.start() + size] = [True] * size
    return "".join(
        char if not hidden[i] else "" if i and hidden[i - 1] else "[redacted]"
        for i, char in enumerate(text)
    )
