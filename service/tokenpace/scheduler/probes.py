"""A probe uploads its run files to an inbox, and the publisher collects them."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel

from tokenpace.config.locations import Location
from tokenpace.config.model import Config
from tokenpace.datadir import DataDir
from tokenpace.errors import NewerFormatError
from tokenpace.files import sha256, write_whole
from tokenpace.history.run_files import SUFFIX, DamagedRunError, RunFiles, decode_run
from tokenpace.history.state import load_state, lock_on, save_state
from tokenpace.history.visibility import is_probe_run_private
from tokenpace.logs import log
from tokenpace.publish.destinations import open_location
from tokenpace.publish.destinations.base import Destination
from tokenpace.records import Moment, Run
from tokenpace.text import printable

MAX_FILE_BYTES = 64 * 2**20
_MAX_CLOCK_SKEW = timedelta(hours=1)


class ProbeState(BaseModel):
    latest: dict[str, Moment] = {}  # when each vantage point's latest run began


def upload_runs(config: Config, inbox: Location) -> int:
    """Uploads the runs not uploaded before, and counts them. A repeated upload is harmless."""
    sent, store, count = DataDir(config.data_dir).sent, open_location(inbox), 0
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
                store.write(f"{vantage}/{name}{SUFFIX}", content)
                count += 1
                (sent / name).touch()
    return count


def collect_inbox(config: Config, inbox: Location) -> int:
    """Stores each run file, then deletes it from the inbox. Returns the number of new runs."""
    store, new, newer = open_location(inbox), 0, None
    with lock_on(config.data_dir, "inbox"):
        for path, size in sorted(store.listing().items()):
            if not path.endswith(SUFFIX):
                continue  # leave other files alone
            try:
                new += _collect_file(config, store, path, size)
            except NewerFormatError as error:
                newer = error  # the file stays in the inbox until tokenpace is upgraded
    if newer:
        raise newer
    return new


def _collect_file(config: Config, store: Destination, path: str, size: int) -> bool:
    content = store.read(path) if size <= MAX_FILE_BYTES else b""
    if content is None:
        return False
    try:
        if size > MAX_FILE_BYTES:
            raise DamagedRunError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes")
        is_new = _store_if_new(config, decode_run(content, path), path)
    except DamagedRunError as error:
        plain = re.sub(r"[^A-Za-z0-9.-]", "_", path)[-120:]
        name = f"{sha256(path.encode() + content)[:8]}-{plain}"
        if (aside := DataDir(config.data_dir).set_aside / name).exists() and size > MAX_FILE_BYTES:
            return False
        write_whole(aside, content, durable=True)
        log.warning("run file set aside", file=str(aside), reason=printable(str(error)))
        if size > MAX_FILE_BYTES:
            return False  # the file was not downloaded, so it stays in the inbox
        is_new = False
    store.remove(path)
    return is_new


def _store_if_new(config: Config, run: Run, path: str) -> bool:
    # A probe's role can write only to its own folder, so this stops it posing as another region.
    if path != f"{run.vantage}/{run.id}{SUFFIX}":
        raise DamagedRunError(f"{path} holds the run {run.id} from {run.vantage}")
    if run.started > datetime.now(UTC) + _MAX_CLOCK_SKEW:
        raise DamagedRunError(f"{path} is dated in the future. Correct the probe's clock")
    files = RunFiles(config.data_dir)
    if files.path(run.target, run.workload, run.id).exists():
        return False
    if is_probe_run_private(config, run.target):
        run = run.model_copy(update={"private": True})
    if (target := config.targets.get(run.target)) and run.setup.model != target.model:
        raise DamagedRunError(f"{path} measured {run.setup.model}, and not {target.model}")
    state = load_state(config.data_dir, "probes", ProbeState)
    state.latest[run.vantage] = max(run.started, state.latest.get(run.vantage, run.started))
    save_state(config.data_dir, "probes", state)
    files.save(run)
    return True
