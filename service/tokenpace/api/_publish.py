"""`Project.build` and `Project.publish`."""

from contextlib import nullcontext
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from tokenpace.api._arguments import Time, as_of_time
from tokenpace.api._reports import BuildReport, PublishReport
from tokenpace.config.model import Config
from tokenpace.datadir import DataDir
from tokenpace.errors import UsageError
from tokenpace.frontend import argument
from tokenpace.history.state import TaskState, attempt
from tokenpace.publish.pipeline import build_site, site_lock, upload_reviewed, upload_site
from tokenpace.publish.publisher import PublishOutcome
from tokenpace.scheduler.background_tasks import run_task


def build(config: Config, as_of: Time | None) -> BuildReport:
    _build(config, None if as_of is None else as_of_time(as_of))
    site = DataDir(config.data_dir).site
    return BuildReport(site=site, _document={"site": str(site)})


def publish(
    config: Config, config_file: Path, *, dry_run: bool, force: bool, as_of: Time | None
) -> PublishReport:
    if not config.publish:
        raise UsageError(f'{config_file} has no destination. Add [publish] with to = "s3://...".')
    manual = config.publish.approval == "manual"
    if manual and as_of and not dry_run:
        raise UsageError(
            f"Approval is manual, so {argument('as_of')} works only with {argument('dry_run')}."
        )
    moment = None if as_of is None else as_of_time(as_of)
    if config.inbox:
        run_task(config, "inbox")
    outcome = _publish(config, dry_run=dry_run, force=force, as_of=moment)
    plan, snapshot = outcome.plan, outcome.snapshot
    document = {
        "dry_run": dry_run,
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
    return PublishReport(
        dry_run=dry_run,
        destination=config.publish.to,
        snapshot=snapshot.id,
        review=outcome.site if manual and dry_run else None,
        _earlier_snapshots=[earlier.id for earlier in outcome.new_snapshots[:-1]],
        _document=document,
    )


def _build(config: Config, as_of: datetime | None) -> None:
    with site_lock(config):
        build_site(config, as_of or datetime.now(UTC))


def _publish(
    config: Config, *, dry_run: bool, force: bool, as_of: datetime | None
) -> PublishOutcome:
    assert config.publish
    recorded = nullcontext(TaskState()) if dry_run else attempt(config.data_dir, "publish")
    with recorded as state, site_lock(config):
        if config.publish.approval == "manual" and not dry_run:
            outcome = upload_reviewed(config, config.publish, force=force)
        else:
            now = datetime.now(UTC)
            when = min(as_of or now, now)  # a snapshot must not be dated in the future
            build_site(config, when)
            outcome = upload_site(config, config.publish, when, dry_run=dry_run, force=force)
        state.detail = f"snapshot {outcome.snapshot.id}"
    return outcome
