"""Builds the site from the history and publishes it.

The service runs this as a process of its own between measurements. So DuckDB's and boto3's
threads and memory never sit beside a timing, and a hung upload can be killed.
"""

import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

import structlog
from filelock import FileLock, Timeout

from tokenpace.config.model import Config
from tokenpace.errors import TokenpaceError
from tokenpace.logs import configure_logs
from tokenpace.publish.upload import destination_of, upload
from tokenpace.site.build import build_site

_LOCK_WAIT_S = 120

log = structlog.get_logger()


@contextmanager
def site_lock(config: Config) -> Iterator[None]:
    """Keeps a build from changing the site while it is being uploaded."""
    config.data_dir.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(config.data_dir / "site.lock", timeout=_LOCK_WAIT_S):
            yield
    except Timeout:
        raise TokenpaceError("Another tokenpace is building or publishing. Try again.") from None


def release(config: Config) -> None:
    with site_lock(config):
        build_site(config, datetime.now(UTC))
        log.info("site built", index=str(config.site_dir / "index.html"))
        if config.publish:
            plan = upload(config.site_dir, destination_of(config.publish))
            counts = {"uploaded": len(plan.uploads), "unchanged": plan.unchanged}
            log.info("site published", to=config.publish.to, **counts)


if __name__ == "__main__":
    configure_logs()
    try:
        release(pickle.load(sys.stdin.buffer))  # from our parent, who has checked it
    except (TokenpaceError, OSError) as error:
        log.error("site not published", reason=str(error))
    except Exception:
        log.exception("site not published")
