"""Failed requests and changes of model, in `drift`, `compare`, the site and the alerts."""

import json
from datetime import timedelta

import pytest
from pytest import approx

from tests.history.drift.test_commands import DAY, NEW_YEAR, feed, fill, run, second_quarter
from tests.support.history import NOW, Project, text_of
from tokenpace.history.state import load_state
from tokenpace.scheduler.alerts import DriftAlerts
from tokenpace.scheduler.drift_alerts import record_drift_alerts

BEFORE, AFTER = range(60, 90), range(90, 120)
TARGETS = dict.fromkeys(("down", "back", "dead", "errors", "limited", "swapped"), "")
COMPARISON = """
[comparisons.down]
title = "Then and now"
baseline = "down@2026-Q1"
candidates = ["down@2026-Q2", "swapped@2026-Q2"]
"""


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Each target's story begins on 1 April."""
    project = Project(tmp_path_factory.mktemp("failures"))
    project.configure("", COMPARISON, **TARGETS)
    mostly_failing = {"ok": 2, "errors": ["timeout"] * 3}
    for target in ("down", "errors", "limited", "swapped"):
        fill(project, target, BEFORE)
    fill(project, "down", AFTER, **mostly_failing)
    fill(project, "back", BEFORE, **mostly_failing)
    fill(project, "back", AFTER)
    fill(project, "dead", AFTER[:3], ok=0, errors=["timeout"])
    fill(project, "errors", AFTER, errors=["overloaded"] * 2)
    fill(project, "limited", AFTER, errors=["rate_limit"] * 6)
    fill(project, "swapped", AFTER[:5])
    fill(project, "swapped", AFTER[5:], lambda day: 900, model="new<model>")
    return project


@pytest.fixture(scope="module")
def drift(history):
    return json.loads(run(history, "drift", "--json").stdout)


def shifts_of(drift, target):
    return {shift["metric"]: shift for shift in drift["shifts"] if shift["target"] == target}


def compared(history, *selections):
    return json.loads(run(history, "compare", *selections, "--json").stdout)


@pytest.mark.parametrize("metric", ["output_tps", "server_ttft_ms"])
@pytest.mark.parametrize(
    ("target", "verdict", "reason"),
    [("down", "worse", "most_failed"), ("back", "better", "baseline_failed")],
)
def test_a_quarter_in_which_most_requests_failed(drift, metric, target, verdict, reason):
    row = second_quarter(drift, target, metric)
    assert (row["verdict"], row["reason"], row["change"]) == (verdict, reason, None)
    assert (row["p50"] is None, row["p50_of_successes"] > 0) == (target == "down", True)
    shift = shifts_of(drift, target)[metric]
    assert (shift["date"], shift["verdict"], shift["change"]) == ("2026-04-01", verdict, None)


def test_a_provider_that_never_answered_is_not_blank(drift):
    assert second_quarter(drift, "dead")["reason"] == "most_failed"
    assert second_quarter(drift, "dead", "error_rate")["error_rate"] == 1


def test_the_error_rate_has_its_own_verdict_and_shift(drift):
    row = second_quarter(drift, "errors", "error_rate")
    assert (row["verdict"], row["change"], row["p50"]) == ("worse", approx(1 / 3), None)
    assert 0.2 < row["low"] < 1 / 3 < row["high"] < 0.45
    assert second_quarter(drift, "errors")["p50"] == approx(693)
    ((metric, shift),) = shifts_of(drift, "errors").items()
    assert (metric, shift["date"], shift["confirmed"]) == ("error_rate", "2026-04-01", True)
    assert (shift["before"], shift["after"]) == approx((0, 1 / 3))


def test_the_accounts_failures_count_against_nobody(drift):
    assert second_quarter(drift, "limited")["verdict"] == "steady"
    assert second_quarter(drift, "limited", "error_rate")["change"] == 0
    assert shifts_of(drift, "limited") == {}


def test_the_error_threshold_is_configurable(project):
    project.configure(rest='[drift]\nerror_threshold = "50%"')
    fill(project, "a", BEFORE[::3])
    fill(project, "a", AFTER[::3], errors=["timeout"])
    result = json.loads(run(project, "drift", "--json").stdout)
    assert second_quarter(result, "a", "error_rate")["verdict"] == "steady"


def test_compare_says_that_most_requests_failed(history):
    speed = compared(history, "down@2026-Q1", "down@2026-Q2")["figures"][0]
    assert (speed["verdict"], speed["change"], speed["b"]["p50"]) == ("worse", None, None)
    assert (speed["b"]["withheld"], speed["b"]["p50_of_successes"]) == ("most_failed", approx(700))
    assert "most requests" in run(history, "compare", "down@2026-Q1", "dead").stdout


def test_a_change_of_model_is_stated(history, drift):
    both = ["swapped-model", "new<model>"]
    assert second_quarter(drift, "swapped")["models"] == both
    assert second_quarter(drift, "errors")["models"] == []
    assert "swapped-model and new<model>" in " ".join(
        run(history, "drift", "--target", "swapped").stdout.split()
    )
    between = compared(history, "swapped@2026-Q1", "swapped@2026-04-10..2026-04-30")
    assert between["differences"] == [{"what": "model", "a": both[0], "b": both[1]}]
    within = compared(history, "errors@2026-Q1", "swapped@2026-Q2")
    assert within["differences"] == [{"what": "several_models", "a": ["errors-model"], "b": both}]
    assert within["warnings"][0].endswith("more than one: swapped-model and new<model>.")
    assert compared(history, "errors@2026-Q1", "swapped@2026-Q1")["differences"] == []


def test_the_pages_and_the_feed(history):
    titles = [title.partition(" · ")[0] for title in feed(history, NOW).values()]
    assert "errors-model: Error rate +33.3 points, worse" in titles
    assert "down-model: Output speed, most requests failed" in titles
    assert "back-model: Output speed, most requests succeed again" in titles
    report = text_of(history.page("quarters/2026-Q2/index.html"))
    for words in (
        "Output speed Most requests failed worse against 2026-Q1",
        "Error rate 33.3% +33.3 points worse against 2026-Q1",
        "Error rate shifted by +33.3 points, from about 0% to 33.3%.",
        "Output speed (server-side) was about 700 tok/s, and then most requests failed.",
        "swapped-model and new&lt;model&gt;",
        "a threshold of 1 percentage point.",
    ):
        assert words in report
    page = text_of(history.page("comparisons/index.html"))
    assert "Most requests failed worse" in page
    assert "model was replaced within a period" in page


def test_the_site_shows_a_shift_only_once_it_is_confirmed(project):
    fill(project, "a", range(60), lambda day: 700 if day < 40 else 600)
    for days, confirmed in ((10, False), (14, True)):
        as_of = NEW_YEAR + (40 + days) * DAY
        assert bool(feed(project, as_of)) == confirmed
        for page in ("quarters/2026-Q1/index.html", "targets/a/index.html"):
            assert ("shifted by" in project.page(page)) == confirmed
        listed = json.loads(run(project, "drift", "--json", as_of=as_of.isoformat()).stdout)
        assert {shift["confirmed"] for shift in listed["shifts"]} == {confirmed}


def test_alerts(history):
    record_drift_alerts(history.config, NOW + timedelta(days=1))
    alerts = load_state(history.data, "drift", DriftAlerts).confirmed
    texts = {name: [one.text for one in alerts if one.target == name] for name in TARGETS}
    assert texts["errors"] == [
        "errors (standard), around 2026-04-01: "
        "Error rate shifted by +33.3 points, from about 0% to 33.3%.",
        "errors (standard), in 2026-Q2: Error rate is worse: +33.3 points against 2026-Q1.",
    ]
    speed, errors, quarter = texts["down"]
    assert "then most requests failed" in speed
    assert "Error rate shifted by +60.0 points" in errors
    assert "Output speed (server-side) is worse than in 2026-Q1." in quarter
    assert "swapped-model and new<model>" in texts["swapped"][-1]
    assert texts["limited"] == []
