"""What the site asks of the history about sweeps."""

from dataclasses import dataclass
from itertools import groupby

from tokenpace.analysis.load import Level
from tokenpace.history.queries import Queries, header_of
from tokenpace.history.sql import rows
from tokenpace.records import Run

_KEPT = 9  # for each target, workload and vantage point
_PLACE = "target, workload, vantage"


@dataclass(frozen=True)
class StoredSweep:
    runs: list[Run]  # as they were measured, without their samples
    levels: list[Level]  # one for each

    @property
    def latest(self) -> Run:
        return self.runs[-1]


def recent_sweeps(queries: Queries) -> list[StoredSweep]:
    """Oldest first."""
    found = rows(
        queries.database,
        f"""FROM (
            SELECT *, min(started) OVER (PARTITION BY {_PLACE}, sweep) AS begun
            FROM counted.sweeps WHERE attempts > 0 AND started <= $as_of)
        QUALIFY dense_rank() OVER (PARTITION BY {_PLACE} ORDER BY begun DESC, sweep) <= {_KEPT}
        ORDER BY begun, sweep, {_PLACE}, started, id""",
        as_of=queries.as_of,
    )
    groups = groupby(found, key=lambda row: [row[n] for n in ("sweep", *_PLACE.split(", "))])
    return [
        StoredSweep(
            list(map(header_of, own)), [Level.model_validate_json(row["level"]) for row in own]
        )
        for own in (list(group) for _, group in groups)
    ]
