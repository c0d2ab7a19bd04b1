"""A project that measures loopback servers, and `serve` on it as a real process."""

import json
import subprocess
from contextlib import contextmanager

from tests.support.processes import TOKENPACE, running
from tokenpace.history.run_files import RunFiles
from tokenpace.history.safe_store import SafeStore
from tokenpace.measure.process import run_until_stopped
from tokenpace.scheduler.job_queue import JobQueue

SMALL = "[workloads.standard]\ninput_tokens = 500\noutput_tokens = 40\nrequests = 2\n"


def configure(project, rest="", **targets):
    """Each keyword is a target with a provider of its own: its URL, model and more lines."""
    tables = [
        f'[providers.{name}]\nbase_url = "{url}"\n{more}\n'
        f'[targets.{name}]\nprovider = "{name}"\nmodel = "{model}"\n'
        for name, (url, model, more) in targets.items()
    ]
    project.file.write_text("".join(tables) + SMALL + rest)


def one_pass(project):
    config = project.config
    store = SafeStore(config.data_dir)
    run_until_stopped(lambda stop: JobQueue(store, stop).run_all(config, config.all_jobs()))


def stored(project):
    files = RunFiles(project.data)
    return sorted(map(files.load, project.data.glob("runs/*/*/*.gz")), key=lambda run: run.id)


@contextmanager
def service(project):
    log = project.folder / "log.jsonl"

    def events(name):
        lines = log.read_text().splitlines(keepends=True)
        return [e for e in (json.loads(x) for x in lines if x.endswith("\n")) if e["event"] == name]

    command = [*TOKENPACE, "serve", "--config", project.file]
    with log.open("w") as sink, running(command, stderr=sink, stdout=subprocess.PIPE) as process:
        yield process, events
        process.terminate()
        assert process.wait(20) == 0
        assert process.stdout.read() == ""
        assert events("stopped")
