"""What the site answers to "Did it get slower?" and "Is A better than B?"."""

import re
from datetime import timedelta
from xml.etree import ElementTree

import pytest

from tests.support.history import NOW, make_run, text_of
from tokenpace.history.run_files import RunFiles
from tokenpace.simulator.demo.invented import invented_sample

ATOM = "{http://www.w3.org/2005/Atom}"
REPORT = "quarters/2026-Q2/index.html"
COMPARISON = '[comparisons.x]\ntitle = "X"\nbaseline = "a"\ncandidates = ["b"]'


def add_half_year(project, timings):
    """`timings` gives the server's speed and the network's delay for a number of days ago."""
    for days_ago in range(150):
        run = make_run(at=NOW - timedelta(days=days_ago), vantage="fra", ok=0)
        tps, network_ms = timings(days_ago)
        wobble = 1 + (days_ago * 7 % 11 - 5) / 1_000
        sample = invented_sample(run, run.started, 200 * wobble, tps * wobble, network_ms)
        RunFiles(project.data).save(run.model_copy(update={"samples": [sample] * 3}), durable=False)


def opening(project):
    page = project.page("targets/a/index.html")
    return text_of(re.search(r'<section class="recent.*?</section>', page, re.DOTALL)[0])


def shifts_in_feed(project):
    entries = ElementTree.fromstring(project.page("feed.xml")).iter(f"{ATOM}entry")
    links = {one.findtext(f"{ATOM}title"): one.find(f"{ATOM}link").get("href") for one in entries}
    return {title: link for title, link in links.items() if title.startswith("a-model")}


def test_a_slowdown_that_only_the_client_sees_is_reported(project):
    project.configure('vantages = { fra = "Frankfurt" }')
    add_half_year(project, lambda days_ago: (700, 625 if days_ago < 80 else 20))
    project.build()
    assert re.search(r"Time to first token \(client-side\) \+27\d\.\d% worse", opening(project))
    assert "12 Apr 2026 worse Time to first token (client-side) shifted" in opening(project)
    assert "2 worse" in text_of(project.page(REPORT))
    shifts = shifts_in_feed(project)
    assert len(shifts) == 2
    for title, link in shifts.items():
        setting = "acme · 10,000 tokens in, 1,000 out, one request at a time"
        assert title.endswith(f"worse · {setting} · Measured from Frankfurt")
        path, anchor = link.split("#")
        assert re.search(f'id="{anchor}">.*client-side', project.page(path))


def test_a_quarter_with_a_dated_drop_is_not_steady(project):
    add_half_year(project, lambda days_ago: (525 if days_ago < 22 else 700, 20))
    project.build()
    assert re.search(r"Output speed \S+ shifted for the worse", opening(project))
    assert "9 Jun 2026 worse Output speed (server-side) shifted by −25" in opening(project)
    assert "2 shifted for the worse" in text_of(project.page(REPORT))
    assert len(shifts_in_feed(project)) == 2  # speed and latency, and each only once


@pytest.mark.parametrize(
    ("runs", "verdict", "explanation"),
    [
        ({}, "better", "It improved by 5% or more"),
        ({"method": {"input_tokens": 100}}, "not comparable", "measured in different ways"),
        ({"end": NOW - timedelta(days=9)}, "out of date", "no longer current"),
    ],
)
def test_a_comparison_is_green_only_between_like_and_current_figures(
    project, runs, verdict, explanation
):
    project.configure(rest=COMPARISON, a="", b="")
    project.add_runs("a")
    project.add_runs("b", tps=900, **runs)
    project.build()
    page = project.page("comparisons/index.html")
    assert f"+26.2% {verdict}" in text_of(page)
    assert explanation in page
    assert ('class="tag better"' in page) == (verdict == "better")
