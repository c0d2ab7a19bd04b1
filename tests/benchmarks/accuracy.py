"""One stream at 388 ms and 713 tok/s: the real command against what the simulator really sent."""

import json
import statistics
import tempfile
from time import perf_counter

from tests.support.processes import simulating, tokenpace

ROUNDS = 5
REQUESTS = 10


def one_round():
    with tempfile.TemporaryDirectory() as folder, simulating(folder) as simulator:
        flags = ["--base-url", simulator.url, "--model", "simulated", "--requests", REQUESTS]
        started = perf_counter()  # the same clock as the simulator's, on Linux and macOS
        client = json.loads(tokenpace("measure", *flags, "--json").stdout)["client"]
        sent = simulator.sent()
    measured = sent[-REQUESTS:]
    ttft = statistics.median(entry["first_ms"] for entry in measured)
    speed = statistics.median(map(_real_speed, measured))
    return (
        abs(client["ttft_ms"]["p50"] - ttft),
        100 * abs(client["output_tps"]["p50"] / speed - 1),
        sent[0]["arrived_s"] - started,
    )


def _real_speed(entry):
    later = entry["streamed_tokens"] - entry["first_write_tokens"]
    return 1000 * later / (entry["last_ms"] - entry["first_ms"])


if __name__ == "__main__":
    columns = zip(*(one_round() for _ in range(ROUNDS)), strict=True)
    rows = (("p50 TTFT error, ms", 0.5), ("p50 speed error, %", 0.1), ("First request, s", 1))
    print(f"| | Median of {ROUNDS} | Worst | Target |\n| --- | --: | --: | --: |")
    for (name, target), values in zip(rows, columns, strict=True):
        print(f"| {name} | {statistics.median(values):.3f} | {max(values):.3f} | {target} |")
