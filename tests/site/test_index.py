"""The index's sections, and which model it calls best for what."""

import re
from datetime import timedelta

import pytest

from tests.support.history import NOW, TO_FOLDER, text_of
from tokenpace.errors import UsageError

SHORT = {"workload": "short", "method": {"input_tokens": 1_000}}
OWN = """
    sections = [
        { title = "First", text = "One" },
        { id = "pricing", title = "Pricing", text = "Two" },
    ]
"""


def headings(page):
    return [text_of(one) for one in re.findall(r"<h2.*?>(.*?)</h2>", page)]


def by_use(project):
    project.build()
    return text_of(re.search(r'<section id="by-use">.*?</section>', project.page(), re.DOTALL)[0])


def test_the_answer_comes_first(project):
    project.configure(OWN)
    project.add_runs()
    project.build()
    assert headings(project.page()) == [
        *("By use", "Models", "How we measure", "First", "Pricing", "Questions"),
        *("Run it yourself", "Cite this"),
    ]


def test_the_order_headings_and_presence_of_sections_are_config(project):
    layout = 'layout = ["pricing", "uses", "sections"]\nheadings = { uses = "Pick <one>" }'
    project.configure(layout + OWN, TO_FOLDER)
    project.add_runs()
    snapshot = project.publish().snapshot
    shown = ["Pricing", "Pick &lt;one&gt;", "First"]
    assert headings(project.page()) == shown
    assert headings(project.page(snapshot.page)) == [*shown, "Models"]


@pytest.mark.parametrize(
    ("site", "message"),
    [
        ('layout = ["model"]', "unknown section 'model'. Did you mean 'models'?"),
        ('layout = ["faq", "faq"]', "names 'faq' twice"),
        ('headings = { fac = "F" }', "headings: unknown section 'fac'"),
        ('sections = [{ id = "faq", title = "T", text = "t" }]', "the id 'faq' is taken"),
        ('uses = [{ metric = "ttft" }]', "Did you mean 'ttft_ms'?"),
        ('uses = [{ metric = "ttft_ms", workload = "shor" }]', "Did you mean 'short'?"),
    ],
)
def test_a_wrong_name_in_the_layout_is_refused(project, site, message):
    project.configure(site)
    with pytest.raises(UsageError, match=re.escape(message)):
        project.build()


def test_a_use_can_take_its_leader_from_another_workload(project):
    uses = """uses = [
        { title = "Voice", text = "Short turns.", metric = "ttft_ms", workload = "short" },
        { metric = "ttft_ms" },
    ]"""
    project.configure(uses, a="", b="", c="")
    for name, standard, short in (("a", 300, 200), ("b", 400, 100)):
        project.add_runs(name, ttft=standard)
        project.add_runs(name, ttft=short, **SHORT)
    project.add_runs("c", ttft=500)
    project.add_runs("c", ttft=10, end=NOW - timedelta(days=9), **SHORT)
    voice, chat = by_use(project).split("Chat and voice")
    assert "Voice Short turns. b-model 100 ms Time to first token 1,000 tokens in" in voice
    assert chat == " a-model 300 ms Time to first token"


def test_a_model_without_server_timings_moves_no_leader_silently(project):
    project.configure(a="", b="")
    project.add_runs("a", ttft=300)
    assert "a-model 300 ms" in by_use(project)
    assert "client-side" not in by_use(project)
    project.add_runs("b", edit={"reported": {}})
    assert "a-model 320 ms" in by_use(project)
    assert "client-side, because b-model lacks server timings" in by_use(project)


def test_by_use_shows_an_outage_and_stale_data(project):
    project.configure(a="", old="")
    project.add_runs("a", end=NOW - timedelta(hours=1))
    project.add("a", ok=0, errors=["overloaded"] * 3)
    project.add_runs("old", tps=2_000, end=NOW - timedelta(days=9))
    assert "Outage: every request of the latest run" in by_use(project)
    assert "old-model is left out, because its figures are older" in by_use(project)


def test_up_to_is_left_out_if_it_reads_the_same(project):
    project.add(tps=199.1)
    project.add(tps=199.3, **SHORT)
    project.build()
    assert "Up to" not in project.page()


def test_a_models_page_opens_with_its_figures_and_success_rate(project):
    project.add_runs(count=2, spread=0, ok=9, errors=["timeout", "rate_limit"])
    project.build()
    opening = text_of(project.page("targets/a/index.html").partition("<details")[0])
    assert "Output speed 713 tok/s" in opening
    assert "Success rate 90% 18 of 20 requests. 2 more requests failed because of our" in opening


def test_a_single_request_is_singular(project):
    project.configure(a="", b="")
    project.add("a", ok=1)
    project.add("b", ok=0, errors=["timeout"])
    files = project.build()
    pages = [text_of(page.decode()) for path, page in files.items() if path.endswith(".html")]
    assert "1 of 1 sample valid" in text_of(project.page())
    assert (
        re.findall(r"(?<![\d.,:])1 (?:runs|requests|samples|days)\b.{0,30}", " ".join(pages)) == []
    )
