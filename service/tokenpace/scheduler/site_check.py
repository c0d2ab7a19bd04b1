"""The part of `tokenpace check` that builds the site, without writing it."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

from tokenpace.config.model import Config
from tokenpace.errors import TokenpaceError
from tokenpace.publish.pipeline import render_site
from tokenpace.scheduler.checks import Finding


def check_site(config: Config) -> list[Finding]:
    with tempfile.TemporaryDirectory() as empty:
        if not config.data_dir.exists():  # a check must not create it
            config = config.model_copy(update={"data_dir": Path(empty)})
        try:
            rendered = render_site(config, datetime.now(UTC))
        except (TokenpaceError, OSError) as error:
            return [Finding("site", "failed", line) for line in str(error).splitlines()]
    built = Finding("site", "ok", f"The site can be built, in {', '.join(config.site.languages)}.")
    return [built, *(Finding("site", "warning", text) for text in rendered.warnings)]
