"""Finds secrets in a provider's text, in any of the forms in which servers echo them."""

import base64
import html
import re
import string
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

# Providers also echo keys truncated or partly masked, so any piece of this length is redacted.
_REVEALING_CHARS = 8
# A shorter encoded form would turn up in ordinary text by chance.
_MIN_ENCODED_CHARS = 5
# Unlike `str.lower`, this never changes a text's length.
_LOWER_CASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
# One character as a URL, JSON, a program or HTML escapes it, even more than once.
_ESCAPE = re.compile(
    r"(?:%(?:25)*|\\+u00|\\+x|0x)(?P<hex>[0-9a-f]{2})|&#?\w{1,8};|\\+(?P<plain>[/\"'])"
)
_SEPARATORS = re.compile(r"[^a-z0-9]+")

_Span = tuple[int, int]


class _Rewrite(NamedTuple):
    """Replaces each match with at most one character, and can trace positions back."""

    pattern: re.Pattern[str]
    replacement: Callable[[re.Match[str]], str]

    def apply(self, text: str) -> str:
        return self.pattern.sub(self.replacement, text)

    def trace_back(self, text: str, spans: list[_Span]) -> list[_Span]:
        """Turns spans of the rewritten text into spans of `text`."""
        if not spans:
            return []
        sources: list[_Span] = []
        done = 0
        for match in self.pattern.finditer(text):
            sources += [(i, i + 1) for i in range(done, match.start())]
            sources += [match.span()] * len(self.replacement(match))
            done = match.end()
        sources += [(i, i + 1) for i in range(done, len(text))]
        return [(sources[start][0], sources[end - 1][1]) for start, end in spans]


def _unescaped(match: re.Match[str]) -> str:
    char = chr(int(match["hex"], 16)) if match["hex"] else match["plain"] or html.unescape(match[0])
    return char[:1].translate(_LOWER_CASE)


_UNESCAPE = _Rewrite(_ESCAPE, _unescaped)
# This joins a secret that was wrapped or spaced out, and makes the two base64 alphabets the same.
_JOIN = _Rewrite(_SEPARATORS, lambda match: "")


class Redactor:
    """Encodes the secrets once, so that a text costs only a few lookups per character."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._pieces: set[str] = set()
        short: set[str] = set()
        for secret in filter(None, secrets):
            plain = secret.translate(_LOWER_CASE)
            encoded = {form.lower() for form in _encoded_forms(secret)}
            for form in (plain, *encoded):
                self._pieces.update(_pieces_of(form), _pieces_of(_JOIN.apply(form)))
            short |= {
                re.escape(f) for f in encoded if _MIN_ENCODED_CHARS <= len(f) < _REVEALING_CHARS
            }
            if len(plain) < _REVEALING_CHARS:
                # A short secret such as "x" is redacted only where it is a whole word.
                short.add(rf"(?<!\w){re.escape(plain)}(?!\w)")
        longest_first = sorted(short, key=len, reverse=True)
        self._short = re.compile("|".join(longest_first)) if short else None

    def redact(self, text: str) -> str:
        """Replaces every secret, and every long piece of one, with "[redacted]"."""
        if not (self._pieces or self._short):
            return text
        lowered = text.translate(_LOWER_CASE)
        spans = self._spans_in(lowered)
        if (unescaped := _UNESCAPE.apply(lowered)) != lowered:
            spans += _UNESCAPE.trace_back(lowered, self._spans_in(unescaped))
        parts: list[str] = []
        done = 0
        for start, end in sorted(spans):
            if start > done or not parts:
                parts += [text[done:start], "[redacted]"]
            done = max(done, end)
        return "".join(parts) + text[done:]

    def _spans_in(self, text: str) -> list[_Span]:
        spans = self._long_spans(text) + _JOIN.trace_back(text, self._long_spans(_JOIN.apply(text)))
        return spans + (
            [match.span() for match in self._short.finditer(text)] if self._short else []
        )

    def _long_spans(self, text: str) -> list[_Span]:
        pieces, size = self._pieces, _REVEALING_CHARS
        return [(i, i + size) for i in range(len(text) - size + 1) if text[i : i + size] in pieces]


def _pieces_of(text: str) -> list[str]:
    return [text[i : i + _REVEALING_CHARS] for i in range(len(text) - _REVEALING_CHARS + 1)]


def _encoded_forms(secret: str) -> Iterator[str]:
    for spelling in {secret, secret.upper(), secret.lower()}:
        data = spelling.encode(errors="replace")
        yield data.hex()
        if len(data) >= _REVEALING_CHARS:
            yield " ".join(map(str, data))  # Go and Rust print bytes like this.
        # Base64 encodes three bytes at a time, so the result depends on how many came before.
        for before in range(3):
            for encode in (base64.b64encode, base64.urlsafe_b64encode):
                encoded = encode(bytes(before) + data).decode()
                # The characters at each end also depend on the bytes around the secret.
                yield encoded[(0, 2, 3)[before] : (before + len(data)) * 4 // 3]
