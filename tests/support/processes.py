"""Starts and stops the programs that tests talk to, all on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

TOKENPACE = [sys.executable, "-m", "tokenpace"]


def tokenpace(*arguments, **options):
    command = [*TOKENPACE, *map(str, arguments)]
    if "env" in options and "PYTHONPATH" in os.environ:  # or another checkout's code would run
        options["env"] = {"PYTHONPATH": os.environ["PYTHONPATH"], **options["env"]}
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


@contextmanager
def running(command, **options):
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()


@dataclass
class SimulatorProcess:
    url: str
    log: Path

    def url_for(self, api):
        return self.url.removesuffix("/v1") if api in ("bedrock", "ollama", "gemini") else self.url

    def sent(self, model=None):
        """What it really sent, in the order in which the requests came."""
        entries = map(json.loads, self.log.read_text().splitlines())
        chosen = [entry for entry in entries if model in (None, entry["model"])]
        return sorted(chosen, key=lambda entry: entry["arrived_s"])


@contextmanager
def simulating(folder, *options):
    log = Path(folder, "simulator.jsonl")
    command = [*TOKENPACE, "simulate", "--port", 0, "--log", log, *options]
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        yield SimulatorProcess(process.stdout.readline().split()[-1], log)


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(url).is_success


@contextmanager
def serving_minio(program, folder):
    address = f"127.0.0.1:{free_port()}"
    quiet = dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
    env = os.environ | quiet | {"MINIO_ROOT_USER": "testkey", "MINIO_ROOT_PASSWORD": "testsecret"}
    command = [program, "server", folder / "s3", "--address", address, "--certs-dir", folder]
    with running(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT):
        wait_for(lambda: answers(f"http://{address}/minio/health/cluster"))
        yield f"http://{address}"


@contextmanager
def serving_nginx(program, folder, upstream, settings):
    """A reverse proxy to `upstream`, with these directives in its location."""
    address = f"127.0.0.1:{free_port()}"
    temporary = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"""
        {"user root;" if os.geteuid() == 0 else ""}
        daemon off;
        master_process off;
        pid nginx.pid;
        events {{}}
        http {{
            access_log off;
            {" ".join(f"{name}_temp_path {name};" for name in temporary)}
            server {{
                listen {address};
                location = /ready {{ return 204; }}
                location / {{ proxy_pass {upstream}; {settings} }}
            }}
        }}
        """
    )
    with running([program, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]):
        wait_for(lambda: answers(f"http://{address}/ready"))
        yield f"http://{address}"
