"""Hundreds of streams at 50 tok/s: each request's figures against what the simulator sent."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from tests.benchmarks.load_tools import STEADY_S, Aiperf, Guidellm, Tokenpace
from tests.support.processes import simulating
from tokenpace.analysis.statistics import percentile

TTFT_MS, TPS = 388, 50
ROWS = (
    ("TTFT error at p50 / p99, 200 streams", 200, "{ttft_p50:,.2f} / {ttft_p99:,.1f} ms"),
    ("Streams in flight, asked for 1,000", 1_000, "{streams:,.0f}"),
    ("TTFT error at p50 / p99, asked for 1,000", 1_000, "{ttft_p50:,.2f} / {ttft_p99:,.1f} ms"),
    ("Speed error at p50, asked for 1,000", 1_000, "{speed:.3%}"),
    ("CPU a token, whole command", 1_000, "{cpu_us:,.1f} µs"),
    ("Memory of the largest process", 1_000, "{memory_mb:,.0f} MB"),
    ("The simulator's own lateness at p99", 1_000, "{late_ms:,.0f} ms"),
)


def one_run(tool, streams):
    with (
        tempfile.TemporaryDirectory() as folder,
        simulating(folder, "--ttft-ms", TTFT_MS, "--tps", TPS) as simulator,
    ):
        command = list(map(str, tool.command(simulator.url, streams)))
        with Path(folder, "output.txt").open("w+") as output:
            process = subprocess.Popen(
                command, cwd=folder, env=tool.env, stdout=output, stderr=output
            )
            _, status, used = os.wait4(process.pid, 0)
            output.seek(0)
            assert status == 0, output.read()[-3_000:]
        time.sleep(1)  # for the simulator to notice and log the replies that were cut off
        sent = simulator.sent()
        pairs = list(tool.pairs(Path(folder), sent))
    errors = [abs(ttft_ms - entry["first_ms"]) for entry, ttft_ms, _ in pairs]
    result = {
        "ttft_p50": median(errors),
        "ttft_p99": percentile(errors, 99),
        "speed": median(abs(speed / _real_speed(entry) - 1) for entry, _, speed in pairs),
        "streams": _in_flight(sent),
        "cpu_us": 1e6 * (used.ru_utime + used.ru_stime) / sum(e["streamed_tokens"] for e in sent),
        "memory_mb": used.ru_maxrss / 1024,
        "late_ms": percentile([entry["first_ms"] - TTFT_MS for entry, _, _ in pairs], 99),
    }
    figures = ", ".join(f"{name} {value:.4g}" for name, value in result.items())
    print(f"{tool.name}, {streams} streams, {len(pairs)} requests: {figures}", file=sys.stderr)
    return result


def _real_speed(entry):
    later = entry["streamed_tokens"] - entry["first_write_tokens"]
    return 1000 * later / (entry["last_ms"] - entry["first_ms"])


def _in_flight(sent):
    """The mean by the simulator's log, in the steady seconds before the last request came."""
    end = sent[-1]["arrived_s"] - 1
    start = end - (STEADY_S - 2)
    spans = [(e["arrived_s"], e["arrived_s"] + (e["last_ms"] or TTFT_MS) / 1000) for e in sent]
    return sum(max(min(b, end) - max(a, start), 0) for a, b in spans) / (end - start)


def medians(tool, streams, rounds):
    runs = [one_run(tool, streams) for _ in range(rounds)]
    return {name: median(run[name] for run in runs) for name in runs[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="of tokenpace; the others run once")
    for name in ("guidellm", "aiperf"):
        parser.add_argument(f"--{name}", type=Path, help="its program, in its own environment")
    parser.add_argument("--tokenizer", type=Path, help="a folder with one, which those two need")
    parser.add_argument("--longest", action="store_true", help="only a run of 100,000 requests")
    given = parser.parse_args()
    if given.longest:
        one_run(Tokenpace(steady_s=900), 1_000)
        return
    peers = ((Guidellm, given.guidellm), (Aiperf, given.aiperf))
    tools = [(kind(path.absolute(), given.tokenizer.absolute()), 1) for kind, path in peers if path]
    tools += [(Tokenpace(), given.rounds), (Tokenpace("tokenpace, padded", "padded"), 1)]
    found = [{n: medians(tool, n, rounds) for n in (200, 1_000)} for tool, rounds in tools]
    print(f"| | {' | '.join(tool.name for tool, _ in tools)} |\n| --- |{' --: |' * len(tools)}")
    for title, streams, form in ROWS:
        print(f"| {title} | {' | '.join(form.format(**own[streams]) for own in found)} |")


if __name__ == "__main__":
    main()
