import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from rich.cells import cell_len

import fourfold
from fourfold.render.terminal import to_text
from fourfold.stats.results import Check, Highlight, Mistake, Remark, Weakness

REPORTS = ["claims", "digits", "spend", "thousand", "tags", "awkward", "awkward_scores"]


def rows(text):
    """Each line with its spacing reduced."""
    return [" ".join(line.split()) for line in text.splitlines()]


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("report", REPORTS)
def test_lines_are_printable_and_fit_80_columns(report, full, request):
    lines = to_text(request.getfixturevalue(report), full=full).split("\n")
    assert max(map(cell_len, lines)) <= 80
    assert all(line.isprintable() for line in lines)


@pytest.mark.parametrize("report", ["given", "digits", "awkward"])
def test_colour_shades_the_matrix_and_changes_no_text(report, request):
    results = request.getfixturevalue(report)
    coloured = to_text(results, color=True)
    assert "48;5;" in coloured
    assert rows(re.sub(r"\x1b\[[\d;]+m", "", coloured)) == rows(to_text(results))


def test_a_binary_matrix_names_its_axes_and_cells(worked):
    lines = rows(to_text(worked))
    start = lines.index("Predicted 0 Predicted 1")
    assert lines[start + 1 : start + 3] == [
        "Actual 0 4 true negatives 1 false positives",
        "Actual 1 1 false negatives 4 true positives",
    ]


def test_metrics_stand_beside_interval_and_baseline(one_model):
    lines = rows(to_text(one_model))
    assert "Accuracy 97.2% 96.8% to 97.6% 97.2%" in rows(to_text(one_model, full=True))
    assert "Precision undefined 2.8%" in rows(to_text(one_model, full=True))
    assert any(re.fullmatch(r"ROC AUC 0\.744 0\.7\d\d to 0\.7\d\d 0\.500", row) for row in lines)


def test_sections_come_in_reading_order_with_checks_last(given):
    checks = [
        Check("f1>=0.8", "score_a", "f1", 0.0, 0.8, False, "F1 is 0.", "fail"),
        Check("beats-baseline", "score_b", "roc_auc", 0.7, 0.5, True, "It does.", "pass"),
    ]
    text = to_text(replace(given, checks=checks))
    starts = [given.conclusion[:20], "Binary", "Findings", "Cost of", "Metric "]
    places = [("\n\n" + text).index("\n\n" + start) for start in [*starts, "By site", "Confusion"]]
    assert places == sorted(places)
    assert text.splitlines()[-2:] == [
        "FAIL f1>=0.8 for score_a: F1 is 0.",
        "PASS beats-baseline for score_b: It does.",
    ]


def test_one_model_takes_about_a_screen_and_a_half(one_model, digits):
    assert len(to_text(one_model).splitlines()) <= 42
    assert len(to_text(digits).splitlines()) <= 42


def test_a_thousand_classes_show_the_worst_in_40_lines(thousand):
    lines = rows(to_text(thousand))
    assert len(lines) <= 40
    assert lines[lines.index("Actual Predicted Rows Of actual") + 1] == "66 68 30 100.0%"
    assert lines[lines.index("Classes, lowest F1 first (5 of 1,000)") + 2].startswith("66 30 ")
    assert re.fullmatch(r"--full adds .* 995 classes.*", lines[-1])
    assert "--full" not in to_text(thousand, full=True)


def test_costs_stand_beside_doing_without_a_model(claims):
    lines = rows(to_text(claims))
    assert any(re.fullmatch(r"score_a Lowest cost 0\.00485 30,555 .*", row) for row in lines)
    assert "Flagging all 33,295 33,295" in lines
    assert "Flagging none 543,452 543,452" in lines


def test_several_models_share_one_table_of_thresholds(claims):
    lines = rows(to_text(claims))
    start = lines.index("Thresholds")
    assert [row.split()[:2] for row in lines[start + 2 : start + 6]] == [
        [model, aim] for aim in ("Lowest", "Best") for model in ("score_a", "score_b")
    ]
    assert lines[start + 6] == ""
    assert to_text(claims, full=True).count("Recall 90%+") == 2


def test_three_models_stand_side_by_side():
    random = np.random.default_rng(0)
    truth = random.integers(0, 20, 2000)
    noise = {"a": 0.6, "b": 0.3, "c": 0.0}
    preds = {m: (truth + (random.random(2000) < share)) % 20 for m, share in noise.items()}
    report = fourfold.evaluate(truth, preds, task="multiclass")
    lines = rows(to_text(report.results))
    assert [row.split()[0] for row in lines if re.match(r"\w+ (.recommended. )?[\d.]+% ", row)][
        :4
    ] == [
        "c",
        "b",
        "a",
        "Baseline",
    ]
    label, _, *cells = lines[lines.index("Class Rows c b a") + 1].split()
    assert cells == [f"{report.get('f1', m, label=int(label)).value:.1%}" for m in "cba"]


def test_differences_that_contradict_the_headline_come_first(spend):
    lines = rows(to_text(spend))
    start = lines.index("pred_b against pred_a") + 2
    assert [row.split()[0] for row in lines[start : start + 4]] == ["RMSE", "MAE", "Bias", "WAPE"]


@pytest.mark.parametrize(
    ("other", "who"), [("5%", "score_a and score_b"), ("6%", "score_a (and likewise score_b)")]
)
def test_a_shared_finding_is_said_once_and_its_numbers_keep_their_model(claims, other, who):
    findings = [Remark("biased", "score_a", "5%"), Remark("biased", "score_b", other)]
    highlights = [Highlight("biased", ("score_a", "score_b"), "5%")]
    text = to_text(replace(claims, findings=findings, highlights=highlights))
    assert f"Findings\n* {who}: 5%\n\n" in text


def test_the_worst_slice_is_shown_though_it_is_small_and_not_weak():
    shop = np.repeat(np.arange(40), [100] * 39 + [4])
    truth = np.arange(len(shop)) % 2
    pred = truth ^ (np.arange(len(shop)) % 100 < np.where(shop == 39, 1, 20))
    lines = rows(to_text(fourfold.evaluate(truth, pred, by={"shop": shop}).results))
    assert any(row.startswith("39 4 ") for row in lines)


def test_a_name_is_not_cut_to_make_room_for_its_mark():
    race = np.repeat(["African-American", "Native American", "Other"], 400)
    truth = np.arange(1200) % 2
    score = np.where(race == race[0], 0.5, truth) + np.random.default_rng(0).normal(0, 0.2, 1200)
    report = fourfold.evaluate(truth, score=score.clip(0, 1), by={"race": race, "half": race == ""})
    assert "\nAfrican-American (weak) " in to_text(report.results)


def test_the_full_report_has_every_invented_label_whole_with_its_count():
    answers = [f"I would say that it is most likely class number {k}" for k in range(30)]
    essay = "word " * 40 + "end"
    pred = ["a", "b", essay] + [answer for k, answer in enumerate(answers) for _ in range(k + 1)]
    results = fourfold.evaluate((["a", "b", "c"] * 200)[: len(pred)], pred).results
    lines = rows(text := to_text(results, full=True))
    assert {f"{answer} {k + 1}" for k, answer in enumerate(answers)} <= set(lines)
    table = text[text.index("Answers that are no class") :]
    assert table.count("word") == 40 and "…" not in table


def test_a_weak_slice_is_shown_with_its_number_however_many_there_are():
    random = np.random.default_rng(0)
    shop, truth = np.repeat(np.arange(40), 100), random.integers(0, 2, 4000)
    pred = truth ^ (random.random(4000) < np.where(shop == 33, 0.5, 0.05))
    results = fourfold.evaluate(
        "y", "p", by="shop", data={"y": truth, "p": pred, "shop": shop}
    ).results
    lines = rows(to_text(results))
    [at] = [at for at, row in enumerate(lines) if row.startswith("33 (weak) 100 ")]
    [fault, *_] = next(size.faults for size in results.slices if size.weak)
    assert f"{fault.value:.1%}" in lines[at + 1]
    assert "By shop (12 of 40)" in lines
    assert "28 slices" in lines[-1]
    assert "\n39 " in to_text(results, full=True)


def test_of_many_models_the_best_comes_first_and_has_the_details(six):
    lines = rows(to_text(six))
    start = next(at for at, row in enumerate(lines) if row.startswith("Model ROC AUC"))
    names = [row.split()[0].strip("…").split("-")[0] for row in lines[start + 1 : start + 8]]
    assert names == ["xl", "deep", "wide", "large", "small", "base", "Baseline"]
    [matrix] = [row for row in lines if row.startswith("Confusion")]
    assert "xl" in matrix
    assert to_text(six, full=True).count("Confusion matrix") == 6


def test_many_findings_of_one_kind_do_not_hide_another(worked):
    findings = [Highlight("weak-slice", (), f"Slice {index}.") for index in range(9)]
    text = to_text(replace(worked, highlights=[*findings, Highlight("biased", (), "Biased.")]))
    assert "* Slice 3.\n* Biased.\n" in text and "--full adds 5 findings" in text


def test_a_bound_is_shown(one_model):
    metrics = [m._replace(bound=0.0012) if m.metric == "roc_auc" else m for m in one_model.metrics]
    assert "0.744 ±0.0012" in to_text(replace(one_model, slice_measures=(), measures=metrics))


def test_huge_numbers_are_never_cut():
    truth = np.random.default_rng(0).normal(5e14, 1e14, 50)
    report = fourfold.evaluate(truth, 1.5 * truth, task="regression")
    lines = rows(text := to_text(report.results))
    assert max(map(len, text.splitlines())) <= 80
    assert f"MAE {report['mae'].baseline:,.0f}" in lines
    assert f"MAE {report['mae'].value:,.0f} {report['mae'].low:,.0f} to" in "\n".join(lines)


def test_labels_stay_text_and_long_ones_stay_apart(awkward):
    text = to_text(awkward)
    for label in ["<b>bold</b>", "$\\x{$", "[/bold]", "a|b", "=1+1", "汉字标签", "\\x1b[31m"]:
        assert label in text
    assert "x1 " in text and "x2 " in text


def test_invented_labels_get_one_column_of_the_matrix():
    results = fourfold.evaluate(list("aabbcc"), ["a", "?", "b", "b", "d", "a"]).results
    lines = rows(to_text(results))
    start = lines.index("Actual \\ Predicted a b c (no class)")
    assert lines[start + 1 : start + 4] == ["a 1 0 0 1", "b 0 2 0 0", "c 1 0 0 1"]


def test_a_multilabel_report_lists_its_weakest_label_first(tags):
    lines = rows(to_text(tags))
    label, *cells = lines[lines.index("Outcomes, weakest label first") + 2].split()
    assert (label, sum(map(int, cells))) == ("1", 200)


def test_importing_the_formats_loads_no_heavy_library():
    code = (
        "import sys; from fourfold.render import exports, markdown, page, plots, terminal;"
        "print([m for m in ('rich', 'matplotlib', 'jinja2', 'pyarrow') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_ordered_classes_keep_their_order():
    truth = np.arange(700) % 7
    results = fourfold.evaluate(truth, np.where(truth == 5, 4, truth), task="multiclass").results
    for ordered, first in ((True, "0123456"), (False, "54")):
        lines = rows(to_text(replace(results, ordered=ordered)))
        start = next(at for at, row in enumerate(lines) if row.startswith("Class Rows")) + 1
        assert "".join(row[:1] for row in lines[start:]).startswith(first)


def test_the_worst_rows_have_only_the_columns_that_say_something(spend):
    mistakes = [
        Mistake("pred_a", 3, None, 900.0, 12.25, None, None, None),
        Mistake("pred_b", 7, "c7", 7.0, 47.5, None, 7.0, "line 9"),
    ]
    text = "\n".join(rows(to_text(replace(spend, mistakes=mistakes))))
    assert "pred_a (1 of 6,849)\nRow Miss Truth Prediction\n3 -887.75 900 12.25\n" in text
    assert "\nId Where Miss Truth Prediction pred_a gave\nc7 line 9 40.5 7 47.5 7\n" in text
    assert "Worst rows" not in to_text(spend, full=True)


def test_a_check_that_the_rows_cannot_decide_says_so(worked):
    check = Check("no-regression", "y_pred", "f1", 0.5, 0.8, False, "Too few rows.", "undecided")
    assert to_text(replace(worked, checks=[check])).endswith(
        "UNDECIDED no-regression: Too few rows."
    )


def test_cost_is_compared_even_where_the_difference_is_unclear(claims):
    lines = rows(to_text(claims))
    start = lines.index("score_b against score_a") + 2
    assert any(re.fullmatch(r"Cost .* unclear", row) for row in lines[start : start + 3])


def test_scores_show_their_total_and_their_bands(one_model):
    assert re.search(r"\nscore_a +190 +187\.6 +1\.01 +0\.\d\d to 1\.\d\d", to_text(one_model))
    lines = rows(to_text(one_model, full=True))
    start = lines.index("Band Lowest score Rows Positive Expected Lift Captured")
    assert lines[start + 10].startswith("10 ") and lines[start + 10].endswith(" 100.0%")


def test_runs_on_different_rows_keep_their_own_baselines_and_show_their_shift():
    runs = {
        name: {"y": (np.arange(1000) % 10 < positives) * 1, "p": np.arange(1000) % 2}
        for name, positives in (("train", 4), ("test", 1))
    }
    lines = rows(to_text(fourfold.compare(runs, truth="y", pred="p").results))
    assert any(re.fullmatch(r"Accuracy .* 60\.0% / 90\.0%", row) for row in lines)
    assert "Share of class 1 40.0% 10.0% <0.001 shifted" in lines


def test_grades_have_no_baseline_and_no_classes():
    results = fourfold.evaluate(grade=[1, 1, 0] * 30).results
    text = to_text(results, full=True)
    assert "66.7%" in text
    assert not re.search("Baseline|Confusion|class", text)


def test_a_spot_that_a_search_found_shows_its_share_of_the_mistakes(claims):
    fault = Weakness("score_a", "ranking", None, 0.5, 0.7, 1e-9)
    spot = claims.slices[-1]._replace(found=True, mistakes=0.25, weak=("score_a",), faults=(fault,))
    lines = rows(to_text(replace(claims, slices=[*claims.slices[:6], spot])))
    start = next(at for at, row in enumerate(lines) if row.startswith("Weak spots"))
    assert lines[start + 2].startswith("health is poor 95 25.0% score_a ")


def test_slices_of_a_regression_show_their_bias():
    values = np.arange(40.0) / 4
    report = fourfold.evaluate(values + 10, values + 11, by={"half": values < 5})
    assert "half Rows RMSE 95% interval MAE Bias WAPE" in rows(report.text())
