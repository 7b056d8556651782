"""Intervals, against published values and slow, direct computations."""

import numpy as np
import pandas as pd
import pytest
import samples
from pytest import approx
from scipy import stats
from sklearn import metrics as sk

from fourfold import evaluate
from fourfold.stats.distributions import binomial_tail, holm
from fourfold.stats.intervals import ConfidenceLevel
from fourfold.tallies import ranking

LEVEL = ConfidenceLevel(0.95)


def ends(row):
    return row.low, row.high


def accuracy(right, rows, **options):
    return evaluate([1, 1], [1, 0], count=[right, rows - right], **options)["accuracy"]


@pytest.mark.parametrize(
    ("right", "rows", "published"),
    [(81, 263, (0.2553, 0.3662)), (15, 148, (0.0624, 0.1605)), (0, 20, (0, 0.1611))],
)
def test_wilson_matches_newcombe_1998(right, rows, published):
    assert ends(accuracy(right, rows)) == approx(published, abs=5e-5)


def test_the_edge_rule_widens_wilson_near_either_end():
    reach = -np.log(0.95) / 29
    assert ends(accuracy(1, 29)) == approx((reach, 0.1718), abs=5e-5)
    assert ends(accuracy(28, 29)) == approx((1 - 0.1718, 1 - reach), abs=5e-5)


def test_the_confidence_level_is_honoured():
    expected = stats.binomtest(81, 263).proportion_ci(0.8, "wilson")
    assert ends(accuracy(81, 263, confidence=0.8)) == approx(tuple(expected))


def test_caret_example():
    report = evaluate([1, 0, 1, 0], [1, 1, 0, 0], count=[231, 32, 27, 54])
    assert (report["accuracy"].value, report["kappa"].value) == approx((0.8285, 0.5336), abs=5e-5)
    assert binomial_tail(285, 344, report["accuracy"].baseline) == approx(0.0003097, rel=1e-3)


def test_cell_jackknife_equals_leaving_out_each_row():
    data = samples.multiclass(60, classes=3)
    y, pred = data["y"], data["a"]
    report = evaluate(y, pred)
    sizes = np.unique(y, return_counts=True)[1]
    chance = sum((y == c).mean() * (pred == c).mean() for c in set(y))
    for name, formula, support, least in (
        (
            "f1_macro",
            lambda *a: sk.f1_score(*a, average="macro"),
            np.sqrt(27 / (sizes**-2.0).sum()),
            0,
        ),
        ("mcc", sk.matthews_corrcoef, 120 * (1 - chance), -1),
    ):
        left_out = [formula(np.delete(y, i), np.delete(pred, i)) for i in range(60)]
        expected = LEVEL.bounded(formula(y, pred), 59 * np.var(left_out), support, (least, 1))
        assert ends(report[name]) == approx(ends(expected))


def placements(y, score):
    wins = np.sign(score[y == 1, None] - score[None, y == 0]) / 2 + 0.5
    return wins.mean(axis=1), wins.mean(axis=0)


@pytest.mark.parametrize("piece", [7, 1 << 15])
def test_auc_and_average_precision_follow_their_variances(piece, monkeypatch, both_forms):
    monkeypatch.setattr(ranking, "BLOCK", piece)
    data = samples.binary()
    y, score = data["y"], data["a"].round(2)
    report, sides = evaluate(y, score=score), placements(y, score)
    variance = sum(side.var(ddof=1) / len(side) for side in sides)
    assert ends(report["roc_auc"]) == approx(LEVEL.padded(sides[0].mean(), variance, 2 * y.sum()))
    value, step = sk.average_precision_score(y, score), 1e-6
    nudged = [sk.average_precision_score(y, score, sample_weight=1 + step * w) for w in np.eye(400)]
    variance = np.sum(((np.array(nudged) - value) / step) ** 2)
    assert ends(report["average_precision"]) == approx(LEVEL.padded(value, variance, y.sum()), 1e-6)


def test_weighted_accuracy_uses_squared_weights():
    data = samples.multiclass()
    right, w = data["y"] == data["a"], data["w"]
    value = np.average(right, weights=w)
    variance, support = w**2 @ (right - value) ** 2 / w.sum() ** 2, w.sum() ** 2 / (w @ w)
    report = evaluate(data["y"], data["a"], weight=w)
    assert ends(report["accuracy"]) == approx(LEVEL.padded(value, variance, support))


def test_mean_loss_limits_follow_the_method():
    data = samples.regression(80)
    loss = np.abs(data["y"] - data["a"])
    mean, v, w = loss.mean(), loss.var(ddof=1) / 80, loss.max() / 80
    a, t = stats.skew(loss) / 80**0.5, stats.t.ppf(0.975, 79)
    hall = mean - v**0.5 * 3 / a * (np.cbrt(1 - a * (t + a / 6)) - 1)
    low = stats.gamma.ppf(0.025, mean**2 / v, scale=v / mean)
    high = stats.gamma.ppf(0.975, (mean + w) ** 2 / (v + w * w), scale=(v + w * w) / (mean + w))
    report = evaluate(data["y"], data["a"])
    assert ends(report["mae"]) == approx((low, max(high, hall)))
    bias = stats.ttest_1samp(data["a"] - data["y"], 0).confidence_interval()
    assert ends(report["bias"]) == approx(tuple(bias))


@pytest.mark.parametrize(
    "arguments",
    [
        {"truth": [0, 1] * 5, "score": [0.0, 1.0] * 5},
        {"truth": [0, 1, 2] * 4, "score": np.eye(3)[[0, 1, 2] * 4]},
        {"truth": np.arange(20) + 0.5, "pred": np.arange(20) + 0.5},
    ],
)
@pytest.mark.parametrize("extra", [None, "weight", "cluster"])
def test_no_interval_collapses_on_an_error_free_sample(arguments, extra):
    column = {extra: np.arange(len(arguments["truth"])) + 1} if extra else {}
    for row in evaluate(**arguments, **column).results.metrics:
        assert row.metric in ("ece", "max_error") or row.high - row.low > 1e-3, row


@pytest.mark.parametrize("task", samples.SETUPS)
def test_copies_of_a_row_in_one_cluster_add_no_certainty(task):
    make, arguments = samples.SETUPS[task]
    data, rows = make(), np.arange(400).repeat(9)
    once = evaluate("y", data=data, **arguments).results
    copied = evaluate("y", data=samples.take(data, rows), cluster=rows, **arguments).results
    for part in ("metrics", "differences"):
        pairs = zip(getattr(once, part), getattr(copied, part), strict=True)
        ratios = [
            (b.high - b.low) / (a.high - a.low) / (9 if a.metric == "cost" else 1)
            for a, b in pairs
            if a.low is not None
        ]
        assert min(ratios) > 0.6 and max(ratios) < 1.6
        assert np.median(ratios) == approx(1, abs=0.15)


def test_cluster_ids_hash_alike_as_text_and_as_numbers():
    data = samples.regression()
    reports = [
        evaluate(data["y"], data["a"], cluster=data["user"].astype(t)) for t in (int, float, str)
    ]
    assert reports[0].to_dict() == reports[1].to_dict() == reports[2].to_dict()


def test_holm_stops_at_the_first_test_that_stands():
    assert holm([0.04, 0.001, 0.03, 0.015], 0.05) == [1, 3]


@pytest.mark.usefixtures("both_forms")
def test_a_difference_of_medians_is_as_noisy_as_in_repeated_samples():
    def gap(data):
        return np.median(abs(data["b"] - data["y"])) - np.median(abs(data["a"] - data["y"]))

    noise = np.std([gap(samples.regression(5000, seed)) for seed in range(1, 300)])
    report = evaluate("y", ["a", "b"], data=samples.regression(5000)).to_dict()
    (found,) = (row for row in report["differences"] if row["metric"] == "median_ae")
    assert (found["high"] - found["low"]) / 2 == approx(1.96 * noise, rel=0.2)


def test_ratios_are_about_as_wide_as_the_bootstrap():
    spend = pd.read_csv(samples.EXAMPLES / "randhie_spend_regression.csv")
    rows = np.random.default_rng(0).integers(len(spend), size=(300, len(spend)))
    y, pred = spend.y_true.to_numpy()[rows], spend.pred_a.to_numpy()[rows]
    report = evaluate("y_true", "pred_a", data=spend, cluster=False)
    r2 = 1 - ((y - pred) ** 2).mean(axis=1) / y.var(axis=1)
    for name, values in ("r2", r2), ("wape", abs(y - pred).sum(axis=1) / y.sum(axis=1)):
        low, high = np.quantile(values, [0.025, 0.975])
        assert 1 < (report[name].high - report[name].low) / (high - low) < 2


def coverage(draw, name, true, trials=400):
    random = np.random.default_rng(0)
    found = [evaluate(**draw(random), metrics=[name])[name] for _ in range(trials)]
    return np.mean([row.low <= true <= row.high for row in found])


def test_bias_covers_on_claims_that_are_mostly_zeros():
    def draw(random):
        claims = (random.random(300) < 0.05) * random.lognormal(0, 1, 300)
        return {"truth": claims, "pred": np.full(300, 0.05 * np.exp(0.5)), "task": "regression"}

    assert coverage(draw, "bias", 0) >= 0.92


def test_accuracy_covers_with_very_unequal_clusters():
    cluster = np.arange(200).repeat(np.round(340 / np.arange(1, 201)).astype(int))

    def draw(random):
        right = random.random(len(cluster)) < random.beta(4, 1, 200)[cluster]
        return {"truth": cluster % 2, "pred": (cluster + ~right) % 2, "cluster": cluster}

    assert coverage(draw, "accuracy", 0.8) >= 0.92


def test_a_huge_cluster_that_happens_to_be_calm_does_not_narrow_the_interval():
    random = np.random.default_rng(0)
    cluster = np.append(np.arange(100).repeat(np.arange(100) % 20 + 1), np.full(300, 100))

    def width(wrong):
        low, high = ends(evaluate(cluster % 2, cluster % 2 ^ wrong, cluster=cluster)["accuracy"])
        return high - low

    alone = random.random(len(cluster)) < 0.2
    together = np.where(cluster < 100, cluster % 5 == 4, alone)
    assert width(together) > 0.25 and width(alone) < 0.07


def test_the_gap_in_a_root_allows_for_a_row_that_dwarfs_it():
    def reaches(report, metric):
        gap = next(row for row in report.results.differences if row.metric == metric)
        return (gap.value - gap.low) / (gap.high - gap.value)

    spend = evaluate(
        pred=["pred_a", "pred_b"], data=samples.EXAMPLES / "randhie_spend_regression.csv"
    )
    assert reaches(spend, "rmse") > 1.5 and reaches(spend, "mae") == approx(1)
    y, old, new = np.random.default_rng(0).normal(size=(3, 2000))
    assert reaches(evaluate(y, {"old": y + old, "new": y + 1.2 * new}), "rmse") < 1.05


def test_a_thousand_clusters_are_exact_whatever_their_ids():
    """Some of so many ids share the last 16 bits of their hashes, by which they are looked up."""
    errors = np.random.default_rng(0).normal(size=(1000, 2))
    truth, expected = np.arange(2000.0), errors.mean(axis=1).std(ddof=1) / 1000**0.5
    for first in (0, 10**6):
        ids = first + np.arange(1000).repeat(2)
        bias = evaluate(truth, truth + errors.ravel(), cluster=ids)["bias"]
        assert bias.high - bias.low == pytest.approx(2 * 1.9623414611334487 * expected, rel=1e-9)
