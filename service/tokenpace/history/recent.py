"""A job's latest runs, from their files alone, so that it never waits for the database."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice
from pathlib import Path

from tokenpace.analysis.headline import HEADLINE_METRICS
from tokenpace.analysis.summary import summarise
from tokenpace.errors import TokenpaceError
from tokenpace.history.run_files import RunFiles, decode_run
from tokenpace.records import Origin, Status

_KEPT = 24


@dataclass(frozen=True)
class Outcome:
    id: str
    vantage: str
    origin: Origin
    base_url: str
    started: datetime
    slot: datetime | None
    status: Status
    reason: str | None
    ok: int
    failed: int
    error: str | None  # the commonest kind
    p50: dict[str, float]  # client-side

    @property
    def attempted(self) -> bool:
        return bool(self.ok or self.failed)


def recent_outcomes(data_dir: Path, target: str, workload: str, vantage: str) -> list[Outcome]:
    """Those measured from here, the newest first. A sweep counts once, by its first level."""
    paths = RunFiles(data_dir).newest_first(target, workload)
    own = (one for one in map(_readable, paths) if one and one.vantage == vantage)
    now = datetime.now(UTC)  # a run from the future was made by a wrong clock
    return list(islice((one for one in own if one.started <= now), _KEPT))


def _readable(path: Path) -> Outcome | None:
    try:
        return _outcome_in(path, path.stat().st_mtime_ns)
    except (TokenpaceError, OSError):
        return None  # taking it into the database reports it


@lru_cache(8_192)
def _outcome_in(path: Path, changed: int) -> Outcome | None:
    run = decode_run(path.read_bytes(), str(path))
    if run.origin == "imported" or (run.sweep and run.sweep.id != run.id):
        return None
    summary = summarise(run)
    client, errors = summary["client"], summary["errors"]
    return Outcome(
        *(run.id, run.vantage, run.origin, run.setup.base_url),
        *(run.started, run.slot, run.status, run.reason),
        **summary["requests"],
        error=max(errors, key=errors.get, default=None),
        p50={metric: client[metric]["p50"] for metric in HEADLINE_METRICS if client[metric]},
    )
