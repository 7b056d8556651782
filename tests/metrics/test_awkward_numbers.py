"""Quantities, scores and weights on which plain float or integer arithmetic goes wrong."""

import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from metrics.catalogue import assert_same
from numpy import array

from fourfold import metrics as m
from fourfold.errors import InputError

pytestmark = [pytest.mark.usefixtures("both_forms"), pytest.mark.filterwarnings("error")]
needs_wide_floats = pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="no wide float")

TRUTH, GUESS = array([3, 10, 4, 25, 7]), array([5, 10, 1, 20, 9])
CELLS = [1, 1, 0, 0], [1, 0, 1, 0]
IN_THE_UNIT = [m.mean_absolute_error, m.root_mean_squared_error, m.median_absolute_error]
IN_THE_UNIT += [m.max_error, m.mean_pinball_loss, m.mean_error]
SCORES = [m.r2_score, m.explained_variance_score, m.d2_absolute_error_score, m.d2_pinball_score]
SCORES += [m.d2_tweedie_score]
SHARES = [m.mean_absolute_percentage_error, m.weighted_absolute_percentage_error]
SHARES += [m.symmetric_mean_absolute_percentage_error, m.mean_gamma_deviance]


@pytest.mark.parametrize("metric", [*IN_THE_UNIT, *SCORES, *SHARES, m.mean_squared_error])
def test_narrow_integers_do_not_wrap(metric):
    assert_same(
        metric((TRUTH * 10).astype("u1"), (GUESS * 10).astype("u1")),
        metric(TRUTH * 10.0, GUESS * 10.0),
    )


@pytest.mark.parametrize(
    ("call", "want"),
    [
        (lambda: m.ndcg_score([[0, 1, 2]], array([[0, 1, 2]], "u1")), 1),
        (lambda: m.auc(array([4, 2, 0], "u1"), array([200, 200, 200], "u1")), 800),
        (lambda: m.hinge_loss([0, 1, 2], array([[0, 5, 0], [0, 5, 0], [0, 0, 5]], "u1")), 2),
        (
            lambda: m.accuracy_score(
                [0] * 3, [0] * 3, normalize=False, sample_weight=array([100] * 3, "u1")
            ),
            300,
        ),
        (lambda: m.confusion_matrix(*[np.arange(40, dtype="u1")] * 2), np.eye(40)),
        (
            lambda: m.class_likelihood_ratios(*CELLS, sample_weight=array([3, 1, 1, 3]) * 10**18),
            (3, 1 / 3),
        ),
        (
            lambda: m.matthews_corrcoef(
                *(np.repeat(c, [75_000, 25_000, 25_000, 75_000]) for c in CELLS)
            ),
            0.5,
        ),
    ],
)
def test_narrow_scores_weights_and_counts_do_not_wrap(call, want):
    assert_same(call(), want)


@needs_wide_floats
@pytest.mark.parametrize("metric", [*IN_THE_UNIT, *SCORES, m.mean_squared_error])
@pytest.mark.parametrize("offset", [2**53, 2**62, -(2**62), np.uint64(2**63)])
def test_huge_integers_keep_their_differences(metric, offset):
    a, b = (v.astype(np.asarray(offset).dtype) + offset for v in (TRUTH, GUESS))
    assert_same(metric(a, b), metric(TRUTH, GUESS))
    assert_same(metric(a.tolist(), b.tolist()), metric(TRUTH, GUESS))


@needs_wide_floats
def test_huge_integers_stay_apart_as_scores_and_points():
    assert m.roc_auc_score([0, 1], [2**60, 2**60 + 1]) == 1
    assert m.auc([2**60, 2**60 + 3], [1, 1]) == 3
    assert m.mean_absolute_error([0, 2**62 + 1], [0, 2**62]) == 0.5
    assert (
        m.max_error([0.5, 2**53 + 1], [0.5, 2**53])
        == m.max_error([2**53 + 1, 0.5], [2**53, 0.5])
        == 1
    )
    frames = (pd.DataFrame({"id": [2**53 + miss], "rate": [0.5]}) for miss in (0, 1))
    assert m.mean_absolute_error(*frames) == 0.5
    assert m.max_error([2**63 - 1], [-(2**63)]) == 2.0**64


@needs_wide_floats
@pytest.mark.parametrize("unit", [1e-300, 1e-170, 1e170, 7e306])
def test_results_follow_a_change_to_an_extreme_unit(unit):
    for metric in IN_THE_UNIT:
        assert_same(metric(TRUTH * unit, GUESS * unit) / unit, metric(TRUTH, GUESS))
    for metric in SCORES + SHARES:
        assert_same(metric(TRUTH * unit, GUESS * unit), metric(TRUTH, GUESS))
    both = np.c_[TRUTH, TRUTH * unit], np.c_[GUESS, GUESS * unit]
    assert_same(m.r2_score(*both, multioutput="variance_weighted"), m.r2_score(TRUTH, GUESS))


@pytest.mark.parametrize("metric", SCORES)
def test_a_large_offset_cancels_no_digits(metric):
    assert_same(metric(TRUTH + 1e15, GUESS + 1e15), metric(TRUTH, GUESS))


def test_an_outlier_in_the_first_row_cancels_no_digits():
    truth, weight = array([1e12, 1.0, 2.0, 3.0]), array([1e-40, 1, 1, 1])
    assert_same(m.r2_score(truth, truth + 1, sample_weight=weight), -0.5)


def test_narrow_floats_are_summed_in_float64():
    truth = np.tile(array([[1000, 1000], [1002, 1002]], "f4"), (200_000, 1))
    assert m.r2_score(truth, np.full_like(truth, 1001)) == 0
    assert_same(m.r2_score(array([0, 200, 400, 600], "f2"), array([50, 250, 350, 550], "f2")), 0.95)
    weight = array([2**24] + [1] * 1000, "f4")
    assert (
        m.confusion_matrix([1] * 1001, [1] * 1001, labels=[0, 1], sample_weight=weight)[1, 1]
        == 2**24 + 1000
    )
    times = array([1_700_000_001, 1_700_000_003])
    assert m.mean_absolute_error(times, times + 10, sample_weight=array([1, 1], "f4")) == 10


@pytest.mark.parametrize("metric", [*SCORES, lambda *a, **k: m.d2_tweedie_score(*a, power=1, **k)])
def test_a_constant_target_scores_one_if_hit_and_else_zero(metric):
    assert metric([0.1] * 3, [0.1] * 3) == 1
    assert metric([0.1] * 3, [0.1, 0.1, 0.2]) == 0
    assert metric([7, 0.1, 0.1, 0.1], [7, 0.1, 0.1, 0.2], sample_weight=[0, 1, 0.3, 0.7]) == 0


@pytest.mark.parametrize("metric", [m.d2_log_loss_score, m.d2_brier_score])
def test_a_constant_class_scores_one_if_hit_and_else_zero(metric):
    assert metric([1, 1], [1.0, 1.0], labels=[0, 1]) == 1
    assert metric([1, 1], [0.9, 1.0], labels=[0, 1]) == 0


@needs_wide_floats
@pytest.mark.parametrize(
    "metric", [f for f in IN_THE_UNIT + SCORES + SHARES if f is not m.max_error]
)
def test_a_row_of_weight_zero_is_no_row(metric):
    wild = np.r_[1e300, TRUTH], np.r_[1e-300, GUESS]
    assert_same(metric(*wild, sample_weight=[0, 1, 1, 1, 1, 1]), metric(TRUTH, GUESS))


@pytest.mark.parametrize("power", [1, 1.5, 2, 3, -1])
def test_deviances_of_close_values_do_not_cancel(power):
    y, mu, p = Decimal(10**6), Decimal(10**6 + 1), Decimal(power)
    if power in (1, 2):
        half = y * (y / mu).ln() - y + mu if power == 1 else (mu / y).ln() + y / mu - 1
    else:
        half = (
            y ** (2 - p) / (1 - p) / (2 - p) - y * mu ** (1 - p) / (1 - p) + mu ** (2 - p) / (2 - p)
        )
    got = m.mean_tweedie_deviance([float(y)], [float(mu)], power=power)
    assert got == pytest.approx(float(2 * half), rel=1e-8, abs=0)


def test_mape_warns_at_a_true_zero_only_if_it_counts():
    with pytest.warns(UserWarning, match="WAPE"):
        assert m.mean_absolute_percentage_error([0, 1], [1, 1]) == 2.0**51
    assert m.mean_absolute_percentage_error([0, 1], [1, 2], sample_weight=[0, 1]) == 1


def test_certain_probabilities_lose_almost_nothing():
    assert 0 < m.log_loss([0, 1, 1], array([0, 1, 1], "f4")) < 1e-6


def test_ties_share_their_rank():
    assert m.roc_auc_score([0, 1, 0, 1, 1], [0.3] * 5) == 0.5
    assert m.roc_auc_score([0, 1], [-0.0, 0.0]) == 0.5
    assert m.roc_auc_score([0, 1], [-0.0, 0.0], sample_weight=[1, 2]) == 0.5
    assert m.average_precision_score([1, 0, 0, 0], [0.6] * 4) == 0.25
    assert_same(m.ndcg_score([[3, 0]], [[1.0, 1.0]]), (1 + 1 / math.log2(3)) / 2)


@pytest.mark.parametrize("weight", [None, [1, 2, 3, 4]])
def test_neighbouring_floats_are_not_tied(weight):
    score = [1.0, np.nextafter(1.0, 2), 0.0, 2.0]
    assert m.roc_auc_score([0, 1, 0, 1], score, sample_weight=weight) == 1


def test_a_row_of_weight_zero_gives_no_threshold():
    curve = m.precision_recall_curve([0, 1, 1], [0.1, 0.5, 0.9], sample_weight=[1, 1, 0])
    assert curve[2].tolist() == [0.1, 0.5]


@pytest.mark.parametrize("weight", [0.7, 1, 0.1])
def test_equal_weights_give_the_plain_median(weight):
    misses = [1, 2, 3, 4, 5, 10, 11, 12, 13, 14]
    assert m.median_absolute_error([0] * 10, misses, sample_weight=[weight] * 10) == 7.5


def test_parts_without_variance_still_add_up():
    truth = np.repeat([0.0, 10.0], [300_001, 50_002])
    assert_same(m.r2_score(truth, truth + 1), 1 - Fraction(350_003**2, 100 * 300_001 * 50_002))


def test_one_rare_heavy_class_leaves_the_light_cells_exact():
    weight = [1e18, 1, 1, 3]
    assert_same(m.specificity_score(*CELLS, sample_weight=weight), 0.75)
    assert_same(m.npv_score(*CELLS, sample_weight=weight), 0.75)
    assert_same(m.multilabel_confusion_matrix(*CELLS, sample_weight=weight)[1], [3, 1, 1, 1e18])


def test_a_weighted_median_is_exact_even_if_a_sample_misleads():
    misses = np.arange(100_001.0)
    weight = np.ones(100_001)
    assert m.median_absolute_error(0 * misses, misses, sample_weight=weight) == 50_000
    weight[7] = 1e6
    assert m.median_absolute_error(0 * misses, misses, sample_weight=weight) == 7


@needs_wide_floats
@pytest.mark.parametrize(("unit", "power"), [(1e-90, -3), (1e90, -3), (1e80, 7), (1e-170, 1.5)])
def test_d2_of_any_power_ignores_the_unit(unit, power):
    scaled = m.d2_tweedie_score(TRUTH * unit, GUESS * unit, power=power)
    assert_same(scaled, m.d2_tweedie_score(TRUTH, GUESS, power=power))


@pytest.mark.parametrize("common", [10**12, 10**15])
def test_a_dominant_class_costs_agreement_no_digits(common):
    want = Fraction(3 * common - 1, 4 * (common + 1))
    for metric in (m.matthews_corrcoef, m.cohen_kappa_score):
        assert_same(metric(*CELLS, sample_weight=[3, 1, 1, common]), float(want), 1e-14)


def test_a_light_mistake_is_not_lost_beside_a_heavy_row():
    weight = [1e20, 0.3]
    assert m.zero_one_loss([0, 1], [0, 0], sample_weight=weight, normalize=False) == 0.3
    assert m.hamming_loss([0, 1], [0, 0], sample_weight=weight) == 0.3 / 1e20


@pytest.mark.parametrize("seed", range(8))
def test_a_perfect_model_scores_exactly_one_under_any_weights(seed):
    truth = np.arange(1000) % 30
    marks, weighted = np.eye(30)[truth], {"sample_weight": np.random.default_rng(seed).random(1000)}
    for rows in (truth, marks):
        assert m.accuracy_score(rows, rows, **weighted) == 1
        assert m.zero_one_loss(rows, rows, **weighted) == 0
        assert m.f1_score(rows, rows, average="weighted", **weighted) == 1
    assert m.top_k_accuracy_score(truth, marks, k=1, **weighted) == 1
    assert m.label_ranking_average_precision_score(marks, marks, **weighted) == 1


def test_a_nan_score_suggests_that_the_model_diverged():
    with pytest.raises(InputError, match="may have diverged"):
        m.log_loss([0, 1], [0.5, np.nan])
    with pytest.raises(InputError, match=r"those rows\.$"):
        m.log_loss([0, np.nan], [0.5, 0.5])
