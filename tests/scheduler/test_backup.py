import json
import shutil
from datetime import timedelta

import pytest

from tests.support.command_line import tokenpace
from tests.support.history import NOW, TO_FOLDER, Project
from tests.support.stores import store_that_refuses, unsigned_requests
from tokenpace.history.exclusions import Exclusion
from tokenpace.history.notes import Note
from tokenpace.history.spending import Ledger, Spent
from tokenpace.history.state import TaskState, save_state
from tokenpace.scheduler.task_runner import backup_due

TO_KEPT = '[backup]\nto = "kept"\n'


def command(project, *words):
    return tokenpace(*words, "--config", project.file)


def in_bucket(bucket, table="backup", key="to"):
    return f'[{table}]\n{key} = "s3://{bucket.name}/x"\nendpoint_url = "{bucket.endpoint}"\n'


def test_a_lost_machine_comes_back_the_same(project, bucket):
    bucket.client.delete_bucket_policy(Bucket=bucket.name)
    project.configure(rest=TO_FOLDER + in_bucket(bucket), a="", hidden="private = true")
    project.add_runs(count=3)
    project.add("hidden")
    wrong = project.add(at=NOW - timedelta(hours=1), tps=5)
    table = project.folder / "old.csv"
    table.write_text("time,target,ttft_ms\n2026-01-01,a,400\n")
    assert command(project, "import", table).returncode == 0
    project.publish()
    Note(time=NOW, text="A note").save(project.data)
    Exclusion(time=NOW, reason="Swapping", runs=[wrong.id]).save(project.data)
    Ledger(project.data).rebook(NOW.date(), Spent(), Spent(tokens=7))
    project.publish(NOW + timedelta(hours=1))
    site, export = project.build(NOW + timedelta(hours=2)), command(project, "export").stdout

    assert command(project, "backup").returncode == 0
    assert "Copied 0 file(s)" in command(project, "backup").stdout
    shutil.rmtree(project.data)
    assert "The history has 6 run(s)" in command(project, "restore").stdout
    assert (project.build(NOW + timedelta(hours=2)), command(project, "export").stdout) == (
        site,
        export,
    )
    assert Ledger(project.data).spent("day", NOW.date()).tokens == 7
    assert project.publish(NOW + timedelta(hours=2)).new_snapshots == []


def test_a_bucket_that_anyone_can_read_gets_no_backup(project, bucket):
    project.configure(rest=in_bucket(bucket))
    project.add()
    result = command(project, "backup")
    assert (result.returncode, "Anyone can read" in result.stderr) == (1, True)
    keys = [found["Key"] for found in bucket.client.list_objects_v2(Bucket=bucket.name)["Contents"]]
    assert keys == ["x/tokenpace-backup.json"]


@pytest.mark.parametrize("word", ["backup", "check"])
def test_a_store_like_r2_gives_a_warning_and_the_sites_bucket_is_refused(project, bucket, word):
    with store_that_refuses(bucket.endpoint, unsigned_requests) as server:
        bucket.endpoint = server.origin
        project.file.write_text(in_bucket(bucket))
        warned = command(project, word)
        project.file.write_text(
            in_bucket(bucket) + in_bucket(bucket, "publish").replace("/x", "/y")
        )
        refused = command(project, word)
    assert "was not checked" in warned.stdout + warned.stderr
    assert refused.returncode == 1
    assert "in the bucket of the public site" in refused.stdout + refused.stderr


def test_an_empty_or_damaged_machine_cannot_spoil_its_backup(project):
    project.configure(rest=TO_FOLDER + TO_KEPT)
    project.add()
    project.publish()
    Ledger(project.data).rebook(NOW.date(), Spent(), Spent(tokens=7))
    command(project, "backup")
    good = project.files(project.folder / "kept")
    (run_file,) = project.data.glob("runs/*/*/*")
    run_file.write_bytes(b"rot")
    shutil.rmtree(project.data / "archive")
    Ledger(project.data).rebook(NOW.date(), Spent(tokens=7), Spent(tokens=1))
    command(project, "backup")
    after = project.files(project.folder / "kept")
    assert [path for path in good if after[path] != good[path]] == ["tokenpace-backup.json"]
    assert command(project, "restore").returncode == 0
    assert run_file.read_bytes() == good[run_file.relative_to(project.data).as_posix()]


@pytest.mark.parametrize(("side", "repair"), [("kept", "backup"), ("data", "restore")])
def test_a_copy_that_was_cut_short_is_repaired_from_the_other_copy(project, side, repair):
    project.configure(rest=TO_FOLDER + TO_KEPT)
    project.add()
    project.publish()
    command(project, "backup")
    root = project.folder / side
    good = {p: p.read_bytes() for p in (*root.glob("runs/*/*/*"), *root.glob("archive/**/*.html"))}
    for path, content in good.items():
        path.write_bytes(content[:-20])
    assert command(project, repair).returncode == 0
    assert len(good) > 1
    assert [path for path, content in good.items() if path.read_bytes() != content] == []


def test_a_backup_that_a_wrong_clock_dated_ahead_puts_off_no_other(project):
    project.configure(rest=TO_KEPT + 'every = "24h"')
    save_state(project.data, "backup", TaskState(succeeded=NOW + timedelta(days=10**5)))
    assert backup_due(project.config) < NOW


def test_another_sites_backup_is_refused_both_ways(project, tmp_path_factory):
    other = Project(tmp_path_factory.mktemp("other"))
    for one in (project, other):
        one.configure(rest=f"{TO_FOLDER}[backup]\nto = '{project.folder / 'kept'}'")
        one.add()
        one.publish()
    command(project, "backup")
    for word in ("backup", "restore"):
        assert "snapshots of another site" in command(other, word).stderr
    assert (
        len(list(project.folder.glob("kept/runs/*/*/*")))
        == len(list(other.data.glob("runs/*/*/*")))
        == 1
    )


@pytest.mark.parametrize("key", ["format", "run_format"])
def test_a_newer_backup_is_refused_untouched(project, key):
    project.configure(rest=TO_KEPT)
    project.add()
    command(project, "backup")
    marker = project.folder / "kept" / "tokenpace-backup.json"
    marker.write_text(json.dumps(json.loads(marker.read_text()) | {key: 999}))
    before = project.files(marker.parent)
    shutil.rmtree(project.data)
    for word in ("restore", "backup"):
        assert "Upgrade" in command(project, word).stderr
    assert (project.files(marker.parent), (project.data / "runs").exists()) == (before, False)


def test_restore_takes_only_whole_files_that_belong(project):
    project.configure(rest=TO_KEPT)
    project.add_runs(count=2)
    command(project, "backup")
    kept = project.folder / "kept"
    next(kept.glob("runs/*/*/*")).write_bytes(b"rot")
    (kept / "history.duckdb").write_text("not ours")
    shutil.rmtree(project.data)
    result = command(project, "restore")
    assert (result.returncode, "1 file(s) are damaged" in result.stderr) == (1, True)
    assert "The history has 1 run(s)" in result.stdout


@pytest.mark.parametrize(
    ("words", "status", "expected"),
    [
        ("backup", 2, "Say where"),
        ("backup --to ftp://x", 2, "--to: write"),
        ("backup --to public/backup", 2, "would be public"),
        ("backup --to data/runs", 2, "runs is a part of data_dir that tokenpace rewrites"),
        ("backup --to public", 2, "is inside the backup"),
        ("backup --to full", 1, "holds other files"),
        ("backup --to full/thesis.txt", 1, "cannot be used as a folder"),
        ("backup --to full/thesis.txt/x", 1, "cannot be used as a folder"),
        ("restore --from nowhere", 1, "holds no backup"),
    ],
)
def test_a_wrong_place_is_named(project, monkeypatch, words, status, expected):
    monkeypatch.chdir(project.folder)
    project.configure(rest=TO_FOLDER)
    (project.folder / "full").mkdir()
    (project.folder / "full" / "thesis.txt").write_text("x")
    result = command(project, *words.split())
    assert (result.returncode, expected in result.stderr) == (status, True)
