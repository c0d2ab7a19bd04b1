"""A full build from a simulated year of 8 runs a day, 10 requests each.

python -m tests.benchmarks.build [TARGETS...]
"""

import gzip
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path
from time import perf_counter

from tests.support.history import NOW, TO_FOLDER, Project, make_run
from tests.support.processes import TOKENPACE
from tokenpace.history.database import open_history
from tokenpace.history.run_files import RunFiles
from tokenpace.simulator.demo.invented import invented_sample

ROUNDS = 5


def fill(project, targets):
    """In the order of time, as a real history grows."""
    rng, files = random.Random(1), RunFiles(project.data)
    for slot in range(365 * 8, 0, -1):
        at = NOW - timedelta(hours=3 * slot)
        for target in targets:
            run = make_run(target, at=at, ok=0, origin="simulated")
            noise = [rng.lognormvariate(0, 0.05) for _ in range(10)]
            samples = [invented_sample(run, at, 388 * n, 713 / n, 20) for n in noise]
            files.save(run.model_copy(update={"samples": samples}), durable=False)
        if slot % 240 == 1:
            with open_history(project.data):
                pass


def timed_build(project):
    """The seconds and peak megabytes of the whole command, with no earlier site to start from."""
    shutil.rmtree(project.site, ignore_errors=True)
    # A small parent in between, since a child's peak memory starts from its parent's.
    report = "import resource as r; print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    runner = f"import subprocess, sys; subprocess.run(sys.argv[1:], check=True); {report}"
    command = [*TOKENPACE, "build", "--config", project.file, "--as-of", NOW.isoformat()]
    started = perf_counter()
    output = subprocess.check_output([sys.executable, "-S", "-c", runner, *command], text=True)
    return perf_counter() - started, float(output.split()[-1])


def index_kilobytes(site):
    html = (site / "index.html").read_text("utf-8")
    paths = ["index.html", *set(re.findall(r'(?:src|href)="(assets/[^"]+)"', html))]
    return sum(len(gzip.compress((site / path).read_bytes())) for path in paths) / 1000


def benchmark(count, folder):
    project, targets = Project(folder), [f"model-{number}" for number in range(count)]
    project.configure("", TO_FOLDER, **dict.fromkeys(targets, ""))
    if not project.data.exists():
        fill(project, targets)
    seconds, megabytes = zip(*(timed_build(project) for _ in range(ROUNDS)), strict=True)
    size = index_kilobytes(project.site)
    project.publish(NOW + timedelta(hours=1))
    run = project.add(targets[0], origin="simulated")
    changed, total = (
        len(project.publish(NOW + timedelta(hours=2)).plan.uploads),
        len(project.files()),
    )
    # Back to the history as it was filled.
    RunFiles(project.data).path(run.target, run.workload, run.id).unlink()
    with open_history(project.data) as history:
        history.execute("DELETE FROM samples WHERE run_id = ?", [run.id])
        history.execute("DELETE FROM runs WHERE id = ?", [run.id])
    shutil.rmtree(project.public)
    shutil.rmtree(project.data / "archive")
    return (
        f"| {count} | {count * 29_200:,} | {statistics.median(seconds):.1f} s | "
        f"{max(megabytes):.0f} MB | {size:.0f} KB | {changed} of {total:,} |"
    )


if __name__ == "__main__":
    print("| Targets | Samples | Build | Memory | Index, gzipped | Uploads after one run |")
    print("| --: | --: | --: | --: | --: | --: |")
    for count in map(int, sys.argv[1:] or (10, 100)):
        with tempfile.TemporaryDirectory() as scratch:
            # Filling takes minutes, so BENCHMARK_DIR can keep a history for the next time.
            folder = Path(os.environ.get("BENCHMARK_DIR", scratch), str(count))
            folder.mkdir(parents=True, exist_ok=True)
            print(benchmark(count, folder), flush=True)
