"""Rows of class scores, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy import special

from fourfold.kernels.score_rows import best_columns, places, softmax, transposed


@pytest.fixture(params=["host", "by column", "torch"])
def send(request):
    if request.param == "torch":
        return pytest.importorskip("torch").tensor
    return np.asarray if request.param == "host" else np.asfortranarray


def scored(rows, width, dtype="f4"):
    rng = np.random.default_rng(0)
    return rng.integers(width, size=rows), rng.normal(0, 3, (rows, width)).astype(dtype)


shapes = pytest.mark.parametrize("shape", [(0, 3), (1, 2), (60_000, 5), (900, 63), (900, 300)])


@shapes
@pytest.mark.parametrize("digits", [0, 9])
def test_the_best_column_is_the_first_and_the_later_class_wins_a_place(send, shape, digits):
    truth, scores = scored(*shape)
    scores = scores.round(digits)
    assert np.array_equal(best_columns(send(scores)), scores.argmax(axis=1))
    order = scores.argsort(axis=1, kind="stable")[:, ::-1]
    assert np.array_equal(places(truth, send(scores)), (order == truth[:, None]).argmax(axis=1))


def test_ranks_decide_ties():
    assert places(np.arange(3), np.ones((3, 3)), np.array([2, 0, 1])).tolist() == [0, 2, 1]


@shapes
def test_softmax_equals_scipy_s(send, shape):
    truth, logits = scored(*shape)
    got, before = softmax(given := send(logits), truth, np.float64), logits.astype(float)
    want, hot = special.softmax(before, axis=1), truth[:, None] == np.arange(shape[1])
    np.testing.assert_allclose(got.proba, want, rtol=1e-13)
    np.testing.assert_allclose(got.log_loss, -np.log(want[hot]), rtol=1e-13, atol=1e-15)
    np.testing.assert_allclose(got.brier, ((want - hot) ** 2).sum(axis=1), rtol=1e-13, atol=1e-15)
    assert np.array_equal(given, before)
    assert softmax(given, truth).proba is None


@pytest.mark.parametrize("width", [20, 300])
def test_equal_logits_give_equal_probabilities_whatever_the_truth(width):
    truth, logits = scored(2 * (1 << 16) // width + 1, width, "f8")
    logits[:] = logits[0]
    alone = softmax(logits[:1], truth[:1], np.float64).proba
    for layout in np.asarray, np.asfortranarray:
        assert (softmax(layout(logits), truth, np.float64).proba == alone).all()


def test_saturated_logits_keep_their_losses(send):
    logits = np.array([[100, 0, -np.inf], [1000, 0, -np.inf]])
    got = softmax(send(logits), np.array([0, 1]))
    np.testing.assert_allclose(got.log_loss, [np.exp(-100), 1000], rtol=1e-14)
    np.testing.assert_allclose(got.brier, [2 * np.exp(-200), 2], rtol=1e-14)


@shapes
def test_transposing_gives_contiguous_columns(shape):
    _, scores = scored(*shape)
    assert np.array_equal(transposed(scores), scores.T)
    assert transposed(scores).flags.c_contiguous
