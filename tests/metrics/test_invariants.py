"""What holds for every function."""

import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.metrics
from metrics.catalogue import AVERAGES, CALLS, NOT_OVER_ROWS, ROWS, SUMS, assert_same, numbers

from fourfold import metrics
from fourfold.errors import InputError
from fourfold.kernels import arrays

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")

FUNCTIONS = [name for name in metrics.__all__ if name.islower()]
WEIGHTS = np.random.default_rng(9).integers(1, 4, ROWS)


def over(calls):
    return pytest.mark.parametrize("call", list(calls), ids=str)


def weighted(calls):
    return over(call for call in calls if call.takes_weights)


def test_every_function_is_in_a_group():
    assert {call.name for call in CALLS} | NOT_OVER_ROWS == set(FUNCTIONS)


def test_every_scikit_learn_function_has_a_twin_with_its_signature():
    homes = tuple(
        f"sklearn.metrics._{home}" for home in ("classification", "ranking", "regression")
    )
    theirs = [f for f in vars(sklearn.metrics).values() if inspect.isfunction(f)]
    theirs = [function for function in theirs if function.__module__ in homes]
    assert len(theirs) == 52

    def shape(function):
        parameters = inspect.signature(function).parameters.values()
        return [(p.name, p.kind, repr(p.default)) for p in parameters]

    for function in theirs:
        assert shape(getattr(metrics, function.__name__)) == shape(function)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_pickle_and_show_an_example(name):
    function = getattr(metrics, name)
    assert pickle.loads(pickle.dumps(function)) is function
    assert f"{name}(" in function.__doc__.partition(">>>")[2]


@over(call for call in CALLS if hasattr(sklearn.metrics, call.name))
def test_equals_scikit_learn(call, both_forms):
    columns = call.inputs()
    for more in [{}, {"sample_weight": WEIGHTS / 8}][: 1 + call.takes_weights]:
        ours, theirs = call(*columns, **more), call(*columns, module=sklearn.metrics, **more)
        assert_same(ours, theirs)
        assert isinstance(ours, float if isinstance(theirs, float) else type(theirs))
        if isinstance(theirs, np.ndarray):
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)


@over(CALLS)
def test_compiled_and_portable_kernels_agree(call, monkeypatch):
    portable = call(*call.inputs(1))
    monkeypatch.setattr(arrays, "LARGE_FROM", 1)
    assert_same(call(*call.inputs(1)), portable, 1e-12)


@over(CALLS)
def test_row_order_does_not_matter(call, both_forms):
    a, b = call.inputs()
    order = np.random.default_rng(1).permutation(ROWS)
    assert_same(call(a[order], b[order]), call(a, b))


@weighted(CALLS)
def test_whole_weights_equal_repeated_rows(call, both_forms):
    a, b = call.inputs()
    times = np.where(np.arange(ROWS) % 7 == 0, 0, WEIGHTS)
    assert_same(call(a, b, sample_weight=times), call(a.repeat(times, 0), b.repeat(times, 0)))


@weighted(AVERAGES)
def test_scaling_weights_changes_no_average(call, both_forms):
    columns = call.inputs()
    for scale in (2.0**-1070, 1e-200, 1e-25, 0.1, 1e25, 1e200, 1e307):
        scaled = call(*columns, sample_weight=WEIGHTS * scale)
        assert_same(scaled, call(*columns, sample_weight=WEIGHTS))


@over(SUMS)
def test_totals_of_parts_add_up_to_the_whole(call, both_forms):
    a, b = call.inputs()
    parts = [numbers(call(a[rows], b[rows])) for rows in (slice(23), slice(23, None))]
    assert_same(sum(parts), call(a, b))


@over(call for call in AVERAGES if call.name != "metric_at_thresholds")
def test_averages_survive_being_split_into_blocks_and_chunks(call):
    a, b = call.inputs()
    times = (arrays.LARGE_FROM if b.ndim == 1 else 40_000) // ROWS + 1
    # Repeated in place, so that no block resembles the whole.
    assert_same(call(a.repeat(times, 0), b.repeat(times, 0)), call(a, b))


@over(CALLS)
def test_inputs_are_never_modified(call, both_forms):
    columns = call.inputs()
    more = {"sample_weight": WEIGHTS / 2} if call.takes_weights else {}
    given = [*columns, *more.values()]
    before = [column.copy() for column in given]
    call(*columns)
    call(*columns, **more)
    assert all(map(np.array_equal, given, before))


def _swapped_and_strided(values):
    values = values.astype(values.dtype.newbyteorder()).repeat(2, axis=-1)[..., ::2]
    values.flags.writeable = False
    return values


CONTAINERS = [
    np.ndarray.tolist,
    np.asfortranarray,
    _swapped_and_strided,
    lambda v: v.astype(object),
    lambda v: v.reshape(ROWS, -1),
    lambda v: (pd.Series if v.ndim == 1 else pd.DataFrame)(v, index=np.arange(ROWS)[::-1]),
    lambda v: (pl.Series if v.ndim == 1 else pl.DataFrame)(v),
    lambda v: (pl.Series if v.ndim == 1 else pl.DataFrame)(v).to_arrow(),
]


@over(CALLS)
def test_the_container_does_not_matter(call, both_forms):
    columns = call.inputs()
    for convert in CONTAINERS:
        assert_same(call(*map(convert, columns)), call(*columns))


@over(call for call in CALLS if call.inputs()[0].ndim == 2)
def test_frames_are_matched_by_column_name(call):
    a, b = (pd.DataFrame(column).add_prefix("x") for column in call.inputs())
    assert_same(call(a, b[b.columns[::-1]]), call(a, b))


@over(call for call in CALLS if call.make.__name__ == "probabilities")
def test_probability_columns_are_matched_to_classes_by_name(call):
    truth, proba = call.inputs()
    names = np.array(["ant", "bee", "cat", "dog"])
    frame = pd.DataFrame(proba, columns=names)[["cat", "ant", "dog", "bee"]]
    assert_same(call(names[truth], frame), call(truth, proba))
    assert_same(call(names[truth], pl.from_pandas(frame.add_prefix("p_"))), call(truth, proba))


@over(CALLS)
def test_bad_rows_are_refused(call, both_forms):
    a, b = call.inputs()

    def spoiled(values, value):
        values = values.astype(float)
        values[ROWS // 2] = value
        return values

    frames = [pd.DataFrame(a), pd.DataFrame(b)[::-1]]
    pairs = [(a[:0], b[:0]), (a, b[1:]), (a, b[:1]), frames, (a, None)]
    pairs += [(np.ma.masked_equal(a, a.flat[0]), b), (a, np.full(b.shape, "x"))]
    for value in (np.nan, np.inf, -np.inf):
        pairs += [(spoiled(a, value), b), (a, spoiled(b, value))]
    for pair in pairs:
        with pytest.raises(InputError):
            call(*pair)
    if call.takes_weights:
        for weight in (spoiled(WEIGHTS, -1), spoiled(WEIGHTS, np.nan), WEIGHTS * 0, WEIGHTS[1:]):
            with pytest.raises(InputError, match="sample_weight"):
                call(a, b, sample_weight=weight)
        with pytest.raises(InputError):
            call(a, spoiled(b, np.nan), sample_weight=spoiled(WEIGHTS, 0))
