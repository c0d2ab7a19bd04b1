"""What must hold before a site may replace the published one."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

import orjson

from tokenpace.config.model import Config
from tokenpace.errors import TokenpaceError
from tokenpace.files import reader_of
from tokenpace.history.database import open_history
from tokenpace.history.exclusions import Exclusion
from tokenpace.history.queries import Queries
from tokenpace.history.summary import HISTORY_SUMMARY, HistorySummary, missing_from
from tokenpace.publish.destinations.base import Destination
from tokenpace.snapshots import formats, source
from tokenpace.snapshots.formats import BadFileError, SnapshotRef
from tokenpace.snapshots.verify import verify_contents


def require_whole_history(config: Config, destination: Destination, as_of: datetime) -> None:
    content = destination.read(HISTORY_SUMMARY)
    if content is None:
        return
    try:
        extent = formats.decode(HistorySummary, HISTORY_SUMMARY, content)
    except BadFileError as error:
        raise TokenpaceError(f"The site's {error}. Replace it with --force.") from None
    corrections = {record.id for record in Exclusion.load_all(config.data_dir)}
    with open_history(config.data_dir) as database:
        missing = missing_from(Queries(database, as_of), corrections, extent)
    if missing:
        more = f" and {len(missing) - 3} more" if len(missing) > 3 else ""
        raise TokenpaceError(
            f"The published site is newer than this history, which lacks {', '.join(missing[:3])}"
            f"{more}. Nothing was uploaded. Check data_dir or restore it. To replace the site "
            "anyway and keep its snapshots, run `tokenpace publish --force`."
        )


def require_nothing_private(config: Config, site: Path, new: list[SnapshotRef]) -> None:
    """A target can have become private since a review, or since another site's snapshots."""
    private = {name for name in config.targets if not config.is_public(name)}
    if found := sorted(name for name in private if (site / "targets" / name).exists()):
        raise TokenpaceError(
            f"The reviewed site shows {found[0]}, which is private now. "
            "Review it again with `tokenpace publish --dry-run`."
        )
    for listed in new if private else ():
        with suppress(FileNotFoundError, ValueError):
            latest = (site / formats.folder_of(listed.id) / formats.LATEST).read_bytes()
            if found := sorted(private & {one["id"] for one in orjson.loads(latest)["targets"]}):
                raise TokenpaceError(
                    f"The snapshot {listed.id} is not on this site yet, and shows {found[0]}, "
                    f"which is private now. Move {config.data_dir / 'archive'} aside to go on "
                    "without it, or pass --force to publish it."
                )


def require_sound_figures(site: Path, listing: list[SnapshotRef]) -> None:
    """A snapshot is for ever, so it passes `verify` first."""
    if orjson.loads((site / formats.LATEST).read_bytes())["snapshot"] is None:
        raise TokenpaceError(
            "No snapshot could be made, since a run file is missing. Nothing was uploaded. "
            "The warning above names the file and the way out."
        )
    _require_readable_size(site, listing[-1])
    if problems := verify_contents(reader_of(site), listing[-1]).problems:
        raise TokenpaceError(
            f"The site does not follow from its run files: {problems[0]}. Nothing was uploaded. "
            "Move history.duckdb aside so that it is rebuilt, and check any template overrides."
        )


def _require_readable_size(site: Path, listed: SnapshotRef) -> None:
    files = (site / path for path in formats.read_manifest(reader_of(site), listed).hashes)
    size = sum(file.stat().st_size for file in files if file.exists())
    if size > source.MAX_TOTAL_BYTES:
        raise TokenpaceError(
            f"The snapshot has {size:,} bytes, and `verify` reads up to "
            f"{source.MAX_TOTAL_BYTES:,}. Nothing was uploaded. Shorten [site] window, or take "
            "the longest runs out with `tokenpace exclude`."
        )
