"""`build` and `publish`."""

from contextlib import nullcontext
from dataclasses import asdict
from datetime import UTC, datetime, time
from typing import TYPE_CHECKING, Annotated

import typer

from tokenpace.cli.options import (
    DEFAULT_CONFIG,
    AsJson,
    AsOf,
    ConfigFile,
    moment,
    open_config,
    print_json,
)
from tokenpace.errors import UsageError
from tokenpace.text import printable

if TYPE_CHECKING:
    from tokenpace.publish.changes import FigureChange, PublishedFigure
    from tokenpace.publish.publisher import PublishOutcome

_LISTED_FILES = 20


def build(config_file: ConfigFile = DEFAULT_CONFIG, as_of: AsOf = None) -> None:
    """Build the site from the history, into data_dir/site."""
    from tokenpace.publish.publisher import site_lock
    from tokenpace.site.build import build_site

    config = open_config(config_file)
    with site_lock(config):
        build_site(config, moment(as_of, "--as-of", bare_date_at=time.max))
    print(f"Built {config.site_dir / 'index.html'}")


def publish(
    config_file: ConfigFile = DEFAULT_CONFIG,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would change, and upload nothing.")
    ] = False,
    force: Annotated[
        bool,
        typer.Option("--force", help="Replace a newer site or others' files. Snapshots stay."),
    ] = False,
    as_of: AsOf = None,
    as_json: AsJson = False,
) -> None:
    """Build the site and upload what changed. With manual approval, upload what was reviewed."""
    from tokenpace.history.state import TaskState, attempt
    from tokenpace.publish.publisher import Publisher, site_lock
    from tokenpace.scheduler.background_tasks import run_task
    from tokenpace.site.build import build_site

    config = open_config(config_file)
    if not config.publish:
        raise UsageError(f'{config_file} has no destination. Add [publish] with to = "s3://...".')
    manual = config.publish.approval == "manual"
    publisher = Publisher(config, config.publish, force=force)
    if manual and as_of and not dry_run:
        raise UsageError("Approval is manual, so give --as-of to the --dry-run.")
    moment(as_of, "--as-of")  # a typo is no failed attempt
    if config.inbox:
        run_task(config, "inbox")
    noted = nullcontext(TaskState()) if dry_run else attempt(config.data_dir, "publish")
    with noted as state, site_lock(config):
        if manual and not dry_run:
            outcome = publisher.publish_reviewed()
        else:
            # A snapshot is dated by this, and must not claim a time that is yet to come.
            when = min(moment(as_of, "--as-of", bare_date_at=time.max), datetime.now(UTC))
            build_site(config, when)
            outcome = publisher.preview(when) if dry_run else publisher.publish_built(when)
        state.detail = f"snapshot {outcome.snapshot.id}"
    if as_json:
        print_json({"dry_run": dry_run, **_document(outcome)})
        return
    _print_outcome(outcome, config.publish.to, dry_run=dry_run)
    if manual and dry_run:
        print(f"Review {outcome.site / 'index.html'}. `tokenpace publish` uploads exactly that.")


def _document(outcome: "PublishOutcome") -> dict[str, object]:
    plan, snapshot = outcome.plan, outcome.snapshot
    return {
        "changes": [asdict(change) for change in outcome.changes],
        "snapshot": {
            **snapshot.model_dump(),
            "page": snapshot.page,
            "new": bool(outcome.new_snapshots),
        },
        "uploaded": plan.uploads,
        "removed": plan.stale,
        "unchanged": plan.unchanged,
    }


def _print_outcome(outcome: "PublishOutcome", to: str, *, dry_run: bool) -> None:
    plan, verb = outcome.plan, "would change" if dry_run else "changed"
    print(f"Headline figures that {verb}:" if outcome.changes else f"No headline figure {verb}.")
    for change in outcome.changes:
        print(f"  {printable(_describe(change))}")
    if dry_run:
        files = [*(f"remove {p}" for p in plan.stale), *(f"upload {p}" for p in plan.uploads[::-1])]
        for line in files[:_LISTED_FILES]:
            print(line)
        if files[_LISTED_FILES:]:
            print(f"and {len(files) - _LISTED_FILES} more, which --json lists")
    print(
        f"{'Would upload' if dry_run else 'Uploaded'} {len(plan.uploads)} files to {to}; "
        f"{len(plan.stale)} removed, {plan.unchanged} unchanged."
    )
    if earlier := [listed.id for listed in outcome.new_snapshots[:-1]]:
        print(
            f"{len(earlier)} earlier snapshot(s) are new there too: {earlier[0]} to {earlier[-1]}"
        )
    kind = "New snapshot" if outcome.new_snapshots else "Snapshot"
    print(f"{kind}: {outcome.snapshot.page}, manifest SHA-256 {outcome.snapshot.sha256}")


def _describe(change: "FigureChange") -> str:
    def shown(figure: "PublishedFigure | None") -> str:
        if figure is None or figure.p50 is None:
            return "withheld" if figure else "not shown"
        return f"{figure.p50:,.{1 if figure.p50 >= 10 else 2}f} ({figure.side})"

    old, new = change.old, change.new
    place = "" if change.vantage == "default" else f" from {change.vantage}"
    line = f"{change.target}{place}, {change.metric}: {shown(old)} -> {shown(new)}"
    if old and new and (old.side, old.workload, old.method) != (new.side, new.workload, new.method):
        return f"{line}, measured in another way"
    return f"{line}, {new.p50 / old.p50 - 1:+.1%}" if old and new and old.p50 and new.p50 else line
