"""The median of one metric in each run of a series, as arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

DAY_S = 86_400

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class RunMedians:
    """It holds the runs that have a valid sample, oldest first."""

    time: Integers  # seconds since 1970
    p50: Floats
    n: Integers

    def between(self, start_s: float, end_s: float) -> "RunMedians":
        """The runs that began at or after the start, and before the end."""
        first, last = np.searchsorted(self.time, [start_s, end_s])
        return RunMedians(self.time[first:last], self.p50[first:last], self.n[first:last])


def medians_by(group: Integers, values: Floats) -> Floats:
    """The median of each group. Groups are numbered from 0, and none may be empty."""
    ordered, counts = values[np.lexsort((values, group))], np.bincount(group)
    starts = np.cumsum(counts) - counts
    return (ordered[starts + (counts - 1) // 2] + ordered[starts + counts // 2]) / 2
