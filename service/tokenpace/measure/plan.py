"""All that a process needs to send its part of a run. It can be pickled, and holds no key."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from tokenpace.config.workloads import Workload
from tokenpace.measure.http.endpoint import Endpoint
from tokenpace.measure.tuning import Tuning
from tokenpace.measure.workloads.datasets.load import Dataset


@dataclass(frozen=True)
class RunPlan:
    endpoint: Endpoint
    workload: Workload
    dataset: Dataset | None
    seed: int
    shared_nonce: str
    tuning: Tuning
    first_index: int = 0  # a sweep goes on through its dataset from level to level
    allowance: float = math.inf  # the most requests, of any kind, that a budget pays for

    # What the first requests showed.
    calibrated: bool = False  # so no later request changes the tuning
    took_s: float = 0.0
    text_tokens: int | None = None  # a prompt's count without its image
    chars_a_token: float | None = None  # for each token more or less than the usual length
    warmups_left: int = 0

    worker: int = 0

    @property
    def workers(self) -> int:
        workload = self.workload
        most = workload.workers if workload.duration else workload.requests
        return min(workload.workers, workload.slots, most)

    @property
    def holds_load(self) -> bool:
        """Whether uncounted requests bring the load up before the measured ones, and keep it up."""
        return bool(self.workload.duration or self.workload.sweep)

    @property
    def is_loaded(self) -> bool:
        return bool(self.workload.rate) or self.workload.slots > 1 or self.holds_load

    @property
    def fewest_requests(self) -> int:
        """What a whole run usually takes, with one request that sizes the prompt."""
        workload = self.workload
        measured = workload.requests
        if workload.duration:
            measured = math.ceil((workload.rate or 0) * workload.duration) or workload.slots
        streams = math.ceil(workload.rate * self.took_s) if workload.rate else workload.slots
        around = 2 * (streams - 1) if self.holds_load and streams else 0
        return measured + around + (0 if self.calibrated else workload.warmup + 1)

    @property
    def own_slots(self) -> range:
        return range(self.worker, self.workload.slots, self.workers)

    def own_indexes(self) -> Iterator[int]:
        """Which of the run's requests are this worker's."""
        lanes, workers = self.workers if self.workload.rate else self.workload.slots, self.workers
        return (index for index in count() if index % lanes % workers == self.worker)
