"""Builds the site again whenever a file that it is made from changes."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from tokenpace.config.load import load_config
from tokenpace.config.model import Config
from tokenpace.errors import TokenpaceError
from tokenpace.publish.local_server import ServedSite
from tokenpace.publish.pipeline import build_site, site_lock


class Watcher:
    def __init__(self, config_file: Path, report: Callable[[ServedSite], None]) -> None:
        self._config_file, self._report = config_file, report
        config = load_config(config_file)
        self.site = ServedSite(config.site_dir)
        self._adopt(config)
        self._built: dict[Path, tuple[int, int]] | None = None

    def keep_current(self) -> None:
        if (versions := self._versions()) == self._built:
            return
        self._built = versions  # noted first, so that an edit during the build starts another
        try:
            config = load_config(self._config_file)
            self._adopt(config)
            self._built = {path: versions.get(path, now) for path, now in self._versions().items()}
            with site_lock(config):
                build_site(config, datetime.now(UTC))
            self.site.folder, self.site.error = config.site_dir, None
        except (TokenpaceError, OSError) as error:
            self.site.error = str(error)
        self._report(self.site)

    def _adopt(self, config: Config) -> None:
        self._sources = {self._config_file, *_sources_of(config)}
        self._data_dir = config.data_dir

    def _versions(self) -> dict[Path, tuple[int, int]]:
        """Each file's time and size. Polling works on every system, and in a container's mounts."""
        found = {}
        for source in self._sources:
            for path in self._files_of(source):
                with suppress(OSError):
                    status = path.stat()
                    found[path] = status.st_mtime_ns, status.st_size
        return found

    def _files_of(self, source: Path) -> Iterator[Path]:
        """It skips data_dir, which a build writes to and the templates' folder may contain."""
        if not source.is_dir():
            yield source
            return
        for folder, subfolders, names in os.walk(source):
            subfolders[:] = [
                name
                for name in subfolders
                if not name.startswith(".") and Path(folder, name) != self._data_dir
            ]
            yield from (Path(folder, name) for name in names if not name.startswith("."))


def _sources_of(config: Config) -> Iterator[Path]:
    for code in config.site.languages:
        site = config.in_language(code).site
        images = site.logo, site.logo_dark, site.image
        files = (section.file for section in site.sections)
        yield from filter(None, (site.templates, site.assets, *images, *files))
