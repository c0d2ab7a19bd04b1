import json
import os
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

from tests.support.processes import TOKENPACE, running, wait_for
from tests.support.servers import measure
from tokenpace.analysis.summary import summarise
from tokenpace.errors import UsageError
from tokenpace.measure.load import worker_pool


def descendants(pid):
    children = [
        int(child)
        for tasks in Path(f"/proc/{pid}/task").glob("*/children")
        for child in tasks.read_text().split()
    ]
    return children + [later for child in children for later in descendants(child)]


def workers_below(pid):
    commands = {child: Path(f"/proc/{child}/cmdline").read_text() for child in descendants(pid)}
    return [
        child for child, command in commands.items() if "tokenpace.measure.load.worker" in command
    ]


@pytest.mark.parametrize("load", [{"concurrency": 5}, {"rate": 40}])
def test_workers_share_one_load_and_their_samples_are_merged(simulator, load):
    model, mix = uuid.uuid4().hex, {"output_stddev": 10, "shared_prefix": 0.8}
    run = measure(simulator.url, model, workers=2, requests=23, input_tokens=2_000, **load, **mix)
    alone = measure(simulator.url, requests=23, input_tokens=2_000, **load, **mix)
    assert (run.status, run.load.workers, run.method) == ("complete", 2, alone.method)
    assert len(simulator.sent(model)) == len(run.samples)
    lengths = [sorted(sample.usage.output for sample in one.measured) for one in (run, alone)]
    assert lengths[0] == lengths[1]
    assert all(0.7 < s.usage.cached / s.usage.input < 0.85 for s in run.measured)
    assert workers_below(os.getpid()) == []


@pytest.mark.parametrize("way", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_worker_gives_a_partial_result(simulator, monkeypatch, way):
    seen = []

    def lose_one(sample):
        seen.append(sample)
        if len(seen) == 12:
            monkeypatch.setattr(worker_pool, "SILENCE_S", 2)
            os.kill(workers_below(os.getpid())[0], way)

    run = measure(simulator.url, workers=2, concurrency=4, requests=10_000, progress=lose_one)
    assert (run.status, "of 2 was lost" in run.reason) == ("partial", True)
    summary = summarise(run)
    assert (summary["errors"], 4 <= summary["requests"]["ok"] < 100) == ({}, True)
    assert workers_below(os.getpid()) == []


def test_on_ray_over_loopback_with_a_worker_lost(simulator, tmp_path):
    pytest.importorskip("ray")
    model, out = uuid.uuid4().hex, tmp_path / "run.json.gz"
    flags = "--ray local --workers 2 --concurrency 4 --requests 10000 --output-tokens 40 --json"
    command = [*TOKENPACE, "measure", "--base-url", simulator.url, "--model", model, "--out", out]
    with running([*command, *flags.split()], stdout=subprocess.PIPE) as process:
        wait_for(lambda: len(simulator.sent(model)) > 20, seconds=120)
        family = descendants(process.pid)
        commands = [Path(f"/proc/{pid}/cmdline").read_text() for pid in family]
        assert any("raylet" in command for command in commands)
        assert not any("dashboard.py" in command for command in commands)
        assert _listening_addresses(family) <= {"0100007F", "0000000000000000FFFF00000100007F"}
        os.kill(workers_below(process.pid)[0], signal.SIGKILL)
        document = json.loads(process.communicate(timeout=60)[0])
    assert (document["status"], "was lost" in document["reason"]) == ("partial", True)
    assert (document["requests"]["ok"] >= 10, document["errors"], out.exists()) == (True, {}, True)


@pytest.mark.parametrize("change", ["removed", "no longer called", "class moved"])
def test_ray_is_not_started_if_its_api_server_cannot_be_disabled(simulator, monkeypatch, change):
    node = pytest.importorskip("ray._private.node")
    started = []
    monkeypatch.setattr("ray.init", lambda *args, **options: started.append(args))
    monkeypatch.setattr(os, "environ", os.environ.copy())
    if change == "removed":
        monkeypatch.delattr(node.Node, "start_api_server")
    elif change == "no longer called":
        monkeypatch.setattr(node.Node, "start_head_processes", lambda self: self.start_dashboard())
    else:
        monkeypatch.delattr(node, "Node")
    with pytest.raises(UsageError, match="metadata addresses"):
        measure(simulator.url, ray="local")
    assert started == []


def test_rays_api_server_is_disabled_during_init_and_restored_after(simulator, monkeypatch):
    node = pytest.importorskip("ray._private.node").Node
    original, during = node.start_api_server, []

    def fail_to_start(*args, **options):
        during.append(node.start_api_server)
        raise Exception("no cluster")

    monkeypatch.setattr("ray.init", fail_to_start)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    with pytest.raises(UsageError, match="no cluster"):
        measure(simulator.url, ray="local")
    assert (len(during), original in during, node.start_api_server) == (1, False, original)


def _listening_addresses(pids):
    sockets = {os.path.realpath(fd) for pid in pids for fd in Path(f"/proc/{pid}/fd").glob("*")}
    inodes = {name.rpartition("[")[2].rstrip("]") for name in sockets}
    tables = [path.read_text().splitlines()[1:] for path in Path("/proc/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table]
    return {row[1].partition(":")[0] for row in rows if row[3] == "0A" and row[9] in inodes}
