"""`run` and `serve` as real processes."""

import gc
import json
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.conftest import KEY
from tests.support import command_line
from tests.support.processes import TOKENPACE, free_port, running, tokenpace, wait_for
from tests.support.servers import Handler, serving
from tests.support.service import configure, one_pass, service, stored
from tokenpace.history.run_files import RunFiles
from tokenpace.scheduler.background_tasks import run_task
from tokenpace.scheduler.status import status_of


def test_one_failing_target_stops_no_other_and_is_shown(project, simulator):
    with serving(
        lambda r: r.reply(500, {"error": f"boom {r.headers.get('authorization')}"})
    ) as leaky:
        hook = f'[alerts]\nwebhook_url = "{leaky.origin}/hook"\nfailures = 1\n'
        configure(
            project,
            '[publish]\nto = "public"\n[backup]\nto = "kept"\n' + hook,
            down=(f"http://127.0.0.1:{free_port()}", "m", ""),
            keyless=(simulator.url, "m", 'api_key_env = "NOT_SET"'),
            leaky=(leaky.url, "m", 'api_key_env = "TEST_KEY"'),
            good=(simulator.url, "m", ""),
        )
        result = tokenpace("run", "--config", project.file, "--json")
        others = [
            tokenpace(name, "--config", project.file) for name in ("check", "status", "export")
        ]
    assert result.returncode == 0
    errors = {run["target"]: list(run["errors"]) for run in json.loads(result.stdout)["runs"]}
    expected = {"down": "connection", "keyless": "config", "leaky": "server_error"}
    assert errors == {name: [kind] for name, kind in expected.items()} | {"good": []}
    shown = {name: entry["latest_run_error"] for name, entry in project.latest().items()}
    assert shown == expected | {"good": None}
    page = (project.folder / "public" / "index.html").read_text()
    assert (page.count("Outage:"), page.count("may lie with us")) == (2, 1)

    assert "NOT_SET" in result.stderr
    assert "boom" not in project.page("targets/leaky/index.html")
    texts = [result.stdout, result.stderr, *(run.model_dump_json() for run in stored(project))]
    texts += [one.stdout + one.stderr for one in others]
    texts += [request.raw.decode() for request in leaky.seen if request.path == "/hook"]
    assert "boom Bearer [redacted]" in others[0].stdout
    assert "failed 1 run(s) in a row" in texts[-1]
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
        wait_for(lambda: events("run stored") and events("site built"))
    assert len(events("run stored")) == 1


def test_while_serving(project, simulator):
    """One service, since each takes seconds to start: a rival, commands, the listener, SIGHUP."""
    port, alone = free_port(), {"a": (simulator.url, "m", "")}
    with serving(lambda request: request.reply(200)) as watcher:
        rest = f"""[schedules.s]\nevery = "1h"\n[publish]\nto = "public"\n[service]\nlisten = {port}
            [alerts]\nheartbeat_url = "{watcher.origin}/beat"\n"""
        configure(project, rest, **alone)
        with service(project) as (process, events):
            wait_for(lambda: events("site published"))
            rival = tokenpace("serve", "--config", project.file)
            assert (rival.returncode, "Another `tokenpace serve`" in rival.stderr) == (1, True)
            commands = ["status", "export", "drift", "build", "publish", "exclude", "note Hello"]
            for command in [*commands, f"backup --to {project.folder / 'kept'}"]:
                done = command_line.tokenpace(*command.split(), "--config", project.file)
                assert done.returncode == 0, done
            status = command_line.tokenpace("status", "--json", "--config", project.file)
            assert json.loads(status.stdout)["serving"]

            assert httpx.get(f"http://127.0.0.1:{port}/healthz").json()["ok"]
            assert httpx.get(f"http://127.0.0.1:{port}/other").status_code == 404
            families = text_string_to_metric_families(
                httpx.get(f"http://127.0.0.1:{port}/metrics").text
            )
            values = {family.name: family.samples[0].value for family in families}
            assert values["tokenpace_last_run_requests"] == 2
            assert values["tokenpace_spent_tokens"] > 3 * 500
            assert wait_for(lambda: watcher.seen)[0].path == "/beat"

            project.file.write_text("[broken")
            process.send_signal(signal.SIGHUP)
            assert "not valid TOML" in wait_for(lambda: events("config not reloaded"))[0]["reason"]
            configure(project, rest, **alone, b=alone["a"])
            process.send_signal(signal.SIGHUP)
            wait_for(lambda: len(events("site published")) == 2)
    assert [run.target for run in stored(project)] == ["a", "b"]


def test_a_database_held_in_a_shell_costs_no_measurement(project, simulator):
    configure(project, '[schedules.s]\nevery = "1s"', a=(simulator.url, "m", ""))
    project.data.mkdir()
    hold = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(); input()"
    command = [sys.executable, "-u", "-c", hold, project.data / "history.duckdb"]
    with running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        shell.stdout.readline()
        with service(project) as (_, events):
            wait_for(lambda: len(events("run stored")) >= 2)
            assert "Another program holds" in events("site not published")[0]["reason"]
            shell.stdin.write("\n")
            shell.stdin.close()
            wait_for(lambda: events("site built"))
    assert project.latest()["a"]["runs"] >= 2


def test_a_hung_target_holds_up_no_other_provider_and_never_overlaps_its_own(project):
    others_done = threading.Event()

    def hang_until_the_other_is_done(request):
        if request.body["model"] == "hung":
            others_done.wait(30)
        request.stream()

    def answer(request):
        request.stream()
        if len(request.server.seen) == 3:
            time.sleep(0.5)
            others_done.set()

    with serving(hang_until_the_other_is_done) as slow, serving(answer) as quick:
        twin = '[targets.twin]\nprovider = "a"\nmodel = "twin"\n[service]\npatience = 0.2'
        configure(project, twin, a=(slow.url, "hung", ""), b=(quick.url, "m", ""))
        assert tokenpace("run", "--config", project.file).returncode == 0
    runs = {run.target: run for run in stored(project)}
    assert runs["b"].ended < runs["a"].ended < runs["a"].started + timedelta(seconds=25)
    assert runs["twin"].ended <= runs["a"].started or runs["twin"].started >= runs["a"].ended


def test_a_target_that_never_answers_is_given_up_on_after_two_timeouts(project, simulator):
    configure(project, "timeout = 0.2", a=(simulator.url, "keep-alive+" + project.folder.name, ""))
    project.file.write_text(project.file.read_text().replace("requests = 2", "requests = 10"))
    tokenpace("run", "--config", project.file)
    (run,) = stored(project)
    assert (sum(sample.sent_ms is not None for sample in run.samples), len(run.measured)) == (2, 10)


@pytest.mark.parametrize(("control_is_up", "kind"), [(True, "connection"), (False, "network")])
def test_a_local_network_failure_is_no_outage(project, control_is_up, kind):
    dead = f"http://127.0.0.1:{free_port()}"
    with serving(lambda request: request.reply(404)) as control:
        rest = f'[service]\ncontrol_url = "{control.origin if control_is_up else dead}"'
        configure(project, rest, a=(dead, "m", ""))
        tokenpace("run", "--config", project.file)
    entry = project.latest()["a"]
    assert (entry["latest_run_error"], entry["error_rate"]) == (kind, 1 if control_is_up else None)
    assert ("Outage" in project.page()) == control_is_up


def test_a_control_url_that_never_answers_hides_no_failure_and_is_reported(project):
    with serving(lambda r: None if len(r.server.seen) == 2 else r.stream()) as server:
        rest = f'[service]\ncontrol_url = "http://127.0.0.1:{free_port()}"'
        configure(project, rest, a=(server.url, "m", ""))
        one_pass(project)
    (run,) = stored(project)
    assert [s.error.fault for s in run.samples if s.error] == ["provider"]
    assert list(status_of(project.config, datetime.now(UTC))["warnings"]) == ["control_url"]


def test_a_job_that_kills_the_process_is_given_up_on_after_three_tries(project):
    with serving(lambda request: request.rfile.read(1)) as server:
        configure(project, a=(server.url, "m", ""))
        for tries in range(3):
            with running([*TOKENPACE, "run", "--config", project.file]) as process:
                wait_for(lambda tries=tries: len(server.seen) > tries)
                process.kill()
        one_pass(project)
        (run,) = stored(project)
        assert (len(server.seen), run.samples[0].error.fault) == (3, "ours")
        server.respond = Handler.stream
        one_pass(project)
    assert stored(project)[-1].status == "complete"


def test_a_config_that_changed_while_the_service_was_down_is_published(project):
    project.configure(rest='[schedules.s]\nevery = "1h"\n[publish]\nto = "public"')
    project.add(at=datetime.now(UTC))
    assert run_task(project.config, "publish")
    project.configure('title = "Renamed"', '[schedules.s]\nevery = "1h"\n[publish]\nto = "public"')
    with service(project) as (_, events):
        wait_for(lambda: events("site published"))
    assert "Renamed" in (project.public / "index.html").read_text()


def test_runs_leave_no_certificates_in_memory(project):
    def contexts_after_a_pass():
        one_pass(project)
        return sum(type(thing) is ssl.SSLContext for thing in gc.get_objects())

    with serving() as server, serving(lambda request: request.reply(200)) as control:
        configure(project, f'[service]\ncontrol_url = "{control.origin}"', a=(server.url, "m", ""))
        counts = [contexts_after_a_pass() for _ in range(4)]
    assert counts[-1] <= counts[0]
