"""Builds the site from the history and publishes it.

The service runs this as a process of its own between measurements. So DuckDB's and boto3's
threads and memory never sit beside a timing, and a hung upload can be killed.
"""

import pickle
import sys
from datetime import UTC, datetime

import structlog

from tokenpace.config.model import Config
from tokenpace.errors import TokenpaceError
from tokenpace.logs import configure_logs
from tokenpace.publish.publisher import Publisher, site_lock
from tokenpace.site.build import build_site

log = structlog.get_logger()


def release(config: Config) -> None:
    with site_lock(config):
        now = datetime.now(UTC)
        build_site(config, now)
        log.info("site built", index=str(config.site_dir / "index.html"))
        if config.publish and config.publish.approval == "manual":
            log.info("site awaits approval", next_step="tokenpace publish --dry-run")
        elif config.publish:
            outcome = Publisher(config, config.publish).publish_built(now)
            counts = {"uploaded": len(outcome.plan.uploads), "unchanged": outcome.plan.unchanged}
            log.info("site published", to=config.publish.to, snapshot=outcome.snapshot.id, **counts)


if __name__ == "__main__":
    configure_logs()
    try:
        release(pickle.load(sys.stdin.buffer))  # from our parent, who has checked it
    except (TokenpaceError, OSError) as error:
        log.error("site not published", reason=str(error))
    except Exception:
        log.exception("site not published")
