"""What a release stored with run format 2: a backup and a database, of simulated runs."""

import json
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support.command_line import tokenpace
from tokenpace.files import reader_of
from tokenpace.history.spending import Ledger
from tokenpace.snapshots.formats import read_listing
from tokenpace.snapshots.verify import verify

THEN = datetime(2026, 12, 26, tzinfo=UTC)


@pytest.fixture
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    shutil.unpack_archive(Path(__file__).with_name("format-2.zip"), folder)
    return folder


@pytest.mark.parametrize("with_database", [False, True])
def test_it_opens_whole(project, stored, with_database):
    project.configure(m="")
    if with_database:
        project.data.mkdir()
        shutil.copy(stored / "history.duckdb", project.data)
    restored = tokenpace("restore", "--from", stored / "backup", "--config", project.file)
    assert "The history has 11 run(s)" in restored.stdout
    project.build(THEN)
    entry, page = project.latest()["m"], project.page("targets/m/index.html")
    assert (entry["headline"]["ttft_ms"]["p50"], entry["excluded_runs"]) == (61.051, 1)
    others = {other["workload"]: other["attempts"] for other in entry["other_workloads"]}
    assert others == {"chat": 8, "own": 6, "paced": 23, "vision": 6, "warm": 6}
    (sweep,) = json.loads(project.page("data/latest.json"))["sweeps"]
    assert (sweep["goodput"]["total_tps"], sweep["goodput"]["level"]) == (1981.661, 20)
    assert "A simulated note" in page
    assert Ledger(project.data).spent("month", THEN.date()).tokens == 195_681


def test_its_snapshots_verify(stored):
    read = reader_of(stored / "backup" / "archive")
    assert [verify(read, listed.id).problems for listed in read_listing(read)] == [[], [], []]
