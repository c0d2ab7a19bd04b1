import gc
import io
import json
import os
import shutil
import subprocess
import sys
import threading
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support import command_line
from tests.support.history import NOW, TO_FOLDER
from tokenpace import api

SMALL = "[workloads.standard]\ninput_tokens = 300\noutput_tokens = 25\nrequests = 2\n"


def printed(project, *arguments):
    done = command_line.tokenpace(*arguments, "--config", project.file, "--json")
    return json.loads(done.stdout)


def measuring(project, simulator, rest):
    project.configure(rest=SMALL + rest, a="", b="")
    text = project.file.read_text().replace("http://127.0.0.1:1/v1", simulator.url)
    project.file.write_text(text)
    return api.Project(project.file)


def test_reports_equal_the_documents_of_the_commands(project):
    project.configure(rest=TO_FOLDER, a="", b="")
    project.add_runs("a")
    project.add_runs("b", tps=300)
    opened, as_of = api.Project(project.file), ("--as-of", NOW.isoformat())
    assert opened.drift(as_of=NOW).to_dict() == printed(project, "drift", *as_of)
    comparison = opened.compare("a", "b", threshold=0.1, as_of=NOW)
    assert comparison.to_dict() == printed(project, "compare", "a", "b", "--threshold=10%", *as_of)
    assert comparison.verdicts["output_tps"] == "worse"
    assert opened.check(offline=True).to_dict() == printed(project, "check", "--offline")
    assert opened.status().to_dict() | {"time": 0} == printed(project, "status") | {"time": 0}
    preview = opened.publish(dry_run=True, as_of=NOW)
    assert preview.to_dict() == printed(project, "publish", "--dry-run", *as_of)
    assert not project.public.exists()

    assert opened.publish(as_of=NOW).snapshot == preview.snapshot
    assert api.verify(project.public).snapshot == preview.snapshot
    next(project.public.glob("data/runs/*")).write_text("{}")
    verified = api.verify(project.public)
    done = command_line.tokenpace("verify", project.public, "--json")
    assert (verified.ok, len(verified.problems), done.returncode) == (False, 1, 1)
    assert verified.to_dict() == json.loads(done.stdout)


def test_run_measures_the_chosen_targets_and_publishes(project, simulator):
    report = measuring(project, simulator, TO_FOLDER).run(target="b")
    assert (report.ok, report.error, [run.succeeded for run in report.runs]) == (True, None, [2])
    assert [run["target"] for run in report.to_dict()["runs"]] == ["b"]
    assert api.verify(project.public).ok


def test_run_returns_its_figures_when_publishing_fails(project, simulator):
    project.public.mkdir()
    (project.public / "index.html").write_text("Somebody else's page")
    report = measuring(project, simulator, TO_FOLDER).run(target=["a"])
    assert (report.ok, report.runs[0].ok) == (False, True)
    assert "index.html" in report.error


def test_history_has_the_exports_rows_and_leaves_the_database_unlocked(project):
    project.add()
    history = api.Project(project.file).history()
    gc.collect()
    export = io.BytesIO()
    assert api.Project(project.file).export(export, format="jsonl").rows == 10
    assert history.columns == list(json.loads(export.getvalue().splitlines()[0]))
    writer = "import duckdb, sys; duckdb.connect(sys.argv[1])"
    subprocess.run([sys.executable, "-c", writer, project.data / "history.duckdb"], check=True)
    assert len(api.Project(project.file).history(target="a", warmups=True)) == 11
    shutil.rmtree(project.data)
    assert history.aggregate("count(*), min(time)").fetchall() == [(10, NOW)]
    assert len(api.Project(project.file).history()) == 0


def test_import_takes_python_values(project):
    (file := project.folder / "rows.csv").write_text("ttft_ms,output_tps\n388,713\n390,700\n")
    opened, noon = api.Project(project.file), datetime.fromisoformat("2026-06-01T12:00")
    options = {"target": "a", "date": noon, "timezone": ZoneInfo("Europe/Berlin")}
    report = opened.import_files(str(file), **options)
    assert (report.added, report.to_dict()["series"][0]["first"]) == (2, "2026-06-01T10:00:00Z")
    flags = ("--target", "a", "--date", "2026-06-01T12:00", "--timezone", "Europe/Berlin")
    again = opened.import_files([file], **options)
    assert (again.known, again.to_dict()) == (2, printed(project, "import", file, *flags))


def test_notes_exclusions_and_backups(project):
    run, opened = project.add(), api.Project(project.file)
    note = opened.note("New GPUs", date=date(2026, 6, 1), target="a")
    assert [one["text"] for one in opened.note().to_dict()["notes"]] == ["New GPUs"]
    assert opened.note(remove=note.id).to_dict()["notes"] == []

    excluded = opened.exclude(from_=NOW - timedelta(hours=1), to=NOW.date(), reason="Swapping")
    assert excluded.runs == [run.id]
    assert len(opened.history().filter("excluded")) == 10
    (listed,) = opened.exclude(undo=excluded.id).to_dict()["exclusions"]
    assert (listed["id"], listed["undone"]) == (excluded.id, True)

    copied = opened.backup(to=project.folder / "copy").copied
    shutil.rmtree(project.data)
    restored = opened.restore(from_=project.folder / "copy")
    assert (copied, restored.copied, restored.runs) == (5, 5, 1)


def test_each_call_reads_the_config_again_from_any_folder(project, monkeypatch, tmp_path_factory):
    project.add()
    monkeypatch.chdir(project.folder)
    opened = api.Project()
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    project.configure(a="private = true")
    assert opened.build(as_of=NOW).site == project.site
    assert not (project.site / "targets" / "a").exists()


def test_a_config_can_come_from_a_pipe(project):
    os.mkfifo(pipe := project.folder / "pipe.toml")
    threading.Thread(target=pipe.write_text, args=[project.file.read_text()], daemon=True).start()
    assert api.Project(pipe).status().to_dict()["jobs"][0]["target"] == "a"


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("run", {"target": "b"}, "^target: unknown target 'b'"),
        ("run", {"target": []}, "^target: give one id or a list of at least one"),
        ("status", {"vantage": "A B"}, "^vantage: an id"),
        ("build", {"as_of": 2026}, "^as_of: '2026' is not a date"),
        ("build", {"as_of": datetime(1, 1, 1, tzinfo=UTC)}, "^as_of: .* is not a date"),
        ("drift", {"fail_on": "slower"}, "^fail_on: unknown value"),
        ("export", {"out": "rows", "format": "xlsx"}, "^format: unknown value"),
        ("import_files", {"files": []}, "no file to import"),
        ("import_files", {"files": "x", "decimal": ","}, "^decimal: unknown value"),
        ("exclude", {"from_": NOW, "reason": "r"}, "both from_ and to"),
        ("restore", {}, "pass from_"),
    ],
)
def test_a_wrong_argument_is_named_as_a_keyword(project, method, options, message):
    with pytest.raises(api.UsageError, match=message):
        getattr(api.Project(project.file), method)(**options)


def test_file_errors_are_tokenpace_errors(project):
    with pytest.raises(api.UsageError, match="does not exist"):
        api.Project(project.folder / "missing.toml")
    project.data.write_text("A file where the folder should be")
    with pytest.raises(api.TokenpaceError, match="Check the path") as raised:
        api.Project(project.file).build()
    assert isinstance(raised.value.__cause__, OSError)
