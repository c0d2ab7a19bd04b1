"""`tokenpace exclude`."""

from datetime import UTC, datetime, time
from typing import TYPE_CHECKING, Annotated

import typer

from tokenpace.cli.options import (
    DEFAULT_CONFIG,
    ConfigFile,
    Targets,
    known_targets,
    moment,
    open_config,
    public_text,
)
from tokenpace.errors import UsageError

if TYPE_CHECKING:
    from tokenpace.config.model import Config
    from tokenpace.history.exclusions import Exclusion


def exclude(
    config_file: ConfigFile = DEFAULT_CONFIG,
    runs: Annotated[
        list[str] | None,
        typer.Option("--run", metavar="ID", help="A run, by the run_id of an export. Repeatable."),
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="Or the runs from this time")
    ] = None,
    end: Annotated[
        str | None,
        typer.Option("--to", metavar="TIME", help="to this one. A bare date includes its day."),
    ] = None,
    targets: Targets = None,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why. It goes in the public log.")
    ] = None,
    undo: Annotated[str | None, typer.Option(metavar="ID", help="Undo an exclusion.")] = None,
) -> None:
    """Take runs out of the figures, with a public reason. Without flags, list the exclusions."""
    from tokenpace.history.exclusions import Exclusion
    from tokenpace.publish.publisher import site_lock

    config = open_config(config_file)
    if undo and (runs or start or end or targets):
        raise UsageError("--undo takes only a --reason.")
    if not (undo or runs or start or end or targets or reason):
        _list(config)
        return
    if not undo and (bool(runs) == bool(start or end) or bool(start) != bool(end)):
        raise UsageError("Say what to exclude: either --run ID, or both --from and --to.")
    if not undo and reason is None:
        raise UsageError("An exclusion needs a --reason, which the site's corrections log shows.")
    why = "" if reason is None else public_text(reason, "--reason")
    # Under the lock, no snapshot can take in a run after the moment of its exclusion.
    with site_lock(config):
        now = datetime.now(UTC)
        exclusion = Exclusion(
            time=now,
            reason=why,
            runs=runs or [],
            start=moment(start, "--from") if start else None,
            # A period that reached ahead would hide runs that nobody has seen yet.
            end=min(moment(end, "--to", bare_date_at=time.max), now) if end else None,
            targets=known_targets(config, targets),
            undoes=undo,
        )
        done = _check_undoing(config, exclusion) if undo else _check_new(config, exclusion)
        exclusion.save(config.data_dir)
    print(f"{done} The next publish shows it in the corrections log.")


def _check_new(config: "Config", exclusion: "Exclusion") -> str:
    from tokenpace.history.database import open_history
    from tokenpace.history.exclusions import covered_runs

    with open_history(config.data_dir) as database:
        covered = covered_runs(database, exclusion)
    for name in set(exclusion.runs) - set(covered):
        of = " of that target" if exclusion.targets else ""
        raise UsageError(f"There is no run {name!r}{of}. `tokenpace export` shows each run_id.")
    if not covered:
        raise UsageError("No run began in that period. Times are in UTC unless they say otherwise.")
    return f"Excluded {len(covered):,} run(s), as {exclusion.id}."


def _check_undoing(config: "Config", undoing: "Exclusion") -> str:
    from tokenpace.history.exclusions import load_exclusions

    standing = [c.exclusion.id for c in load_exclusions(config.data_dir) if not c.undoing]
    if undoing.undoes not in standing:
        raise UsageError(f"No exclusion {undoing.undoes!r} stands. `tokenpace exclude` lists them.")
    return "Undid the exclusion."


def _list(config: "Config") -> None:
    from tokenpace.history.exclusions import load_exclusions

    corrections = load_exclusions(config.data_dir)
    for one, undoing in corrections:
        period = f"{one.start:%Y-%m-%dT%H:%MZ} to {one.end:%Y-%m-%dT%H:%MZ}" if one.start else ""
        what = " ".join([*one.targets, *one.runs, period]).strip()
        print(f"{one.id}  {'undone' if undoing else 'stands'}  {what}  {one.reason}")
    if not corrections:
        print("Nothing is excluded. `tokenpace exclude --help` shows how.")
