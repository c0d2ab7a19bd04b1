import json
import re
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pytest
from pytest import approx

from tests.support.command_line import tokenpace
from tests.support.history import NOW, Project
from tokenpace.errors import UsageError
from tokenpace.history.exclusions import Exclusion

DAY = timedelta(days=1)
NEW_YEAR = datetime(2026, 1, 1, 12, tzinfo=UTC)
ATOM = "{http://www.w3.org/2005/Atom}"
COMPARISON = """
[comparisons.fp8]
title = "FP8 <against> BF16"
baseline = "a@2026-03"
candidates = ["once@2026-01", "moved@2026-06", "not-yet"]
"""


def fill(project, target, days, tps=lambda day: 700, **options):
    for day in days:
        wobble = 1 + 0.01 * (day * 7 % 5 - 2)
        project.add(target, at=NEW_YEAR + day * DAY, tps=tps(day) * wobble, **{"ok": 4} | options)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Half a year. On 1 April, `a` lost a fifth of its speed."""
    project = Project(tmp_path_factory.mktemp("drift"))
    targets = dict.fromkeys(("a", "ramp", "once", "moved", "not-yet"), "")
    project.configure("", COMPARISON, **targets, hush="private = true")
    bf16 = {"deployment": {"precision": "BF16"}}
    fill(project, "a", range(90), edit={"fingerprint": "fp1"}, **bf16)
    fill(
        project,
        "a",
        range(90, 181),
        lambda day: 560,
        edit={"fingerprint": "fp2"},
        errors=["timeout"],
    )
    fill(project, "ramp", range(0, 181, 2), lambda day: 700 * 1.001**day)
    fill(
        project,
        "once",
        (10, 100),
        lambda day: 700 - 3 * day,
        ok=10,
        deployment={"precision": "FP8"},
    )
    fill(project, "moved", range(0, 90, 3))
    fill(project, "moved", range(90, 181, 3), lambda day: 300, method={"body": {"effort": "high"}})
    fill(project, "hush", range(0, 181, 6), lambda day: 700 if day < 90 else 350)
    return project


def run(project, *arguments, as_of="2026-06-30"):
    return tokenpace(*arguments, "--config", project.file, "--as-of", as_of)


@pytest.fixture(scope="module")
def drift(history):
    return json.loads(run(history, "drift", "--json").stdout)


def second_quarter(drift, target, metric="output_tps"):
    (row,) = [
        row
        for row in drift["quarters"]
        if (row["target"], row["metric"], row["quarter"]) == (target, metric, "2026-Q2")
    ]
    return row


def test_quarter_on_quarter(drift):
    row = second_quarter(drift, "a")
    # A fifth of its requests fail as well, which moves the p50 down among the successes.
    assert (row["p50_of_successes"], row["error_rate"]) == approx((560, 0.2))
    assert (row["p50"], row["change"]) == approx((554.4, -0.208))
    assert row["low"] < -0.2 < row["high"] < -0.15
    assert (row["verdict"], row["baseline"], row["partial"]) == ("worse", "2026-Q1", False)
    assert (row["workload"], row["vantage"], row["basis"]) == ("standard", "default", "weeks")
    assert second_quarter(drift, "a", "server_ttft_ms")["verdict"] == "steady"
    assert second_quarter(drift, "a", "e2e_ms")["verdict"] == "worse"


def test_a_slow_ramp_shows_in_the_quarter_and_is_no_shift(drift):
    assert second_quarter(drift, "ramp")["verdict"] == "better"
    assert "ramp" not in {shift["target"] for shift in drift["shifts"]}


def test_one_run_a_quarter_gives_a_change_and_no_verdict(drift):
    row = second_quarter(drift, "once")
    assert row["change"] == approx(400 / 670 - 1)
    assert (row["low"], row["verdict"], row["reason"]) == (None, "inconclusive", "too_few_days")


def test_nothing_is_compared_across_a_change_of_method(drift):
    row = second_quarter(drift, "moved")
    assert (row["change"], row["verdict"], row["reason"]) == (
        None,
        "inconclusive",
        "method_changed",
    )
    assert "moved" not in {shift["target"] for shift in drift["shifts"]}


def test_a_shift_has_its_date_size_and_fingerprint(drift):
    (shift,) = [s for s in drift["shifts"] if (s["target"], s["metric"]) == ("a", "output_tps")]
    assert (shift["date"], shift["change"]) == ("2026-04-01", approx(-0.208))
    assert (shift["fingerprint"], shift["model"]) == ({"before": "fp1", "after": "fp2"}, None)


@pytest.mark.parametrize(
    ("flags", "as_of", "code", "words"),
    [
        ("--target a", "2026-05-15", 1, "2026-Q2 (partial)"),
        ("--target a", "2026-03-31", 0, "no earlier quarter"),
        ("--target a --threshold 30%", "2026-06-30", 1, "more: a error_rate in 2026-Q2."),
        ("--target hush --threshold 60%", "2026-06-30", 1, "more: hush e2e_ms in 2026-Q2;"),
        ("--target ramp --threshold 30%", "2026-06-30", 0, "steady"),
        ("--target ramp --quarter 2026-q2", "2026-06-30", 0, "better"),
        ("--threshold 5", "2026-06-30", 2, 'like 0.05 or "5%"'),
    ],
)
def test_failing_in_ci(history, flags, as_of, code, words):
    result = run(history, "drift", "--fail-on", "worse", *flags.split(), as_of=as_of)
    assert (result.returncode, words in result.stdout + result.stderr) == (code, True)


def test_an_old_regression_stops_failing_and_a_new_quarters_first_day_hides_none(project):
    fill(project, "a", range(0, 270, 5), lambda day: 700 if day < 90 else 500)
    codes = [
        run(project, "drift", "--fail-on", "worse", as_of=t).returncode
        for t in ("2026-07-06", "2026-09-30")
    ]
    assert codes == [1, 0]


def compared(history, *arguments):
    result = json.loads(run(history, "compare", *arguments, "--json").stdout)
    return result, next(figure for figure in result["figures"] if figure["metric"] == "output_tps")


def test_comparing_periods_targets_and_runs(history):
    result, speed = compared(history, "2026-Q1", "2026-04-01..2026-04-20", "--target", "a")
    assert (speed["change"], speed["verdict"], speed["basis"]) == (approx(-0.208), "worse", "days")
    assert (result["b"]["runs"], result["b"]["error_rate"], result["warnings"]) == (
        20,
        approx(0.2),
        [],
    )

    result, speed = compared(history, "a", "moved")
    assert speed["b"]["p50"] == approx(294)
    assert result["warnings"] == [
        'The method differs. Extra body fields: none against {"effort": "high"}.'
    ]
    assert "latest method" in compared(history, "a", "moved@2026-01..2026-06")[0]["warnings"][1]

    runs = sorted(path.name.partition(".")[0] for path in history.data.glob("runs/once/*/*"))
    _, speed = compared(history, *runs)
    assert (speed["basis"], speed["verdict"], speed["a"]["n"]) == ("requests", "inconclusive", 10)
    assert speed["low"] <= speed["change"] + 1e-9 <= speed["high"] + 2e-9
    assert "only within these runs" in " ".join(run(history, "compare", *runs).stdout.split())


@pytest.mark.parametrize(
    ("b", "words"),
    [
        ("rampp", "Did you mean 'ramp'?"),
        ("a@soon", "not a period"),
        ("a@2025-Q1", "no runs"),
        ("2026-Q1", "--target"),
    ],
)
def test_compare_explains_mistakes(history, b, words):
    result = run(history, "compare", "a", b)
    assert (result.returncode, words in result.stderr) == (2, True)


def text_of(html):
    return " ".join(re.sub(r"<[^>]+>", " ", html).split())


def test_the_site(history):
    files = history.build(NOW + DAY)
    assert not [path for path in files if b"hush" in files[path]]
    report = text_of(history.page("quarters/2026-Q2/index.html"))
    for words in (
        "554 tok/s −20.8% worse against 2026-Q1",
        "Error rate 20% +20.0 points worse",
        "from fp1 to fp2",
    ):
        assert words in report
    assert "The method changed" in report
    assert "May leave out queue time" in report
    assert "still running" not in report
    # The error rate's shift is on every chart, and the speed's only on its own.
    charts = [
        history.page(f"targets/a/charts/{name}-all.svg") for name in ("output_tps", "ttft_ms")
    ]
    assert [chart.count('class="mark shift"') for chart in charts] == [2, 1]
    page = text_of(history.page("comparisons/index.html"))
    for words in (
        "FP8 &lt;against&gt; BF16",
        "a-model baseline",
        "Precision BF16",
        "Precision FP8",
    ):
        assert words in page
    assert page.count("The method differs") == 1
    assert (
        history.build(NOW + 40 * DAY)["quarters/2026-Q1/index.html"]
        == files["quarters/2026-Q1/index.html"]
    )


def feed(project, as_of):
    entries = ElementTree.fromstring(project.build(as_of)["feed.xml"]).iter(f"{ATOM}entry")
    return {entry.findtext(f"{ATOM}id"): entry.findtext(f"{ATOM}title") for entry in entries}


def test_feed_entries_keep_their_ids_when_a_shifts_date_moves(project):
    fill(project, "a", range(70), lambda day: 700 if day < 40 else 600)
    early, page = feed(project, NEW_YEAR + 56 * DAY), "quarters/2026-Q1/index.html"
    assert ("10 Feb 2026" in project.page(page), "still running" in project.page(page)) == (
        True,
        True,
    )
    Exclusion(time=NOW, reason="r", start=NEW_YEAR + 40 * DAY, end=NEW_YEAR + 41 * DAY).save(
        project.data
    )
    (project.data / "history.duckdb").unlink()
    later = feed(project, NOW)
    assert "12 Feb 2026" in project.page(page)
    assert len(early) == 2
    assert sorted(later[key] for key in later.keys() - early.keys()) == [
        "A correction leaves out 2 runs.",
        "Report for 2026-Q1",
    ]
    assert early.keys() < later.keys()


def test_a_private_target_cannot_be_in_a_public_comparison(project):
    project.configure("", COMPARISON, a="private = true")
    with pytest.raises(UsageError, match=r"comparisons\.fp8: a is private"):
        project.build()
