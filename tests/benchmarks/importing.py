"""The whole `tokenpace import` command on a million simulated rows, in several forms."""

import random
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from time import perf_counter

from tests.support.processes import tokenpace

ROWS = 1_000_000


def lines(form):
    rng, start = random.Random(1), datetime(2024, 1, 1, tzinfo=UTC)
    yield "time,target,ttft_ms,output_tps,e2e_ms\n".replace(",", ";" if form == "de" else ",")
    for number in range(ROWS):
        time, target = start + timedelta(seconds=60 * number), f"model-{number % 10}"
        figures = [f"{level * rng.lognormvariate(0, 0.05):.2f}" for level in (388, 713, 1_789)]
        if form == "de":
            commas = [figure.replace(".", ",") for figure in figures]
            yield ";".join([f"{time:%d.%m.%Y %H:%M}", target, *commas]) + "\n"
        else:
            yield ",".join([f"{time:%Y-%m-%dT%H:%M:%SZ}", target, *figures]) + "\n"


def timed(name, folder, file):
    folder.mkdir(exist_ok=True)
    (folder / "tokenpace.toml").touch()
    started = perf_counter()
    result = tokenpace("import", file, cwd=folder)
    seconds = perf_counter() - started
    assert f"{ROWS:,}" in result.stdout, result.stderr
    print(f"| {name} | {seconds:.1f} s |", flush=True)


if __name__ == "__main__":
    print("| A million rows | Time |\n| --- | --: |")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for form, encoding in (("iso", "utf-8"), ("de", "utf-16")):
            (root / f"{form}.csv").write_text("".join(lines(form)), encoding)
        timed("CSV with three figures", root / "a", root / "iso.csv")
        timed("The same again, which adds nothing", root / "a", root / "iso.csv")
        timed("UTF-16, semicolons, decimal commas, 31.01.2026", root / "b", root / "de.csv")
        for form in ("csv", "jsonl", "parquet"):
            tokenpace("export", "--out", root / f"export.{form}", cwd=root / "a")
            timed(f"Our own export as {form}", root / form, root / f"export.{form}")
