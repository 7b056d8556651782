"""Arrays that are not on the host: the core metrics run where they are."""

import sys
from types import SimpleNamespace

import array_api_compat
import array_api_strict
import numpy as np
import pytest
from metrics.catalogue import CALLS, ROWS, assert_same

from fourfold import metrics as m
from fourfold.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CORE = {
    *("accuracy_score", "confusion_matrix", "precision_score", "recall_score", "f1_score"),
    *("fbeta_score", "precision_recall_fscore_support", "classification_report", "log_loss"),
    *("brier_score_loss", "mean_absolute_error", "mean_squared_error", "r2_score"),
    *("root_mean_squared_error", "mean_absolute_percentage_error"),
}
WEIGHTS = np.random.default_rng(0).random(ROWS)


def _stays(call):
    if call.name in ("roc_auc_score", "average_precision_score"):
        return call.make.__name__ == "scores" and not call.options
    return call.name in CORE and call.make.__name__ != "label_sets"


@pytest.fixture(params=["strict", "torch"])
def send(request, monkeypatch):
    """Put a NumPy array on a stand-in for a GPU."""
    if request.param == "torch":
        torch = pytest.importorskip("torch")

        class Cuda(torch.Tensor):
            is_cuda = True

        return lambda values: torch.tensor(np.asarray(values)).as_subclass(Cuda)

    # In CuPy's place: it offers only the standard, and refuses arrays from another device.
    device = array_api_strict.Device("device1")

    def send(values):
        return array_api_strict.asarray(values, device=device)

    def bincount(index, weights, minlength, fetch=np.from_dlpack):
        return send(
            np.bincount(fetch(index), None if weights is None else fetch(weights), minlength)
        )

    monkeypatch.setattr(array_api_strict, "bincount", bincount, raising=False)
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=type(send([0]))))
    monkeypatch.setattr(array_api_compat, "is_cupy_array", lambda _: False)
    monkeypatch.setattr(array_api_compat, "array_namespace", lambda _: array_api_strict)
    return send


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_device_arrays_give_the_host_s_numbers(call, send):
    a, b = call.inputs()
    assert_same(call(send(a), send(b)), call(a, b))
    if call.takes_weights:
        want = call(a, b, sample_weight=WEIGHTS)
        assert_same(call(send(a), send(b), sample_weight=send(WEIGHTS)), want)
        assert_same(call(a.tolist(), send(b), sample_weight=WEIGHTS), want)


@pytest.mark.parametrize("call", list(filter(_stays, CALLS)), ids=str)
def test_only_small_results_come_to_the_host(call, send, monkeypatch):
    sizes, fetch = [], np.from_dlpack

    def spy(*args, **options):
        array = fetch(*args, **options)
        sizes.append(array.size)
        return array

    a, b, weight = (send(column.repeat(10, 0)) for column in (*call.inputs(), WEIGHTS))
    monkeypatch.setattr(np, "from_dlpack", spy)
    call(a, b)
    call(a, b, sample_weight=weight)
    assert 0 < max(sizes) < 50


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float32"])
def test_labels_of_any_dtype_are_counted(send, dtype):
    truth, guess = (send(np.array(v, dtype)) for v in ([0, 1, 1, 0], [0, 1, 0, 0]))
    score = send(np.array([0.25, 0.5, 0.5, 0.5], "float32"))
    assert (m.accuracy_score(truth, guess), m.recall_score(truth, guess)) == (0.75, 0.5)
    assert (m.roc_auc_score(truth, score), m.roc_auc_score(truth, guess)) == (0.75, 0.75)
    assert m.brier_score_loss(truth, score) == 13 / 64
    assert m.r2_score(truth, guess) == 0


def test_text_labels_meet_scores_on_a_device(send):
    assert m.roc_auc_score(["no", "yes"], send([0.25, 0.75])) == 1


@pytest.mark.parametrize(
    "metric", [m.accuracy_score, m.f1_score, m.roc_auc_score, m.log_loss, m.r2_score]
)
def test_a_gap_on_a_device_is_named(metric, send):
    with pytest.raises(InputError, match=r"no value in 1 of 3 rows \(first: row 1\)"):
        metric(send([0, 1, 1]), send([0.0, np.nan, 1.0]))


def test_bfloat16_and_gradients_are_accepted():
    torch = pytest.importorskip("torch")
    score = torch.tensor([0.25, 0.5, 0.75], dtype=torch.bfloat16, requires_grad=True)
    truth = torch.tensor([0, 1, 1])
    assert m.roc_auc_score(truth, score) == 1
    assert m.mean_absolute_error(truth, score) == pytest.approx(1 / 3)
    assert m.brier_score_loss(truth, score * 1) == 0.125


@pytest.mark.filterwarnings("error")
def test_a_softmax_in_bfloat16_counts_as_probabilities():
    torch = pytest.importorskip("torch")
    truth = np.arange(ROWS) % 3
    logits = torch.tensor(np.random.default_rng(0).normal(size=(ROWS, 3)))
    proba = logits.softmax(dim=1).bfloat16()
    assert_same(m.log_loss(truth, proba), m.log_loss(truth, logits.softmax(dim=1)), 1e-2)
    assert 0.3 < m.roc_auc_score(truth, proba, multi_class="ovr") < 0.7
