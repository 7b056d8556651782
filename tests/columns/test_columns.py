"""Reading containers as numbers or label codes."""

from collections import deque
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fourfold.columns.coded import Coded, join
from fourfold.columns.containers import read
from fourfold.columns.label_codes import as_labels, compact, encode
from fourfold.columns.numbers import as_numbers, as_weights
from fourfold.columns.row_checks import gaps
from fourfold.errors import InputError

pytestmark = pytest.mark.usefixtures("both_forms")

WORDS = ["b", "", "é", "b", "a longer label"]


def decoded(column):
    return (
        [column.labels[c] for c in column.codes] if isinstance(column, Coded) else column.tolist()
    )


@pytest.mark.parametrize(
    "convert",
    [
        tuple,
        np.array,
        lambda words: np.array(words, object),
        lambda words: np.array(words, "T"),
        lambda words: np.array(words, ">U20").repeat(2)[::2],
        pd.Series,
        pd.Index,
        pd.Categorical,
        pl.Series,
        lambda words: pl.Series(words, dtype=pl.Categorical),
        lambda words: pl.Series(words, dtype=pl.Object),
        lambda words: pa.array(["cut off", *words])[1:],
        lambda words: pa.array(words, pa.large_string()),
        lambda words: pa.chunked_array([words[:2], [], words[2:]], pa.string()),
    ],
)
def test_text_is_read_from_any_container(convert):
    assert decoded(read(convert(WORDS), "y")) == WORDS


@pytest.mark.parametrize(
    "values", [[1, 300, -2], [0, 2**63 + 1], [2**70, 1], [True, False], [1, 2.5], [True, 2]]
)
def test_lists_keep_their_exact_values(values):
    assert decoded(read(values, "y")) == values


@pytest.mark.parametrize(
    "column",
    [
        [1, None, 3],
        ["a", float("nan"), "c"],
        np.ma.masked_equal([1, 2, 3], 2),
        pd.Series([1, None, 3], dtype="Int64"),
        pd.Series(["a", None, "c"]),
        pd.Series(["a", None, "c"], dtype="category"),
        pl.Series([True, None, False]),
        pa.array([0.0, 1.5, None, 3])[1:],
        pa.array(["a", None, "c"]),
    ],
)
def test_every_kind_of_gap_is_found(column):
    assert gaps(read(column, "y")).tolist() == [False, True, False]


@pytest.mark.parametrize("convert", [np.asarray, pd.Series, pl.Series, pa.array])
def test_plain_numbers_are_not_copied(convert):
    column = convert(np.arange(100.0))
    assert np.shares_memory(read(column, "y"), read(column, "y"))


@pytest.mark.parametrize(
    "labels", [[5, -2, 5], [0, 10**15, -(10**15)], [2.0, -0.0, 0.0], list(range(0, 10**6, 999))]
)
def test_labels_survive_encoding(labels):
    assert decoded(encode(as_labels(np.array(labels), "y"), "y")) == labels


@pytest.mark.parametrize(
    "value", [3, "abc", {1, 2}, {"a": 1}, iter([1]), [[1], [1, 2]], [1, [2]], [1j]]
)
def test_what_is_no_column_is_refused_by_name(value):
    with pytest.raises(InputError, match="y_true"):
        as_numbers(read(value, "y_true"), "y_true")


def test_decimals_are_numbers_but_numerals_are_not():
    assert as_numbers(read([Decimal("1.5"), Decimal(2)], "y"), "y").tolist() == [1.5, 2]
    with pytest.raises(TypeError, match="no number"):
        as_numbers(read(["1.5"], "y"), "y")


@pytest.mark.parametrize("scale", [5e-324, 1e300])
def test_extreme_weights_are_rescaled_exactly(scale):
    weight = as_weights(np.array([1, 2]) * scale, "w")
    assert weight[1] == 2 * weight[0]
    assert 1e-50 < weight[1] < 1e50


@pytest.mark.parametrize("values", [[[1], ["a"]], deque([1, "a"]), [["a"], [float("nan")]]])
def test_numbers_beside_text_are_not_spelled_out(values):
    with pytest.raises(InputError, match=r"mixes text and numbers|has no value"):
        as_labels(read(values, "y"), "y")


@pytest.mark.parametrize("row", [[2**53 + 1, 0.5], [2**63 + 1, -1]])
def test_nested_lists_keep_their_exact_values(row):
    assert decoded(read([row], "y")[0]) == row


@pytest.mark.parametrize("convert", [pd.Series, pl.Series, pa.array, deque, np.ma.array])
def test_a_list_of_any_rows_is_a_matrix(convert):
    assert read([convert([1, 2]), convert([3, 4])], "y").tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("values", [[9, 1], [[9, 2], [1, 2]]])
def test_a_mask_survives_being_listed(values):
    assert gaps(read(list(np.ma.masked_equal(values, 9)), "y")).tolist() == [True, False]


def test_a_list_may_mix_tensors_and_numbers():
    torch = pytest.importorskip("torch")
    assert read([torch.tensor(2.0, requires_grad=True), 1.0], "y").tolist() == [2, 1]


def test_a_list_of_durations_is_no_column_of_numbers():
    with pytest.raises(InputError, match="one unit"):
        as_numbers(read([np.timedelta64(1, "s")], "y"), "y")


@pytest.mark.parametrize(
    "values",
    [
        [300, -1, 2**63 - 1, -(2**63), True, np.int8(3)],
        [0.5, -1.0, 3, np.float32(0.25), float("inf")],
        [0.5, 2**53 + 1],
        [300, 2**63],
        [300, "7"],
        [0.5, "7"],
        [-1.0, None],
        [0.5, 10**400],
    ],
)
def test_a_late_item_of_another_type_keeps_its_value(values):
    assert decoded(read(values, "y")) == values


@pytest.mark.parametrize("dtype", ["U", ">U9", "S"])
def test_a_thousand_texts_keep_their_labels(dtype):
    words = np.array([f"{k % 37}" * (k % 4) for k in range(1000)], dtype)
    assert decoded(read(words[::-1], "y")) == words[::-1].tolist()


def test_texts_whose_hashes_clash_stay_apart():
    # Under any odd multiplier, the Thue-Morse word and its complement hash alike.
    words = ["".join(pair[k.bit_count() % 2] for k in range(256)) for pair in ("ab", "ba")] * 200
    assert decoded(read(np.array(words), "y")) == words


LEVELS = ["low", "middle", "high", "extreme"]


@pytest.mark.parametrize(
    "make",
    [
        lambda rows: pd.Series(pd.Categorical(rows, LEVELS, ordered=True)),
        lambda rows: pa.array(pd.Categorical(rows, LEVELS, ordered=True)),
        lambda rows: pl.Series(rows, dtype=pl.Enum(LEVELS)),
    ],
)
def test_ordered_categories_keep_their_order(make):
    column = read(make(["high", None, "low", "middle"]), "y")
    assert column.in_order() == ["low", "middle", "high", None]
    assert compact(column[[0, 2]]).in_order() == ["low", "high"]
    assert join([compact(column[:3]), column[3:]]).in_order() == ["low", "middle", "high", None]


def test_other_categories_are_sorted():
    assert read(pd.Categorical(["low", "high"], LEVELS), "y").in_order() == ["high", "low"]


def test_ordered_parts_that_list_only_some_labels_are_interleaved():
    parts = [Coded(np.arange(3), labels, ordered=True) for labels in ("zyw", "yxw")]
    assert join(parts).in_order() == list("zyxw")
    assert join(parts).tolist() == list("zywyxw")


@pytest.mark.parametrize(
    "values",
    [
        [datetime(2024, 3, 1, 12, 30, 0, 5), None, datetime(1969, 1, 1)],
        [datetime(2024, 3, 1, tzinfo=UTC), None, datetime(1969, 1, 1, tzinfo=UTC)],
        [date(2024, 3, 1), None, date(1969, 1, 1)],
        [time(12, 30), None, time(0, 0, 1)],
        [timedelta(days=1), None, timedelta(seconds=-1)],
    ],
)
def test_times_are_the_same_from_every_container(values):
    series = pd.Series(values)
    given = [values, series, series.tolist(), series.astype("category"), series.to_numpy()]
    given += [pa.array(values), pa.array(series), pl.Series(values)]
    if series.dtype.kind in "mM":
        fine = series.dt.as_unit("ns")
        given += [fine, fine.to_numpy(), list(fine.to_numpy()), pa.array(fine)]
    for container in given:
        got = read(container, "when").tolist()
        assert got == values
        assert type(got[0]) is type(values[0])


def test_the_hour_that_the_clocks_repeat_is_two_times():
    hours = pd.Series(pd.date_range("2024-10-27 00:00Z", periods=2, freq="h"))
    hours = hours.dt.tz_convert("Europe/Paris")
    plain = [hour.to_pydatetime() for hour in hours]
    for container in hours, hours.tolist(), plain, pa.array(hours), pl.Series(hours):
        got = [str(hour) for hour in read(container, "when").in_order()]
        assert got == ["2024-10-27 02:00:00+02:00", "2024-10-27 02:00:00+01:00"]


def test_periods_and_intervals_are_text_in_their_own_order():
    months = pd.Series(pd.PeriodIndex(["2024-10", None, "2023-02"], freq="M"))
    assert read(months, "month").in_order() == ["2023-02", "2024-10", None]
    bins = pd.cut(pd.Series([50, 7]), [5, 10, 100])
    assert read(bins, "bin").in_order() == ["(5, 10]", "(10, 100]"]
    assert read(pd.interval_range(9, 11), "bin").in_order() == ["(9, 10]", "(10, 11]"]


def test_integers_past_64_bits_stay_exact():
    values = [10**30 + 1, 10**30]
    for container in pa.array(values, pa.decimal128(38)), pl.Series(values, dtype=pl.Int128):
        assert read(container, "id").tolist() == values


def test_a_list_of_one_answer_is_a_column():
    assert as_labels(read(pa.array([["a"], ["b"]]), "y"), "y").tolist() == ["a", "b"]
    assert gaps(read(pa.array([["a"], None]), "y")).tolist() == [False, True]


def test_half_a_surrogate_pair_is_refused():
    with pytest.raises(InputError, match=r"y holds '\\ud83d', which is no character"):
        read(["fine", "cut \ud83d"], "y")


@pytest.mark.parametrize("container", [list, pd.Series, pa.array, pl.Series])
@pytest.mark.parametrize(
    "rows", [[[], []], [["a", "b"]], [[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]] * 4, [[["a"], ["b"]]]]
)
def test_lists_within_rows_keep_their_axes(container, rows):
    column = read(container(rows), "y")
    assert column.shape == np.shape(rows)
    values = np.array(column.labels)[column.codes] if isinstance(column, Coded) else column
    assert values.tolist() == rows
