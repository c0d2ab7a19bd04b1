"""When snapshots are kept, what they hold, and that they stay."""

import json
import shutil
from datetime import timedelta
from pathlib import Path

import pytest

from tests.conftest import KEY
from tests.support.history import NOW, TO_FOLDER, Project
from tests.support.processes import tokenpace
from tests.support.servers import Handler, serving
from tokenpace.errors import TokenpaceError
from tokenpace.files import reader_of
from tokenpace.history.run_files import RunFiles
from tokenpace.snapshots import source
from tokenpace.snapshots.verify import verify

HOUR = timedelta(hours=1)
FIRST = "snapshots/20260630T120000Z/"


@pytest.fixture
def project(project):
    project.configure("", TO_FOLDER, a="", b="")
    project.add_runs("a")
    project.add_runs("b", tps=300)
    return project


def names(project):
    return sorted(path.name for path in project.public.glob("snapshots/*Z"))


def test_one_is_kept_at_first_and_whenever_a_figure_changes(project):
    project.build(NOW - HOUR)  # a build alone keeps none
    first = project.publish().snapshot
    project.configure('title = "New"\naccent = "#f00"', TO_FOLDER, a='name = "Renamed"', b="")
    assert project.publish(NOW + HOUR).snapshot == first
    assert "Renamed" in project.page()

    project.add("a", at=NOW + HOUR, tps=900)
    second = project.publish(NOW + 2 * HOUR).snapshot
    project.configure('side = "client"', TO_FOLDER, a="", b="")
    project.publish(NOW + 2 * HOUR)
    assert names(project) == ["20260630T120000Z", "20260630T140000Z", "20260630T140001Z"]
    manifest = json.loads(project.page(f"snapshots/{second.id}/manifest.json"))
    assert manifest["previous"] == {"id": first.id, "sha256": first.sha256}
    assert all(name in project.page("snapshots/index.html") for name in names(project))
    assert all(verify(reader_of(project.public), n).problems == [] for n in [None, *names(project)])


def test_no_later_build_or_publish_changes_one(project):
    project.publish()
    kept = {p: c for p, c in project.files(project.public).items() if p.startswith(FIRST)}
    project.configure('accent = "#f00"\nlanguage = "de"', TO_FOLDER, a="", b="retired = true")
    project.add("a", at=NOW + HOUR)
    shutil.rmtree(project.site)
    (project.data / "history.duckdb").unlink()
    project.publish(NOW + HOUR)
    for site in (project.public, project.site):
        assert kept.items() <= project.files(site).items()
        assert verify(reader_of(site), names(project)[0]).problems == []


def test_a_new_snapshot_adds_only_the_new_run(project):
    project.publish()
    project.add("a", at=NOW + HOUR)
    uploads = project.publish(NOW + HOUR).plan.uploads
    assert len([path for path in uploads if path.startswith("data/runs/")]) == 1
    assert len(list(project.public.glob("data/runs/*"))) == 17


def test_pages_cite_a_snapshot_that_shows_their_figures(project):
    project.configure('url = "https://perf.example/"', TO_FOLDER, a="", b="")
    first = project.publish().snapshot
    project.add("a", at=NOW + HOUR)
    second = project.publish(NOW + HOUR).snapshot
    for page, cited in {"": second, "targets/a/": second, "targets/b/": first}.items():
        text = project.page(f"{page}index.html")
        assert f"https://perf.example/{cited.page} (SHA-256 {cited.sha256})" in text
        assert f"--expect {cited.sha256}" in text
    assert "overdue" not in project.page(first.page)


def test_nothing_secret_or_private_reaches_one(project):
    def respond(request):
        if len(request.server.seen) % 3 == 0:  # so that each target meets it
            request.reply(429, {"error": {"message": f"org-hush, {KEY}"}}, retry_after="0")
        else:
            Handler.stream(request)

    secrets = 'headers = { x-a = "hush-1" }\nbody = { user = "hush-2" }\nsecret = ["x-a", "user"]'
    secrets += '\nheaders_env = { x-b = "TEST_KEY" }'
    sizes = "[workloads.standard]\ninput_tokens = 500\noutput_tokens = 40\nrequests = 2\n"
    project.configure("", sizes + TO_FOLDER, open=secrets, hush="private = true")
    with serving(respond) as server:
        text = project.file.read_text().replace("http://127.0.0.1:1/v1", f"{server.url}?k=hush-3")
        project.file.write_text(text)
        assert tokenpace("run", "--config", project.file).returncode == 0
    files = project.files(project.public)
    assert any(b'"kind":"rate_limit"' in content for content in files.values())
    prompt = server.seen[-1].prompt[:15]
    for secret in (KEY, "hush", prompt):
        assert [path for path in files if secret.encode() in path.encode() + files[path]] == []


def test_without_its_run_files_a_history_builds_and_is_not_published(project):
    run = project.add("a", at=NOW - HOUR)
    project.build()
    path = RunFiles(project.data).path("a", "standard", run.id)
    moved = path.rename(project.data / "runs" / path.name)
    assert "Cite this" in project.build()["index.html"].decode()
    moved.unlink()
    result = tokenpace("publish", "--config", project.file)
    assert (result.returncode, names(project)) == (1, [])
    assert f"exclude --run {run.id}" in result.stderr
    assert "713" in project.page()


def test_figures_that_do_not_follow_from_the_run_files_are_not_published(project):
    run = project.add("a", at=NOW - HOUR)
    project.build()
    RunFiles(project.data).save(run.model_copy(update={"samples": run.samples[:5]}))
    with pytest.raises(TokenpaceError, match="does not follow from its run files"):
        project.publish()
    assert names(project) == []


def test_a_snapshot_that_is_too_large_for_verify_is_not_published(project, monkeypatch):
    monkeypatch.setattr(source, "MAX_TOTAL_BYTES", 300_000)
    project.add("a", at=NOW - 10 * HOUR, ok=400)
    with pytest.raises(TokenpaceError, match=r"Shorten \[site\] window"):
        project.publish()
    assert names(project) == []
    project.configure('window = "6h"', TO_FOLDER, a="", b="")
    project.publish()
    with source.open_site(str(project.public)) as site:
        assert verify(site.read, None).problems == []


def test_a_new_formula_corrects_the_site_and_leaves_old_snapshots_whole(tmp_path):
    project = Project(tmp_path)
    shutil.unpack_archive(Path(__file__).with_name("formula-1.zip"), project.folder)
    project.publish(NOW + HOUR)
    results = [verify(reader_of(project.public), name) for name in names(project)]
    assert [(result.manifest.formula, result.problems) for result in results] == [(1, []), (3, [])]
    old, new = (result.result.to_json()["targets"][0] for result in results)
    assert (old["server_queue"], new["server_queue"]) == ("included", "excluded")
    assert old["server"]["ttft_ms"]["p50"] == new["server"]["ttft_ms"]["p50"] == 388
    assert "Without queue time" in project.page()


def test_a_snapshot_of_format_1_still_verifies(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    result = verify(reader_of(tmp_path), None)
    assert (result.problems, result.notes) == ([], [])
    assert result.expected.targets[0].server["output_tps"].p50 == 713
    assert result.marks > 20
