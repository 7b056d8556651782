"""Generated inputs, against scikit-learn and against exact fractions."""

from fractions import Fraction

import numpy as np
import pytest
import sklearn.metrics as sk
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from metrics.catalogue import assert_same
from scipy import sparse

from fourfold import metrics as m

pytestmark = [pytest.mark.usefixtures("both_forms"), pytest.mark.filterwarnings("ignore")]
generated = settings(
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
ALPHABETS = [
    [0, 1],
    [False, True],
    [-3, 0, 7, 2**40],
    [1.0, 2.0, 5.0],
    ["a", "B", "é", "a long label"],
]
WEIGHT = st.sampled_from([0.1, 1.0, 2.5, 7.0])


def columns(*cells, least=1):
    rows = st.lists(st.tuples(*cells), min_size=least, max_size=20)
    return rows.map(lambda rows: [np.array(column) for column in zip(*rows, strict=True)])


def labelled(alphabet):
    return columns(st.sampled_from(alphabet), st.sampled_from(alphabet), WEIGHT)


@generated
@given(
    st.sampled_from(ALPHABETS).flatmap(labelled), st.integers(0, 5), st.sampled_from([0, 1, np.nan])
)
def test_the_report_is_scikit_learn_s_text(rows, digits, zero_division):
    truth, guess, _ = rows
    for labels in (None, np.unique(guess)[::-1]):
        options = {"digits": digits, "zero_division": zero_division, "labels": labels}
        want = sk.classification_report(truth, guess, **options)
        assert m.classification_report(truth, guess, **options) == want


@generated
@given(st.sampled_from(ALPHABETS).flatmap(labelled))
def test_label_metrics_equal_scikit_learn_s(rows):
    truth, guess, weight = rows
    for name in (
        "accuracy_score",
        "confusion_matrix",
        "balanced_accuracy_score",
        "cohen_kappa_score",
    ):
        ours, theirs = (
            getattr(module, name)(truth, guess, sample_weight=weight) for module in (m, sk)
        )
        assert_same(ours, theirs)


@generated
@given(columns(*[st.lists(st.integers(0, 1), min_size=3, max_size=3)] * 2, WEIGHT))
def test_sparse_and_dense_label_sets_equal_scikit_learn_s(rows):
    truth, guess, weight = rows
    options = {"sample_weight": weight, "output_dict": True, "labels": [2, 0]}
    want = sk.classification_report(truth, guess, **options)
    exact = sk.accuracy_score(truth, guess, sample_weight=weight)
    for pair in (
        (truth, guess),
        (sparse.coo_array(truth), guess),
        (sparse.csr_matrix(truth), sparse.csc_array(guess)),
    ):
        assert_same(m.classification_report(*pair, **options), want)
        assert_same(m.accuracy_score(*pair, sample_weight=weight), exact)


@generated
@given(columns(st.integers(0, 1), st.sampled_from([-2.0, -0.0, 0.0, 0.25, 1.0, 1e9]), WEIGHT))
def test_curves_equal_scikit_learn_s(rows):
    truth, score, weight = rows
    for name in (
        "precision_recall_curve",
        "average_precision_score",
        "confusion_matrix_at_thresholds",
    ):
        ours, theirs = (
            getattr(module, name)(truth, score, sample_weight=weight) for module in (m, sk)
        )
        assert_same(ours, theirs)
    assert_same(m.roc_curve(truth, score), sk.roc_curve(truth, score))


@generated
@given(columns(st.booleans(), st.floats(-1e300, 1e300), st.integers(1, 9), least=2))
def test_auc_is_the_exact_share_of_ordered_pairs(rows):
    truth, score, weight = rows
    truth[:2] = False, True
    pos, neg = truth.nonzero()[0], (~truth).nonzero()[0]
    pairs = [(int(weight[i] * weight[j]), score[i], score[j]) for i in pos for j in neg]
    wins = sum(w * (1 if a > b else Fraction(1, 2) if a == b else 0) for w, a, b in pairs)
    assert_same(
        m.roc_auc_score(truth, score, sample_weight=weight), wins / sum(w for w, *_ in pairs)
    )


@generated
@given(
    columns(*[st.floats(-1e3, 1e3).map(lambda v: round(v, 3))] * 2, WEIGHT, least=2),
    st.sampled_from([0, 1e12]),
)
def test_r2_and_mae_equal_exact_fractions(rows, offset):
    truth, guess, weight = rows[0] + offset, rows[1] + offset, rows[2]
    t, g, w = (np.array(list(map(Fraction, column))) for column in (truth, guess, weight))
    spread, loss = sum(w * (t - sum(w * t) / sum(w)) ** 2), sum(w * (t - g) ** 2)
    want = 1 - loss / spread if spread else loss == 0
    assert_same(m.r2_score(truth, guess, sample_weight=weight), want)
    assert_same(
        m.mean_absolute_error(truth, guess, sample_weight=weight), sum(w * abs(t - g)) / sum(w)
    )


@pytest.mark.usefixtures("both_forms")
@pytest.mark.parametrize("name", ["roc_curve", "confusion_matrix_at_thresholds"])
@pytest.mark.parametrize(
    ("positives", "digits", "gap", "weighted"),
    [
        (0.5, 16, 1, False),
        (0.5, 0, 1, True),
        (0.001, 4, 1, True),
        (0.4, 3, 99, False),
        (0, 5, 0, False),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_curves_that_are_built_in_pieces_equal_scikit_learn_s(
    name, positives, digits, gap, weighted
):
    random, rows = np.random.default_rng(0), 150_001
    truth = (random.random(rows) < positives) * 1
    score = random.normal(gap * truth).round(digits)
    weight = random.integers(3, size=rows) if weighted else None
    ours, theirs = (getattr(module, name)(truth, score, sample_weight=weight) for module in (m, sk))
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-12)
