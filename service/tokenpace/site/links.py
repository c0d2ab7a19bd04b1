"""Moves one language's files to their place on the site, and corrects the links in them.

Templates write every path as if the site had one language, and as if the publisher's assets kept
their names. Only this module knows better.
"""

import html
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress

from tokenpace.errors import UsageError
from tokenpace.site.assets import FOLDER, OwnAssets, is_relative
from tokenpace.snapshots import formats
from tokenpace.snapshots.formats import Files

# All languages share these, and the files of a snapshot that are not pages.
_SHARED = (FOLDER, "data/", "sitemap.xml")
_WITH_LINKS = (".html", ".xml", ".svg")
# A link that follows an hreflang attribute leads to another language, and stays as it is.
_RELATIVE_LINK = re.compile(
    r""" hreflang="[^"]*" href="[^"]*"|"""
    r"""(?P<start>\s(?:href|src|srcset|poster|data-address)=|"contentUrl": )"""
    r"""(?P<quote>["'])(?P<urls>.*?)(?P=quote)"""
)
_ASSET = re.compile(rf"(?:snapshots/{formats.ID_PATTERN}/)?{FOLDER}(.+)")


def place(path: str, folder: str) -> str:
    """Where a file goes in the language whose pages are below `folder`."""
    if not folder or path.startswith(_SHARED):
        return path
    if snapshot := formats.snapshot_holding(path):
        page = path.removeprefix(formats.folder_of(snapshot))
        return formats.page_path(snapshot, folder, page) if page.endswith(".html") else path
    return folder + path


class Links:
    def __init__(self, folder: str, site_url: str | None, assets: OwnAssets) -> None:
        self._folder, self._assets = folder, assets
        forms = {site_url, html.escape(site_url)} if site_url else set()
        self._absolute_link = forms and re.compile(
            rf"(?:{'|'.join(map(re.escape, sorted(forms)))})(?P<path>[\w%./-]*\w)"
        )

    def placed(self, files: Files, is_in_snapshot: Callable[[str], bool]) -> Files:
        """`is_in_snapshot` tells whether a snapshot has a page, as it may predate the language."""

        def destination(path: str, used_in: str) -> str:
            if (asset := _ASSET.fullmatch(path)) and path not in files:
                return self._assets.path_of(asset[1], used_in)
            moved = place(path, self._folder)
            lacking = moved != path and formats.snapshot_holding(path) and not is_in_snapshot(moved)
            return path if lacking else moved

        placed = {}
        for path, content in files.items():
            # With one language and no assets, only an image in the index's Markdown needs a look.
            may_change = self._folder or self._assets.folder or path == "index.html"
            if may_change and path.endswith(_WITH_LINKS) and not path.startswith(FOLDER):
                content = self._corrected(content.decode(), path, destination).encode()
            placed[place(path, self._folder)] = content
        return placed

    def _corrected(self, text: str, page: str, destination: Callable[[str, str], str]) -> str:
        written_in = posixpath.dirname(page)
        placed_in = posixpath.dirname(place(page, self._folder))

        def relative(url: str) -> str:
            if not is_relative(url):
                return url
            old = url.partition("#")[0].partition("?")[0]
            path = posixpath.normpath(posixpath.join(written_in, html.unescape(old)))
            moved = destination(path, page)
            if posixpath.normpath(posixpath.join(placed_in, html.unescape(old))) == moved:
                return url
            return html.escape(_way(placed_in, moved)) + "/" * old.endswith("/") + url[len(old) :]

        def attribute(match: re.Match[str]) -> str:
            if not match["start"]:
                return match[0]
            if "srcset" in match["start"] and is_relative(match["urls"]):
                urls = re.sub(r"(^|, *)([^ ,]+)", lambda m: m[1] + relative(m[2]), match["urls"])
            else:
                urls = relative(match["urls"])
            return f"{match['start']}{match['quote']}{urls}{match['quote']}"

        def absolute(match: re.Match[str]) -> str:
            root = match[0].removesuffix(self._folder + match["path"])
            with suppress(UsageError):  # the publisher may have other files at that address
                return root + destination(match["path"], page)
            return match[0]

        text = _RELATIVE_LINK.sub(attribute, text)
        return self._absolute_link.sub(absolute, text) if self._absolute_link else text


def _way(folder: str, path: str) -> str:
    """Like `relpath`, but a path above the site's root stays above it."""
    start, end = folder.split("/") if folder else [], path.split("/")
    shared = len(posixpath.commonprefix([start, end[:-1]]))
    return "../" * (len(start) - shared) + "/".join(end[shared:])
