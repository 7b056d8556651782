import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from rich.cells import cell_len

import fourfold
from fourfold.render.terminal import to_text
from fourfold.stats.results import Check, Finding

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


@pytest.mark.parametrize("report", ["claims", "digits", "awkward"])
def test_colour_shades_the_matrix_and_changes_no_text(report, request):
    results = request.getfixturevalue(report)
    coloured = to_text(results, color=True)
    assert "48;5;" in coloured
    assert rows(re.sub(r"\x1b\[[\d;]+m", "", coloured)) == rows(to_text(results))


def test_a_binary_matrix_names_its_axes_and_cells(worked):
    found = rows(to_text(worked))
    start = found.index("Predicted 0 Predicted 1")
    assert found[start + 1 : start + 3] == [
        "Actual 0 4 true negatives 1 false positives",
        "Actual 1 1 false negatives 4 true positives",
    ]


def test_metrics_stand_beside_interval_and_baseline(one_model):
    found = rows(to_text(one_model))
    assert "Accuracy 97.2% 96.8% to 97.6% 97.2%" in found
    assert "Precision undefined 2.8%" in found
    assert any(re.fullmatch(r"ROC AUC 0\.744 0\.7\d\d to 0\.7\d\d 0\.500", row) for row in found)


def test_sections_come_in_reading_order_with_checks_last(claims):
    checks = [
        Check("f1>=0.8", "score_a", "f1", 0.0, 0.8, False, "F1 is 0."),
        Check("beats-baseline", "score_b", "roc_auc", 0.7, 0.5, True, "It does."),
    ]
    text = to_text(replace(claims, checks=checks))
    starts = ["Binary", "On ROC AUC", "Findings", "Metric ", "Confusion", "score_b against"]
    places = [("\n\n" + text).index("\n\n" + start) for start in [*starts, "Thresholds", "Slices"]]
    assert places == sorted(places)
    assert text.splitlines()[-2:] == [
        "FAIL f1>=0.8 for score_a: F1 is 0.",
        "PASS beats-baseline for score_b: It does.",
    ]


def test_one_model_takes_about_a_screen(one_model, digits):
    assert len(to_text(one_model).splitlines()) <= 55
    assert len(to_text(digits).splitlines()) <= 55


def test_a_thousand_classes_show_the_worst_in_80_lines(thousand):
    found = rows(to_text(thousand))
    assert len(found) <= 80
    assert found[found.index("Actual Predicted Rows Of actual") + 1] == "66 68 30 100.0%"
    assert found[found.index("Classes, lowest F1 first") + 2].startswith("66 30 ")
    assert "12 of 1,000 classes shown; --full shows all." in found
    assert "--full" not in to_text(thousand, full=True)


def test_costs_stand_beside_doing_without_a_model(claims):
    found = rows(to_text(claims))
    assert any(re.fullmatch(r"score_a Lowest cost 0\.00485 .* 30,555", row) for row in found)
    assert "Flagging all 33,295 33,295" in found
    assert "Flagging none 543,452 543,452" in found


def test_a_saving_that_new_data_would_undo_is_called_out(claims):
    def text(held_out):
        thresholds = [row._replace(held_out_cost=held_out[row.model]) for row in claims.thresholds]
        return to_text(replace(claims, thresholds=thresholds))

    note = "Expect score_b to save nothing over flagging all."
    assert note in text({"score_a": 33_000, "score_b": 34_000})
    assert "save nothing" not in text({"score_a": 33_000, "score_b": 33_000})


def test_several_models_share_one_table_of_thresholds(claims):
    found = rows(to_text(claims))
    start = found.index("Thresholds")
    assert [row.split()[:2] for row in found[start + 2 : start + 6]] == [
        [model, aim] for aim in ("Lowest", "Best") for model in ("score_a", "score_b")
    ]
    assert found[start + 6] == "4 of 12 thresholds shown; --full shows all."
    assert to_text(claims, full=True).count("Recall 90%+") == 2


def test_three_models_stand_side_by_side():
    random = np.random.default_rng(0)
    truth = random.integers(0, 20, 2000)
    noise = {"a": 0.6, "b": 0.3, "c": 0.0}
    preds = {m: (truth + (random.random(2000) < share)) % 20 for m, share in noise.items()}
    report = fourfold.evaluate(truth, preds, task="multiclass")
    found = rows(to_text(report.results))
    assert "Metric a b c Baseline" in found
    label, _, *cells = found[found.index("Class Rows a b c") + 1].split()
    assert cells == [f"{report.get('f1', m, label=int(label)).value:.1%}" for m in noise]
    assert found[-1] == "10 other differences would say the same; --full shows all."


def test_differences_that_contradict_the_headline_come_first(spend):
    found = rows(to_text(spend))
    start = found.index("pred_b against pred_a") + 2
    assert [row.split()[0] for row in found[start : start + 4]] == ["MAE", "RMSE", "R²", "Bias"]
    assert found[start + 4] == "2 other differences would say the same; --full shows all."


def test_findings_of_a_kind_stand_together(claims):
    found = [row for row in rows(to_text(claims)) if row.startswith("* ")]
    assert [row[:19] for row in found[1:3]] == ["* score_a: Accuracy", "* score_b: Accuracy"]


def test_a_weak_slice_comes_first_however_many_there_are():
    random = np.random.default_rng(0)
    shop, truth = np.repeat(np.arange(40), 100), random.integers(0, 2, 4000)
    pred = truth ^ (random.random(4000) < np.where(shop == 33, 0.5, 0.05))
    results = fourfold.evaluate(
        "y", "p", by="shop", data={"y": truth, "p": pred, "shop": shop}
    ).results
    found = rows(to_text(results))
    assert found[found.index("Slices") + 2].startswith("33 (weak) 100 ")
    assert found[-1].startswith("12 of 40 slices")
    assert "\n39 " in to_text(results, full=True)


def test_many_models_are_cut_short_but_all_compared():
    random = np.random.default_rng(0)
    truth = random.integers(0, 2, 300)
    preds = {
        f"m{index}": truth ^ (random.random(300) < 0.05 * index) for index in (6, 7, 5, 1, 2, 3, 4)
    }
    results = fourfold.evaluate(truth, preds).results
    found = rows(to_text(results))
    assert "4 of 7 models (the first, then the best) shown; --full shows all." in found
    assert [row.split()[2] for row in found if row.startswith("Confusion")] == [
        "m6",
        "m1",
        "m2",
        "m3",
    ]
    assert any(
        re.fullmatch(r"m4 Balanced accuracy \+\d.* pt .* (better|unclear)", row) for row in found
    )
    assert "Confusion matrix: m7" in to_text(results, full=True)


def test_many_findings_of_one_kind_do_not_hide_another(worked):
    findings = [Finding("weak-slice", None, f"Slice {index}.") for index in range(9)]
    text = to_text(replace(worked, findings=[*findings, Finding("biased", None, "Biased.")]))
    assert "* Biased.\n8 of 10 findings shown" in text


def test_a_bound_is_shown(one_model):
    metrics = [m._replace(bound=0.0012) if m.metric == "roc_auc" else m for m in one_model.metrics]
    assert "0.744 ±0.0012" in to_text(replace(one_model, metrics=metrics))


def test_huge_numbers_are_never_cut():
    truth = np.random.default_rng(0).normal(5e14, 1e14, 50)
    report = fourfold.evaluate(truth, 1.5 * truth, task="regression")
    found = rows(text := to_text(report.results))
    assert max(map(len, text.splitlines())) <= 80
    assert f"MAE {report['mae'].baseline:,.0f}" in found
    assert f"MAE {report['mae'].value:,.0f} {report['mae'].low:,.0f} to" in "\n".join(found)


def test_labels_stay_text_and_long_ones_stay_apart(awkward):
    text = to_text(awkward)
    for label in ["<b>bold</b>", "$\\x{$", "[/bold]", "a|b", "=1+1", "汉字标签", "\\x1b[31m"]:
        assert label in text
    assert "x1 " in text and "x2 " in text


def test_invented_labels_get_one_column_of_the_matrix():
    results = fourfold.evaluate(list("aabbcc"), ["a", "?", "b", "b", "d", "a"]).results
    found = rows(to_text(results))
    start = found.index("Actual \\ Predicted a b c (no class)")
    assert found[start + 1 : start + 4] == ["a 1 0 0 1", "b 0 2 0 0", "c 1 0 0 1"]


def test_a_multilabel_report_lists_its_weakest_label_first(tags):
    found = rows(to_text(tags))
    label, *cells = found[found.index("Outcomes, weakest label first") + 2].split()
    assert (label, sum(map(int, cells))) == ("1", 200)


def test_importing_the_formats_loads_no_heavy_library():
    code = (
        "import sys; from fourfold.render import exports, markdown, page, plots, terminal;"
        "print([m for m in ('rich', 'matplotlib', 'jinja2', 'pyarrow') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
