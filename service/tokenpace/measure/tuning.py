"""Learns from replies how long the prompt must be, and which fields the endpoint takes."""

import re
from dataclasses import dataclass, replace

from tokenpace.protocols.base import Protocol
from tokenpace.records import Sample

CHARS_A_TOKEN = 4.9  # the first guess: what SmolLM2 makes of this prose
TOLERANCE = 0.015
MAX_RESIZES = 4
_FINE_TOLERANCE = 0.003
# No tokenizer packs plain English this tightly, so such a count means that the prompt was cut.
MAX_CHARS_A_TOKEN = 8.0
_ABOUT_SIZE = re.compile(
    r"too (large|long|big|high)|exceed|context (length|size|window)|at most|less than|greater than"
)


@dataclass(frozen=True)
class Tuning:
    target_tokens: int
    chars: int
    cap_field: str | None
    stream_options: bool | None
    adaptations: tuple[str, ...] = ()
    counts: tuple[tuple[int, int], ...] = ()  # the sizes tried before, in characters and tokens
    settled: bool = False

    def after(self, sample: Sample, protocol: Protocol) -> "Tuning":
        """What to send next. It is this very object when the sample taught nothing."""
        if sample.error:
            refused = sample.error.kind == "bad_request"
            return self._adapt(sample.error.message.lower(), protocol) if refused else self
        return self._resize(sample.usage.input, sample.warmup) if sample.usage.input else self

    def _adapt(self, refusal: str, protocol: Protocol) -> "Tuning":
        if self.stream_options and re.search("stream_options|include_usage", refusal):
            note = "left out stream_options, which the endpoint refused"
            return replace(self, stream_options=False, adaptations=(*self.adaptations, note))
        other = next((name for name in protocol.cap_fields if name != self.cap_field), None)
        swapped = any(note.startswith("sent ") for note in self.adaptations)
        named = self.cap_field and self.cap_field in refusal and not _ABOUT_SIZE.search(refusal)
        if other and named and not swapped:
            note = f"sent {other}, since the endpoint refused {self.cap_field}"
            return replace(self, cap_field=other, adaptations=(*self.adaptations, note))
        return self

    def _resize(self, tokens: int, warmup: bool) -> "Tuning":
        # After a warm-up a correction costs nothing, so even a small one is worth making.
        tolerance = _FINE_TOLERANCE if warmup and not self.counts else TOLERANCE
        missing = self.target_tokens - tokens
        if self.settled or abs(missing) <= max(tolerance * self.target_tokens, 1):
            return self
        chars_a_token = self.chars / tokens
        if missing > 0 and chars_a_token > MAX_CHARS_A_TOKEN:
            return self
        if self.counts:
            # The slope between two sizes leaves out what the chat template adds.
            more_chars, more_tokens = self.chars - self.counts[-1][0], tokens - self.counts[-1][1]
            if abs(more_chars) >= 8 * MAX_CHARS_A_TOKEN:
                if more_tokens / more_chars < 1 / MAX_CHARS_A_TOKEN:
                    # The count does not follow the prompt, so nothing may be learned from it.
                    return replace(self, chars=self.counts[0][0], settled=True)
                chars_a_token = more_chars / more_tokens
        chars = max(round(self.chars + missing * chars_a_token), 1)
        if chars == self.chars:
            return self
        counts = (*self.counts, (self.chars, tokens))
        return replace(self, chars=chars, counts=counts, settled=len(counts) == MAX_RESIZES)
