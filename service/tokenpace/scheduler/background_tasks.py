"""What follows measuring: the inbox, the site, its upload and the backup.

The service runs these in a process of their own between measurements. So DuckDB's and boto3's
threads and memory never sit beside a timing, and a hung upload can be killed.
"""

import pickle
import sys
from datetime import UTC, datetime

import structlog

from tokenpace.config.locations import InboxConfig, Location
from tokenpace.config.model import Config
from tokenpace.errors import TokenpaceError
from tokenpace.history.state import TaskName, attempt
from tokenpace.logs import configure_logs
from tokenpace.scheduler.backup import Copied, back_up
from tokenpace.scheduler.probes import take_inbox, upload_runs
from tokenpace.scheduler.task_runner import FAILURES, LOGGED_FAILURE

# Measuring waits while a chore does, so the service's give up on a held database sooner.
_SERVICE_LOCK_WAIT_S = 1.0

log = structlog.get_logger()


def release(config: Config) -> None:
    # Only this chore needs DuckDB and the templates, which are slow to import.
    from tokenpace.publish.publisher import Publisher, site_lock
    from tokenpace.scheduler.drift_alerts import note_drift
    from tokenpace.site.build import build_site

    with attempt(config.data_dir, "publish") as outcome, site_lock(config):
        now = datetime.now(UTC)
        build_site(config, now)
        log.info("site built", index=str(config.site_dir / "index.html"))
        if config.alerts.webhook_url or config.alerts.webhook_url_env:
            note_drift(config, now)
        if not config.publish:
            outcome.detail = "built, with no destination"
        elif config.publish.approval == "manual":
            outcome.detail = "built, and awaits approval"
            log.info("site awaits approval", next_step="tokenpace publish --dry-run")
        else:
            done = Publisher(config, config.publish).publish_built(now)
            outcome.detail = f"snapshot {done.snapshot.id}"
            counts = {"uploaded": len(done.plan.uploads), "unchanged": done.plan.unchanged}
            log.info("site published", to=config.publish.to, snapshot=done.snapshot.id, **counts)


def collect(config: Config, inbox: InboxConfig) -> None:
    with attempt(config.data_dir, "inbox"):
        if count := take_inbox(config, inbox):
            log.info("runs taken in", runs=count)


def hand_in(config: Config, inbox: Location) -> None:
    with attempt(config.data_dir, "upload"):
        log.info("runs uploaded", to=inbox.to, runs=upload_runs(config, inbox))


def keep_backup(config: Config, location: Location) -> Copied:
    with attempt(config.data_dir, "backup") as outcome:
        copied = back_up(config.data_dir, location)
        outcome.detail = f"{copied.files + copied.unchanged:,} files in {location.to}"
    log.info("backed up", to=location.to, files=copied.files)
    for path in copied.damaged:
        log.warning("damaged file not backed up", file=path)
    return copied


def run_task(config: Config, chore: TaskName) -> bool:
    """Logs a failure, so that the next chore can go on."""
    try:
        match chore:
            case "publish":
                release(config)
            case "inbox" if config.inbox:
                collect(config, config.inbox)
            case "upload" if config.probe:
                hand_in(config, config.probe)
            case "backup" if config.backup:
                keep_backup(config, config.backup)
    except (TokenpaceError, OSError) as error:
        log.error(FAILURES[chore], reason=str(error))
    except Exception:
        log.exception(FAILURES[chore])
    else:
        return True
    return False


if __name__ == "__main__":
    configure_logs()
    _config, _chore = pickle.load(sys.stdin.buffer)  # from our parent, who has checked it
    if _chore == "publish":
        from tokenpace.history import database

        database.LOCK_WAIT_S = _SERVICE_LOCK_WAIT_S
    sys.exit(0 if run_task(_config, _chore) else LOGGED_FAILURE)
