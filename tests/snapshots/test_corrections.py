import csv
import io
import json
import re
from datetime import timedelta

import pytest

from tests.support.command_line import tokenpace
from tests.support.history import NOW, TO_FOLDER
from tokenpace.files import reader_of
from tokenpace.history.exclusions import Exclusion
from tokenpace.snapshots.verify import verify

HOUR = timedelta(hours=1)
REASON = "Our <b>switch</b> dropped packets"


def exclude(project, *arguments):
    return tokenpace("exclude", "--config", project.file, *arguments)


def speed(project):
    return project.latest()["a"]["headline"]["output_tps"]


def test_excluding_and_undoing(project, browser):
    project.configure("", TO_FOLDER)
    project.add(at=NOW - HOUR, ok=3)
    before = project.publish(NOW - HOUR).snapshot
    wrong = project.add(tps=100)
    affected = project.publish().snapshot
    stored = project.files(project.data / "runs")
    assert speed(project)["p50"] == 100

    def notice_shows(snapshot):
        page = browser.new_page(java_script_enabled=False)
        page.goto((project.public / snapshot.page).as_uri())
        return page.get_by_text("were later excluded").is_visible()

    made = exclude(project, "--run", wrong.id, "--reason", REASON)
    after = project.publish(NOW + HOUR).snapshot
    assert (speed(project)["p50"], speed(project)["n"]) == (713, 3)
    assert project.files(project.data / "runs") == stored
    assert "100" not in re.findall(
        r",([\d.]+),", project.page("targets/a/charts/output_tps-all.csv")
    )
    for page in ("index.html", "targets/a/index.html", after.page):
        assert "A correction leaves out one run." in project.page(page)
    log = project.page("corrections/index.html")
    assert "Our &lt;b&gt;switch&lt;/b&gt; dropped packets" in log
    assert re.findall(r"snapshots/(\w+Z)", log) == [affected.id]
    assert [notice_shows(one) for one in (before, affected, after)] == [False, True, False]
    checked = tokenpace("verify", project.public / affected.page, "--expect", affected.sha256)
    assert (checked.returncode, REASON in checked.stdout) == (0, True)
    rows = csv.DictReader(io.StringIO(tokenpace("export", "--config", project.file).stdout))
    assert [row["excluded"] for row in rows] == ["false"] * 3 + ["true"] * 10

    name = re.search(r"as (\S+)\.", made.stdout)[1]
    assert f"{name}  stands" in exclude(project).stdout
    assert exclude(project, "--undo", name, "--reason", "It was real").returncode == 0
    assert exclude(project, "--undo", name).returncode == 2
    (project.data / "history.duckdb").unlink()
    project.publish(NOW + 2 * HOUR)
    assert speed(project)["p50"] == 100
    assert "It was real" in project.page("corrections/index.html")
    assert not notice_shows(affected)
    assert verify(reader_of(project.public), affected.id).corrections == []


def test_a_period_covers_whole_days_chosen_targets_and_late_runs(project):
    project.configure(a="", b="")
    for name in "ab":
        project.add_runs(name, count=6, hours=12)
    period = ("--from", "2026-06-29", "--to", "2026-06-29", "--reason", "Maintenance")
    assert "Excluded 2 run(s)" in exclude(project, *period, "--target", "a").stdout
    project.add(at=NOW - 13 * HOUR)
    project.build()
    assert [(t["runs"], t["excluded_runs"]) for t in project.latest().values()] == [(4, 3), (6, 0)]


def test_a_period_never_reaches_into_the_future(project):
    project.add()
    exclude(project, "--from", "2026-01-01", "--to", "2999-01-01", "--reason", "All")
    (exclusion,) = Exclusion.load_all(project.data)
    assert exclusion.end == exclusion.time
    project.build()
    assert project.latest() == {}
    assert "1 run: a-model" in project.page("corrections/index.html")


def test_the_log_names_a_private_target_only_if_a_snapshot_already_does(project):
    project.configure("", TO_FOLDER, a="", once="", hush="private = true")
    runs = {name: project.add(name).id for name in ("a", "once", "hush")}
    first = project.publish().snapshot
    project.configure("", TO_FOLDER, a="", once="private = true", hush="private = true")
    Exclusion(time=NOW, reason="hush was down", runs=[runs["hush"]]).save(project.data)
    Exclusion(time=NOW, reason="Clock fault", start=NOW, end=NOW).save(project.data)
    project.publish(NOW + HOUR)
    assert not [
        path for path, content in project.files(project.public).items() if b"hush" in content
    ]
    notice = json.loads(project.page(f"snapshots/{first.id}/notice.json"))
    assert [item["targets"] for item in notice["corrections"]] == [["a", "once"]]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--run x", "needs a --reason"),
        ("--run x --reason \t", "1 to 500 characters"),
        ("--run x --reason r", "no run 'x'"),
        ("--from 2026-01-01 --reason r", "both --from and --to"),
        ("--target a --reason r", "Say what to exclude"),
        ("--from 2026-07-01 --to 2026-06-01 --reason r", "No run began"),
    ],
)
def test_mistakes_store_nothing(project, arguments, words):
    project.add()
    result = exclude(project, *arguments.split(" "))
    assert (result.returncode, Exclusion.load_all(project.data)) == (2, [])
    assert words in result.stderr


def test_an_exclusion_does_not_bring_a_hidden_target_back(project):
    project.add("hush", at=NOW - HOUR)
    Exclusion(time=NOW, reason="r", runs=[project.add("hush", private=True).id]).save(project.data)
    assert not [path for path, content in project.build().items() if b"hush" in content]
