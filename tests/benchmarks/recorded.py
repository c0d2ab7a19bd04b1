"""Replays recorded provider streams through the client, and compares the result with their index.

Usage: python -m tests.benchmarks.recorded FOLDER [--all]

The folder's `index.tsv` has a row for each file. It gives the API, the provider's own token counts,
the finish reason and, for a failed reply, whose fault it is. Recordings have no timings, so events
arrive at 50 a second. The exit status is 1 if a difference has no explanation.
"""

import argparse
import csv
import os
import re
import sys
from collections import Counter
from pathlib import Path

from tests.support.streams import replay

EVENTS_PER_S = 50
COUNTS = ("input", "output", "reasoning", "cached")


def events_in(path):
    body = path.read_bytes()
    if path.name.endswith(".events.jsonl"):
        return [b"data: %s\n\n" % line for line in body.splitlines() if line.strip()]
    if path.suffix == ".ndjson":
        return body.splitlines(keepends=True)
    if path.suffix == ".sse":
        return re.split(rb"(?<=\n\n)|(?<=\r\n\r\n)", body)
    events = []
    while body:  # Each of Bedrock's binary events starts with its length.
        length = int.from_bytes(body[:4])
        events, body = [*events, body[:length]], body[length:]
    return events


def differences(row, sample):
    """Yields a field, its value in the index, ours, and the explanation if there is one."""
    theirs = {name: int(cell) if (cell := row[f"{name}_tokens"]) else None for name in COUNTS}
    ours = sample.usage.model_dump()
    written = sum(
        sample.reported.get(f"usage.{name}", 0)
        for name in ("cache_creation_input_tokens", "cacheWriteInputTokens")
    )
    theirs |= {"finish": row["finish_reason"] or None, "fault": row["fault"] or None}
    ours |= {"finish": sample.finish_reason, "fault": sample.error and sample.error.fault}
    for name, value in theirs.items():
        if value == ours[name]:
            continue
        why = None
        if name == "input" and ours[name] == (value or 0) + (theirs["cached"] or 0) + written:
            why = "our input includes cached tokens"
        elif name == "output" and ours[name] == (value or 0) + (theirs["reasoning"] or 0):
            why = "our output includes reasoning"
        elif sample.error and ours[name] is None:
            why = "we stop reading at an error"
        yield name, value, ours[name], why


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--all", action="store_true", help="print each stream's count and flags")
    arguments = parser.parse_args()
    os.environ["TEST_KEY"] = "not-a-real-key"
    with (arguments.folder / "index.tsv").open(encoding="utf-8") as index:
        rows = [r for r in csv.DictReader(index, delimiter="\t") if r["http_status"] == "200"]
    outcomes = Counter()
    for row in rows:
        events = events_in(arguments.folder / row["file"])
        reads = [(0.5 + n / EVENTS_PER_S, event) for n, event in enumerate(events)]
        sample, figures = replay(reads, row["api"])
        found = list(differences(row, sample))
        outcomes.update({why or "UNEXPLAINED" for *_, why in found} or ["the same as the index"])
        for name, theirs, ours, why in found:
            print(f"{row['file']}: {name} {theirs} in the index, {ours} here: {why or '?'}")
        if arguments.all and figures.tokens:
            unasked = {"short_output", "long_output", "input_mismatch"}  # The sizes are not known.
            flags = [flag for flag in figures.flags if flag not in unasked]
            print(f"{row['file']}: N {figures.tokens.tokens}", *flags)
    print(f"{len(rows)} streams")
    for outcome, streams in outcomes.most_common():
        print(f"{streams:5}  {outcome}")
    sys.exit("UNEXPLAINED" in outcomes)


if __name__ == "__main__":
    main()
