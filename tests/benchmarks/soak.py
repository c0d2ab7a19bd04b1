"""Memory and open files of `serve` over 1,000 cycles.

A cycle measures, stores, and hands the run on in a helper process. The helper ends each time, so
what it does cannot pile up, and it is given a probe's upload, which is quicker than a build.
"""

import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.history import Project
from tests.support.processes import free_port, simulating, wait_for
from tests.support.servers import serving
from tests.support.service import configure, service

CYCLES = int(sys.argv[1]) if sys.argv[1:] else 1_000


def main(folder):
    project, port = Project(folder), free_port()
    with (
        simulating(folder, "--ttft-ms", 5, "--tps", 1_000) as simulator,
        serving(lambda request: request.reply(200)) as hook,
    ):
        rest = f"""[schedules.s]\nevery = "1s"\n[probe]\nto = "inbox"
            [service]\nlisten = {port}\ncontrol_url = "{hook.origin}"
            [budget]\ndaily_tokens = 1_000_000_000
            [alerts]\nwebhook_url = "{hook.origin}"\nheartbeat_url = "{hook.origin}"
            heartbeat_every = "5s"\nfailures = 1"""
        # Some runs fail, so that alerts and recoveries are part of it.
        configure(project, rest, a=(simulator.url, "cut+every=7", ""))
        text = project.file.read_text().replace("requests = 2", "requests = 1")
        project.file.write_text(f'vantage = "here"\n{text}')
        print("| Cycles | Memory | Open files |\n| --: | --: | --: |")
        with service(project) as (process, events):
            log, proc = folder / "log.jsonl", Path(f"/proc/{process.pid}")
            for cycles in (CYCLES // 20, CYCLES // 4, CYCLES // 2, CYCLES):
                counts = []

                def reached(cycles=cycles, counts=counts):
                    with suppress(httpx.TransportError):
                        httpx.get(f"http://127.0.0.1:{port}/metrics")
                    counts.append(len(list((proc / "fd").iterdir())))
                    time.sleep(1)
                    return log.read_bytes().count(b'"runs uploaded"') >= cycles

                wait_for(reached, 10 * CYCLES)
                memory_mb = int((proc / "statm").read_text().split()[1]) * 4_096 / 1e6
                print(f"| {cycles:,} | {memory_mb:.1f} MB | {min(counts[-10:])} |", flush=True)
            assert not events("runs not uploaded")
            print(f"{len(events('alert sent')):,} alerts were sent.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
