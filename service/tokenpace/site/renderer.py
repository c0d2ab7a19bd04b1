"""Renders templates, the publisher's overrides first, and collects the site's files."""

import hashlib
import json
from datetime import datetime
from pathlib import Path
from typing import Any

import jinja2

from tokenpace import __version__
from tokenpace.analysis.headline import HEADLINE_METRICS
from tokenpace.config.model import Config
from tokenpace.errors import UsageError
from tokenpace.files import read_text, shipped
from tokenpace.site import brand, methods, wording
from tokenpace.site.data_files import iso
from tokenpace.site.language import Language

Files = dict[str, bytes]


class _Overrides(jinja2.FileSystemLoader):
    """Reads the publisher's files as editors save them."""

    def get_source(self, environment: jinja2.Environment, template: str) -> Any:
        path = Path(self.searchpath[0], template)
        if not path.is_file():
            raise jinja2.TemplateNotFound(template)
        return read_text(path), str(path), None


class Renderer:
    def __init__(self, config: Config, as_of: datetime) -> None:
        self.files: Files = {}
        self.language = Language(config.site.language)
        self._site = site = config.site
        built_in = jinja2.FileSystemLoader(shipped("site_templates"))
        loaders: list[jinja2.BaseLoader] = [jinja2.PrefixLoader({"default": built_in}), built_in]
        if site.templates:
            if not site.templates.is_dir():
                raise UsageError(f"site.templates: {site.templates} is not a folder.")
            loaders.insert(0, _Overrides(site.templates))
        self._environment = jinja2.Environment(
            loader=jinja2.ChoiceLoader(loaders),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._environment.globals.update(
            site=site,
            accent=brand.accents(site)[0],
            as_of=as_of,
            t=self.language,
            wording=wording,
            methods=methods,
            iso=iso,
            metrics=HEADLINE_METRICS,
            version=__version__,
            base_url=f"{site.url.rstrip('/')}/" if site.url else None,
            assets=self._assets(),
        )

    def text(self, template: str, **values: Any) -> str:
        try:
            return self._environment.get_template(template).render(values)
        except (jinja2.TemplateError, TypeError, RecursionError) as error:
            if not self._site.templates:
                raise
            where = f"{getattr(error, 'filename', None) or template}"
            line = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
            raise UsageError(f"site.templates: {where}{line}: {error}. Mend it.") from None

    def page(self, path: str, template: str, **values: Any) -> None:
        """Links start with `root`, so that the site works under any prefix and from disk."""
        self.add(path, self.text(template, path=path, root="../" * path.count("/"), **values))

    def add(self, path: str, text: str) -> None:
        self.files[path] = text.encode()

    def add_json(self, path: str, document: object) -> None:
        self.add(path, json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False) + "\n")

    def source(self, name: str) -> str:
        """A file that is no template, or its override."""
        assert self._environment.loader
        return self._environment.loader.get_source(self._environment, name)[0]

    def _assets(self) -> dict[str, str | None]:
        sheets = ("style.css", "charts.css", "leaderboard.css", "print.css", "extra.css")
        light, dark = brand.accents(self._site)
        style = f":root {{ --accent-light: {light}; --accent-dark: {dark}; }}\n"
        style += "".join(map(self.source, sheets))
        icon = self.source("icon.svg").replace("currentColor", self._site.accent)
        assets: dict[str, str | None] = {
            "style": self._asset("style", ".css", style.encode()),
            "script": self._asset("site", ".js", self.source("site.js").encode()),
            "icon": self._asset("icon", ".svg", icon.encode()),
        }
        for key in ("logo", "logo_dark", "image"):
            path = getattr(self._site, key)
            assets[key] = path and self._asset(
                key, path.suffix.lower(), brand.read_image(path, key)
            )
        return assets

    def _asset(self, name: str, suffix: str, content: bytes) -> str:
        path = f"assets/{name}.{hashlib.sha256(content).hexdigest()[:12]}{suffix}"
        self.files[path] = content
        return path
