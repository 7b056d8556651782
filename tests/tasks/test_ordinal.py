"""Ordered classes keep their order, and are judged by how far mistakes miss."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from fourfold import Evaluator, InputError, evaluate

RANDOM = np.random.default_rng(0)
STARS = RANDOM.integers(1, 6, 2000)
NEAR = np.clip(STARS + RANDOM.integers(-1, 2, 2000), 1, 5)
FAR = np.where(RANDOM.random(2000) < 0.6, STARS, 6 - STARS)
WORDS = np.array(["", "poor", "fair", "good", "very good", "excellent"])


def test_near_misses_beat_more_hits_with_far_misses():
    report = evaluate(STARS, {"near": NEAR, "far": FAR}, task="ordinal")
    assert report["accuracy", "far"] > report["accuracy", "near"]
    assert report.results.headline == "quadratic_kappa"
    assert not report.require("no-regression")
    assert evaluate(STARS, {"far": FAR, "near": NEAR}, task="ordinal").require("no-regression")


def test_an_ordered_categorical_gives_the_task_and_the_order():
    truth = pd.Categorical(WORDS[STARS], WORDS[1:], ordered=True)
    expected = cohen_kappa_score(STARS, NEAR, weights="quadratic")
    for report in (
        evaluate(truth, WORDS[NEAR]),
        evaluate(WORDS[STARS], WORDS[NEAR], task="ordinal", labels=WORDS[1:]),
    ):
        assert report.to_dict()["task"] == "ordinal"
        assert report.to_dict()["labels"] == list(WORDS[1:])
        assert report["quadratic_kappa"] == pytest.approx(expected)


def test_a_step_that_is_only_predicted_keeps_its_place():
    rows = STARS != 3
    state = Evaluator("ordinal").update(STARS[rows], NEAR[rows])
    expected = cohen_kappa_score(STARS[rows], NEAR[rows], weights="quadratic")
    assert state.report()["quadratic_kappa"] == pytest.approx(expected)


def test_text_has_no_order_of_its_own():
    with pytest.raises(InputError, match="labels="):
        evaluate(WORDS[STARS], WORDS[NEAR], task="ordinal")


def test_a_step_that_is_only_predicted_counts_also_where_kappa_is_just_named():
    truth = np.where(STARS == 3, 5, STARS)
    found = evaluate(truth, NEAR, task="multiclass", metrics="quadratic_kappa")["quadratic_kappa"]
    assert found == pytest.approx(cohen_kappa_score(truth, NEAR, weights="quadratic"))


def test_plain_words_merge_with_ordered_ones_and_take_their_order():
    ordered = pd.Categorical(WORDS[STARS], WORDS[1:], ordered=True)
    plain = Evaluator("ordinal").update(WORDS[STARS], WORDS[NEAR])
    found = plain.merge(Evaluator("ordinal").update(ordered, WORDS[NEAR])).report()
    want = cohen_kappa_score(STARS, NEAR, weights="quadratic")
    assert found["quadratic_kappa"] == pytest.approx(want)
