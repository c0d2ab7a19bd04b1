"""The API runs in another program's process, and must leave that process as it was."""

import asyncio
import gc
import logging
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import structlog

import tokenpace
from tests.support.history import TO_FOLDER
from tests.support.processes import running, wait_for
from tests.support.servers import serving
from tokenpace import api
from tokenpace.history.run_files import RunFiles
from tokenpace.logs import log

SMALL = {"input_tokens": 300, "output_tokens": 25, "requests": 1}
WORKLOAD = "[workloads.standard]\ninput_tokens = 300\noutput_tokens = 25\nrequests = 2\n"


@pytest.fixture
def config(project, simulator):
    project.configure(rest=WORKLOAD + TO_FOLDER)
    text = project.file.read_text().replace("http://127.0.0.1:1/v1", simulator.url)
    project.file.write_text(text)
    return project.file


def python(script, *arguments):
    return [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]


def test_it_works_inside_a_running_event_loop(config):
    with serving(lambda request: request.reply(200, {})) as monitor:
        config.write_text(f'{config.read_text()}[alerts]\nheartbeat_url = "{monitor.url}"\n')

        async def cell():
            project = api.Project(config)
            return project.check().ok, project.run().ok

        assert asyncio.run(cell()) == (True, True)
    assert len(monitor.seen) == 1


def test_measurements_from_several_threads_take_turns(simulator):
    def measure(model):
        return api.measure(base_url=simulator.url, model=model, **SMALL).ok

    models = ["first-thread", "second-thread"]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(measure, models)) == [True, True]
    earlier, later = sorted([one["arrived_s"] for one in simulator.sent(m)] for m in models)
    assert max(earlier) < min(later)


@pytest.mark.parametrize("collecting", [True, False])
def test_it_leaves_signals_threads_and_the_garbage_collector_as_they_were(simulator, collecting):
    def state():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        threads = [one for one in threading.enumerate() if one.name.startswith("tokenpace")]
        return handlers, threads, gc.isenabled(), gc.get_freeze_count()

    (gc.enable if collecting else gc.disable)()
    try:
        before = state()
        api.measure(base_url=simulator.url, model="m", **SMALL)
        assert state() == before
    finally:
        gc.enable()


def test_it_prints_nothing_and_configures_no_logging(config):
    script = """
        import logging, sys, structlog
        from tokenpace import api
        project = api.Project(sys.argv[1])
        assert project.check().ok and project.run().ok and project.publish().ok
        assert not logging.root.handlers and not structlog.is_configured()
    """
    done = subprocess.run(python(script, config), capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_every_module_uses_the_shared_log_and_not_structlogs_printing_default():
    sources = Path(tokenpace.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if "get_logger(" in path.read_text("utf-8")] == [
        "logs.py"
    ]


def test_the_log_goes_to_standard_logging_without_local_variables(caplog, capsys):
    key = "sk-" + "hidden"
    with caplog.at_level(logging.INFO, "tokenpace"):
        try:
            raise ValueError(len(key))
        except ValueError:
            log.exception("measuring failed", target="a")
    (record,) = caplog.records
    assert record.getMessage().startswith('event="measuring failed" target=a')
    assert ("ValueError: 9" in caplog.text, key in caplog.text) == (True, False)
    assert (capsys.readouterr().out, structlog.is_configured()) == ("", False)


def test_an_interrupt_stops_the_requests_and_keeps_the_run_file(simulator, tmp_path):
    script = """
        import gc, signal, sys, threading
        from tokenpace import api
        signal.signal(signal.SIGINT, signal.default_int_handler)
        options = dict(base_url=sys.argv[1], input_tokens=300, output_tokens=25)
        try:
            api.measure(model="interrupted", requests=10_000, out=sys.argv[2], **options)
        except KeyboardInterrupt:
            print(threading.active_count(), gc.isenabled(), end=" ")
        print(api.measure(model="m", requests=1, **options).ok)
    """
    command = python(script, simulator.url, out := tmp_path / "run.json.gz")
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        wait_for(lambda: len(simulator.sent("interrupted")) > 4)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == "1 True True\n"
    run = RunFiles(tmp_path).load(out)
    assert (run.status, len(run.measured) > 0) == ("partial", True)


def test_duckdb_is_not_loaded_before_the_run_is_stored(config):
    script = """
        import sys
        from tokenpace import api

        def watch(event, arguments):
            if event == "open" and "/runs/" in str(arguments[0]) and "w" in str(arguments[1]):
                print("duckdb" in sys.modules, file=sys.stderr)

        sys.addaudithook(watch)
        assert api.Project(sys.argv[1]).run().ok
    """
    done = subprocess.run(python(script, config), capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr.split()[0]) == (0, "False")
