"""The publisher's folder of fonts and images. Each is published under a name with its hash."""

import posixpath
import re
from pathlib import Path
from urllib.parse import unquote

from tokenpace.config.fields import unknown
from tokenpace.config.model import Config
from tokenpace.errors import UsageError
from tokenpace.files import files_below, read_bounded, sha256
from tokenpace.site.warnings import warn
from tokenpace.snapshots.formats import Files

FOLDER = "assets/"
SUFFIXES = (
    *(".svg", ".png", ".jpg", ".jpeg", ".webp", ".avif", ".gif", ".ico"),
    *(".woff2", ".woff", ".ttf", ".otf"),
)
# Every snapshot lists them all, and a manifest has room for 100 files.
MAX_ASSETS = 50
MAX_ASSET_BYTES = 2_000_000
_CSS_URL = re.compile(r"""/\*.*?\*/|url\(\s*(["']?)(?P<url>[^)]*?)\1\s*\)""", re.DOTALL)
_NOT_RELATIVE = re.compile(r"[a-z][a-z0-9+.-]*:|[/#?]|$", re.IGNORECASE)


def is_relative(url: str) -> bool:
    return not _NOT_RELATIVE.match(url)


def hashed_path(name: str, suffix: str, content: bytes) -> str:
    return f"{FOLDER}{name}.{sha256(content)[:12]}{suffix}"


class OwnAssets:
    def __init__(self, config: Config) -> None:
        self.folder = config.site.assets
        self.files: Files = {}
        self._paths: dict[str, str] = {}  # the published path, by the name in the folder
        if not self.folder:
            return
        for name in _names_in(self.folder, config.data_dir):
            file = self.folder / name
            content = read_bounded(file, MAX_ASSET_BYTES)
            stem = re.sub(r"[^a-z0-9]+", "-", file.stem.lower()).strip("-")[:60] or "file"
            self._paths[name] = hashed_path(stem, file.suffix.lower(), content)
            self.files[self._paths[name]] = content

    def path_of(self, url: str, used_in: str) -> str:
        """The published path of a file in the folder, which `url` may name with the folder."""
        name = posixpath.normpath(unquote(url))
        if not self.folder:
            warn(f"{used_in} uses {name}, which is not published. Set site.assets to its folder.")
            return FOLDER + url
        for prefix in ("", FOLDER, f"{self.folder.name}/"):
            if path := self._paths.get(name.removeprefix("../").removeprefix(prefix)):
                return path
        raise UsageError(f"site.assets: {used_in} uses an {unknown('file', name, self._paths)}")

    def linked_in(self, sheet: str, name: str) -> str:
        """Points each url() of a style sheet at the published file, which lies beside the sheet."""

        def published(match: re.Match[str]) -> str:
            if not (self.folder and match["url"] and is_relative(match["url"])):
                return match[0]
            url, _, fragment = match["url"].partition("#")
            path = self.path_of(url.partition("?")[0], name).removeprefix(FOLDER)
            return f'url("{path}{"#" if fragment else ""}{fragment}")'

        return _CSS_URL.sub(published, sheet)


def _names_in(folder: Path, data_dir: Path) -> list[str]:
    if not folder.is_dir():
        raise UsageError(f"site.assets: {folder} is not a folder.")
    if data_dir.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"site.assets: {folder} contains data_dir. Use a folder of its own.")
    names = []
    for name in sorted(files_below(folder)):
        real = (folder / name).resolve()
        if "/." in f"/{name}":
            continue
        if not real.is_relative_to(folder.resolve()) or real.name.startswith("."):
            raise UsageError(
                f"site.assets: {name} links to a file that is hidden or outside the folder. "
                "Copy the file there instead."
            )
        if Path(name).suffix.lower() in SUFFIXES and real.is_file():
            names.append(name)
        else:
            warn(f"site.assets: {name} is not a font or an image, so it is not published.")
    if len(names) > MAX_ASSETS:
        raise UsageError(
            f"site.assets: {folder} has {len(names)} fonts and images, and the limit is "
            f"{MAX_ASSETS}. Remove those that the site does not use."
        )
    return names
