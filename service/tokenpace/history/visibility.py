"""Decides which targets are private. The site, the publish guards and exports all ask here."""

from typing import TYPE_CHECKING

from tokenpace.config.model import Config

if TYPE_CHECKING:  # the process that measures imports this module, and must not load DuckDB
    from tokenpace.history.sql import Database

# Every run counts here, including sweeps, excluded runs and those after the time of a build.
_PRIVATE_BY_RUNS = """
    SELECT target FROM (
        SELECT target, started, id, origin != 'imported' AND source IS NULL AS is_own,
            coalesce((header ->> 'private')::BOOLEAN, false) AS private
        FROM runs WHERE NOT list_contains($configured::TEXT[], target))
    GROUP BY target
    HAVING coalesce(arg_max(private, (started, id)) FILTER (is_own), bool_or(private))"""


def private_targets(config: Config, database: "Database") -> set[str]:
    """The config decides for the targets that it has.

    For any other target, our own latest run decides: it records what the config said that day.
    A target that was only ever imported is private if any import marked it so.
    """
    found = database.execute(_PRIVATE_BY_RUNS, {"configured": list(config.targets)}).fetchall()
    return {row[0] for row in found} | {t for t in config.targets if not config.is_public(t)}


def is_import_private(config: Config, target: str) -> bool:
    """An unknown target has no provider, so a site that lists its providers does not show it."""
    if target in config.targets:
        return not config.is_public(target)
    return config.site.providers is not None


def is_probe_run_private(config: Config, target: str) -> bool:
    """Only the publisher's config can make a target public. A probe's cannot."""
    return target not in config.targets or not config.is_public(target)
