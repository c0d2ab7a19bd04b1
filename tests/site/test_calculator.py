"""The calculator in Chromium, in both languages."""

import random

import pytest
from axe_playwright_python.sync_playwright import Axe

from tests.support.history import Project
from tokenpace.analysis.estimate import estimate
from tokenpace.records import Hardware

READ = """([name, text]) => {
  const input = document.getElementById(name);
  input.value = text;
  const { value, problem } = read(input, document.getElementById(`${name}-hint`));
  return problem ?? value;
}"""


@pytest.fixture(scope="module")
def pages(browser, tmp_path_factory):
    opened = {}
    for language in ("en", "de"):
        project = Project(tmp_path_factory.mktemp(language))
        project.configure(f'calculator = true\nlanguage = "{language}"')
        project.build()
        opened[language] = browser.new_page(viewport={"width": 360, "height": 800})
        opened[language].goto((project.site / "estimate/index.html").as_uri())
    return opened


@pytest.fixture
def page(pages):
    pages["en"].reload()
    return pages["en"]


def figure(page, name):
    return page.inner_text(f"[data-figure={name}]")


def test_it_agrees_with_the_command(page):
    given = {"params_b": 120, "active_params_b": 5.1, "bits": 4, "gpus": 2, "bandwidth_gbs": 2_000}
    given |= {"tflops": 312, "hourly_price": 5, "exponent": 0.7, "utilization": 0.4}
    sizes = {"batch": 24, "input_tokens": 3_000, "output_tokens": 500}
    right = vars(estimate(Hardware(**given), *sizes.values()))
    for name, value in (given | sizes).items():
        page.fill(f"[name={name}]", str(value))
    for output in page.locator("[data-figure]").all():
        scale = float(output.get_attribute("data-scale"))
        scaled = right[output.get_attribute("data-figure")] * scale
        assert float(output.inner_text().replace(",", "")) == pytest.approx(scaled, rel=0.005)
    assert figure(page, "weights_gb") == "60.0"  # every expert, and not only the active ones


@pytest.mark.parametrize(("language", "cost"), [("en", "0.00575"), ("de", "0,00575")])
def test_a_typed_decimal_comma_is_not_dropped(pages, language, cost):
    page = pages[language]
    page.reload()
    page.get_by_role("textbox").nth(6).select_text()
    page.keyboard.type("2,50")
    assert figure(page, "cost_per_request") == cost


@pytest.mark.parametrize(
    ("name", "text", "english", "german"),
    [
        ("hourly_price", "2.50", 2.5, 2.5),
        ("hourly_price", "0,125", 0.125, 0.125),
        ("hourly_price", " ,5 ", 0.5, 0.5),
        ("hourly_price", "1.234,5", 1234.5, 1234.5),
        ("hourly_price", "1,234.5", 1234.5, 1234.5),
        ("hourly_price", "1 234,5", 1234.5, 1234.5),
        ("hourly_price", "1,2,3", "Enter a number from 0 to", "Geben Sie eine Zahl von 0 bis"),
        ("bandwidth_gbs", "3,350", 3350, "Schreiben Sie 3350 oder 3,3500."),
        ("bandwidth_gbs", "3.350", "Write 3350 or 3.3500.", 3350),
        ("bits", "4.125", 4.125, "von 1 bis 64"),
        ("input_tokens", "10.000", 10_000, 10_000),
        ("input_tokens", "10,000", 10_000, 10_000),
        ("input_tokens", "10,0000", "whole number", "ganze Zahl"),
        ("batch", "1000001", "from 1 to 1,000,000.", "von 1 bis 1.000.000 ein"),
        ("exponent", "", "from 0 to 1.", "von 0 bis 1 ein"),
        ("exponent", "-1", "from 0 to 1.", "von 0 bis 1 ein"),
    ],
)
def test_numbers_are_read_or_refused(pages, name, text, english, german):
    for language, right in (("en", english), ("de", german)):
        found = pages[language].evaluate(READ, [name, text])
        assert right in found if isinstance(right, str) else found == right


def test_a_price_with_cents_is_read_in_any_notation(pages):
    rng = random.Random(1)
    for _ in range(40):
        price = rng.randrange(10 ** rng.randint(1, 11)) / 100
        marks = rng.choice([",.", ".,", " ,", "'.", ("", ","), ("", ".")])
        text = f"{price:,.2f}".translate(dict(zip(b",.", marks, strict=True)))
        assert [page.evaluate(READ, ["hourly_price", text]) for page in pages.values()] == [
            price
        ] * 2


def test_a_wrong_value_is_named_with_its_range_and_gives_no_figures(page):
    assert page.inner_text("#bits-hint") == "1 to 64"
    page.fill("[name=bits]", "0")
    assert page.get_by_role("alert").inner_text() == "Bits per weight: Enter a number from 1 to 64."
    assert set(page.locator("[data-figure]").all_inner_texts()) == {"–"}
    assert Axe().run(page).response["violations"] == []
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_without_javascript_the_example_cannot_be_changed(browser, page):
    with browser.new_context(java_script_enabled=False) as context:
        plain = context.new_page()
        plain.goto(page.url)
        assert plain.locator("input:read-write").count() == 0
        assert plain.inner_text(".estimated") == page.inner_text(".estimated")
