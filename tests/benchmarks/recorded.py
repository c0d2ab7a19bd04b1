"""Replays providers' recorded replies over loopback sockets, and compares each with its index.

Usage: python -m tests.benchmarks.recorded FOLDER [--all]

The folder's `index.tsv` has a row for each file, with the columns `file`, `api`, `http_status`,
`input_tokens`, `output_tokens`, `reasoning_tokens`, `cached_tokens`, `finish_reason` and `fault`.
Recordings have no timings, so events are sent at 50 a second. The exit status is 1 if a difference
has no explanation.
"""

import argparse
import asyncio
import csv
import os
import re
import sys
import time
from collections import Counter
from pathlib import Path

from tests.support.servers import serving
from tokenpace.analysis.figures import figures_of
from tokenpace.config.providers import Provider, Target
from tokenpace.config.workloads import Workload
from tokenpace.measure.http.endpoint import Endpoint
from tokenpace.measure.http.sender import Sender
from tokenpace.protocols.base import Call

EVENTS_PER_S = 50
CAP = 1_000
COUNTS = ("input", "output", "reasoning", "cached")
# These flags depend on the sizes that were asked for or on the real timing, which are not known.
UNKNOWABLE = {"short_output", "long_output", "input_mismatch", "server_mismatch", "buffered"}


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
    audio = sample.reported.get("usage.prompt_tokens_details.audio_tokens")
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
        elif name in ("output", "reasoning") and audio and ours["reasoning"] == audio:
            why = "its total includes audio input, which we never send and take for reasoning"
        elif sample.error and ours[name] is None:
            why = "we stop reading at an error"
        yield name, value, ours[name], why


def send_recording(request, folder, rows):
    row = rows[int(request.headers["x-recording"])]
    path, status = folder / row["file"], int(row["http_status"])
    if status != 200:
        request.reply(status, path.read_bytes())
        return
    request.reply(200)
    time.sleep(0.5)
    for event in events_in(path):
        request.wfile.write(event)
        time.sleep(1 / EVENTS_PER_S)


async def replay(url, number, row):
    headers = {"x-recording": str(number)}
    provider = Provider(base_url=url, api=row["api"], api_key_env="TEST_KEY", headers=headers)
    endpoint = Endpoint(provider, Target(provider="p", model="m"))
    sample = await Sender(endpoint, 300).send(Call("m", "prompt", CAP, CAP), "measured")
    return sample, figures_of(sample, endpoint.method(Workload(output_tokens=CAP)))


async def replay_all(url, rows):
    return await asyncio.gather(*(replay(url, number, row) for number, row in enumerate(rows)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--all", action="store_true", help="print each stream's count and flags")
    arguments = parser.parse_args()
    os.environ["TEST_KEY"] = "not-a-real-key"
    with (arguments.folder / "index.tsv").open(encoding="utf-8") as index:
        rows = list(csv.DictReader(index, delimiter="\t"))
    with serving(lambda request: send_recording(request, arguments.folder, rows)) as server:
        results = asyncio.run(replay_all(server.url, rows))

    outcomes = Counter()
    for row, (sample, figures) in zip(rows, results, strict=True):
        kind = "streams" if row["http_status"] == "200" else "errors"
        found = list(differences(row, sample))
        whys = {why or "UNEXPLAINED" for *_, why in found} or ["the same as the index"]
        outcomes.update((kind, why) for why in whys)
        for name, theirs, ours, why in found:
            print(f"{row['file']}: {name} {theirs} in the index, {ours} here: {why or '?'}")
        if arguments.all and figures.tokens:
            flags = [flag for flag in figures.flags if flag not in UNKNOWABLE]
            print(f"{row['file']}: N {figures.tokens.tokens}", *flags)
    for (kind, why), replies in sorted(outcomes.items()):
        print(f"{replies:5} {kind}: {why}")
    sys.exit(any(why == "UNEXPLAINED" for _, why in outcomes))


if __name__ == "__main__":
    main()
