"""The table of thresholds, what targets reach on new rows, and the ten bands of scores."""

import numpy as np
import pytest
import samples
from pytest import approx
from scipy.stats import binom, norm

from fourfold import evaluate


def test_each_threshold_s_specificity():
    data = samples.binary()
    for row in evaluate("y", score="a", weight="w", data=data).results.thresholds:
        negative = data["y"] == 0
        spared = np.average(data["a"][negative] < row.threshold, weights=data["w"][negative])
        assert row.specificity == approx(spared)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("rows", [10, 1000, 54_320])
def test_bands_are_tenths_of_the_rows_from_the_top(rows, dtype):
    random = np.random.default_rng(0)
    score = (random.permutation(rows) / rows).astype(dtype)
    y = random.random(rows) < score
    order = score.argsort()[::-1].reshape(10, -1)
    bands = evaluate(y, score=score).table("bands").to_pydict()
    assert (bands["band"], bands["rows"]) == (list(range(1, 11)), [rows // 10] * 10)
    assert bands["observed"] == approx(y[order].mean(axis=1))
    assert bands["expected"] == approx(score[order].mean(axis=1, dtype=float), abs=1e-9)
    assert bands["lift"] == approx(y[order].mean(axis=1) / y.mean())
    assert bands["captured"] == approx(y[order].sum(axis=1).cumsum() / y.sum())
    assert bands["lowest"] == approx(score[order].min(axis=1))


@pytest.mark.parametrize("top", [2, 25, 98])
def test_tied_rows_stay_in_one_band(top):
    y, score = np.arange(100) < 2, np.where(np.arange(100) < top, 0.8, 0.1)
    bands = evaluate(y, score=score).results.bands
    assert [(band.rows, band.lowest) for band in bands] == [(top, 0.8), (100 - top, 0.1)]
    assert [band.observed for band in bands] == approx([2 / top, 0])


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_band_s_lowest_score_as_threshold_flags_what_the_bands_say(weight):
    data = samples.binary()
    data["a"], rows = data["a"].round(1), 0
    for band in evaluate("y", score="a", data=data, weight=weight).results.bands:
        report = evaluate("y", score="a", data=data, weight=weight, threshold=band.lowest)
        rows += band.rows
        assert band.captured == approx(report["recall"].value)
        assert rows == approx(sum(c.count for c in report.results.confusion if c.pred == 1))


def test_weights_band_like_repeated_rows():
    data = samples.binary(401)
    data["n"][0] += -data["n"].sum() % 10
    repeated = samples.take(data, np.arange(401).repeat(data["n"]))
    reports = (
        evaluate("y", score="a", data=data, weight="n"),
        evaluate("y", score="a", data=repeated),
    )
    samples.assert_same(*reports, ["bands"])


def test_few_rows_raw_scores_and_one_class():
    bands = evaluate([0, 1, 1], score=[-4, 2, 7]).results.bands
    assert [(band.rows, band.observed, band.expected) for band in bands] == [
        (1, 1, None),
        (1, 1, None),
        (1, 0, None),
    ]
    assert {band.lift for band in evaluate([0, 0], score=[0.1, 0.2]).results.bands} == {None}


def targeted(y, score, **options):
    rows = evaluate(y, score=score, metrics=["roc_auc"], **options).results.thresholds
    return {row.rule: row for row in rows if row.rule in ("precision", "recall")}


@pytest.mark.parametrize(
    ("positives", "confidence"), [(28, 0.95), (29, 0.95), (400, 0.95), (400, 0.8)]
)
def test_the_assured_threshold_of_a_recall_is_an_order_statistic(positives, confidence):
    score = np.arange(2.0 * positives)[::-1] + 2
    y = np.arange(2 * positives) % 2 == 0  # so precision falls as the threshold does
    row = targeted(y, score, min_recall=0.9, confidence=confidence)["recall"]
    needed = int(binom.isf(1 - confidence, positives, 0.9)) + 1
    assert row.assured == (score[y][needed - 1] if needed <= positives else None)


def test_a_target_that_nothing_reaches_or_assures():
    rows = targeted([1, 0, 1, 0], [0.2, 0.9, 0.5, 0.1], min_precision=0.9, min_recall=1)
    assert rows["precision"].low is rows["precision"].assured is rows["recall"].assured is None
    assert rows["recall"].low < 0.5 < rows["recall"].high == 1


@pytest.mark.parametrize("design", ["plain", "weights", "downsampled", "clusters"])
def test_intervals_and_assured_thresholds_hold_on_new_rows(design):
    random, y, kept = np.random.default_rng(0), np.arange(1200) < 300, 1
    options = {"min_recall": 0.8, "min_precision": 0.6}
    copies = np.arange(1200).repeat(4 if design == "clusters" else 1)
    if design == "weights":
        options["weight"] = random.lognormal(0, 0.8, 1200)
    elif design == "downsampled":
        options["weight"] = np.where(y, 1, kept := 20)
    elif design == "clusters":
        options["cluster"] = copies
    rates = {
        "recall": lambda cut: norm.sf(cut - 3),
        "precision": lambda cut: 1 / (1 + 3 * kept * norm.sf(cut) / norm.sf(cut - 3)),
    }
    outcomes = []
    for _ in range(80):
        score = random.normal(3 * y)
        for rule, row in targeted(y[copies], score[copies], **options).items():
            rate, assured = rates[rule], row.assured is not None
            missed = assured and rate(row.assured) < row.target
            outcomes.append((row.low <= rate(row.threshold) <= row.high, assured, missed))
    covered, assured, missed = np.mean(outcomes, axis=0)
    assert covered > 0.9 and assured > 0.75 and missed < 0.08
