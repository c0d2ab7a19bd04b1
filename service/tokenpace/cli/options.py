"""Options and output that several commands share."""

import json
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tokenpace.errors import UsageError

if TYPE_CHECKING:
    from tokenpace.config.model import Config

DEFAULT_CONFIG = Path("tokenpace.toml")

ConfigFile = Annotated[Path, typer.Option("--config", metavar="FILE", help="The config file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


def open_config(path: Path) -> "Config":
    """Reads the config and starts the log."""
    from tokenpace.config.load import load_config
    from tokenpace.logs import configure_logs

    configure_logs()
    return load_config(path)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def moment(text: str | None, flag: str, *, bare_date_at: time = time.min) -> datetime:
    """Reads an ISO 8601 date or time, in UTC unless it says otherwise. None means now."""
    if text is None:
        return datetime.now(UTC)
    try:
        bare = len(text) <= len("2026-01-31")
        read = (
            datetime.combine(date.fromisoformat(text), bare_date_at)
            if bare
            else datetime.fromisoformat(text)
        )
        if 2000 <= read.year < 3000:
            return read.astimezone(UTC) if read.tzinfo else read.replace(tzinfo=UTC)
    except ValueError:
        pass
    raise UsageError(f"{flag} {text!r} is no date. Write 2026-01-31 or 2026-01-31T12:00Z.")
