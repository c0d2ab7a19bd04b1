"""Options and output that several commands share."""

import json
from datetime import UTC, date, datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tokenpace.cli.flags import from_flags
from tokenpace.errors import UsageError
from tokenpace.text import printable

if TYPE_CHECKING:
    from tokenpace.config.model import Config

DEFAULT_CONFIG = Path("tokenpace.toml")
_MAX_PUBLIC_CHARS = 500

ConfigFile = Annotated[Path, typer.Option("--config", metavar="FILE", help="The config file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
AsOf = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="As of this time. A bare date means its end, in UTC."),
]
Threshold = Annotated[
    str | None, typer.Option(metavar="SHARE", help="The change that matters, like 0.05 or 5%.")
]
Vantage = Annotated[
    str | None, typer.Option(metavar="ID", help="Where this machine is, in place of the config's.")
]
SiteAddress = Annotated[
    str,
    typer.Argument(
        metavar="SITE", help="The URL or folder of a snapshot, or of a site for its newest."
    ),
]
Targets = Annotated[
    list[str] | None, typer.Option("--target", metavar="ID", help="Only this target. Repeatable.")
]


def open_config(path: Path, vantage: str | None = None) -> "Config":
    """Reads the config and starts the log."""
    from tokenpace.config.load import load_config
    from tokenpace.logs import configure_logs

    configure_logs()
    config = load_config(path)
    if vantage is not None:
        checked = from_flags(type(config), vantage=vantage)
        config = config.model_copy(update={"vantage": checked.vantage})
    if (vision := config.workloads.get("vision")) and not (vision.image_size or vision.dataset):
        import structlog

        advice = 'add like = "vision", since a table that sets a length is a workload of its own'
        structlog.get_logger().warning("workloads.vision sends no image", next_step=advice)
    return config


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


def known_targets(config: "Config", targets: list[str] | None) -> list[str]:
    from tokenpace.config.fields import unknown
    from tokenpace.history.database import open_history
    from tokenpace.history.run_files import RunFiles

    known = {*config.targets, *RunFiles(config.data_dir).targets()}
    if not known.issuperset(targets or []):  # imports have no folder of their own
        with open_history(config.data_dir) as database:
            known.update(
                row[0] for row in database.execute("SELECT DISTINCT target FROM runs").fetchall()
            )
    for name in set(targets or []) - known:
        raise UsageError(f"--target: {unknown('target', name, sorted(known))}")
    return targets or []


def public_text(text: str, what: str) -> str:
    if not 0 < len(text := printable(text)) <= _MAX_PUBLIC_CHARS:
        raise UsageError(f"{what} has 1 to {_MAX_PUBLIC_CHARS} characters.")
    return text


def threshold_of(config: "Config", text: str | None) -> float:
    from tokenpace.config.drift import share

    try:
        return config.drift.threshold if text is None else share(text)
    except ValueError as error:
        raise UsageError(f"--threshold: {error}.") from None
