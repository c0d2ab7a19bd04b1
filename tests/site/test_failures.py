"""On the site, a request that the provider failed is slower than any that succeeded."""

import csv
import json
from datetime import timedelta

import pytest

from tests.support.history import NOW, TO_FOLDER, text_of
from tests.support.sweeps import add_sweep
from tokenpace.files import reader_of
from tokenpace.records import Usage
from tokenpace.snapshots.verify import verify

DAY = timedelta(days=1)
CACHED = {"usage": Usage(input=10_000, output=1_000, cached=9_000)}


def add_speeds(project, speeds, failed=0, at=NOW, target="a"):
    for number, tps in enumerate(speeds):
        project.add(target, at=at - timedelta(minutes=number + 1), ok=1, tps=tps)
    project.add(target, at=at, ok=1, tps=speeds[0], errors=["timeout"] * failed)


@pytest.mark.parametrize(("failed", "p50"), [(0, 300), (2, 200), (4, 100), (5, None), (9, None)])
def test_a_p50_dips_with_failures_and_exists_until_half_fail(project, failed, p50):
    project.configure("", TO_FOLDER)
    add_speeds(project, [500, 100, 200, 300], failed)
    project.publish()
    speed = project.latest()["a"]["headline"]["output_tps"]
    assert (speed["p50"], speed["p50_of_successes"]) == (p50, 300)
    assert speed["withheld"] == (None if p50 else "most_failed")
    for path in ("index.html", "targets/a/index.html", "targets/a/badges/output_tps.svg"):
        assert ("Most requests failed" in project.page(path)) == (p50 is None)
    assert verify(reader_of(project.public), None).problems == []


@pytest.mark.parametrize(("spoiled", "shown"), [(2, True), (3, False)])
def test_samples_that_a_flag_spoils_keep_the_80_percent_rule(project, spoiled, shown):
    project.add(ok=spoiled, edit=CACHED, at=NOW - timedelta(hours=1))
    project.add(ok=8 - spoiled, errors=["timeout"] * 2)
    project.build()
    ttft = project.latest()["a"]["headline"]["ttft_ms"]
    assert (ttft["p50"], ttft["withheld"]) == ((388, None) if shown else (None, "too_few_valid"))


def test_our_own_failures_are_left_out_and_the_page_says_so(project):
    project.add(ok=5, errors=["rate_limit"] * 5)
    project.build()
    entry = project.latest()["a"]
    assert (entry["attempts"], entry["left_out"], entry["error_rate"]) == (5, 5, 0)
    assert entry["headline"]["output_tps"]["p50"] == 713
    for path in ("index.html", "targets/a/index.html"):
        assert "5 more requests failed because of our account" in project.page(path)


def test_a_provider_that_drops_its_slow_requests_does_not_climb_the_leaderboard(project):
    project.configure('mode = "leaderboard"', honest="", sheds="")
    for hour in range(8):
        at = NOW - timedelta(hours=hour)
        add_speeds(project, [500, 100, 200, 300], at=at, target="honest")
        add_speeds(project, [500, 250], failed=2, at=at, target="sheds")
    project.build()
    speeds = {name: one["headline"]["output_tps"] for name, one in project.latest().items()}
    assert [(name, one["p50"]) for name, one in speeds.items()] == [("honest", 300), ("sheds", 250)]
    assert speeds["sheds"]["p50_of_successes"] == 500


def test_a_chart_dips_on_a_bad_day_and_marks_a_day_on_which_most_failed(project):
    for days, failed in ((6, 0), (5, 2), (4, 9), (1, 0), (0, 0)):
        add_speeds(project, [500, 100, 200, 300], failed, at=NOW - days * DAY - DAY / 48)
    project.build()
    page = project.page("targets/a/index.html")
    assert 'class="failed"' in page and "most requests failed" in page
    rows = csv.DictReader(project.page("targets/a/charts/output_tps-all.csv").splitlines())
    days = [(row["p50"], row["failed"]) for row in rows if row["side"] == "client"]
    assert days == [("300.0", "0"), ("200.0", "2"), ("", "9"), ("300.0", "0"), ("300.0", "0")]


def test_a_sweep_counts_failures_as_the_slowest(project):
    project.configure("", TO_FOLDER)
    add_sweep(project, {4: 1_000}, requests=20, errors=["overloaded"] * 2)
    project.publish()
    [level] = json.loads(project.page("data/latest.json"))["sweeps"][0]["levels"]
    assert (level["ttft_p50_ms"], level["ttft_tail_ms"]) == (1_000, None)
    assert "1,000 failed failed 20 / 2" in text_of(project.page("targets/a/index.html"))
    assert verify(reader_of(project.public), None).problems == []
