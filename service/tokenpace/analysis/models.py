"""Which model a run asked for, and which model its replies usually name."""

from collections import Counter
from collections.abc import Iterable

from tokenpace.records import Run

# The same as `requested_model`, for a row of the table `runs`.
REQUESTED_MODEL_SQL = "if(origin = 'imported', NULL, header ->> '$.setup.model')"


def requested_model(run: Run) -> str | None:
    """None for an imported run, whose model may only be what the config said at the import."""
    return None if run.origin == "imported" else run.setup.model


def usual_model(names: Iterable[str | None]) -> str | None:
    """The most common of the names in replies. Of equally common ones, it is the first."""
    return next((name for name, _ in Counter(filter(None, names)).most_common(1)), None)
