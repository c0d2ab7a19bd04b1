"""Badges, cards and charts, and the code that puts them on another site."""

import json
import mimetypes
from datetime import timedelta
from itertools import product
from xml.etree import ElementTree

import pytest
from axe_playwright_python.sync_playwright import Axe
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.support.history import NOW, Project, text_of
from tests.support.servers import serving
from tokenpace.history.exclusions import Exclusion
from tokenpace.history.notes import Note
from tokenpace.records import Connection
from tokenpace.site.charts.text_width import shorten, width, wrap

DAY = timedelta(days=1)
ODD = """A "b" ]( <i>c</i> *d* _e_ `f` &amp; \\ {0} it's [g]"""
LONG = "Llama 4 Maverick 17B 128E Instruct Turbo FP8 (dedicated, eu-central)"
CJK = "通义千问三代超大规模混合专家推理模型旗舰版长上下文预览版本"
FLATTERING = {
    "reported": {"usage.time_to_first_token": 0.001, "usage.total_latency": 1.3},
    "connection": Connection(tcp_ms=5),
}
MODELS = ("a", "odd", "down", "old", "gone", "worst")
EMBEDS = ("badges/ttft_ms.svg", "card.html", "card.svg", "charts/ttft_ms-all.svg")
# The smallest size of each layout, those of the copied code, and that of the release's code.
SIZES = [(300, 200), (300, 280), (300, 360), (300, 480), (440, 200), (440, 280), (600, 200)]
SIZES += [(326, 298), (478, 298), (720, 380), (1200, 600)]


def add_models(project, site):
    names = {"odd": ODD, "down": CJK, "worst": LONG}
    tables = {model: f"name = {json.dumps(names.get(model, model))}" for model in MODELS}
    tables["gone"] += "\nretired = true"
    project.configure(site, '[schedules.s]\nevery = "3h"', **tables)
    project.add_runs("a", hours=12, origin="simulated")
    project.add_runs("a", count=2, origin="simulated", vantage="fra", ttft=500)
    project.add_runs("odd", count=2, spread=0, edit=FLATTERING, errors=["timeout"])
    project.add("down", ok=0, errors=["overloaded"] * 3)
    project.add("old", at=NOW - 9 * DAY)
    project.add("gone", at=NOW - 9 * DAY)
    # All that can be said of a model at once.
    worst = {"origin": "simulated", "model": "earlier", "tps": 1_234, "ttft": 25_000}
    for days, name in ((32, "big"), (30.5, "big"), (29, "small")):
        project.add("worst", at=NOW - days * DAY, edit=FLATTERING | {"model": name}, **worst)
    wrong = project.add("worst", at=NOW - 30 * DAY, **worst)
    project.add("worst", at=NOW - 28 * DAY, ok=0, errors=["overloaded"], **worst)
    Exclusion(time=NOW, reason="A mistake", runs=[wrong.id]).save(project.data)
    Note(time=NOW - 30 * DAY, text=f"{LONG} {CJK} {LONG}").save(project.data)


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    """The English site knows its address. The German one does not."""
    projects = {code: Project(tmp_path_factory.mktemp(code)) for code in ("en", "de")}
    folders = {"en": "en(1)&co", "de": "de(1)&co"}

    def answer(request):
        folder, _, path = request.path[1:].partition("/")
        if project := projects.get(folder[:2]):
            content = (project.site / path).read_bytes()
            request.reply(200, content, content_type=mimetypes.guess_type(path)[0])

    with serving(answer) as server:
        for code, project in projects.items():
            project.address = f"{server.origin}/{folders[code]}/"
        places = 'vantages = { default = "Paris", fra = "Frankfurt" }'
        add_models(projects["en"], f'publisher = "Pub"\nurl = "{projects["en"].address}"\n{places}')
        add_models(projects["de"], f'publisher = "{LONG}"\nlanguage = "de"\n{places}')
        for project in projects.values():
            project.build()
        yield projects


@pytest.fixture(scope="module")
def page(browser):
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.clock.set_fixed_time(NOW)
        yield page


def shown(project, model, path):
    """The text that is drawn, without a title or anything hidden."""
    source = project.page(f"targets/{model}/{path}")
    if path.endswith(".svg"):
        texts = ElementTree.fromstring(source).iterfind(".//{*}text")
        return " ".join(text.text for text in texts).replace("\xa0", " ")
    return text_of(source.partition("<body>")[2].replace("hidden>stale data", ">"))


@pytest.mark.parametrize("path", EMBEDS)
def test_each_says_whose_figure_it_is_and_of_when(sites, path):
    text = shown(sites["en"], "a", path)
    for words in ("acme", "Pub", "Server-side median", "30 Jun", "2026", "Paris"):
        assert words in text
    assert "500 ms" in (elsewhere := shown(sites["en"], "a", f"from/fra/{path}"))
    assert "Frankfurt" in elsewhere


@pytest.mark.parametrize("path", EMBEDS)
@pytest.mark.parametrize(
    ("words", "models"),
    [
        ("simulated", {"a", "worst"}),
        ("outage", {"down", "worst"}),
        ("Most requests failed", {"down"}),
        ("9.1% of requests failed", {"odd"}),
        ("stale data", {"old", "worst"}),
        ("retired", {"gone"}),
        ("client-side: 408 ms", {"odd"}),
        ("earlier model", {"worst"}),
        ("another model replied", {"worst"}),
        ("corrected", {"worst"}),
    ],
)
def test_each_shows_what_should_change_a_readers_mind(sites, path, words, models):
    assert {model for model in MODELS if words in shown(sites["en"], model, path)} == models


def test_a_failure_of_our_own_is_no_outage(project):
    project.add(at=NOW - DAY)
    project.add(ok=0, errors=["auth"])
    project.build()
    for path in EMBEDS:
        text = shown(project, "a", path)
        assert "latest run not counted" in text and "outage" not in text


def test_a_card_turns_stale_by_the_readers_clock(sites, page):
    for now, stale in ((NOW + DAY, True), (NOW, False)):
        page.clock.set_fixed_time(now)
        page.goto(f"{sites['en'].address}targets/a/card.html")
        assert page.get_by_text("stale data").is_visible() == stale


@pytest.mark.parametrize(("code", "model"), list(product(("en", "de"), ("a", "down", "worst"))))
def test_a_card_fits_its_frame(sites, page, code, model):
    overflowing = """() => [...document.querySelectorAll("html, .embedded :is(li, dt, dd, p)")]
        .filter((e) => e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > innerHeight)
        .map((e) => [e.tagName, e.scrollWidth, e.scrollHeight])"""
    page.goto(f"{sites[code].address}targets/{model}/card.html")
    for wide, high in SIZES:
        page.set_viewport_size({"width": wide, "height": high})
        assert page.evaluate(overflowing) == [], (wide, high)


@pytest.mark.parametrize("code", ["en", "de"])
def test_no_text_of_an_image_is_cut_off_or_covers_another(sites, page, code):
    clashes = """() => {
        const whole = document.documentElement.getBoundingClientRect();
        const texts = [...document.querySelectorAll("text[textLength]")];
        const apart = (a, b) => a.right < b.left + 2 || a.bottom < b.top + 3;
        return texts.filter((text, number) => {
            const a = text.getBoundingClientRect();
            const others = texts.slice(0, number).map((other) => other.getBoundingClientRect());
            return a.left < 0 || a.right > whole.right || a.bottom > whole.bottom
                || others.some((b) => !apart(a, b) && !apart(b, a));
        }).map((text) => text.textContent);
    }"""
    for model, path in product(("down", "worst"), EMBEDS):
        if path.endswith(".svg"):
            page.goto(f"{sites[code].address}targets/{model}/{path}")
            assert page.evaluate(clashes) == [], (model, path)


@pytest.mark.parametrize("code", ["en", "de"])
def test_the_copied_code_works_on_another_site(sites, page, code):
    folder = f"{sites[code].address}targets/odd/"
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto(f"{folder}embed/index.html")
    page.locator("[data-embed=badge] input").first.press("ArrowRight")
    copied = []
    for button in page.locator(".code button:visible").all():
        button.press("Enter")
        copied.append(page.evaluate("navigator.clipboard.readText()"))
    assert "badges/ttft_ms.svg" in copied[0] and "badges/ttft_ms.svg" in copied[1]
    pasted = "".join(copied[::2]) + MarkdownIt().render("\n\n".join(copied[1::2]))
    host = f"<!doctype html><meta charset=utf-8>{pasted}".encode()
    with serving(lambda request: request.reply(200, host, content_type="text/html")) as other:
        page.goto(other.origin)
        assert page.frame_locator("iframe").locator("h1").inner_text() == ODD
        assert page.get_attribute("iframe", "title").startswith(f"{ODD} (acme): ")
        images = page.evaluate("[...document.images].map((i) => [i.naturalWidth > 0, i.alt])")
        assert [(loaded, alt.partition(" (acme): ")[0]) for loaded, alt in images] == [
            (True, ODD)
        ] * 5
        assert page.inner_text("body").strip() == ""
        page.locator("img").last.click()
        assert page.inner_text("h1") == ODD


def test_without_scripts_and_an_address_the_page_says_how_to_complete_the_code(sites, browser):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(f"{sites['de'].address}targets/a/embed/index.html")
        assert "„targets/a/embed/“" in page.inner_text(".notice")
        chart = page.locator("[data-embed=chart]").first
        chart.get_by_label("Gesamtdauer").check()
        markdown = chart.locator("code:visible").last.inner_text()
        assert markdown.endswith("](targets/a/charts/e2e_ms-all.svg)](targets/a/index.html)")
        page.goto(f"{sites['en'].address}targets/a/embed/index.html")
        assert not page.locator(".notice").count()


@pytest.mark.parametrize(
    ("code", "path", "scheme"),
    [
        ("en", "a/embed/index.html", "light"),
        ("de", "worst/embed/index.html", "dark"),
        ("de", "worst/card.html", "light"),
    ],
)
def test_accessible_and_no_wider_than_a_phone(sites, page, code, path, scheme):
    page.set_viewport_size({"width": 360, "height": 800})
    page.emulate_media(color_scheme=scheme)
    page.goto(f"{sites[code].address}targets/{path}")
    violations = Axe().run(page).response["violations"]
    assert [(found["id"], found["nodes"][0]["html"]) for found in violations] == []
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@given(st.text("Wil é́千 ", max_size=80), st.integers(20, 300))
def test_shortened_and_wrapped_text_keeps_to_its_room(text, room):
    assert width(shorten(text, 12, room, bold=True), 12, bold=True) <= room
    assert (shorten(text, 12, room) == text) == (width(text, 12) <= room)
    lines = wrap(text, 12, room)
    assert all(width(line, 12) <= room for line in lines)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
