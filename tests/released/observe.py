"""Collects what a release shows of a stored project, through its command line alone.

`record.py` calls these functions with a released program and stores the results. The tests call
them with today's code and compare. A "surface" maps each kind of public name to the names found.
"""

import csv
import json
import re
import shutil
import subprocess
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.support.processes import free_port, running, wait_for

FOLDER_MARK = b"@PROJECT@"  # stands for the project's absolute path in stored JSON files
DUPLICATES = "duplicates.json"  # maps each file that was left out to one with the same bytes
UNUSED_WEBHOOK = "http://127.0.0.1:1/hook"
SMALL_REQUESTS = ("--input-tokens", 300, "--output-tokens", 40)
# The keys of these objects are data, such as the flags that a run happened to get.
_COUNTERS = {"flags", "errors", "faults", "error_messages", "finish_reasons", "first_read_basis"}


@dataclass
class StoredProject:
    folder: Path
    program: list[str]  # starts tokenpace as a process
    call: Callable | None = None  # a quicker way to run a command that sends nothing

    def run(self, *arguments, status=0):
        done = self.call(*arguments) if self.call else self._spawn(arguments)
        assert done.returncode == status, (arguments, done.stdout, done.stderr)
        return done

    def on(self, command, *arguments, config="tokenpace.toml", status=0):
        return self.run(command, "--config", self.folder / config, *arguments, status=status)

    def document(self, command, *arguments, **options):
        return json.loads(self.on(command, *arguments, "--json", **options).stdout)

    def measure(self, *arguments):
        """Runs a command that sends requests. Its exit status may depend on their timing."""
        done = self._spawn((*arguments, "--json"))
        assert done.returncode in (0, 1) and done.stdout, (arguments, done.stderr)
        return json.loads(done.stdout)

    def _spawn(self, arguments):
        command = [*self.program, *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=120)

    def edit_config(self, pattern, replacement, config="tokenpace.toml"):
        path = self.folder / config
        path.write_text(re.sub(pattern, replacement, path.read_text()))

    def connect(self, simulator_url, webhook_url):
        """Points the config at servers that are running now."""
        self.edit_config(r"http://127\.0\.0\.1:\d+/v1", simulator_url)
        self.edit_config(re.escape(UNUSED_WEBHOOK), webhook_url)

    def snapshots(self):
        listing = self.folder / "public" / "data" / "snapshots.json"
        return json.loads(listing.read_text())["snapshots"]

    def verify(self, snapshot):
        folder = self.folder / "public" / "snapshots" / snapshot["id"]
        done = self.run("verify", folder, "--expect", snapshot["sha256"], "--json")
        return json.loads(done.stdout) | {"site": None}  # that path differs in each copy


def unpack(archive, folder):
    """Unpacks a release's project into `folder`."""
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(folder)
    for name, original in json.loads((folder / DUPLICATES).read_text()).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / original, folder / name)
    for path in folder.rglob("*.json"):
        if FOLDER_MARK in (content := path.read_bytes()):
            path.write_bytes(content.replace(FOLDER_MARK, json.dumps(str(folder))[1:-1].encode()))


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def key_paths(value, prefix=""):
    """Yields each dotted key of a JSON document, with its value. A list's items share a path."""
    if isinstance(value, list):
        for item in value:
            yield from key_paths(item, prefix)
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield prefix + key, inner
            if key not in _COUNTERS:
                yield from key_paths(inner, f"{prefix}{key}.")


def keys_of(document):
    return sorted({path for path, _ in key_paths(document)})


def exported_rows(project):
    lines = project.on("export", "--format", "jsonl", "--warmups").stdout.splitlines()
    return sorted(map(json.loads, lines), key=lambda row: (row["run_id"], row["seq"]))


def _csv_rows(content):
    return list(csv.DictReader(content.decode("utf-8-sig").splitlines()))


def figures_and_surface(project, as_of):
    """Reads the project in every way that sends nothing. The figures do not depend on the date."""
    figures, surface = {"export": exported_rows(project)}, {}
    for mode, config in (("vendor", "tokenpace.toml"), ("leaderboard", "leaderboard.toml")):
        project.on("build", "--as-of", as_of, config=config)
        site = files_in(project.folder / "data" / "site")
        figures[f"{mode} latest.json"] = json.loads(site["data/latest.json"])
        for path in site:
            if path.endswith(".csv") and not path.startswith("snapshots/"):
                figures[f"{mode} {path}"] = _csv_rows(site[path])
        # Assets are named by their hashes. The tests compare published snapshots byte for byte.
        hashed = re.compile(r"assets/|data/runs/|snapshots/\d{8}T")
        surface[f"{mode} URLs"] = sorted(path for path in site if not hashed.match(path))
        surface[f"{mode} blocks"] = sorted(
            set(re.findall(r"BLOCK-(\w+)", site["index.html"].decode()))
        )
    figures["drift"] = project.document("drift", "--target", "fast", "--as-of", as_of)
    figures["compare"] = project.document("compare", "fast", "slow", "--as-of", as_of)
    figures["import again"] = project.document("import", project.folder / "earlier.csv")
    figures["verify"] = [project.verify(snapshot) for snapshot in project.snapshots()]
    hardware = "--params-b 70 --gpus 8 --bandwidth-gbs 3350 --tflops 990 --hourly-price 24 --json"
    figures["estimate"] = json.loads(project.run("estimate", *hardware.split()).stdout)
    status = project.document("status")
    figures["status"] = {key: status[key] for key in ("probes", "set_aside")} | {
        "jobs": [{key: job[key] for key in job.keys() - {"next_run"}} for job in status["jobs"]]
    }
    for command in ("note", "exclude"):
        surface[f"{command} ids"] = re.findall(r"\d{8}T\d+Z-\w+", project.on(command).stdout)
    surface["status keys"] = keys_of(status)
    surface["publish keys"] = keys_of(project.document("publish", "--dry-run", "--as-of", as_of))
    header = project.on("export", "--format", "csv").stdout.splitlines()[0]
    surface["export columns"] = next(csv.reader([header]))
    return figures, surface


def command_surface(project):
    """Lists the commands and their flags, as `--help` shows them."""

    def rows(*command):
        text = re.sub(r"\x1b\[[0-9;]*m", "", project.run(*command, "--help").stdout)
        return re.findall(r"^[│|] [ *]{0,3}([a-z-][\w-]*)(?: +(-\w)\b)?", text, re.MULTILINE)

    top = [name for row in rows() for name in row if name]
    flags = {
        f"{command} flags": [name for row in rows(command) for name in row if name.startswith("-")]
        for command in top
        if not command.startswith("-")
    }
    return {"commands": top, **flags}


def config_surface(project):
    """Lists config keys and presets. The error for an unknown name gives all the known ones."""
    errors = project.on("status", config="unknown-names.toml", status=2).stderr
    found = re.findall(r"toml: (\S*): .*Choose from: (.*)\.$", errors, re.MULTILINE)
    return {f"config {place}": names.split(", ") for place, names in found}


def live_documents(project, simulator_url, webhook):
    """Runs the commands that send requests. The figures vary, so only the keys can be compared."""
    project.connect(simulator_url, webhook.origin)
    endpoint = ("--base-url", simulator_url, "--model", "m", *SMALL_REQUESTS)
    config = ("--config", project.folder / "tokenpace.toml")
    sweep = ("--levels", "1,2", "--no-search", "--requests", 4, "--out", project.folder / "sweep")
    hardware = ("--gpus", 1, "--hourly-price", 2, "--watts", 700)
    repeat = ("--target", "fast", "--base-url", simulator_url, "--runs", 1, "--yes")
    return {
        "measure": project.measure(
            "measure", *endpoint, "--dataset", "prompts.jsonl", "--requests", 2
        ),
        "sweep": project.measure("sweep", *endpoint, *sweep, *hardware),
        "reproduce": project.measure("reproduce", "public", *repeat, "--vantage", "default"),
        "check": project.measure("check", *config, "--alert"),
        "run": project.measure("run", *config, "--target", "fast", "--workload", "standard"),
        "webhook": [request.body for request in webhook.seen],
    }


def route_surface(project, simulator_url, webhook):
    """Starts `serve`, and lists the keys of /healthz and the names and labels of /metrics."""
    project.connect(simulator_url, webhook.origin)
    project.edit_config(r"listen = \d+", f"listen = {(port := free_port())}")
    log = project.folder / "serve.log"
    command = [*project.program, "serve", "--config", project.folder / "tokenpace.toml"]
    with log.open("w") as sink, running(command, stderr=sink) as process:
        wait_for(lambda: "listening" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        metrics = wait_for(lambda: httpx.get(f"http://127.0.0.1:{port}/metrics").text)
        health = httpx.get(f"http://127.0.0.1:{port}/healthz").json()
    series = re.findall(r"^(tokenpace_\w+)(\S*) ", metrics, re.MULTILINE)
    return {"/healthz": keys_of(health), "/metrics": sorted(map("".join, series))}
