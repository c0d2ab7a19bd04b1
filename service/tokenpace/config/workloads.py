"""The [workloads] tables."""

from pydantic import Field, StrictInt

from tokenpace.config.fields import Seconds, Table


class Workload(Table):
    input_tokens: StrictInt = Field(10_000, ge=1, le=2_000_000)
    output_tokens: StrictInt = Field(1_000, ge=1, le=200_000)
    requests: StrictInt = Field(10, ge=1, le=100_000)
    warmup: StrictInt = Field(1, ge=0, le=100)
    concurrency: StrictInt = Field(1, ge=1, le=1_000)
    shared_prefix: float = Field(0.0, ge=0, le=0.99)
    timeout: Seconds = 600.0
    run_timeout: Seconds | None = None


BUILT_IN = {"standard": Workload(), "short": Workload(input_tokens=1_000)}
