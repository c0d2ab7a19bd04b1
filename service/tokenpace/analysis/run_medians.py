"""One figure of one series, run by run."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

DAY_S = 86_400

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class RunMedians:
    """Oldest first, and only runs with a valid sample."""

    time: Integers  # seconds since 1970
    p50: Floats
    n: Integers

    def between(self, start_s: float, end_s: float) -> "RunMedians":
        """From the start, and before the end."""
        first, last = np.searchsorted(self.time, [start_s, end_s])
        return RunMedians(self.time[first:last], self.p50[first:last], self.n[first:last])


def medians_by(group: Integers, values: Floats) -> Floats:
    """The groups are numbered from 0, with none empty."""
    ordered, counts = values[np.lexsort((values, group))], np.bincount(group)
    starts = np.cumsum(counts) - counts
    return (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
