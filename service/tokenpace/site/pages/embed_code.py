"""The HTML and Markdown that a reader copies. Each is returned as markup for a code block."""

import re
from dataclasses import dataclass
from html import escape
from urllib.parse import quote, urljoin

from markupsafe import Markup

# The frame draws the border, so that the card also suits a frame that has the browser's own.
_FRAME = (
    'width="480" height="300" loading="lazy" '
    'style="max-width:100%;box-sizing:border-box;border:1px solid #8885;border-radius:12px"'
)
# Every dialect reads a character reference, but they differ on what a backslash escapes.
_MARKDOWN_SYNTAX = re.compile(r'[\\`*_\[\]{}<>&"|~$]')


@dataclass(frozen=True)
class EmbedCode:
    """Links are relative to the page that shows the code."""

    base_url: str | None
    page: str  # its path from the site's root

    def frame(self, link: str, title: str) -> Markup:
        return _fill(
            '<iframe src="{}" title="{}" {}></iframe>', self._address(link), escape(title), _FRAME
        )

    def image(self, link: str, text: str, leads_to: str) -> Markup:
        form = '<a href="{}"><img src="{}" alt="{}" style="max-width:100%"></a>'
        return _fill(form, self._address(leads_to), self._address(link), escape(text))

    def markdown(self, link: str, text: str, leads_to: str) -> Markup:
        plain = _MARKDOWN_SYNTAX.sub(lambda found: f"&#{ord(found[0])};", text)
        return _fill("[![{}]({})]({})", plain, self._address(link), self._address(leads_to))

    def _address(self, link: str) -> Markup:
        """Without the site's URL it is a path from the site's root, which site.js completes."""
        path = urljoin(self.page, link)
        if self.base_url:
            # This leaves no character that HTML or Markdown would read as syntax.
            return Markup.escape(quote(self.base_url + path, safe=":/%[]@"))
        return Markup('<span data-address="{}">{}</span>').format(link, path)


def _fill(form: str, *values: str) -> Markup:
    return Markup.escape(form).format(*values)
