"""Collects the site's content once for each language, since names and texts are part of it."""

from datetime import datetime
from typing import NamedTuple

from tokenpace.config.languages import base_language
from tokenpace.config.model import Config
from tokenpace.errors import UsageError
from tokenpace.site.collect import SiteContent, collect
from tokenpace.site.text.language import Language
from tokenpace.site.warnings import warn


class Translation(NamedTuple):
    config: Config  # with the texts of this language
    language: Language
    content: SiteContent


def collect_translations(config: Config, as_of: datetime) -> list[Translation]:
    """The first language comes first. All of them show the same figures."""
    while True:
        first, *later = [_translation(config, code, as_of) for code in config.site.languages]
        # A run that was stored in between would be in some languages only.
        if all(one.content.history_summary == first.content.history_summary for one in later):
            break
    for one in later:
        if not one.content.result.has_figures_of(first.content.result):
            raise UsageError(
                f"targets: their names or groups put other models together in "
                f"{one.language.code} than in {first.language.code}. Translate them alike."
            )
    return [first, *later]


def _translation(config: Config, code: str, as_of: datetime) -> Translation:
    if keys := config.untranslated(code):
        warn(f"These have no {base_language(code)} entry, so another is shown: {', '.join(keys)}.")
    own, language = config.in_language(code), Language(code, config.site.templates)
    changes: dict[str, str] = {}
    if "title" not in own.site.model_fields_set:
        changes["title"] = language("page.default_title")
    if own.site.url and own.site.language_folder:
        changes["url"] = f"{own.site.url.rstrip('/')}/{own.site.language_folder}"
    own = own.model_copy(update={"site": own.site.model_copy(update=changes)})
    return Translation(own, language, collect(own, as_of))
