"""A new metric is one row in `metrics.py`, as docs/architecture.md says."""

import csv
import io
import json
import os
import re
import shutil
from pathlib import Path

from tests.support import processes
from tests.support.history import TO_FOLDER

ROOT = Path(__file__).parents[1]


def package_with_the_documented_row(folder):
    architecture = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    row = re.search(r"```python\n(Metric\(.*?)```", architecture, re.DOTALL)[1]
    package = shutil.copytree(ROOT / "service" / "tokenpace", folder / "tokenpace")
    (package / "site_templates").symlink_to(ROOT / "site_templates")
    table = package / "metrics.py"
    table.write_text(table.read_text().replace("\n)\n\nMETRICS =", f"\n{row},)\n\nMETRICS ="))
    return folder


def test_one_row_reaches_every_output(project, simulator, tmp_path_factory):
    project.configure('mode = "leaderboard"', TO_FOLDER)
    project.add_runs(count=6, spread=0, tps=999)
    old = project.publish().snapshot
    path = package_with_the_documented_row(tmp_path_factory.mktemp("package"))

    def output_of(*arguments):
        env = os.environ | {"PYTHONPATH": str(path)}
        done = processes.tokenpace(*arguments, cwd=project.folder, env=env)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    output_of("publish")
    entry = project.latest()["a"]
    assert (entry["headline"]["decode_ms"]["p50"], entry["ranks"]["decode_ms"]) == (1_000, 1)
    assert "Decoding time" in project.page("targets/a/index.html")
    assert "1,000 ms" in project.page("targets/a/badges/decode_ms.svg")
    output_of("verify", project.public)
    output_of("verify", project.public / old.page)
    row = next(csv.DictReader(io.StringIO(output_of("export"))))
    assert round(float(row["server_decode_ms"])) == 1_000
    assert "decode_ms" in {
        row["metric"] for row in json.loads(output_of("drift", "--json"))["quarters"]
    }
    endpoint = ("--base-url", simulator.url, "--model", "m", "--requests", 1, "--output-tokens", 30)
    assert "decode_ms" in json.loads(output_of("measure", *endpoint, "--json"))["client"]
