"""Columns of quantities, scores, probabilities and weights."""

from __future__ import annotations

import math
from numbers import Number
from typing import Any, overload

import numpy as np

from fourfold.columns.coded import Coded
from fourfold.columns.containers import AnyColumn, Column
from fourfold.columns.precision import wide_dtype
from fourfold.columns.row_checks import refuse_gaps, refuse_labels, refuse_rows
from fourfold.errors import InputError, InputTypeError
from fourfold.kernels.arrays import AnyArray, Array, cast, kind, namespace, to_host
from fourfold.kernels.summing import extent, over_blocks, sum_across

_SCORE_ARGUMENTS = ("y_score", "y_proba", "pred_decision")


def _is_real(value: Any) -> bool:
    return value is None or (isinstance(value, Number) and not isinstance(value, complex))


@overload
def as_numbers(column: Column, name: str) -> Array: ...
@overload
def as_numbers(column: AnyColumn, name: str) -> AnyArray: ...
def as_numbers(column: AnyColumn, name: str) -> AnyArray:
    """A column's numbers, with NaN for gaps. Text is refused, even text that spells a number."""
    if not isinstance(column, Coded):
        return column
    try:
        remedy = "Convert the column to numbers in one unit."
        refuse_labels(column, lambda v: not _is_real(v), name, "a value that is no number", remedy)
    except InputError as error:
        raise InputTypeError(*error.args) from None
    values: list[Any] = [v if v is not None and _is_real(v) else math.nan for v in column.labels]
    if all(type(value) is int and abs(value) < 2**63 for value in values):
        return np.array(values, np.int64)[column.codes]
    huge = any(type(value) is int and abs(value) > 2**53 for value in values)
    return np.array(values, wide_dtype() if huge else np.float64)[column.codes]


def fraction_rows(column: Column) -> Array:
    if isinstance(column, Coded):
        return np.array([isinstance(x, float) and x % 1 > 0 for x in column.labels])[column.codes]
    return np.asarray(np.floor(column) < column)  # NaN is none


def count_fractions(column: Column, enough: int) -> int:
    """How many values are fractions, or any number above `enough` if the first rows hold those."""

    def count(part: Column) -> int:
        return int(np.count_nonzero(fraction_rows(part)))

    if isinstance(column, Coded):
        return count(column) if any(isinstance(x, float) for x in column.labels) else 0
    if column.dtype.kind != "f":
        return 0
    early = count(column[:256])
    return early if early > enough else sum(over_blocks(count, column))


def refuse_non_finite(values: AnyArray, name: str) -> None:
    """Raise for NaN or infinity. This reads every row: call it once a cheaper test has failed."""
    values = to_host(values)
    cause = " The model may have diverged." if name in _SCORE_ARGUMENTS else ""
    refuse_gaps(values, name, f"Fill or remove those rows.{cause}")
    refuse_rows(values, np.isinf(values), name, "an infinite value", "Fix or remove those rows.")


def finite_extent(values: AnyArray, name: str) -> tuple[Any, Any]:
    """The least and greatest value, which must be finite."""
    low, high = extent(values)
    if not (math.isfinite(low) and math.isfinite(high)):
        refuse_non_finite(values, name)
    return low, high


def check_probabilities(values: AnyArray, name: str) -> None:
    """Refuse values outside 0 to 1."""
    low, high = finite_extent(values, name)
    if low < 0 or high > 1:
        values = to_host(values)
        remedy = "Pass probabilities, not logits or percentages."
        refuse_rows(values, (values < 0) | (values > 1), name, "a value outside 0 to 1", remedy)


def check_not_negative(values: AnyArray, name: str) -> Any:
    """Refuse negative values, and return the greatest."""
    low, high = finite_extent(values, name)
    if low < 0:
        values = to_host(values)
        refuse_rows(values, values < 0, name, "a negative value", "Use 0 or more.")
    return high


def weight_unit(heaviest: float) -> float:
    """The power of two to divide weights by, so that their squares and products fit a float.

    It changes no average. It moves in wide steps, so that batches nearly always agree on it.
    """
    if heaviest == 0 or 1e-50 < heaviest < 1e50:
        return 1.0
    return math.ldexp(1, 64 * min(max(math.frexp(heaviest)[1] // 64, -15), 15))


@overload
def as_weights(column: Column, name: str, keep_scale: bool = False) -> Array: ...
@overload
def as_weights(column: AnyColumn, name: str, keep_scale: bool = False) -> AnyArray: ...
def as_weights(column: AnyColumn, name: str, keep_scale: bool = False) -> AnyArray:
    """Checked float64 weights, in their `weight_unit` unless the caller reports their totals."""
    weight = cast(as_numbers(column, name), "float64")
    high = check_not_negative(weight, name)
    if high == 0:
        raise InputError(f"{name} is 0 in every row, so nothing counts. Give some row a weight.")
    unit = 1.0 if keep_scale else weight_unit(high)
    return weight if unit == 1 else weight / unit


def check_above(
    values: AnyArray, name: str, limit: float, why: str, or_equal: bool = False
) -> None:
    """Refuse values that a formula with logarithms or powers cannot take."""
    low, _ = finite_extent(values, name)
    if low < limit or (low == limit and not or_equal):
        values = to_host(values)
        bad = values < limit if or_equal else values <= limit
        fault = f"a value below {limit:g}" if or_equal else f"a value of {limit:g} or less"
        refuse_rows(values, bad, name, fault, f"{why} is undefined there: fix those rows.")


def epsilon(values: AnyArray) -> float:
    """The rounding step at 1 of the dtype that these probabilities came in."""
    if kind(values) != "f":
        return 2.0**-52
    return max(float(namespace(values).finfo(values.dtype).eps), 2.0**-52)


def rows_sum_to_one(matrix: AnyArray, slack: float) -> bool:
    """Whether each row of a probability matrix is a whole distribution."""

    def furthest(block: AnyArray) -> Any:
        low, high = extent(sum_across(cast(block, "float64")))
        return max(1 - low, high - 1)

    gap = max(over_blocks(furthest, matrix))
    if gap <= slack or gap > 2**-7:
        return bool(gap <= slack)
    # bfloat16 arrives widened to float32, but its empty low bits show how coarse it is.
    head = np.array(to_host(matrix[: min(matrix.shape[0], 100), :]))
    return bool(head.dtype == np.float32 and not (head.view(np.uint32) & 0xFFFF).any())
