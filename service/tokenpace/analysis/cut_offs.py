"""The requests of a timed run that had still not ended when we stopped waiting for them."""

from tokenpace.analysis.statistics import enough_valid
from tokenpace.records import Run, Sample


def cut_off_in(run: Run) -> list[Sample]:
    """The cut-off requests that would have been measured, without those that only kept up load."""
    load = run.load
    if not (load and load.duration_s) or load.start_ms is None or load.end_ms is None:
        return []
    return [s for s in run.samples if s.cut_off and load.start_ms <= s.scheduled_ms < load.end_ms]


def too_many_cut_off(run: Run) -> bool:
    """If too many were cut off, the requests that did end are biased towards the quick ones."""
    cut = len(cut_off_in(run)) if run.status == "complete" else 0
    ended = len(run.measured)
    return cut > 0 and not enough_valid(ended, ended + cut)
