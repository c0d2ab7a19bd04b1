"""What an endpoint says about itself is checked before the site repeats it."""

import json
from datetime import timedelta

import pytest

from tests.support.history import NOW, TO_FOLDER, text_of
from tokenpace.files import reader_of
from tokenpace.records import Connection
from tokenpace.snapshots.verify import verify

DAY = timedelta(days=1)
FAQ = '[[site.faq]]\nquestion = "?"\nanswer = "It starts in {{ targets.a.ttft_ms }}."\n'
SHOWN_ON = (
    "index.html",
    "targets/a/index.html",
    "targets/a/badges/ttft_ms.svg",
    "targets/a/card.html",
)


def claiming(ttft_ms, round_trip_ms):
    """The client sees the first token after 408 ms."""
    seconds = ttft_ms / 1000
    return {
        "reported": {"usage.time_to_first_token": seconds, "usage.total_latency": seconds + 1.401},
        "connection": Connection(tcp_ms=round_trip_ms),
    }


def assert_verifies(project):
    assert verify(reader_of(project.public), None).problems == []


@pytest.mark.parametrize(
    ("claimed", "round_trip", "beside"),
    [(1, 5, True), (300, 5, True), (330, 5, False), (200, 170, False), (200, 150, True)],
)
def test_the_clients_figure_stands_beside_a_server_figure_that_flatters(
    project, claimed, round_trip, beside
):
    project.configure(FAQ, TO_FOLDER)
    project.add(edit=claiming(claimed, round_trip))
    project.publish()
    ttft = project.latest()["a"]["headline"]["ttft_ms"]
    assert (ttft["p50"], ttft["client_p50"]) == (claimed, 408 if beside else None)
    for path in SHOWN_ON:
        assert ("client-side: 408 ms" in project.page(path)) == beside, path
    assert ("ms (client-side: 408 ms) ." in text_of(project.page())) == beside
    assert_verifies(project)


def test_a_reply_that_names_another_model_is_stated_beside_the_figure(project):
    project.configure("", TO_FOLDER)
    project.add_runs(end=NOW - 3 * DAY, edit={"model": "big-0613"})
    project.add(at=NOW - timedelta(hours=1), edit={"model": "big-0613"})
    project.publish()
    assert "another model" not in project.page()
    project.add(ok=30, edit={"model": "<b>small"})
    project.publish()
    entry = project.latest()["a"]
    assert (entry["usual_model"], entry["reply_models"]) == ("big-0613", ["<b>small", "big-0613"])
    assert "other_model" in entry["headline"]["output_tps"]["caveats"]
    assert "Replies named the model &lt;b&gt;small. They usually name big-0613." in project.page()
    assert_verifies(project)


def test_a_model_that_changes_in_the_first_window_is_stated(project):
    project.add(at=NOW - timedelta(hours=1), edit={"model": "big"})
    project.add(ok=3, edit={"model": "small"})
    project.build()
    assert "Replies named the model small. They usually name big." in project.page()


def test_a_headline_rests_on_the_present_model_and_the_trend_marks_the_change(project):
    project.configure("", TO_FOLDER)
    project.add_runs(end=NOW - timedelta(hours=6), count=4, hours=1, spread=0, model="old")
    project.add_runs(count=4, hours=1, spread=0, tps=900)
    project.publish()
    entry = project.latest()["a"]
    assert (entry["headline"]["output_tps"]["p50"], entry["runs"]) == (900, 4)
    page = text_of(project.page("targets/a/index.html"))
    assert "The model changed from old to a-model." in page
    assert "713" in page and "another model" not in page
    assert_verifies(project)


def test_figures_of_a_replaced_model_say_so_until_the_new_one_is_measured(project):
    project.add_runs(model="old")
    project.build()
    assert project.latest()["a"]["model"] == "old"
    assert "These figures are of old." in project.page()


def test_only_our_own_words_for_a_failure_are_on_the_pages(project):
    project.add(errors=[("overloaded", "HTTP 503: ask Bob in room 4")])
    files = project.build()
    assert "overloaded" in project.page("targets/a/index.html")
    assert [path for path, content in files.items() if b"room 4" in content] == []
    assert json.loads(files["data/latest.json"])["targets"][0]["failed"] == 1
