"""Each finding appears with its numbers when it should, and none on a healthy model."""

import numpy as np
import pytest
import samples
from samples import EXAMPLES, codes

from fourfold import evaluate


def message(report, code):
    return " ".join(finding.message for finding in report.findings if finding.code == code)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("rows", [500, 20_000])
def test_healthy_models_have_no_findings(seed, rows):
    binary = samples.binary(rows, seed, rate=0.4)
    assert codes(evaluate("y", score="a", data=binary)) == []
    assert codes(evaluate("y", score="a", weight="w", cluster="user", data=binary)) == []
    many = samples.multiclass(rows, seed)
    odds = many["pa"] ** 2  # which makes them the true ones
    assert codes(evaluate("y", "a", score=odds / odds.sum(1, keepdims=True), data=many)) == []
    assert codes(evaluate("y", "a", data=samples.regression(rows, seed))) == []


def test_a_useless_threshold_on_a_useful_score():
    report = evaluate(data=EXAMPLES / "randhie_big_claim_binary.csv", score="score_a")
    assert codes(report) == ["imbalanced", "no-better-than-baseline", "class-never-predicted"]
    assert "always answering 0 also scores 97.2%" in message(report, "no-better-than-baseline")
    assert "ROC AUC 0.744" in message(report, "no-better-than-baseline")
    assert "190 rows" in message(report, "class-never-predicted")
    assert "never accuracy alone" in report.results.advice


def test_a_lead_must_be_more_than_noise():
    def report(size):
        return evaluate([0, 0, 1, 1], [0, 1, 0, 1], count=np.array([11, 9, 9, 11]) * size)

    assert "could be luck" in message(report(1), "no-better-than-baseline")
    assert codes(report(100)) == []


def test_skewed_forecasts():
    path = EXAMPLES / "randhie_spend_regression.csv"
    mean_like, median_like = (evaluate(data=path, pred=name) for name in ("pred_a", "pred_b"))
    assert codes(mean_like) == ["zero-targets", "no-better-than-baseline", "outliers-dominate"]
    assert "MAE is 213.7" in message(mean_like, "no-better-than-baseline")
    assert "20.8%" in message(mean_like, "zero-targets")
    assert "75.0% off" in message(median_like, "biased")
    assert "under-forecast the total by 75.0%" in median_like.results.conclusion


def test_unknown_labels_are_counted_and_never_folded():
    report = evaluate(
        ["cat", "dog", "eel"] * 20,
        ["Cat.", "dog", "eel"] + ["cat", "dog", "eel"] * 18 + ["cat", "dog", "yak"],
    )
    assert report["accuracy"].value == 58 / 60
    assert "2 rows (3.3%)" in message(report, "unknown-labels")
    assert "'Cat.' for 'cat'" in message(report, "unknown-labels")


def test_inverted_and_overconfident_scores():
    data = samples.binary(2000)
    assert "inverted-score" in codes(evaluate(data["y"], score=1 - data["a"]))
    odds = (data["a"].clip(1e-3, 0.999) ** -1 - 1) ** 4
    assert codes(evaluate(data["y"], score=1 / (1 + odds))) == ["miscalibrated"]


def test_a_rare_class_whose_risk_is_doubled_is_miscalibrated():
    data = samples.binary(50_000, rate=0.01, gap=1)
    assert "miscalibrated" not in codes(evaluate(data["y"], score=data["a"]))
    assert "miscalibrated" in codes(evaluate(data["y"], score=(2 * data["a"]).clip(0, 1)))


def test_few_rows_and_few_clusters():
    truth = ["a"] * 40 + ["b"] * 40 + ["c"] * 4
    assert "Class c has under 10 rows (fewest: 4)" in message(evaluate(truth, truth), "few-rows")
    data = samples.regression()
    assert "3 clusters" in message(evaluate("y", "a", cluster="site", data=data), "few-rows")


def test_spelling_is_blamed_for_rows_and_only_if_one_class_fits():
    truth = ["A+", "A-", "pass"] * 20
    report = evaluate(truth, ["A+", "A-", "Pass, "] * 5 + ["a", "A-", "pass"] * 15)
    assert "'a', 'Pass,'." in message(report, "unknown-labels")
    assert "explains 5 rows ('Pass,' for 'pass')" in message(report, "unknown-labels")


def test_sentences_claim_nothing_that_the_data_lacks():
    assert evaluate([0, 0, 0], [0, 1, 0]).results.conclusion.endswith("raises 1 false alarm.")
    zeros = evaluate(np.zeros(40), np.linspace(0, 1, 40), task="regression")
    assert "WAPE" not in message(zeros, "zero-targets") + zeros.results.advice
    uneven = ["a"] * 137 + ["b"] * 118 + ["c"] * 109 + ["d"] * 21
    assert "balanced" not in evaluate(uneven, uneven).results.advice


def test_with_costs_no_finding_second_guesses_the_threshold():
    options = {"data": EXAMPLES / "big_claims.csv", "cost": {"fp": 5, "fn": 100}}
    (said,) = evaluate(**options).results.highlights
    assert "judge it by its cost" in said.message and "threshold" not in said.message


def test_a_useless_model_is_called_so_once_and_not_told_to_move_its_threshold():
    data = samples.regression()
    forecast = evaluate(data["y"], data["a"][::-1])
    constant = evaluate(np.arange(300) % 3 == 0, score=np.full(300, 0.3))
    for report in forecast, constant:
        assert codes(report).count("no-better-than-baseline") == 2
        assert [finding.code for finding in report.results.highlights].count(
            "no-better-than-baseline"
        ) == 1
    assert "lower threshold" not in message(constant, "class-never-predicted")


def test_a_truth_that_never_varies_is_no_fault_of_the_model():
    for answers in np.ones(50, int), np.arange(50) % 3 == 0:
        raised = codes(evaluate(np.ones(50, int), answers * 1, labels=[0, 1]))
        assert not {"no-better-than-baseline", "mixed-up"}.intersection(raised)


def test_random_scores_are_not_said_to_point_the_wrong_way():
    random, y = np.random.default_rng(0), np.arange(200) % 2
    reports = (evaluate(y, score=random.random(200), metrics="roc_auc") for _ in range(200))
    assert sum("inverted-score" in codes(report) for report in reports) <= 1
    assert "inverted-score" in codes(evaluate(y, score=random.normal(size=200) - y))


def test_a_slight_ranking_is_not_praised():
    y = np.arange(50_000) % 4 == 0
    score = np.random.default_rng(0).uniform(0.1, 0.3, len(y)) + 0.01 * y
    assert "ranks better than chance" in message(
        evaluate(y, score=score), "no-better-than-baseline"
    )


def test_classes_that_are_never_predicted_get_the_remedy_that_fits():
    answers = np.arange(100).astype(str)
    for rows, raised in (1, False), (3, True):
        truth = answers.repeat(rows)
        report = evaluate(truth, np.where(truth == "7", "8", truth))
        assert ("class-never-predicted" in codes(report)) == raised
    tags = samples.multilabel()
    shy = {"score": 0.1 + 0.3 * tags["y"], "task": "multilabel"}
    assert "lower threshold" in message(evaluate(tags["y"], **shy), "class-never-predicted")
    given = evaluate(tags["y"], threshold=0.6, **shy)
    assert "lower threshold" not in message(given, "class-never-predicted")
