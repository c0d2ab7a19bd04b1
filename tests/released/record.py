"""Makes a release's fixture: `python -m tests.released.record PYTHON NAME` writes NAME.zip here.

PYTHON is an interpreter that can import that release and `time-machine`. The release's own
command line writes every stored file, measuring its own simulator on loopback. Its clock is set
back to June 2025, so that the runs span several days and lie in the past on any machine.

When packing, the project's absolute path is replaced by a mark, equal files are stored once, and
`data/site`, `data/cache` and the locks are left out. `recorded.json` holds what the release itself
showed of the unpacked project.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import zipfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.released import observe
from tests.support.processes import free_port, running, wait_for
from tests.support.servers import serving

START = datetime(2025, 6, 16, 6, tzinfo=UTC)
AS_OF = "2025-06-19T00:00:00Z"
SET_CLOCK = (
    "import sys, time_machine; time_machine.travel(float(sys.argv.pop(1))).start(); "
    "from tokenpace.cli import main; main()"
)
BLOCKS = "title description head body header main after_main disclaimer footer hero"
FIGURES = ("output_tps", "ttft_ms", "e2e_ms")
PLACEHOLDERS = [
    *("date", "window", "input_tokens", "output_tokens"),
    *(f"leaders.{name}{part}" for name in FIGURES for part in ("", ".value")),
    *(f"targets.fast.{name}" for name in (*FIGURES, "up_to", "name", "side", "samples", "date")),
    "targets.fast.error_rate",
]
ANSWER = " ".join("{{ " + name + " }}" for name in PLACEHOLDERS)
TABLES = (
    "site providers.x targets.x targets.x.price targets.x.hardware workloads.x workloads.x.sweep "
    "workloads.x.slo schedules.x drift comparisons.x publish service budget alerts backup probe "
    "inbox"
)
LISTS = "header_links footer_links facts sources faq sections"
PRICE = "price = { input = 0.15, output = 0.6, date = 2025-06-01 }"
MEASURED = f"""
[providers.acme]
base_url = "SIMULATOR"
deployment = {{ location = "Munich" }}
[providers.rival]
base_url = "SIMULATOR"
api = "anthropic"

[targets.fast]
provider = "acme"
model = "ttft_ms=60"
group = "Open model"
hardware = {{ gpus = 8, hourly_price = 24, watts = 5600 }}
{PRICE}
[targets.slow]
provider = "rival"
model = "ttft_ms=150+tps=200"
group = "Open model"
{PRICE}
[targets.broken]
provider = "rival"
model = "down"
private = true
{PRICE}
[targets.flagged]
provider = "rival"
model = "flagged"
private = true
retired = true

[workloads.standard]
input_tokens = 600
output_tokens = 60
requests = 2
[workloads.short]
input_tokens = 300
output_tokens = 60
requests = 2
[workloads.capacity]
input_tokens = 300
output_tokens = 60
requests = 8
sweep = {{ levels = [1, 2, 4], search = false }}
slo = {{ percentile = 50 }}
[workloads.paced]
input_tokens = 300
output_tokens = 60
requests = 4
rate = 10
[workloads.own]
dataset = "prompts.jsonl"
output_tokens = 60
requests = 2
[workloads.long]
input_tokens = 300
output_tokens = 2000
requests = 20

[schedules.headline]
every = "6h"
"""
PUBLISHER = f"""
[site]
title = "Simulated speed"
mode = "vendor"
url = "https://perf.acme.example"
browser_test = true
calculator = true
templates = "templates"
faq = [{{ question = "Which?", answer = "{ANSWER}" }}]
{MEASURED}
[schedules.more]
every = "1w"
targets = ["fast"]
workloads = ["short", "capacity", "paced", "own"]

[comparisons.rivals]
title = "Two providers"
baseline = "slow"
candidates = ["fast"]

[service]
listen = 9464
[budget]
daily_tokens = 1000000
monthly_cost = 100
[alerts]
webhook_url = "{observe.UNUSED_WEBHOOK}"
[backup]
to = "backup"
[inbox]
from = "inbox"
"""
PUBLISH = '[publish]\nto = "public"\n'


def write_inputs(folder, url):
    vendor = PUBLISHER + PUBLISH
    unknown = [f"[{name}]" for name in TABLES.split()] + [f"[[site.{n}]]" for n in LISTS.split()]
    blocks = (
        f"{{% block {n} %}}BLOCK-{n} {{{{ super() }}}}{{% endblock %}}" for n in BLOCKS.split()
    )
    earlier = ["time,target,ttft_ms,output_tps,e2e_ms,flags"]
    for day in range(0, 150, 2):  # two quarters, with a lasting shift in the second
        factor = (1.2 if day < 50 else 1) + day % 3 / 200
        time = (START - timedelta(days=day + 1)).isoformat()
        earlier.append(f"{time},fast,{60 * factor:.1f},{500 / factor:.1f},{180 * factor:.1f},")
    earlier.append("2025-06-01T12:00:00Z,flagged,400,90000,410,buffered")
    prompts = ("Describe a harbour at dawn.", "Explain how tides work.", "List some knots.")
    files = {
        "tokenpace.toml": vendor,
        "leaderboard.toml": vendor.replace('"vendor"', '"leaderboard"'),
        "manual.toml": vendor + 'approval = "manual"\n',
        "probe.toml": f'data_dir = "probe"\nvantage = "tokyo"\n{MEASURED}[probe]\nto = "inbox"\n',
        "unknown-names.toml": "\nzzzz = 1\n".join(["", *unknown, '[providers.y]\npreset = "zzzz"']),
        "templates/index.html": '{% extends "default/index.html" %}' + "".join(blocks),
        "templates/extra.css": ".acme { color: teal; }\n",
        "prompts.jsonl": "".join(json.dumps({"prompt": text}) + "\n" for text in prompts),
        "earlier.csv": "\n".join(earlier) + "\n",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text.replace("SIMULATOR", url))


@contextmanager
def simulator(python, port, tps):
    command = [python, "-m", "tokenpace", "simulate", "--port", port, "--tps", tps]
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        yield process.stdout.readline().split()[-1]


def write_history(folder, python, port, webhook):
    def at(hours):
        time = (START + timedelta(hours=hours)).timestamp()
        return observe.StoredProject(folder, [python, "-c", SET_CLOCK, str(time)])

    def run(hours, *flags, config="work.toml", status=0):
        return at(hours).document("run", *flags, config=config, status=status)

    def only(workload):
        return "--target", "fast", "--workload", workload

    # This config has no destination, so that only the publishes below make snapshots.
    work = (folder / "tokenpace.toml").read_text().replace(observe.UNUSED_WEBHOOK, webhook.origin)
    (folder / "work.toml").write_text(work.replace(PUBLISH, ""))
    at(0).on("import", "earlier.csv")
    with simulator(python, port, tps=500):
        for number in range(7):
            run(6 * number, "--workload", "standard")
        at(37).on("publish")
        for number, workload in enumerate(("capacity", "paced", "own")):
            run(38 + number, *only(workload))
        run(41, *only("standard"), config="probe.toml")
        command = [*at(42).program, "run", "--config", "work.toml", *only("long")]
        with running(command, cwd=folder, stderr=subprocess.PIPE) as process:
            wait_for(lambda: "measuring" in process.stderr.readline())
            try:
                process.wait(10)  # long enough for the warm-up and one request
            except subprocess.TimeoutExpired:
                process.send_signal(signal.SIGTERM)
            assert process.wait(30) == 1
    with simulator(python, port, tps=650):  # faster, for the "up to" figure
        run(43, *only("short"))
    at(44).on("note", "A simulated upgrade.", "--date", "2025-06-17")
    runs = sorted(folder.glob("data/runs/slow/standard/*"))
    for number, reason in enumerate(("Our host was swapping.", "This one was a mistake.")):
        at(45 + number).on("exclude", "--run", runs[number].name.split(".")[0], "--reason", reason)
    at(47).on("exclude", "--undo", max(folder.glob("data/exclusions/*")).stem)
    at(48).on("publish", config="leaderboard.toml")
    with simulator(python, port, tps=500):
        run(49, "--workload", "standard")
        at(50).on("publish", "--dry-run", config="manual.toml")
        at(51).on("publish", config="manual.toml")
        run(52, *only("standard"))
        at(53).edit_config("daily_tokens = 1000000", "daily_tokens = 10", "work.toml")
        run(53, "--target", "slow", "--workload", "standard", status=1)
    at(54).on("publish", "--dry-run", config="manual.toml")  # this review stays pending
    at(55).on("backup")
    for template in ("vendor", "leaderboard", "local"):
        at(55).on("init", "--template", template, config=f"examples/{template}.toml")
    (folder / "work.toml").unlink()


def pack(folder, archive):
    left_out = ("data/site/", "data/cache/", "data/locks/", "probe/")
    first_with, duplicates = {}, {}
    with zipfile.ZipFile(archive, "w") as packed:
        for name, content in sorted(observe.files_in(folder).items()):
            if name.startswith(left_out) or name.endswith(".lock"):
                continue
            if name.endswith(".json"):
                content = content.replace(bytes(folder), observe.FOLDER_MARK)
            assert bytes(folder) not in content, name
            if first_with.setdefault(content, name) == name:
                add(packed, name, content)
            else:
                duplicates[name] = first_with[content]
        add(packed, observe.DUPLICATES, json.dumps(duplicates))


def add(packed, name, content):
    packed.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=9)


def main(python, name):
    os.environ["COLUMNS"] = "200"
    archive, port = Path(__file__).with_name(f"{name}.zip"), free_port()
    with tempfile.TemporaryDirectory() as scratch, serving(lambda r: r.reply(200)) as webhook:

        def unpacked():
            observe.unpack(archive, copy := Path(tempfile.mkdtemp(dir=scratch)))
            return observe.StoredProject(copy, [python, "-m", "tokenpace"])

        folder = Path(tempfile.mkdtemp(dir=scratch)).resolve()
        write_inputs(folder, f"http://127.0.0.1:{port}/v1")
        write_history(folder, python, port, webhook)
        pack(folder, archive)
        figures, surface = observe.figures_and_surface(unpacked(), AS_OF)
        recorded = {"as_of": AS_OF, "figures": figures, "surface": surface}
        recorded["commands"] = observe.command_surface(unpacked())
        recorded["config"] = observe.config_surface(unpacked())
        with simulator(python, port, tps=500) as url:
            webhook.seen.clear()
            documents = observe.live_documents(unpacked(), url, webhook)
            recorded["live"] = {key: observe.keys_of(one) for key, one in documents.items()}
            recorded["routes"] = observe.route_surface(unpacked(), url, webhook)
    with zipfile.ZipFile(archive, "a") as packed:
        add(packed, "recorded.json", json.dumps(recorded))
    print(f"Wrote {archive}: {archive.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(*sys.argv[1:])
