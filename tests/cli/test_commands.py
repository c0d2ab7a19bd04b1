import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from tests.support import command_line
from tests.support.history import NOW
from tests.support.processes import TOKENPACE, running, tokenpace, wait_for
from tests.support.servers import serving
from tokenpace.protocols import PROTOCOLS

SMALL = ("--input-tokens", 500, "--output-tokens", 60)


@pytest.mark.timed
def test_measure_prints_the_documented_json(simulator):
    result = tokenpace("measure", "--base-url", simulator.url, "--model", "m", *SMALL, "--json")
    document = json.loads(result.stdout)
    assert (result.returncode, result.stderr) == (0, "")
    assert (document["requests"], document["errors"]) == ({"ok": 10, "failed": 0}, {})
    assert (document["output_tokens"], document["origin"]) == ({"p50": 60}, "simulated")
    metrics = {"ttft_ms", "first_answer_ms", "output_tps", "tpot_ms", "e2e_ms"}
    assert set(document["client"]) == set(document["server"]) == metrics
    ttft = document["server"]["ttft_ms"]
    assert set(ttft) == {"n", "p50", "p95", "p99", "low", "high"}
    assert set(document["client"]["output_tps"]) == {*ttft, "p5"}
    assert 29 <= ttft["low"] <= ttft["p50"] <= ttft["high"] <= ttft["p99"]


def test_a_failed_measurement_exits_1_with_its_document(simulator):
    result = tokenpace("measure", "--base-url", simulator.url, "--model", "bad-key", "--json")
    document = json.loads(result.stdout)
    assert (result.returncode, document["faults"], document["server"]) == (1, {"account": 3}, None)


@pytest.mark.timed
def test_the_terminal_shows_progress_a_table_and_advice(simulator):
    ours, theirs = pty.openpty()
    command = [
        *TOKENPACE,
        "measure",
        "--base-url",
        simulator.url,
        "--model",
        "buffered+cut+every=3",
    ]
    command += [*map(str, SMALL), "--requests", "4"]
    env = os.environ | {"TERM": "xterm", "COLUMNS": "200"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env):
        os.close(theirs)
        output = b""
        with suppress(OSError):
            while data := os.read(ours, 4096):
                output += data
    text = re.sub(r"\x1b\[[0-9;?]*\w", "", output.decode())
    for words in ("Warming up", "4/4", "(simulated)", "server", "Within this run", "too few"):
        assert words in text
    assert re.search(r"Output speed +client +withheld", text)
    assert "Turn off buffering" in text
    assert "truncated × 1 (fault: the provider's)" in text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_measurement_with_its_partial_result(simulator, number):
    model = f"signal-{number}"
    flags = ["--base-url", simulator.url, "--model", model, *SMALL, "--requests", 10_000, "--json"]
    with running([*TOKENPACE, "measure", *flags], stdout=subprocess.PIPE) as process:
        wait_for(lambda: len(simulator.sent(model)) > 4)
        process.send_signal(number)
        document = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, document["status"]) == (0, "partial")


def test_export_ends_quietly_when_its_reader_has_gone(project):
    project.add()
    command = [*TOKENPACE, "export", "--config", project.file]
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 1)


def test_a_providers_text_cannot_steer_the_terminal():
    with serving(lambda r: r.reply(500, {"error": "[/bold] \x1b[2J :smile: é"})) as server:
        env = os.environ | {"PYTHONIOENCODING": "ascii"}
        result = tokenpace("measure", "--base-url", server.url, "--model", "[red]m", env=env)
    assert "[/bold]  [2J :smile: ?" in result.stdout
    assert "[red]m" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("measure --model m", "pass --base-url or --preset"),
        ("measure --model m --base-url host/v1", "--base-url: write a whole URL"),
        ("measure --model m --preset olama", "Did you mean 'ollama'?"),
        ("measure --model m --preset vllm --requests 0", "--requests: it should be greater"),
        ("measure --model m --preset vllm --timeout -1", "--timeout: write a duration"),
        ("measure --model m --preset vllm --body [1]", "--body: write a JSON object"),
        ("measure --model m --preset vllm --api-key-env NOT_SET", "NOT_SET is empty or not set"),
        ("run --config missing.toml", "tokenpace init"),
        ("run --target b", "unknown target 'b'"),
        ("serve", "schedules nothing"),
        ("publish", "no destination"),
        ("build --as-of 30.06.2026", "Write 2026-01-31"),
        ("init", "exists"),
        ("note text --target b", "unknown target 'b'"),
        ("demo --dir . --no-serve", "not a demo's"),
    ],
)
def test_wrong_usage_exits_2_with_one_clear_line(project, monkeypatch, arguments, expected):
    monkeypatch.chdir(project.folder)
    result = command_line.tokenpace(*arguments.split())
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert expected in result.stderr


def test_help_and_measure_do_not_wait_for_slow_imports(simulator):
    for arguments in (["--help"], ["measure", "--base-url", simulator.url, "--model", "down"]):
        command = [sys.executable, "-X", "importtime", "-m", "tokenpace", *arguments]
        imports = subprocess.run(command, capture_output=True, text=True).stderr
        assert "typer" in imports
        assert not re.search(r"\| +(boto3|botocore|duckdb|apscheduler|jinja2)$", imports, re.M)


def test_the_help_lists_every_protocol(monkeypatch):
    monkeypatch.setitem(PROTOCOLS, "brandnew", PROTOCOLS["ollama"])
    assert "brandnew" in command_line.tokenpace("measure", "--help").stdout


def test_notes_are_added_listed_and_taken_back(project):
    project.add_runs()

    def note(*arguments):
        return command_line.tokenpace("note", *arguments, "--config", project.file).stdout

    note("New <b>GPUs</b>", "--date", "2026-06-30", "--target", "a")
    project.build()
    assert "New &lt;b&gt;GPUs" in project.page("targets/a/index.html")
    note("--remove", note().split()[0])
    project.build()
    assert (note(), "GPUs" in project.page("targets/a/index.html")) == ("", False)
    assert len(list(project.data.glob("notes/*"))) == 2


def test_publish_says_what_it_would_do_and_then_does_it(project):
    project.configure(rest='[publish]\nto = "public"')
    project.add()
    options = ("publish", "--config", project.file, "--as-of", NOW.isoformat())
    assert "upload index.html" in command_line.tokenpace(*options, "--dry-run").stdout
    assert not (project.folder / "public").exists()
    assert json.loads(tokenpace(*options, "--json").stdout)["uploaded"][-1] == "index.html"
    assert json.loads(command_line.tokenpace(*options, "--json").stdout)["uploaded"] == []
