"""`backup` and `restore`."""

from typing import TYPE_CHECKING, Annotated

import typer

from tokenpace.cli.options import DEFAULT_CONFIG, ConfigFile, open_config
from tokenpace.errors import TokenpaceError, UsageError

if TYPE_CHECKING:
    from tokenpace.config.locations import Location
    from tokenpace.config.model import Config

_HELP = "A folder or s3://bucket/prefix. By default that of the config's backup table."


def backup(
    config_file: ConfigFile = DEFAULT_CONFIG,
    to: Annotated[str | None, typer.Option(metavar="PLACE", help=_HELP)] = None,
) -> None:
    """Copy the runs, imports, notes, corrections and snapshots to a private place."""
    from tokenpace.scheduler.background_tasks import keep_backup
    from tokenpace.scheduler.backup import back_up

    config = open_config(config_file)
    place = _location(config, to, "--to")
    is_usual = config.backup and place.to == config.backup.to
    copied = keep_backup(config, place) if is_usual else back_up(config.data_dir, place)
    print(
        f"Copied {copied.files:,} file(s) to {place.to}; {copied.unchanged:,} were there already."
    )
    _require_whole(copied.damaged)


def restore(
    config_file: ConfigFile = DEFAULT_CONFIG,
    source: Annotated[str | None, typer.Option("--from", metavar="PLACE", help=_HELP)] = None,
) -> None:
    """Bring back what a backup holds and data_dir lacks. Nothing here is removed."""
    from tokenpace.history.database import open_history
    from tokenpace.publish.publisher import site_lock
    from tokenpace.scheduler import backup as backups

    config = open_config(config_file)
    place = _location(config, source, "--from")
    with site_lock(config):
        copied = backups.restore(config.data_dir, place)
    with open_history(config.data_dir) as database:
        runs = database.execute("SELECT count(*) FROM runs").fetchall()[0][0]
    print(f"Restored {copied.files:,} file(s) from {place.to}. The history has {runs:,} run(s).")
    _require_whole(copied.damaged)


def _location(config: "Config", address: str | None, flag: str) -> "Location":
    """A place on the command line keeps the config's endpoint, and obeys the config's rules."""
    from pydantic import ValidationError

    from tokenpace.config.locations import BackupConfig
    from tokenpace.config.problems import problems

    if address is None:
        if not config.backup:
            raise UsageError(f'Say where: pass {flag}, or add [backup] with to = "s3://...".')
        return config.backup
    like = config.backup or config.publish
    store = like.model_dump(include={"endpoint_url", "region"}) if like else {}
    try:
        place = BackupConfig(to=address, **store)
        config.model_copy(update={"backup": place}).require_places_apart()
    except ValidationError as error:
        raise UsageError(f"{flag}: {problems(error, BackupConfig)[0][1]}") from None
    except ValueError as error:
        raise UsageError(str(error).replace("backup.to", flag)) from None
    return place


def _require_whole(damaged: list[str]) -> None:
    if damaged:
        raise TokenpaceError(
            f"{len(damaged):,} file(s) are damaged or unreadable, and were left out: "
            f"{', '.join(sorted(damaged)[:3])}. All others were copied."
        )
