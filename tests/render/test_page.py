import re
from collections import Counter

import numpy as np
import pytest

import fourfold
from fourfold.render.page import _without_options, to_html, to_notebook
from fourfold.wording import count, number, percent

DESKTOP = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 360, "height": 700}}
PAPER = {"viewport": {"width": 680, "height": 900}}


@pytest.fixture(scope="module")
def claims_page(claims):
    return to_html(claims)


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
    assert {"cost", "roc", "metric", "slices", "comparison", "calibration"} <= kinds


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
    assert re.search(r"weakest first</span><span[^>]*> \([\d,]+ of 4,000\)", page)
    assert "JSON" not in page.partition("<script>")[0]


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
        ("claims", "metric"),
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
    buttons = slider.locator(".stops").bounding_box()
    slider.get_by_role("textbox").fill("0.25046")
    assert set(readings(slider).values()) == {"0.25046", "…"}
    assert slider.locator(".stops").bounding_box() == buttons
    slider.get_by_role("textbox").press("Enter")
    assert slider.get_by_role("textbox").input_value() == readings(slider)["threshold"] != "0.25046"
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


def test_the_lowest_cost_agrees_in_table_plot_and_slider(visit, claims_page):
    page = visit(claims_page)
    slider = page.locator(".slider", has_text="score_a")
    assert (readings(slider)["threshold"], readings(slider)["cost"]) == ("0.00485", "30,555")
    assert "30,555" in page.get_by_role("row", name="Lowest cost on these rows").inner_text()
    assert "cheapest at 0.00485" in page.locator("[data-kind=cost]").text_content()


def test_only_the_controls_need_javascript(visit, claims_page):
    page = visit(claims_page, java_script_enabled=False)
    assert page.locator("input:visible, button:visible").count() == 0
    assert page.locator("figure[data-kind=roc] svg").is_visible()
    page.locator("#comparison summary").first.click()
    assert "Brier score" in page.locator("#comparison").inner_text()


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


@pytest.mark.parametrize("report", ["digits", "thousand", "intents"])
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


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("It is 0.5. Pass --split ; to score them. More.", "It is 0.5. More."),
        ("The ids do not pair: --on id says why.", "The ids do not pair."),
        ("One cluster; cluster=False turns that off.", "One cluster."),
        ('Ranked by query (task="binary" pools them).', "Ranked by query."),
        ("It loses in 3%, and --mistakes shows the worst.", "It loses in 3%."),
        ("Pass history=, or put one first.", ""),
        ("Class --x is rare. A--on is too, and a=b.", "Class --x is rare. A--on is too, and a=b."),
    ],
)
def test_only_clauses_with_options_are_cut(text, wanted):
    assert _without_options(text) == wanted


@pytest.mark.parametrize("report", ["claims", "one_model", "forecasts", "months", "spend"])
def test_a_page_names_no_option(visit, report, request):
    text = visit(to_html(request.getfixturevalue(report))).locator("header, #findings")
    assert not re.search(r"--[a-z]|[a-z]=|JSON", " ".join(text.all_inner_texts()))


def test_a_search_finds_confusions_that_are_not_among_the_commonest(visit, thousand):
    wrong = [cell for cell in thousand.confusion if cell.truth != cell.pred]
    section = visit(to_html(thousand)).locator("#confusion")
    assert section.locator("h3").inner_text() == f"Commonest confusions (100 of {len(wrong):,})"
    assert section.locator("tbody tr:visible").count() == 100
    section.get_by_role("searchbox").fill("585")
    shown = [row.split()[:3] for row in section.locator("tbody tr:visible").all_inner_texts()]
    assert sorted(shown) == sorted([*map(str, cell[1:4])] for cell in wrong if 585 in cell[1:3])


def test_the_recall_of_each_of_several_models_is_named_and_sorts(visit, intents):
    classes = visit(to_html(intents)).locator("#classes")
    head = classes.locator("thead th", has_text=re.compile(r"Recall\sb"))
    head.click()
    column = classes.locator(f"tbody tr > :nth-child({head.evaluate('h => h.cellIndex') + 1})")
    recalls = sorted(m.value for m in intents.measures if m[:2] == ("b", "recall"))
    assert column.all_inner_texts() == list(map(percent, recalls))
    assert classes.locator("h3").inner_text() == "Classes, by Recall of b, lowest first"


def test_the_slider_of_the_latest_run_is_in_view(visit, months):
    assert visit(to_html(months)).locator(".slider:visible h3").inner_text().endswith("feb")


def test_print_says_how_a_table_is_arranged_and_unfolds_everything(visit, thousand):
    page = visit(to_html(thousand), **PAPER)
    classes = page.locator("#classes")
    classes.get_by_role("button", name="Recall").click()
    classes.get_by_role("searchbox").fill("99")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    assert page.locator("details:not([open])").count() == 0
    assert classes.inner_text().count("by Recall, lowest first (19 of 1,000 match “99”)") == 1
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator("details[open]").count() == 0 < page.locator("details").count()


@pytest.mark.parametrize("report", ["digits", "worked", "one_model"])
def test_a_matrix_is_printed_once(visit, report, request):
    page = visit(to_html(request.getfixturevalue(report)), **PAPER)
    page.emulate_media(media="print")
    assert page.locator("body").inner_text().count("Confusion matrix") == 1


def test_a_phone_shows_the_best_model_the_verdicts_and_whole_legends(visit, forecasts):
    page = visit(to_html(forecasts), **PHONE)
    for section in "metrics", "slices":
        heads = page.locator(f"#{section} thead").first.locator("th", has_text="Auto")
        box = heads.first.bounding_box()
        assert "AutoDeepAR" in heads.first.inner_text() and box["x"] + box["width"] <= 360
    verdicts = page.locator("#comparison tr:visible > :last-child, figure:visible text")
    assert max(verdicts.evaluate_all("all => all.map(x => x.getBoundingClientRect().right)")) <= 349
