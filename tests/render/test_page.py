import os
import re
import shutil
from collections import Counter

import numpy as np
import pytest

import fourfold
from fourfold.render.page import to_html, to_notebook
from fourfold.wording import count, number, percent

DESKTOP = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 360, "height": 700}}
PAPER = {"viewport": {"width": 680, "height": 900}}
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
    assert claims_page.index('class="conclusion"') < claims_page.index("<table")
    assert claims.about["roc_auc"].meaning in claims_page
    kinds = set(re.findall(r'<figure data-kind="(\w+)"', claims_page))
    assert {"cost", "roc", "confusion", "slices", "comparison", "calibration"} <= kinds


def test_the_pictures_share_no_ids(claims_page):
    ids = Counter(re.findall(r' id="([^"]+)"', claims_page))
    assert max(ids.values()) == 1
    assert set(re.findall(r'(?:url\(|href=")#(\w+)', claims_page)) <= set(ids)


def test_the_title_names_the_file_and_not_its_folder(claims_page):
    assert "<title>Predictions of y_true in randhie_big_claim_binary.csv</title>" in claims_page
    assert "examples" not in claims_page


def test_long_lists_give_way_to_keep_the_page_under_a_megabyte():
    random = np.random.default_rng(0)
    names = np.array([f"a rather long name of class number {k}" for k in range(4000)])
    truth = np.arange(12_000) % 4000
    preds = {m: names[(truth + random.integers(0, 3, len(truth))) % 4000] for m in "abc"}
    page = to_html(fourfold.evaluate(names[truth], preds).results)
    assert 500_000 < len(page.encode()) < 1_000_000
    assert re.search(r"The JSON report has [\d,]+ more classes", page)


def test_a_notebook_that_strips_the_frame_still_shows_the_text(visit, worked):
    stripped = re.sub(r"<iframe.*</iframe>", "", to_notebook(worked), flags=re.S)
    assert "true positives" in visit(stripped).locator("body").inner_text()


def in_first_screen(page, locator):
    box, screen = locator.bounding_box(), page.viewport_size
    return (
        box["y"] + box["height"] <= screen["height"] and box["x"] + box["width"] <= screen["width"]
    )


@pytest.mark.parametrize(
    ("report", "kind"),
    [
        ("claims", "cost"),
        ("one_model", "threshold"),
        ("digits", "confusion"),
        ("six", "comparison"),
        ("grades", "metric"),
    ],
)
def test_the_first_screen_holds_the_answer_the_figures_and_a_picture(visit, report, kind, request):
    page = visit(to_html(request.getfixturevalue(report)), **DESKTOP)
    for part in (".conclusion", ".figures :is(table, dl)", f"header [data-kind={kind}] svg"):
        assert in_first_screen(page, page.locator(part)), part


def test_six_models_show_the_winner_and_the_baseline_without_scrolling(visit, six):
    page = visit(to_html(six), **DESKTOP)
    names = page.locator(".figures tbody th").all_inner_texts()
    assert "xl-" in names[0] and names[-1] == "Baseline" and len(set(names)) == 7
    boxes = page.locator(".figures .scroll, #metrics .scroll")
    assert boxes.evaluate_all("all => all.every(box => box.scrollWidth <= box.clientWidth)")


def test_the_contents_lead_to_every_section(visit, claims_page):
    page = visit(claims_page, **DESKTOP)
    assert page.locator("nav a").all_inner_texts() == page.locator("h2").all_inner_texts()
    page.get_by_role("link", name="Slices").click()
    assert in_first_screen(page, page.locator("#slices h2"))


def test_any_class_is_found_by_typing_with_what_it_is_taken_for(visit, thousand):
    classes = visit(to_html(thousand)).locator("#classes")
    assert classes.locator("tbody tr").count() == 1000
    classes.get_by_role("searchbox").fill("66")
    rows = classes.locator("tbody tr:visible")
    assert rows.count() == sum("66" in str(label) for label in range(1000))
    assert re.fullmatch(r"66\s+30\s.*68 \(30\)\s*", rows.first.inner_text(), re.S)


@pytest.mark.parametrize("models", ["ab", "abc"])
def test_a_class_shows_its_models_side_by_side(visit, models):
    truth = np.arange(400) % 20
    preds = {m: np.where(truth == 7, at + 1, truth) for at, m in enumerate(models)}
    report = fourfold.evaluate(truth, preds, task="multiclass")
    classes = visit(to_html(report.results)).locator("#classes")
    classes.get_by_role("searchbox").fill("7")
    taken_for = re.findall(r"(\d) \(20\)", classes.locator("tbody tr:visible").first.inner_text())
    assert taken_for == list("123"[: len(models)])


def test_a_table_sorts_by_number_both_ways(visit, thousand):
    classes = visit(to_html(thousand)).locator("#classes")
    recalls = sorted(m.value for m in thousand.metrics if m.metric == "recall")
    for end in (recalls[0], recalls[-1]):
        classes.get_by_role("button", name="Recall").click()
        assert classes.locator("tbody tr td").nth(2).inner_text().split()[0] == percent(end)
    classes.get_by_role("button", name="Class").click()
    assert classes.locator("tbody th").all_inner_texts()[8:12] == ["8", "9", "10", "11"]


def test_bins_sort_back_into_their_own_order(visit):
    values = np.arange(600)
    report = fourfold.evaluate(values % 2, values % 3 % 2, by={"income:12": values - 300})
    slices = visit(to_html(report.results)).locator("#slices")
    names = slices.locator("tbody th")
    natural = names.all_inner_texts()
    for expected in (natural, [*natural[-2::-1], "All rows"]):
        slices.get_by_role("button", name="income").click()
        assert names.all_inner_texts() == expected


def assert_exact(slider, **arguments):
    shown = readings(slider)
    report = fourfold.evaluate(threshold=float(shown.pop("threshold")), **arguments)
    cells = {(cell.truth, cell.pred): cell.count for cell in report.results.confusion}
    names = {"tn": (0, 0), "fp": (0, 1), "fn": (1, 0), "tp": (1, 1)}
    assert shown == {
        **{name: count(cells[cell]) for name, cell in names.items()},
        **{name: percent(report[name].value) for name in ("precision", "recall", "f1")},
        "flagged": percent((cells[0, 1] + cells[1, 1]) / report.results.rows),
        **({"cost": number(report.results.costs[0].cost)} if "cost" in arguments else {}),
    }


def test_the_slider_agrees_with_evaluate(visit, claims_page, claims_options):
    page = visit(claims_page)
    page.get_by_text("Try a threshold for another model").click()
    for model in ("score_a", "score_b"):
        slider = page.locator(".slider", has_text=model)
        last = int(slider.get_by_role("slider").get_attribute("max"))
        for step in (0, last // 7, last // 2, last):
            slider.get_by_role("slider").fill(str(step))
            assert_exact(slider, truth="y_true", score=model, **claims_options)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_typed_threshold_gives_its_own_figures(visit, dtype):
    random = np.random.default_rng(0)
    truth, score = random.integers(0, 2, 300), random.random(300).round(1).astype(dtype)
    slider = visit(to_html(fourfold.evaluate(truth, score=score).results)).locator(".slider")
    for typed in ("0.3", "0.7", "0.12345", "0", "1", "1.5"):
        slider.get_by_role("textbox").fill(typed)
        assert readings(slider)["threshold"] == typed
        assert_exact(slider, truth=truth, score=score)


def test_a_threshold_that_the_page_lacks_is_not_passed_off_as_exact(visit):
    random = np.random.default_rng(0)
    truth, score = random.integers(0, 2, 50_000), random.random(50_000)
    slider = visit(to_html(fourfold.evaluate(truth, score=score).results)).locator(".slider")
    slider.get_by_role("textbox").fill("0.25")
    assert readings(slider)["threshold"] == "0.25"
    slider.get_by_role("textbox").fill("0.25046")
    assert readings(slider)["threshold"] != "0.25046"
    assert f"for {readings(slider)['threshold']}, the nearest" in slider.inner_text()
    assert_exact(slider, truth=truth, score=score)


@pytest.mark.parametrize("key", ["ArrowLeft", "ArrowRight"])
def test_the_first_key_press_changes_the_counts(visit, one_model, key):
    slider = visit(to_html(one_model)).locator(".slider")
    before = readings(slider)
    slider.get_by_role("slider", name="Threshold").press(key)
    assert (readings(slider)["tp"], readings(slider)["fp"]) != (before["tp"], before["fp"])


def test_buttons_give_the_thresholds_of_the_table(visit, one_model):
    section = visit(to_html(one_model)).locator("#decisions")
    for row in section.locator(".block").first.locator("tbody tr").all():
        aim, threshold, flagged = row.locator("th, td").all_inner_texts()[:3]
        section.get_by_role("button", name=aim, exact=True).click()
        assert [readings(section)[key] for key in ("threshold", "flagged")] == [threshold, flagged]


def test_the_lowest_cost_is_one_number_in_table_plot_and_slider(visit, claims_page):
    page = visit(claims_page)
    slider = page.locator(".slider", has_text="score_a")
    assert (readings(slider)["threshold"], readings(slider)["cost"]) == ("0.00485", "30,555")
    assert "30,555" in page.get_by_role("row", name="Lowest cost on these rows").inner_text()
    assert "lowest on these rows 30,555" in page.locator("[data-kind=cost]").text_content()


def test_only_the_controls_need_javascript(visit, claims_page):
    page = visit(claims_page, java_script_enabled=False)
    assert page.locator("input:visible, button:visible").count() == 0
    assert page.locator("figure[data-kind=roc] svg").is_visible()
    page.locator("#metrics summary").first.click()
    assert "Cohen's kappa" in page.locator("#metrics").inner_text()


def test_every_plot_and_control_has_a_name(visit, claims_page):
    page = visit(claims_page)
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    named = re.compile(r"\w")
    assert page.get_by_role("img", name=named).count() == page.locator("svg").count() > 8
    for role in ("slider", "textbox"):
        assert page.get_by_role(role, name="score_b").count() == 1


def test_print_shows_the_chosen_threshold(visit, one_model):
    page = visit(to_html(one_model), **PAPER)
    page.get_by_role("textbox").fill("0.03")
    page.emulate_media(media="print")
    assert "score is at least 0.03" in page.locator(".slider").inner_text()


BROKEN_WORDS = """cells => cells.flatMap(cell => {
  const range = new Range(), texts = [...(cell.querySelector("button") ?? cell).childNodes];
  return texts.flatMap(text => [...(text.data ?? "").matchAll(/[a-z]+/gi)].filter(word => {
    range.setStart(text, word.index);
    range.setEnd(text, word.index + word[0].length);
    return range.getClientRects().length > 1;
  }).map(word => word[0]));
})"""


@pytest.mark.parametrize("report", ["claims", "six", "digits", "intents"])
def test_printed_tables_fit_with_whole_words_and_repeat_their_titles(visit, report, request):
    page = visit(to_html(request.getfixturevalue(report)), **PAPER)
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") == 680
    assert page.locator("th").evaluate_all(BROKEN_WORDS) == []
    for block in page.locator(".block:has(> h3)").all():
        assert block.locator("h3").text_content() in block.locator("thead").first.inner_text()


@pytest.mark.parametrize("report", ["digits", "thousand", "awkward"])
def test_on_a_phone_a_heatmap_can_be_read_and_row_names_stay_in_view(visit, report, request):
    page = visit(to_html(request.getfixturevalue(report)), **PHONE)
    pixels = "t => parseFloat(getComputedStyle(t).fontSize) * t.ownerSVGElement.getScreenCTM().a"
    texts = page.locator("[data-kind=confusion]").first.locator("text")
    assert min(texts.evaluate_all(f"all => all.map({pixels})")) > 8.5
    box = page.locator("#classes .scroll")
    assert box.evaluate("box => { box.scrollLeft = 999; return box.scrollLeft }") > 0
    assert box.locator("tbody th").first.bounding_box()["x"] >= 0


@pytest.mark.parametrize("report", ["awkward", "awkward_scores"])
def test_labels_stay_text_and_the_page_fits_a_phone(visit, report, request, awkward_labels):
    page = visit(to_html(request.getfixturevalue(report)), **PHONE)
    assert page.title().startswith("Predictions of ")
    assert page.locator("b").count() == 0
    assert awkward_labels[1] in page.locator("main").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_slider_works_in_a_notebook_whose_styles_stay_its_own(visit, one_model):
    page = visit(f"<h1>Notebook</h1>{to_notebook(one_model)}")
    assert page.evaluate("getComputedStyle(document.querySelector('h1')).fontSize") == "32px"
    assert not page.locator("pre").is_visible()
    page.frame_locator("iframe").get_by_role("link", name="Thresholds").click()
    slider = page.frame_locator("iframe").locator(".slider")
    slider.get_by_role("slider").fill("0")
    assert readings(slider)["recall"] == "100.0%"


@pytest.mark.filterwarnings("ignore")  # Marionette's own
def test_firefox_types_a_threshold_finds_a_class_and_sorts(tmp_path, one_model, thousand):
    marionette = pytest.importorskip("marionette_driver.marionette")
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("firefox is not installed")
    log = str(tmp_path / "firefox.log")
    firefox = marionette.Marionette(bin=program, port=0, headless=True, gecko_log=log)

    def show(results):
        (path := tmp_path / f"{results.task}.html").write_text(to_html(results), encoding="utf-8")
        firefox.navigate(path.as_uri())

    def find(selector):
        return firefox.find_element("css selector", selector)

    try:
        firefox.start_session()
        show(one_model)
        find(".slider [type=text]").clear()
        find(".slider [type=text]").send_keys("0.00485")
        assert find("[data-field=flagged]").text == "92.0%"
        show(thousand)
        find("#classes th button").click()
        assert find("#classes tbody th").text == "0"
        find("#classes input").send_keys("999")
        assert find("#classes tbody tr:not([hidden]) th").text == "999"
    finally:
        firefox.cleanup()
