"""A probe uploads its run files to an inbox, and the publisher takes them in."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import structlog
from pydantic import BaseModel

from tokenpace.config.locations import Location
from tokenpace.config.model import Config
from tokenpace.errors import NewerFormatError
from tokenpace.files import sha256, write_whole
from tokenpace.history.run_files import SUFFIX, DamagedRunError, RunFiles, decode_run
from tokenpace.history.state import load_state, lock_on, save_state
from tokenpace.publish.destinations import open_location
from tokenpace.publish.destinations.base import Destination
from tokenpace.records import Moment, Run
from tokenpace.text import printable

SET_ASIDE = "set-aside"
MAX_FILE_BYTES = 64 * 2**20
_CLOCK_SLACK = timedelta(hours=1)

log = structlog.get_logger()


class ProbeState(BaseModel):
    latest: dict[str, Moment] = {}  # by vantage point


def upload_runs(config: Config, inbox: Location) -> int:
    """All that were not uploaded before. Uploading one twice does no harm."""
    sent, place, count = config.data_dir / "sent", open_location(inbox), 0
    sent.mkdir(parents=True, exist_ok=True)
    files, known = RunFiles(config.data_dir), {path.name for path in sent.iterdir()}
    for name, folder in sorted(files.listing()):
        if name not in known:
            content = Path(folder, name + SUFFIX).read_bytes()
            try:
                vantage = decode_run(content, name).vantage
            except DamagedRunError as error:
                log.warning("run file left out", reason=str(error))
                continue
            if vantage == config.vantage:
                place.write(f"{vantage}/{name}{SUFFIX}", content)
                count += 1
                (sent / name).touch()
    return count


def take_inbox(config: Config, inbox: Location) -> int:
    """A file leaves the inbox once it is safe here. Its run's id keeps it from counting twice."""
    place, new, newer = open_location(inbox), 0, None
    with lock_on(config.data_dir, "inbox"):
        for path, size in sorted(place.listing().items()):
            if not path.endswith(SUFFIX):
                continue  # not ours to touch
            try:
                new += _take(config, place, path, size)
            except NewerFormatError as error:
                newer = error  # it waits there for an upgrade
    if newer:
        raise newer
    return new


def _take(config: Config, place: Destination, path: str, size: int) -> bool:
    content = place.read(path) if size <= MAX_FILE_BYTES else b""
    if content is None:
        return False
    try:
        if size > MAX_FILE_BYTES:
            raise DamagedRunError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes")
        is_new = _keep(config, decode_run(content, path), path)
    except DamagedRunError as error:
        plain = re.sub(r"[^A-Za-z0-9.-]", "_", path)[-120:]
        name = f"{sha256(path.encode() + content)[:8]}-{plain}"
        if (aside := config.data_dir / SET_ASIDE / name).exists() and size > MAX_FILE_BYTES:
            return False
        write_whole(aside, content, durable=True)
        log.warning("run file set aside", file=str(aside), reason=printable(str(error)))
        if size > MAX_FILE_BYTES:
            return False  # we have no copy, so it stays
        is_new = False
    place.remove(path)
    return is_new


def _keep(config: Config, run: Run, path: str) -> bool:
    # A probe's role may write to its own folder alone, so it cannot speak for another region.
    if path != f"{run.vantage}/{run.id}{SUFFIX}":
        raise DamagedRunError(f"{path} holds the run {run.id} from {run.vantage}")
    if run.started > datetime.now(UTC) + _CLOCK_SLACK:
        raise DamagedRunError(f"{path} is from the future. Set the probe's clock")
    files = RunFiles(config.data_dir)
    if files.path(run.target, run.workload, run.id).exists():
        return False
    if not (target := config.targets.get(run.target)):
        run = run.model_copy(update={"private": True})  # or a probe would decide what is public
    elif run.setup.model != target.model:
        raise DamagedRunError(f"{path} measured {run.setup.model}, and not {target.model}")
    heard = load_state(config.data_dir, "probes", ProbeState)
    heard.latest[run.vantage] = max(run.started, heard.latest.get(run.vantage, run.started))
    save_state(config.data_dir, "probes", heard)
    files.save(run)
    return True
