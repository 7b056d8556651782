"""Logits give what their exact probabilities would, and other matrices only what is sure."""

import numpy as np
import pandas as pd
import pytest
from samples import assert_same
from scipy.special import expit, log_softmax, softmax
from sklearn import metrics as sk

from fourfold import Evaluator, InputError, evaluate

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(4, size=500)
Z = RANDOM.normal(size=(500, 4)) + 2 * np.eye(4)[Y] + RANDOM.normal(0, 9, (500, 1))
TWO, TAGS = Y % 2, RANDOM.random((500, 3)) < 0.4
ODDS = RANDOM.normal(2 * TWO - 1)
PARTS = ["metrics", "confusion", "thresholds", "bands", "calibration"]


@pytest.mark.parametrize(
    ("truth", "logits", "chances"),
    [
        (Y, Z, softmax(Z, axis=1)),
        (TWO, ODDS, expit(ODDS)),
        (TWO, ODDS[:, None], expit(ODDS)),
        (TWO, np.column_stack([Z[:, 0], Z[:, 0] + ODDS]), expit(ODDS)),
        (np.where(TWO, "dog", "cat"), Z[:, :2], softmax(Z[:, :2], axis=1)),
        (TAGS, Z[:, :3] / 9 + TAGS, expit(Z[:, :3] / 9 + TAGS)),
    ],
    ids=["classes", "one", "column", "two", "two unnamed", "labels"],
)
def test_logits_match_their_probabilities(truth, logits, chances):
    ours, theirs = evaluate(truth, logits={"m": logits}), evaluate(truth, score={"m": chances})
    assert_same(ours, theirs, PARTS, without=["rounded"], rel=1e-7)


def test_a_model_passes_against_its_own_softmax():
    report = evaluate(Y, score={"old": softmax(Z, axis=1)}, logits={"new": Z})
    assert report.require("no-regression")
    assert report["roc_auc", "new"] == pytest.approx(
        sk.roc_auc_score(Y, softmax(Z, axis=1), multi_class="ovr")
    )


def test_saturation_makes_no_ties_and_clips_no_loss():
    sure = 50 * ODDS + 200
    report = evaluate(TWO, logits=sure)
    assert report["roc_auc"] == pytest.approx(sk.roc_auc_score(TWO, ODDS))
    assert report["log_loss"] == pytest.approx(np.logaddexp(0, (1 - 2 * TWO) * sure).mean())
    many = evaluate(Y, logits=300 * Z)["log_loss"]
    assert many == pytest.approx(-log_softmax(300 * Z, axis=1)[np.arange(500), Y].mean())


def test_a_threshold_is_a_probability():
    assert evaluate(TWO, logits=ODDS, threshold=0.8)["recall"] == pytest.approx(
        sk.recall_score(TWO, expit(ODDS) >= 0.8)
    )
    with pytest.raises(InputError, match="no probability"):
        evaluate(TWO, logits=ODDS, threshold=-1)


def test_a_class_may_be_ruled_out_but_no_logit_is_infinite():
    masked = np.column_stack([Z, np.full(500, -np.inf)])
    assert evaluate(Y, logits=masked)["log_loss"] == pytest.approx(
        evaluate(Y, logits=Z)["log_loss"]
    )
    for bad in np.inf, np.nan:
        with pytest.raises(InputError, match="diverged"):
            evaluate(Y, logits=np.where(masked > -np.inf, masked, bad))


@pytest.mark.parametrize("scores", [Z, expit(Z / 9)], ids=["logits", "no sum of 1"])
def test_other_matrices_keep_what_the_order_in_a_row_decides(scores):
    report = evaluate(Y, score=scores)
    assert report["accuracy"] == sk.accuracy_score(Y, Z.argmax(axis=1))
    assert report["top_k_accuracy"] == pytest.approx(sk.top_k_accuracy_score(Y, Z, k=2))
    assert not {"roc_auc", "log_loss", "brier", "ece"} & set(report)
    assert any("logits=" in line for line in report.results.setup)


def test_columns_count_from_zero_although_a_class_is_absent():
    rows = Y < 3
    expected = sk.accuracy_score(Y[rows], Z[rows].argmax(axis=1))
    assert evaluate(Y[rows], score=softmax(Z[rows], axis=1))["accuracy"] == expected
    assert Evaluator("multiclass").update(Y[rows], logits=Z[rows]).report()["accuracy"] == expected
    with pytest.raises(InputError, match="labels="):  # 1 to 3 of 0 to 3, or of 1 to 4?
        evaluate(Y[Y > 0], score=softmax(Z[Y > 0], axis=1))


@pytest.mark.parametrize("names", [[0, 1], ["cat", "dog"]])
def test_two_raw_columns_give_their_answers_and_no_ranking(names):
    truth, raw = np.array(names)[TWO], np.c_[Z[:, 0], Z[:, 0] + ODDS]
    state = Evaluator("binary", labels=names)
    for rows in np.array_split(np.arange(500), 50):
        state.update(truth[rows], score=raw[rows])
    for report in (evaluate(truth, score=raw), state.report()):
        assert report["accuracy"] == pytest.approx(((ODDS > 0) == TWO).mean())
        assert "roc_auc" not in report
        assert any("logits=" in line for line in report.results.setup)
    with pytest.raises(InputError, match="logits="):
        evaluate(truth, score=raw, threshold=0.3)


def test_probabilities_are_not_taken_for_logits():
    with pytest.raises(InputError, match="Pass them as score="):
        evaluate(Y, logits=softmax(Z, axis=1))
    assert "log_loss" in evaluate(Y, logits=abs(Z))


def test_columns_beside_ordered_words_must_be_named_and_leave_the_order():
    steps = ["low", "mid", "high", "top"]
    truth = pd.Categorical.from_codes(Y, steps, ordered=True)
    with pytest.raises(InputError, match="labels="):
        evaluate(truth, logits=Z)
    want = sk.cohen_kappa_score(Y, Z.argmax(1), weights="quadratic")
    for order in ([0, 1, 2, 3], [2, 0, 1, 3]):
        found = evaluate(truth, logits=Z[:, order], labels=[steps[at] for at in order])
        assert found["quadratic_kappa"] == pytest.approx(want)


def test_a_threshold_cannot_be_sought_among_scores_that_were_not_kept():
    state = Evaluator("binary", metrics="f1").update(TWO, logits=ODDS)
    with pytest.raises(InputError, match="beforehand"):
        state.report(min_precision=0.9)
