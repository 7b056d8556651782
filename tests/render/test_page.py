import html
import os
import re
import shutil
from collections import Counter

import pytest

import fourfold
from fourfold.formulas.catalogue import METRICS
from fourfold.render.page import to_html, to_notebook
from fourfold.text.formats import count, number, percent

QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def claims_page(claims):
    return to_html(claims)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if program is None:
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a page from a file, and see afterwards that it raised and requested nothing."""
    trouble, pages = [], []

    def open_page(text, **options):
        path = tmp_path / "report.html"
        path.write_text(text, encoding="utf-8")
        page = browser.new_page(offline=True, **options)
        page.on("pageerror", trouble.append)
        page.on("request", lambda asked: asked.url == path.as_uri() or trouble.append(asked.url))
        page.goto(path.as_uri())
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert trouble == []


def readings(slider):
    fields = slider.locator("[data-field]")
    return dict(fields.evaluate_all("all => all.map(f => [f.dataset.field, f.textContent])"))


def test_the_page_is_small_and_whole(claims, claims_page):
    assert len(claims_page.encode()) < 1_000_000
    assert not re.search(r"""(src|href)=["'](?!#|data:)|@import""", claims_page)
    assert claims_page.index(html.escape(claims.conclusion)) < claims_page.index("<table")
    assert METRICS["roc_auc"].meaning in claims_page
    kinds = set(re.findall(r'<figure data-kind="(\w+)"><svg', claims_page))
    assert len(kinds) == 9


def test_the_pictures_share_no_ids(claims_page):
    ids = Counter(re.findall(r' id="([^"]+)"', claims_page))
    assert max(ids.values()) == 1
    assert set(re.findall(r'(?:url\(|href=")#(\w+)', claims_page)) <= set(ids)


def test_a_thousand_classes_are_all_listed_within_two_megabytes(thousand):
    page = to_html(thousand)
    assert len(page.encode()) < 2_000_000
    assert "<th>999</th>" in page


def test_a_notebook_gets_one_frame_and_nothing_else(worked):
    [inner] = re.fullmatch(
        r'<iframe [^<>]* srcdoc="([^"<>]*)"></iframe>', to_notebook(worked)
    ).groups()
    assert html.unescape(inner) == to_html(worked)


def test_the_slider_agrees_with_evaluate(visit, claims_page, claims_options):
    page = visit(claims_page)
    for slider, model in zip(page.locator(".slider").all(), ["score_a", "score_b"], strict=True):
        assert readings(slider)["threshold"] == "0.5"
        last = int(slider.locator("input").get_attribute("max"))
        for step in (0, last // 7, last // 2, last):
            slider.locator("input").fill(str(step))
            shown = readings(slider)
            threshold = float(shown.pop("threshold"))
            report = fourfold.evaluate("y_true", score=model, threshold=threshold, **claims_options)
            cells = {(cell.truth, cell.pred): cell.count for cell in report.results.confusion}
            names = {"tn": (0, 0), "fp": (0, 1), "fn": (1, 0), "tp": (1, 1)}
            assert shown == {
                **{name: count(cells[cell]) for name, cell in names.items()},
                **{name: percent(report[name].value) for name in ("precision", "recall", "f1")},
                "flagged": percent((cells[0, 1] + cells[1, 1]) / 6849),
                "cost": number(report.results.costs[0].cost),
            }


def test_a_button_jumps_to_the_cheapest_threshold(visit, claims_page):
    slider = visit(claims_page).locator(".slider").first
    slider.get_by_role("button", name="Lowest cost").click()
    assert (readings(slider)["threshold"], readings(slider)["cost"]) == ("0.00485", "30,555")


def test_only_the_slider_needs_javascript(visit, claims_page):
    page = visit(claims_page, java_script_enabled=False)
    assert not page.locator(".slider").first.is_visible()
    assert page.locator("figure[data-kind=roc] svg").is_visible()
    assert "30,555" in page.locator("#decisions").inner_text()


def test_print_leaves_out_the_slider_and_clips_no_table(visit, claims_page):
    page = visit(claims_page, viewport={"width": 680, "height": 900})
    page.emulate_media(media="print")
    assert not page.locator(".slider").first.is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == 680


@pytest.mark.parametrize("report", ["awkward", "awkward_scores"])
def test_labels_stay_text_and_the_page_fits_a_phone(visit, report, request, awkward_labels):
    page = visit(to_html(request.getfixturevalue(report)), viewport={"width": 360, "height": 700})
    assert page.title().startswith("Predictions of ")
    assert page.locator("b").count() == 0
    assert awkward_labels[1] in page.locator("main").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_slider_works_in_a_notebook_whose_styles_stay_its_own(visit, one_model):
    page = visit(f"<h1>Notebook</h1>{to_notebook(one_model)}")
    assert page.evaluate("[document.styleSheets.length, document.querySelector('[id]')]") == [
        0,
        None,
    ]
    slider = page.frame_locator("iframe").locator(".slider")
    slider.locator("input").fill("0")
    assert readings(slider)["recall"] == "100.0%"
