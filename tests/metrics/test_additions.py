"""The functions that scikit-learn lacks, against their definitions."""

import math

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics as sk
from metrics import catalogue
from metrics.catalogue import assert_same
from scipy.stats import ks_2samp

from fourfold import metrics as m
from fourfold.errors import InputError

pytestmark = pytest.mark.usefixtures("both_forms")
seeds = pytest.mark.parametrize("seed", range(5))


@pytest.mark.parametrize("make", [catalogue.classes, catalogue.label_sets])
def test_specificity_and_npv_read_the_negative_cells(make):
    columns = make(np.random.default_rng(0))
    tn, fp, fn, tp = sk.multilabel_confusion_matrix(*columns).reshape(-1, 4).T
    for metric, wrong in ((m.specificity_score, fp), (m.npv_score, fn)):
        assert_same(metric(*columns, average=None), tn / (tn + wrong))
        assert_same(metric(*columns, average="micro"), tn.sum() / (tn + wrong).sum())
        assert_same(
            metric(*columns, average="weighted"), np.average(tn / (tn + wrong), weights=tp + fn)
        )


def test_specificity_without_negatives_follows_zero_division():
    assert m.specificity_score([1, 1], [1, 0], zero_division=1, sample_weight=[0.1, 0.2]) == 1


@seeds
def test_ks_is_the_two_sample_statistic_in_either_direction(seed):
    truth, score = catalogue.scores(np.random.default_rng(seed))
    want = ks_2samp(score[truth == 1], score[truth == 0]).statistic
    assert_same(m.ks_statistic(truth, score), want)
    assert_same(m.ks_statistic(np.array(["b", "a"])[truth], score), want)


@seeds
@pytest.mark.parametrize("least", [0, 0.5, 0.6, 1])
def test_operating_points_are_the_best_on_the_curve(seed, least):
    columns = catalogue.scores(np.random.default_rng(seed))
    precision, recall, _ = sk.precision_recall_curve(*columns)
    assert_same(m.recall_at_precision(*columns, least), recall[precision >= least].max())
    assert_same(m.precision_at_recall(*columns, least), precision[:-1][recall[:-1] >= least].max())


def test_calibration_error_weighs_each_range_by_its_rows():
    truth, proba = [0, 1, 1, 1], [0.1, 0.3, 0.5, 1.0]
    assert_same(m.expected_calibration_error(truth, proba, n_bins=2), (0.6 + 0.5) / 4)
    both = np.c_[1 - np.array(proba), proba]
    assert_same(m.expected_calibration_error(truth, both, n_bins=2), (0.6 + 0.5) / 4)


def test_calibration_error_of_many_classes_reads_the_likeliest():
    proba = [[0.8, 0.1, 0.1], [0.8, 0.1, 0.1], [0.2, 0.2, 0.6]]
    assert_same(m.expected_calibration_error([0, 1, 2], proba), (0.6 + 0.4) / 3)


def test_costs_follow_labels_or_a_frame_s_names():
    truth, guess = ["ok", "ok", "bad", "bad"], ["ok", "bad", "ok", "ok"]
    costs, order = [[0, 1], [10, 0]], ["ok", "bad"]
    assert m.expected_cost(truth, guess, costs, labels=order, normalize=False) == 21
    assert m.expected_cost(truth, guess, pd.DataFrame(costs, order, order)) == 21 / 4
    with pytest.raises(InputError, match="labels lacks 'bad'"):
        m.expected_cost(truth, guess, [[0]], labels=["ok"])


def test_percentage_errors_allow_zeros_and_negative_values():
    truth, guess = [0, 0, -10, 30], [0, 2, -30, 10]
    assert_same(m.weighted_absolute_percentage_error(truth, guess), 42 / 40)
    assert_same(m.symmetric_mean_absolute_percentage_error(truth, guess), (0 + 2 + 1 + 1) / 4)
    assert m.mean_error(truth, guess) == -9.5
    with pytest.warns(m.UndefinedMetricWarning):
        assert math.isnan(m.weighted_absolute_percentage_error([0, 0], [1, 2]))
