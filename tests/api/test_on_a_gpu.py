"""An evaluator works on large batches where they are, shown on CPU tensors that act as CUDA's."""

import numpy as np
import pytest
from samples import assert_same

from fourfold import Evaluator, InputError, compare, evaluate

torch = pytest.importorskip("torch")

CLASSES, ROWS = 32, 12_288
UNRANKED = ["accuracy", "f1_macro", "log_loss", "brier", "top_k_accuracy"]
fetched = []


class Cuda(torch.Tensor):
    """Refuses NumPy, as a GPU's tensor does, and notes what is copied to the host."""

    is_cuda = True

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        if name == "__array__" or (name == "numpy" and not kwargs.get("force")):
            raise TypeError("The tensor is not on the host.")
        if name in ("numpy", "cpu", "__dlpack__") or (name == "to" and "cpu" in str(args[1:])):
            fetched.append(args[0].as_subclass(torch.Tensor).numel())
        return super().__torch_function__(function, types, args, kwargs)


def away(values):
    return torch.as_tensor(values).clone().as_subclass(Cuda)


def labelled(shape, classes=CLASSES):
    random = np.random.default_rng(0)
    truth = random.integers(classes, size=shape)
    logits = random.normal(size=(*shape, classes)) + 2 * np.eye(classes)[truth]
    return np.where(random.random(shape) < 0.2, -100, truth), logits.astype(np.float32)


def after_a_first_batch(send, truth, logits, more=None, **options):
    state = Evaluator("multiclass", ignore=-100, **options)
    state.update(truth[:2], logits=logits[:2], **{k: v[:2] for k, v in (more or {}).items()})
    fetched.clear()
    given = send(logits)
    state.update(send(truth), logits=given, **{k: send(v) for k, v in (more or {}).items()})
    given[...] = 0  # the caller's to reuse
    return state.report()


def same_as_on_the_host(truth, logits, more=None, **options):
    want = after_a_first_batch(torch.tensor, truth, logits, more, **options)
    assert_same(after_a_first_batch(away, truth, logits, more, **options), want)


@pytest.mark.parametrize("shape", [(40_000,), (3, 130, 130)])
def test_labels_are_counted_there(shape):
    truth, logits = labelled(shape, 4)
    pred = logits.argmax(-1)
    fetched.clear()
    state = Evaluator("multiclass", ignore=-100).update(away(truth), away(pred))
    assert_same(state.report(), evaluate(truth, pred, ignore=-100))
    assert 0 < max(fetched) < 1000


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape", "axis"), [((ROWS,), -1), ((24, 512), -1), ((24, 512), 1), ((3, 64, 64), 1)]
)
def test_logits_send_only_values_per_row(shape, axis, dtype):
    truth, logits = labelled(shape)
    same_as_on_the_host(truth, np.moveaxis(logits, -1, axis).astype(dtype), metrics=UNRANKED)
    assert max(fetched) == ROWS


@pytest.mark.parametrize(
    ("more", "options"),
    [
        ({}, {}),
        ({}, {"class_axis": -1}),
        ({}, {"mistakes": 3}),
        ({"by": np.arange(ROWS) % 3}, {}),
        ({"weight": np.arange(ROWS) % 3.0 + (np.arange(ROWS) < 2)}, {}),
        ({"cluster": np.arange(ROWS) // 7}, {}),
    ],
)
def test_the_whole_report_is_the_host_s(more, options):
    same_as_on_the_host(*labelled((ROWS,)), more, **options)


def test_a_batch_that_is_nearly_all_padding_counts_its_few_rows():
    truth, logits = labelled((ROWS,))
    truth[50:] = -100
    same_as_on_the_host(truth, logits)


def test_ruled_out_classes_and_dropped_rows_are_as_on_the_host():
    truth, logits = labelled((ROWS,))
    logits[truth != 5, 5], logits[100:110, 3] = -np.inf, np.nan
    same_as_on_the_host(truth, logits, missing="drop")


@pytest.mark.parametrize(("value", "words"), [(np.nan, "diverged"), (np.inf, "infinite or huge")])
def test_a_bad_logit_is_named(value, words):
    truth, logits = labelled((ROWS,))
    truth[900], logits[900, 3] = 1, value
    with pytest.raises(InputError, match=words) as refusal:
        after_a_first_batch(away, truth, logits)
    assert "900" in str(refusal.value)


@pytest.mark.parametrize("ids", [{}, {"id": np.arange(50)}], ids=["by position", "by id"])
def test_runs_on_a_device_are_paired(ids):
    truth, logits = labelled((50,))
    runs = {
        name: {"truth": away(truth), "logits": away(scale * logits), **ids}
        for name, scale in (("a", 1), ("b", 2))
    }
    want = evaluate(truth, logits={"a": logits, "b": 2 * logits}, ignore=-100)
    assert_same(compare(runs, ignore=-100), want, rel=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(3))
def test_a_constant_model_s_rows_stay_tied_with_those_of_the_first_batch(dtype, seed):
    random = np.random.default_rng(seed)
    logits = np.tile(random.normal(size=CLASSES).astype(dtype), (ROWS, 1))
    state = Evaluator("multiclass")
    for _ in range(2):
        truth = random.choice(CLASSES, ROWS, p=random.dirichlet(np.full(CLASSES, 3)))
        state.update(away(truth), logits=away(logits))
    assert state.report()["roc_auc"].value == 0.5


def test_labels_on_two_gpus_meet_on_the_host():
    class Second(Cuda):
        device = torch.device("cpu", 1)

    truth, logits = labelled((40_000,), 4)
    pred = logits.argmax(-1)
    fetched.clear()
    state = Evaluator("multiclass", ignore=-100).update(away(truth), away(pred).as_subclass(Second))
    assert_same(state.report(), evaluate(truth, pred, ignore=-100))
    assert max(fetched) == 40_000
