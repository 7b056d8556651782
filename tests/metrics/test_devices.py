"""Arrays that are not on the host: the core metrics run where they are."""

import os
import subprocess
import sys
import textwrap
from functools import partial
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


def test_a_softmax_in_half_precision_counts_as_its_numpy_copy():
    torch = pytest.importorskip("torch")
    truth = np.arange(ROWS) % 3
    proba = torch.tensor(np.random.default_rng(0).normal(0, 9, (ROWS, 3))).softmax(dim=1).half()
    for metric in m.log_loss, partial(m.roc_auc_score, multi_class="ovr"):
        assert metric(truth, proba) == metric(truth, proba.numpy())


@pytest.mark.parametrize("dtype", ["uint16", "uint32", "uint64", ">i4", "longdouble"])
def test_host_labels_of_any_dtype_meet_a_device_array(send, dtype):
    truth, guess = np.array([0, 1, 1, 0], dtype), send(np.array([0, 1, 0, 0]))
    assert (m.accuracy_score(truth, guess), m.recall_score(truth, guess)) == (0.75, 0.5)
    assert (m.roc_auc_score(truth, guess), m.mean_absolute_error(truth, guess)) == (0.75, 0.25)


def _refusing(torch, refuses, **flags):
    """Makes tensors that raise on some operations until they have come to the host."""

    def dispatch(cls, function, types, args=(), kwargs=None):
        if refuses(function.__name__, [*args, *(kwargs or {}).values()]):
            raise TypeError(f"{function.__name__} is not available here")
        return super(cls, cls).__torch_function__(function, types, args, kwargs or {})

    away = type("Away", (torch.Tensor,), {"__torch_function__": classmethod(dispatch), **flags})
    return lambda values: torch.tensor(values).as_subclass(away)


@pytest.mark.parametrize("call", list(filter(_stays, CALLS)), ids=str)
def test_a_device_without_float64_gives_the_host_s_numbers(call):
    torch = pytest.importorskip("torch")
    send = _refusing(torch, lambda _, args: any(a is torch.float64 for a in args), is_cpu=False)
    a, b = (c.astype("f4") if c.dtype.kind == "f" else c for c in call.inputs())
    assert_same(call(send(a), send(b)), call(a, b))


def test_weights_work_in_deterministic_mode(monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda: True)
    send = _refusing(torch, lambda name, _: name in ("bincount", "cumsum"), is_cuda=True)
    truth, guess, weight = map(send, ([0, 1, 1], [0, 1, 0], [1.0, 3.0, 1.0]))
    assert m.recall_score(truth, guess, sample_weight=weight) == 0.75
    assert m.roc_auc_score(truth, guess, sample_weight=weight) == 0.875


def test_jax_rounds_no_other_argument():
    jnp = pytest.importorskip("jax.numpy")
    assert m.roc_auc_score(jnp.array([0, 1]), np.array([1 - 2e-9, 1 - 1e-9])) == 1


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float8_e5m2"])
def test_jax_floats_work_whole_as_lists_and_through_numpy(dtype):
    jnp = pytest.importorskip("jax.numpy")
    score = jnp.array([0.25, 0.5, 0.75], dtype)
    for given in score, list(score), np.asarray(score), list(np.asarray(score)):
        assert m.brier_score_loss(jnp.array([0, 1, 1]), given) == 0.125


def test_a_sharded_jax_array_is_gathered():
    jax = pytest.importorskip("jax")
    code = """
        import jax, numpy as np
        from fourfold.metrics import mean_absolute_error
        mesh = jax.sharding.Mesh(jax.devices("cpu"), "rows")
        layout = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("rows"))
        values = jax.device_put(np.arange(4.0), layout)
        print(len(values.devices()), mean_absolute_error(np.zeros(4), values))
    """
    command = [sys.executable, "-c", textwrap.dedent(code)]
    env = os.environ | {"JAX_NUM_CPU_DEVICES": "2"}
    assert subprocess.check_output(command, env=env, text=True).split() == ["2", "1.5"]
    with pytest.raises(InputError, match="outside any compiled function"):
        jax.jit(lambda values: m.mean_absolute_error([0, 1], values))(np.zeros(2))


def test_an_array_that_offers_only_dlpack_is_read():
    class Foreign:
        def __dlpack__(self, **options):
            return np.array([0, 1, 1]).__dlpack__(**options)

    assert m.accuracy_score(Foreign(), [0, 1, 0]) == 2 / 3
