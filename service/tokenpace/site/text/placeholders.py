"""The publisher's own Markdown, whose figures are placeholders bound to the data."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from tokenpace.analysis.headline import Figure, Headline
from tokenpace.config.fields import unknown
from tokenpace.errors import UsageError
from tokenpace.metrics import HEADLINE_METRICS
from tokenpace.site.boards import Board, Leader
from tokenpace.site.entries import Entry
from tokenpace.site.targets import PublicTarget
from tokenpace.site.text import wording
from tokenpace.site.text.language import Language
from tokenpace.snapshots.page_marks import mark

_PLACEHOLDER = re.compile(r"\{\{\s*(.*?)\s*\}\}", re.DOTALL)
_TARGET_FIELDS = (*HEADLINE_METRICS, "up_to", "side", "samples", "date", "error_rate")
# While Markdown is parsed, a placeholder is its number between two private-use characters.
_STAND_IN = re.compile("\ue000([0-9]+)\ue001")


class BoundValue(NamedTuple):
    text: str
    provenance: str = ""
    mark: str = ""


class Placeholders:
    def __init__(
        self, targets: list[PublicTarget], board: Board | None, window_s: float, language: Language
    ) -> None:
        self._values = _values(targets, board, window_s, language)

    def line(self, text: str, key: str) -> str:
        return _PLACEHOLDER.sub(lambda match: self._look_up(match[1], key).text, text)

    def markdown(self, text: str, key: str) -> Markup:
        found: list[BoundValue] = []

        def stand_in(match: re.Match[str]) -> str:
            found.append(self._look_up(match[1], key))
            return f"\ue000{len(found) - 1}\ue001"

        def fill(match: re.Match[str], *, marked: bool) -> str:
            bound = found[int(match[1])] if int(match[1]) < len(found) else BoundValue("")
            if marked and bound.provenance:
                span = Markup('<span class="bound" title="{}"{}>{}</span>')
                return span.format(bound.provenance, bound.mark, bound.text)
            return escape(bound.text)

        source = _PLACEHOLDER.sub(stand_in, text)
        if "{{" in source:
            raise UsageError(f"{key}: a placeholder opens with {{{{ and never closes. Add }}}}.")
        html = _render(source, lambda text: _STAND_IN.sub(lambda m: fill(m, marked=True), text))
        return Markup(_STAND_IN.sub(lambda match: fill(match, marked=False), html))

    def _look_up(self, name: str, key: str) -> BoundValue:
        if name not in self._values:
            raise UsageError(f"{key}: {unknown('placeholder', name, self._values)}")
        return self._values[name]


def _render(source: str, fill: Callable[[str], str]) -> str:
    def text(self: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
        return fill(str(escape(tokens[index].content)))

    # No raw HTML and no images: the site makes no request to a third party.
    parser = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
    parser.add_render_rule("text", text)
    tokens = parser.parse(source)
    levels = sorted({token.tag for token in tokens if token.type == "heading_open"})
    for token in tokens:
        if token.type.startswith("heading_"):  # headings go below the section's own h2
            token.tag = f"h{min(3 + levels.index(token.tag), 6)}"
    return str(parser.renderer.render(tokens, parser.options, {}))


def _values(
    targets: list[PublicTarget], board: Board | None, window_s: float, language: Language
) -> dict[str, BoundValue]:
    names = ["date", "input_tokens", "output_tokens"]
    names += [f"leaders.{m}{part}" for m in HEADLINE_METRICS for part in ("", ".value")]
    names += [f"targets.{s.id}.{field}" for s in targets for field in _TARGET_FIELDS]
    values = dict.fromkeys(names, BoundValue(language("figure.none")))
    values["window"] = BoundValue(language.duration(window_s))
    values |= {f"targets.{target.id}.name": BoundValue(target.name) for target in targets}
    if board is None:
        return values
    series = board.reference.series
    values["date"] = BoundValue(language.date(series.last))
    for size in ("input_tokens", "output_tokens"):
        if tokens := getattr(series.method, size):
            values[size] = BoundValue(language.number(tokens))
    for metric, leader in board.leaders.items():
        if leader:
            name, figure = _leader(leader, language)
            values |= {f"leaders.{metric}": name, f"leaders.{metric}.value": figure}
    for entry in board.entries:
        if not entry.late:  # a placeholder cannot say that its figure is stale, so it shows none
            fields = _target(entry, language)
            values |= {f"targets.{entry.target.id}.{name}": fields[name] for name in fields}
    return values


def _leader(leader: Leader, language: Language) -> tuple[BoundValue, BoundValue]:
    names = language.list(entry.target.name for entry in (leader.entry, *leader.tied))
    if leader.provisional:
        names += f" ({language('board.provisional')})"
    return BoundValue(names), _figure(leader.figure, leader.entry.headline, language)


def _figure(figure: Figure, headline: Headline, language: Language) -> BoundValue:
    provenance = wording.provenance(figure, headline, language)
    marked = mark(figure, "p50", "client_p50") if figure.p50 else ""
    return BoundValue(wording.value(figure, language), provenance, marked)


def _target(entry: Entry, language: Language) -> dict[str, BoundValue]:
    headline = entry.headline
    sources = {str(metric): (entry.figure(metric), headline) for metric in HEADLINE_METRICS}
    if short := entry.up_to:
        sources["up_to"] = short.headline.figures[entry.side, "output_tps"], short.headline
    fields = {name: _figure(figure, of, language) for name, (figure, of) in sources.items()}
    dates = language.dates(headline.first, headline.last)
    fields["side"] = BoundValue(language(f"side.{entry.side}"))
    fields["samples"] = BoundValue(
        language.number(headline.attempts), dates, mark(headline, "attempts")
    )
    fields["date"] = BoundValue(language.date(headline.last))
    if headline.error_rate is not None:
        rate = language.percent(headline.error_rate)
        about = " · ".join([dates, *wording.notes(headline, language)])
        fields["error_rate"] = BoundValue(rate, about, mark(headline, "error_rate"))
    return fields
