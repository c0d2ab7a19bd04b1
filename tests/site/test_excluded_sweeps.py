"""What the site, the dry run and `verify` say once a correction takes runs out of a sweep."""

import json
import re
from datetime import timedelta

import pytest

from tests.support.command_line import tokenpace
from tests.support.forging import editing, forge, newest
from tests.support.history import NOW, TO_FOLDER
from tests.support.sweeps import add_sweep
from tokenpace.history.exclusions import Exclusion

ALL_MET = {1: 1_000, 4: 1_000, 8: 1_000}
TOP_MISSED = {1: 1_000, 4: 1_000, 8: 3_000}
PAGES = ("index.html", "targets/a/index.html")


def text_of(project, path):
    return " ".join(re.sub(r"<[^>]+>", " ", project.page(path)).split())


def publish_and_exclude(project, ttfts, levels):
    project.configure("", TO_FOLDER)
    runs = add_sweep(project, ttfts, requests=24)
    project.publish()
    excluded = [run.id for run in runs if run.method.level in levels]
    Exclusion(time=NOW, reason="Swapping", runs=excluded).save(project.data)


def published_sweep(project):
    project.publish(NOW + timedelta(hours=1))
    assert tokenpace("verify", project.public).returncode == 0
    (sweep,) = json.loads(project.page("data/latest.json"))["sweeps"]
    return sweep


def test_the_dry_run_lists_a_changed_goodput(project):
    publish_and_exclude(project, ALL_MET, [8])
    dry_run = ("publish", "--dry-run", "--config", project.file)
    (change,) = json.loads(tokenpace(*dry_run, "--json").stdout)["changes"]
    assert (change["metric"], change["new"]["workload"]) == ("goodput_tps", "capacity")
    assert (change["old"]["p50"], change["new"]["p50"]) == pytest.approx((800, 400), rel=0.01)
    assert "-50.0%" in tokenpace(*dry_run).stdout


def test_an_excluded_top_level_is_stated_beside_the_goodput(project):
    publish_and_exclude(project, ALL_MET, [8])
    sweep = published_sweep(project)
    assert (sweep["excluded_runs"], sweep["excluded_levels"]) == (1, [8])
    assert (sweep["interrupted"], sweep["goodput"]["at_least"]) == (False, True)
    for path in PAGES:
        page = text_of(project, path)
        assert "A correction leaves out one run of this load test (8 requests at once)." in page
        assert not re.search("was interrupted|We tried no higher load", page)
    assert "left 1 run(s) of a out" in tokenpace("verify", project.public).stdout


@pytest.mark.parametrize(
    ("excluded", "total_tps", "at_least"),
    [([1], 400, False), ([4], 100, True), ([8], 400, True), ([1, 4], None, False)],
)
def test_an_excluded_level_never_counts_against_the_provider(
    project, excluded, total_tps, at_least
):
    publish_and_exclude(project, TOP_MISSED, excluded)
    goodput = published_sweep(project)["goodput"]
    assert goodput["total_tps"] == (total_tps and pytest.approx(total_tps, rel=0.01))
    assert goodput["at_least"] == at_least
    assert "did not keep up" not in text_of(project, PAGES[1])


def test_a_target_whose_runs_are_all_excluded_is_not_called_unmeasured(project):
    publish_and_exclude(project, ALL_MET, ALL_MET)
    (change,) = project.publish(NOW + timedelta(hours=1)).changes
    assert (change.metric, change.new) == ("goodput_tps", None)
    for path in (*PAGES, "method/index.html", "quarters/index.html"):
        assert not re.search("Not measured yet|Nothing has been measured", text_of(project, path))
    for path in PAGES:
        assert "a correction leaves out the runs that were measured" in text_of(project, path)


def test_a_wholly_excluded_sweep_is_mentioned_beside_a_headline(project):
    project.add()
    publish_and_exclude(project, ALL_MET, ALL_MET)
    project.build()
    for path in PAGES:
        assert "leaves out the load test of a-model from 30 Jun 2026" in text_of(project, path)


def test_an_earlier_sweep_that_stands_in_says_so(project):
    add_sweep(project, {1: 1_000, 2: 3_000}, at=NOW - timedelta(days=3), requests=8)
    publish_and_exclude(project, ALL_MET, ALL_MET)
    assert published_sweep(project)["goodput"]["level"] == 1
    for path in PAGES:
        assert "on 30 Jun 2026, has no result. A correction" in text_of(project, path)


def test_an_interruption_cannot_be_denied_without_stating_an_exclusion(project):
    project.configure("", TO_FOLDER)
    add_sweep(project, ALL_MET, requests=8, final=False)
    project.publish()
    deny = editing(lambda latest: latest["sweeps"][0].update(interrupted=False))
    forge(project.public, newest(project.public) / "data/latest.json", deny)
    assert "interrupted is published as False" in tokenpace("verify", project.public).stdout
