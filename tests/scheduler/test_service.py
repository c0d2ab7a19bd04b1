"""`run` and `serve` as real processes."""

import json
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from tests.conftest import KEY
from tests.support.history import NOW
from tests.support.processes import TOKENPACE, free_port, running, tokenpace, wait_for
from tests.support.servers import serving
from tokenpace.history.run_files import RunFiles
from tokenpace.scheduler.service import first_due

SMALL = "[workloads.standard]\ninput_tokens = 500\noutput_tokens = 40\nrequests = 2\n"


def configure(project, rest="", **targets):
    """Each keyword is a target with a provider of its own: its URL, model and more lines."""
    tables = [
        f'[providers.{name}]\nbase_url = "{url}"\n{more}\n'
        f'[targets.{name}]\nprovider = "{name}"\nmodel = "{model}"\n'
        for name, (url, model, more) in targets.items()
    ]
    project.file.write_text("".join(tables) + SMALL + rest)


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


def test_one_failing_target_stops_no_other_and_is_shown(project, simulator):
    with serving(lambda r: r.reply(500, {"error": f"boom {r.headers['authorization']}"})) as leaky:
        configure(
            project,
            '[publish]\nto = "public"',
            down=(f"http://127.0.0.1:{free_port()}", "m", ""),
            keyless=(simulator.url, "m", 'api_key_env = "NOT_SET"'),
            leaky=(leaky.url, "m", 'api_key_env = "TEST_KEY"'),
            good=(simulator.url, "m", ""),
        )
        result = tokenpace("run", "--config", project.file, "--json")
    assert result.returncode == 0
    errors = {run["target"]: list(run["errors"]) for run in json.loads(result.stdout)["runs"]}
    expected = {"down": "connection", "keyless": "config", "leaky": "server_error"}
    assert errors == {name: [kind] for name, kind in expected.items()} | {"good": []}
    shown = {name: entry["latest_run_error"] for name, entry in project.latest().items()}
    assert shown == expected | {"good": None}
    page = (project.folder / "public" / "index.html").read_text()
    assert (page.count("Outage:"), page.count("may lie with us")) == (2, 1)

    assert "NOT_SET" in result.stderr
    assert "boom Bearer [redacted]" in project.page("targets/leaky/index.html")
    texts = [result.stdout, result.stderr, *(run.model_dump_json() for run in stored(project))]
    assert not [text for text in texts if KEY in text]
    files = [path for path in project.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if KEY.encode() in path.read_bytes()]


def test_a_pass_without_a_success_exits_1_and_still_builds(project, simulator):
    configure(project, a=(simulator.url, "down", ""))
    assert tokenpace("run", "--config", project.file).returncode == 1
    assert "Outage" in project.page()


def test_a_simulator_that_went_down_stays_labelled(project):
    url = f"http://127.0.0.1:{free_port()}/v1"
    run = project.add(origin="simulated")
    setup = run.setup.model_copy(update={"base_url": url})
    RunFiles(project.data).save(run.model_copy(update={"setup": setup}))
    configure(project, a=(url, "m", ""))
    tokenpace("run", "--config", project.file)
    assert [run.origin for run in stored(project)] == ["simulated"] * 2


@pytest.mark.timed
def test_serve_never_builds_while_it_measures_and_records_skipped_slots(project, simulator):
    rest = '[schedules.s]\nevery = "1s"\n[publish]\nto = "public"'
    configure(project, rest, a=(simulator.url, "ttft_ms=600", ""))
    with service(project) as (_, events):
        wait_for(lambda: len(events("site published")) >= 2 and events("run skipped"))
    steps = [e for name in ("measuring", "run stored", "site published") for e in events(name)]
    order = [step["event"] for step in sorted(steps, key=lambda step: step["timestamp"])]
    assert order[:6] == ["measuring", "run stored", "site published"] * 2
    assert {"complete", "skipped"} <= {run.status for run in stored(project)}


def test_sigterm_in_mid_request_stores_a_partial_run(project):
    def hang_on_the_second_measured(request):
        return request.stream() if len(request.server.seen) < 3 else request.rfile.read(1)

    with serving(hang_on_the_second_measured) as server:
        configure(project, '[schedules.s]\nevery = "1h"', a=(server.url, "m", ""))
        with service(project):
            wait_for(lambda: len(server.seen) == 3)
    (run,) = stored(project)
    assert (run.status, [sample.error for sample in run.measured]) == ("partial", [None])


@pytest.mark.timed
def test_a_hung_upload_is_cut_off_and_measuring_goes_on(project, simulator):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        store = f'to = "s3://bucket"\nendpoint_url = "http://127.0.0.1:{silent.getsockname()[1]}"'
        rest = f'[schedules.s]\nevery = "2s"\n[publish]\n{store}\ntimeout = "3s"'
        configure(project, rest, a=(simulator.url, "m", ""))
        with service(project) as (_, events):
            wait_for(lambda: len(events("run stored")) >= 2)
    assert "not done after 3 s" in events("site not published")[0]["reason"]


@pytest.mark.timed
def test_a_slot_that_passes_during_a_stall_runs_once_late(project, simulator):
    configure(project, '[schedules.s]\nevery = "1h"', a=(simulator.url, "m", ""))
    project.add(at=datetime.now(UTC) - timedelta(seconds=3600 - 3))
    with service(project) as (process, events):
        wait_for(lambda: events("scheduled"))
        process.send_signal(signal.SIGSTOP)
        time.sleep(4.5)
        process.send_signal(signal.SIGCONT)
        wait_for(lambda: events("site built"))
    assert len(events("run stored")) == 1


@pytest.mark.parametrize(
    ("timing", "hours_ago", "hours_ahead"),
    [
        ('every = "6h"', None, 0),
        ('every = "6h"', 5, 1),
        ('every = "6h"', 100, 0),
        ('every = "6h"', -50, 6),  # the clock was wrong then
        ('cron = "0 15 * * *"', None, 3),
        ('cron = "0 15 * * *"', 5, 3),
        ('cron = "0 15 * * *"', 100, 0),
    ],
)
def test_what_is_due_follows_from_the_history(project, timing, hours_ago, hours_ahead):
    project.configure(rest=f"[schedules.s]\n{timing}")
    if hours_ago is not None:
        project.add(at=NOW - timedelta(hours=hours_ago))
    config = project.config
    assert first_due(config, config.schedules["s"], NOW) == NOW + timedelta(hours=hours_ahead)
