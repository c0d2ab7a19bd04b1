"""Kills `serve` while it works, and checks what it leaves behind."""

import json
import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from tests.support.processes import TOKENPACE, wait_for
from tokenpace.history.database import open_history
from tokenpace.history.run_files import RunFiles
from tokenpace.snapshots.verify import verify

STAGES = ("measuring", "storing", "building", "uploading")


class Victim:
    def __init__(self, project, read_site):
        self._project, self._read_site = project, read_site
        self._log = project.folder / "kills.jsonl"
        self._log.touch()
        self.completed = set()  # the ids of the runs that were logged as stored

    def kill_while(self, stage, delay_s):
        """Kills the service and its task process together, as a power cut would."""
        start = self._log.stat().st_size
        with self._log.open("a") as sink:
            command = [*TOKENPACE, "serve", "--config", str(self._project.file)]
            process = subprocess.Popen(command, stderr=sink)
        try:
            deadline = time.monotonic() + 120
            while not self._has_reached(stage, start):
                assert process.poll() is None and time.monotonic() < deadline, (
                    self._log.read_text()[-2_000:]
                )
                time.sleep(0.0005)
            time.sleep(delay_s)
        finally:
            helpers = _children(process.pid)
            for pid in (process.pid, *helpers):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            process.wait()
        wait_for(lambda: not any(map(_is_alive, helpers)))
        events = self._events(start)
        self.completed |= {event["run"] for event in events if event["event"] == "run stored"}
        assert not [event for event in events if event["level"] == "error"], events

    def _has_reached(self, stage, start):
        names = [event["event"] for event in self._events(start)]
        if stage == "storing":  # its scratch file is there only while a run is being written
            return "measuring" in names and (
                "run stored" in names or any(self._project.data.glob("runs/*/*/.*.tmp"))
            )
        marks = {"measuring": "measuring", "building": "run stored", "uploading": "site built"}
        return marks[stage] in names

    def _events(self, start):
        with self._log.open() as log:
            log.seek(start)
            return [json.loads(line) for line in log if line.endswith("}\n")]

    def check(self):
        """Checks that every finished run is stored once, and that the published site is intact."""
        files = RunFiles(self._project.data)
        ids = [files.load(path).id for path in self._project.data.glob("runs/*/*/*.gz")]
        assert len(ids) == len(set(ids))
        assert self.completed <= set(ids)
        if self._read_site("index.html"):
            assert verify(self._read_site, None).problems == []
            self._follow_links("index.html", set())

    def check_database(self):
        """This is separate from `check`, since opening the database repairs what a kill left."""
        on_disk = {name for name, _ in RunFiles(self._project.data).listing()}
        with open_history(self._project.data) as history:
            runs = [row[0] for row in history.execute("SELECT id FROM runs").fetchall()]
            twice = "SELECT run_id FROM samples GROUP BY run_id, seq HAVING count(*) > 1"
            assert history.execute(twice).fetchall() == []
        assert sorted(runs) == sorted(on_disk)
        return len(runs)

    def _follow_links(self, page, seen):
        seen.add(page)
        content = self._read_site(page)
        assert content, page
        if page.endswith(".html"):
            assert content.rstrip().endswith(b"</html>"), page
            for link in re.findall(r'(?:href|src)="([^"#:]+)["#]', content.decode()):
                path = os.path.normpath(Path(page).parent / link)
                # Old snapshots never change, and `verify` has followed the newest.
                if path not in seen and not re.match(r"snapshots/\d{8}T", path):
                    self._follow_links(path, seen)


def _children(pid):
    with suppress(OSError):
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
        return [int(child) for text in lists for child in text.split()]
    return []


def _is_alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False
