"""Labels, shapes and orders that invite a silently wrong answer."""

import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from metrics.catalogue import assert_same
from numpy import array
from scipy import sparse

from fourfold import metrics as m
from fourfold.errors import InputError

pytestmark = pytest.mark.usefixtures("both_forms")

BIG = 2**53
FRAME = pd.DataFrame({"u": [1, 2], "v": [10, 20]})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: m.f1_score(pd.Series([1, pd.NA, 0], dtype="Int64"), [1, 1, 0]),
            "y_true has no value in 1 of 3",
        ),
        (lambda: m.accuracy_score(["x", "y"], ["x", math.nan]), r"y_pred has no value.*row 1"),
        (lambda: m.accuracy_score([1, "a"], ["1", "a"]), "y_true mixes"),
        (
            lambda: m.accuracy_score(["0", "1"], [0, 1]),
            "y_true holds text but y_pred holds numbers",
        ),
        (lambda: m.f1_score([0, 1], [0, 1], labels=["1"], average=None), "labels holds text"),
        (lambda: m.accuracy_score([0, 1], [0.2, 0.9]), "y_pred has a fraction.*threshold"),
        (
            lambda: m.f1_score([0, 1, 2], [0, 1, 2], labels=[2, 2], average="macro"),
            "2 more than once",
        ),
        (lambda: m.f1_score([0, 1, 2], [0, 1, 2]), 'average="macro"'),
        (lambda: m.brier_score_loss(["no", "yes"], [0.1, 0.9], pos_label="Yes"), "pos_label='Yes'"),
        (lambda: m.roc_curve([0, 1], [0.1, 0.9], pos_label=2), "pos_label=2"),
        (lambda: m.roc_curve([1, 2], [0.1, 0.9]), "Pass pos_label="),
        (lambda: m.f1_score([[-1, 1]], [[1, -1]], average="micro"), "besides 0 and 1"),
        (
            lambda: m.f1_score(sparse.csr_array([[2, 1]]), [[1, 1]], average="micro"),
            "y_true stores 2",
        ),
        (
            lambda: m.classification_report([0, 2], [0, 2], target_names=["r", "g", "b"]),
            "3 names for 2",
        ),
        (
            lambda: m.classification_report(*[["accuracy", "b"]] * 2, output_dict=True),
            "share the key",
        ),
        (lambda: m.log_loss(["z", "a"], [[0.9, 0.1], [0.2, 0.8]], labels=["z", "a"]), "not sorted"),
        (lambda: m.hinge_loss([0, 1, 2], np.eye(3), labels=[2, 1, 0]), "not sorted"),
        (lambda: m.hinge_loss(["a", "a"], [1.0, 2.0]), "labels="),
        (lambda: m.log_loss([0, 1], [-2.0, 3.0]), "not logits"),
        (
            lambda: m.mean_absolute_error(FRAME, FRAME.set_axis(["v", "w"], axis=1)),
            "match only some",
        ),
        (lambda: m.mean_absolute_error(array([1], "m8[s]"), array([1000], "m8[ms]")), "one unit"),
        (lambda: m.ndcg_score([[1, -2]], [[0.3, 0.7]]), "negative"),
        (lambda: m.accuracy_score([0], [0], normalize="no"), "True or False"),
        (lambda: m.confusion_matrix(*[np.arange(100_000)] * 2), "100,000 classes would take 80 GB"),
    ],
)
def test_ambiguous_input_is_refused_with_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_equal_numbers_of_other_types_are_one_label():
    assert m.accuracy_score([0.0, 1.0, -0.0, 2.0], [0, 1, 0, 1]) == 0.75
    truth = pd.Series([True, True, False], dtype="boolean")
    assert m.recall_score(truth, pd.Series([1, 0, 0], dtype="Int8")) == 0.5


def test_categories_are_compared_by_name_and_unused_ones_ignored():
    truth = pd.Categorical(["p", "q", "q"], categories=["p", "q", "unused"])
    guess = pd.Categorical(["p", "q", "q"], categories=["q", "p"])
    assert m.f1_score(pd.Series(truth), pd.Series(guess), average=None).tolist() == [1, 1]
    assert m.roc_auc_score(pd.Series(guess), [0.1, 0.8, 0.9]) == 1


@pytest.mark.parametrize("dtypes", [("Int64", "Int64"), ("uint64", "int64"), (object, "uint64")])
def test_huge_ids_stay_distinct(dtypes):
    truth, guess = (
        pd.Series([BIG, BIG + 1], dtype=dtypes[0]),
        pd.Series([BIG + 1, BIG], dtype=dtypes[1]),
    )
    assert m.accuracy_score(truth, guess) == 0
    assert m.matthews_corrcoef(truth, guess) == -1
    assert m.roc_auc_score(truth, [0.1, 0.9]) == 1
    assert m.log_loss(truth, np.eye(2)) < 1e-12


def test_only_labels_that_occur_are_classes():
    assert m.confusion_matrix([-100, -1, 5], [-1, -1, 5]).tolist() == [
        [0, 1, 0],
        [0, 1, 0],
        [0, 0, 1],
    ]
    assert m.confusion_matrix([0, 0, 1], [0, 7, 1]).tolist() == [[1, 0, 1], [0, 1, 0], [0, 0, 0]]
    assert m.f1_score([0, 4, 9], [0, 4, 9], average="macro") == 1


@pytest.mark.parametrize("rare", [2, -1, 700, 10**12])
def test_a_label_in_one_row_of_many_is_counted(rare):
    truth = np.arange(5_000) % 2
    guess = np.where(np.arange(5_000) == 1_001, rare, truth)
    assert sorted(m.confusion_matrix(truth, guess).sum(axis=0)) == [1, 2_499, 2_500]


def test_unrelated_indexes_pair_by_position():
    assert m.accuracy_score(pd.Series([0, 1], [5, 6]), pd.Series([0, 1], [1, 0])) == 1
    weight = pd.Series([3, 1], index=[10, 11])
    score = [[0.9, 0.1], [0.1, 0.9]]
    assert (
        m.label_ranking_average_precision_score([[1, 0]] * 2, score, sample_weight=weight) == 7 / 8
    )


def test_a_named_frame_makes_unsorted_labels_clear():
    frame = pd.DataFrame([[0.9, 0.1], [0.2, 0.8]], columns=["z", "a"])
    assert_same(m.log_loss(["z", "a"], frame, labels=["z", "a"]), -math.log(0.72) / 2)


def test_weights_for_outputs_are_matched_by_name():
    weights = pd.Series({"v": 1, "u": 0})
    assert m.mean_absolute_error(FRAME, FRAME * 2, multioutput=weights) == 15


def test_stored_zeros_are_not_labels():
    truth = sparse.csr_array(([1, 0, 1], [0, 1, 1], [0, 2, 3]), shape=(2, 2))
    assert m.f1_score(truth, sparse.csr_array(np.eye(2)), average="micro") == 1
    assert m.label_ranking_loss(truth, np.eye(2)) == 0
    assert truth.nnz == 3


def test_a_column_never_broadcasts_against_a_flat_array():
    assert m.mean_squared_error(array([[1.0], [2.0], [4.0]]), array([1.0, 2.0, 7.0])) == 3


def test_one_class_is_scored_where_that_has_a_meaning():
    assert m.brier_score_loss([1, 1], [0.75, 0.5]) == 5 / 32
    assert m.hinge_loss([1, 1], [2.0, 3.0], labels=[-1, 1]) == m.hinge_loss([1, 1], [2.0, 3.0]) == 0
    assert m.confusion_matrix([1, 1], [1, 1], labels=[0, 1]).tolist() == [[0, 0], [0, 2]]
    score = [[0.6, 0.3, 0.1], [0.5, 0.1, 0.4]]
    assert m.top_k_accuracy_score([0, 1], score, k=1, labels=[0, 1, 2]) == 0.5
    assert m.f1_score([1, 1, 0, 0], [0, 0, 1, 0], zero_division=1) == 0


@pytest.mark.parametrize(
    ("call", "want"),
    [
        (lambda: m.roc_auc_score([1, 1], [0.2, 0.5]), math.nan),
        (lambda: m.roc_auc_score([0, 1], [0.2, 0.5], sample_weight=[0, 1]), math.nan),
        (lambda: m.ndcg_score([[2, 0], [0, 0]], [[0.9, 0.1], [0.4, 0.3]]), 0.5),
        (lambda: m.precision_score([0, 1], [0, 0]), 0),
    ],
)
def test_a_convention_never_stands_in_silently(call, want):
    with pytest.warns(m.UndefinedMetricWarning) as seen:
        assert_same(call(), want)
    assert seen[0].filename == __file__


def peak_bytes(call):
    call()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "metric",
    [
        m.balanced_accuracy_score,
        m.matthews_corrcoef,
        m.multilabel_confusion_matrix,
        lambda a, b: m.cohen_kappa_score(a, b, weights="quadratic"),
        lambda a, b: m.confusion_matrix(a, b, labels=[4, 5]),
    ],
)
def test_many_classes_need_memory_in_proportion(metric):
    truth = np.arange(30_000)
    assert peak_bytes(lambda: metric(truth, truth - truth % 2)) < 30e6


def test_one_long_label_does_not_widen_every_row():
    truth = ["x" * 20_000] + ["a", "b"] * 30_000
    assert peak_bytes(lambda: m.accuracy_score(truth, truth)) < 5e6


def test_labels_name_the_positive_class_of_a_one_class_batch():
    assert m.brier_score_loss([1, 1], [0.25, 0.25], labels=[1, 2]) == 0.0625
    with pytest.raises(InputError, match="none of the classes"):
        m.brier_score_loss(["no", "no"], [0.1, 0.2], labels=["no", "yes"], pos_label="Yes")


def test_the_positive_label_may_be_an_array_or_tensor():
    assert m.f1_score([0, 1], [0, 1], pos_label=array(1)) == 1
    assert m.f1_score([0, 1], [0, 1], pos_label=pytest.importorskip("torch").tensor(1)) == 1


@pytest.mark.parametrize(
    ("truth", "guess", "names"),
    [
        ([True, False], [1, 0], ["False", "True"]),
        ([1, 0], [1.0, 0.0], ["0", "1"]),
        ([1, 0], [True, False], ["0", "1"]),
        ([1, 0], [1.0, 2.0], ["0.0", "1.0", "2.0"]),
    ],
)
def test_report_lines_are_named_as_the_truth_spells_them(truth, guess, names):
    report = m.classification_report(truth, guess, output_dict=True, zero_division=0)
    assert list(report)[:-3] == names


def test_small_integers_in_lists_come_back_wide():
    values, thresholds = m.metric_at_thresholds([0, 1], [1, 2], lambda y, _: (2 * y - 1).sum())
    assert values.tolist() == [0, 0]
    assert thresholds.dtype == np.int64
    assert m.precision_recall_curve([0, 1], [1, 2])[-1].dtype == np.int64
    assert m.confusion_matrix_at_thresholds([0, 1], [1, 2])[-1].dtype == np.int64


def test_fresh_predictions_beside_a_shuffled_truth_get_their_remedy_first():
    truth = pd.Series([0, 0, 1, 1], index=[3, 2, 1, 0])
    fresh = pd.Series(truth.to_numpy())
    with pytest.raises(InputError, match=r"y_pred\.to_numpy\(\).*y_pred\.loc"):
        m.accuracy_score(truth, fresh)
    assert m.accuracy_score(truth, fresh.to_numpy()) == 1
