"""What a report shows agrees with its first sentence, and says of how much it is a part."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn import metrics

import fourfold
from fourfold.render.advised import as_advised
from fourfold.render.markdown import to_markdown
from fourfold.render.page import to_html
from fourfold.render.plots import plot
from fourfold.render.plots.kinds import chief, panels
from fourfold.render.terminal import to_text
from fourfold.wording import percent


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def words(results, **options):
    return " ".join(to_text(results, **options).split())


def keys(ax):
    return [key.get_text() for key in ax.get_legend().get_texts()]


@pytest.fixture
def rare():
    random = np.random.default_rng(0)
    logit = random.normal(-3.5, 1.2, 4000)
    return (random.random(4000) < 1 / (1 + np.exp(-logit))) * 1, logit


@pytest.mark.parametrize("form", ["score", "logits", "raw", "float32"])
@pytest.mark.parametrize("options", [{}, {"min_recall": 0.8}, {"cost": {"fp": 1, "fn": 20}}])
def test_the_figures_are_at_the_advised_threshold(rare, form, options):
    truth, logit = rare
    score = logit if form == "raw" else 1 / (1 + np.exp(-logit))
    score = score.astype(np.float32) if form == "float32" else score
    given = {"logits": logit} if form == "logits" else {"score": score}
    results = fourfold.evaluate(truth, mistakes=50, **given, **options).results
    [point] = results.advised.values()
    flagged, text = score >= point.rounded, words(results)
    tn, fp, fn, tp = metrics.confusion_matrix(truth, flagged).ravel()
    assert f"{tn:,} true negatives {fp:,} false positives" in text
    assert f"{fn:,} false negatives {tp:,} true positives" in text
    assert f"Recall {percent(metrics.recall_score(truth, flagged))}" in text
    assert f" of {fp + fn:,} wrong)" in text and "Accuracy" not in text
    listed = as_advised(results).results.mistakes
    assert listed and all(row.pred == flagged[row.row] != truth[row.row] for row in listed)
    assert f"advised threshold {point.rounded}" in keys(plot(results, "threshold"))


def test_nothing_is_shown_at_a_threshold_that_nobody_advises(claims):
    for text in to_text(claims), to_markdown(claims), to_html(claims).partition("<main>")[0]:
        assert not re.search(r"threshold 0\.5|>= 0\.5|ccuracy|As predicted", text)
    assert chief(as_advised(claims)).kind == "metric"


def test_figures_that_were_asked_for_stay_and_name_their_threshold(rare):
    truth, score = rare[0], 1 / (1 + np.exp(-rare[1]))
    chosen = fourfold.evaluate(truth, score=score, metrics=["roc_auc", "mcc"])
    assert re.search(
        rf"Metrics at threshold 0\.5 .* MCC {chosen['mcc']:.3f}", words(chosen.results)
    )
    ruled = fourfold.evaluate(truth, score=score, require="f1>=0.5")
    assert f"{percent(ruled['f1'])}; the limit is 50.0% (at threshold 0.5)" in words(ruled.results)


def test_a_cheaper_threshold_replaces_the_cost_of_the_given_one(rare):
    options = {"logits": rare[1], "threshold": 0.9, "cost": {"fp": 1, "fn": 20}}
    results = fourfold.evaluate(rare[0], **options).results
    [point], [cost] = results.advised.values(), results.costs
    assert as_advised(results).measures(point.model)["cost"].value == point.held_out_cost
    assert f"As predicted {cost.cost:,.0f}" in words(results)


def test_twelve_models_are_all_listed_and_set_against_the_best():
    random = np.random.default_rng(0)
    truth = random.integers(0, 3, 900)
    preds = {f"m{k}": (truth + (random.random(900) < (k + 5) % 12 / 30)) % 3 for k in range(12)}
    results = fourfold.evaluate(truth, preds).results
    ranking, _, rest = to_text(results).partition("Each model against the best, m7,")
    assert set(re.findall(r"^m\d+", ranking, re.M)) == set(preds)
    assert set(re.findall(r"^m\d+", rest.partition("\n\n")[0], re.M)) == set(preds) - {"m7"}
    assert plot(results, "comparison").get_title().startswith("Each model minus m7")
    assert "8 of the 12 models" in to_html(results)


def test_lists_of_rows_say_of_how_many():
    row = np.arange(100)
    preds = {"old": row % 3 + (row < 30), "new": row % 3 + (row > 20) * (row < 42)}
    text = words(fourfold.evaluate(row % 3, preds, task="multiclass", mistakes=5).results)
    assert "Worst rows: old (5 of 30 wrong)" in text
    assert "new against old: 5 of the 12 rows that it broke; it fixed 21" in text


def test_a_forecast_s_worst_row_has_its_series_date_and_miss(forecasts):
    worst = forecasts.mistakes[0]
    row = f"{worst.id} {worst.time} {worst.row} {worst.pred - worst.truth:.6g} "
    assert f"Series Time Row Miss Truth Prediction {row}" in words(forecasts)


def test_two_months_keep_their_own_rows_and_show_each_slice_s_change(months):
    gap = months.difference("feb", "roc_auc", months.slices[0].slice)
    assert re.search(rf" 0 300 / 500 \S+ \S+ {re.escape(f'{gap.value:+.3f}')} ", words(months))
    assert re.search(r"By region: feb .*? 0 500 ", words(months, full=True))
    assert not months.advised and "best F1" not in months.conclusion


def test_the_pictures_of_slices_show_what_the_findings_claim():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"sex": random.choice(["F", "M"], 9000, p=[0.2, 0.8])})
    rows["race"] = random.choice(["a", "b"], 9000)
    logit = random.normal(0.8 * (rows.race == "a") - 0.4)
    rows["score"] = 1 / (1 + np.exp(-logit))
    rows["y"] = (random.logistic(size=9000) < logit - 0.7 * (rows.sex == "F")) * 1
    results = fourfold.evaluate("y", score="score", data=rows, by=["sex", "race"], threshold=0.5)
    results, women = results.results, rows[rows.sex == "F"]
    gaps = [finding.message for finding in results.findings if finding.code == "rate-gap"]
    claimed = {"false_alarm_rate" if "false-alarm" in gap else "recall" for gap in gaps}
    assert {panel.scene.metric for panel in panels(as_advised(results), "slices")} == claimed
    ax = plot(results, "weak")
    assert "sex = F\nscores too high" in ax.texts[0].get_text()
    observed, expected = ax.lines[0].get_xdata()
    assert observed == pytest.approx(women.y.mean()) and expected > observed + 0.1


def test_a_bias_that_only_changes_its_sign_can_be_drawn():
    truth, *noises = np.random.default_rng(0).normal(size=(3, 500))
    preds = {"high": truth + noises[0] + 1, "low": truth + noises[1] - 1}
    assert keys(plot(fourfold.evaluate(truth, preds).results, "comparison", metric="bias")) == [
        "different"
    ]


def test_bands_of_unequal_size_say_why(rare):
    for score, tied in (rare[1], False), (rare[1].round(), True):
        text = words(fourfold.evaluate(rare[0], score=score).results, full=True)
        assert ("Tied scores share a band" in text) == tied


def test_a_name_that_looks_like_an_option_costs_the_page_no_sentence():
    row = np.arange(300)
    preds = {"weight=1": row % 3 + (row < 100), "weight=2": row % 3 + (row < 9)}
    results = fourfold.evaluate(row % 3, preds, task="multiclass").results
    assert results.conclusion.removeprefix(results.answer) in to_html(results)
