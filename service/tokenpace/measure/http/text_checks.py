"""Notes whether a reply has any words, and whether it loops. Only its end is kept for that."""

import re

_WORD_OR_EMOJI = re.compile(r"[^\W_]|[\U0001f300-\U0001faff]")
_KEPT_CHARS = 4_096
_FEWEST_CHARS = 256
# So many passages of this length are looked for in the text before them.
_PASSAGES, _PASSAGE_CHARS = 16, 32


class TextChecks:
    def __init__(self) -> None:
        self.wordless = True
        self._end = ""

    def add(self, text: str) -> None:
        self.wordless = self.wordless and not _WORD_OR_EMOJI.search(text)
        self._end = (self._end + text)[-_KEPT_CHARS:]

    def repeated_share(self) -> float:
        text = self._end
        if len(text) < _FEWEST_CHARS:
            return 0
        starts = [(len(text) - _PASSAGE_CHARS) * n // _PASSAGES for n in range(1, _PASSAGES + 1)]
        return sum(text.find(text[at : at + _PASSAGE_CHARS]) < at for at in starts) / _PASSAGES
