"""Memory and open files of `serve` over 1,000 cycles of measuring, storing and publishing."""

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
        rest = f"""[schedules.s]\nevery = "1s"\n[publish]\nto = "public"\n[site]\nwindow = "30s"
            [service]\nlisten = {port}\ncontrol_url = "{hook.origin}"
            [budget]\ndaily_tokens = 1_000_000_000
            [alerts]\nwebhook_url = "{hook.origin}"\nheartbeat_url = "{hook.origin}"
            heartbeat_every = "5s"\nfailures = 1"""
        # Its requests fail by turns, so that alerts and recoveries are part of it.
        configure(project, rest, a=(simulator.url, "cut+every=2", ""))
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
                    return log.read_bytes().count(b'"site published"') >= cycles

                wait_for(reached, 10 * CYCLES)
                memory_mb = int((proc / "statm").read_text().split()[1]) * 4_096 / 1e6
                print(f"| {cycles:,} | {memory_mb:.1f} MB | {min(counts[-10:])} |", flush=True)
            assert not events("site not published")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
