"""The table of thresholds, and the ten bands of scores."""

import numpy as np
import pytest
import samples
from pytest import approx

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


def test_tied_rows_are_shared_out_whatever_their_order():
    y, score = np.arange(100) < 20, np.where(np.arange(100) < 25, 0.8, 0.1)
    bands = evaluate(y, score=score).results.bands
    assert [band.observed for band in bands] == approx([0.8, 0.8, 0.4, *[0] * 7])
    assert [band.expected for band in bands] == approx([0.8, 0.8, 0.45, *[0.1] * 7])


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
