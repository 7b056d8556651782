"""Means of per-row losses on quantities, repeated in a wider float if float64 falls short."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from fourfold.columns.containers import Values, flat, read
from fourfold.columns.headings import by_columns
from fourfold.columns.numbers import as_weights, refuse_non_finite
from fourfold.columns.parameters import check_choice
from fourfold.columns.precision import exact_dtype, wide_dtype
from fourfold.errors import InputError
from fourfold.kernels.arrays import AnyArray, Array, cast, namespace, to_host
from fourfold.kernels.compiler import arithmetic
from fourfold.kernels.summing import RowValue, sum_rows, total_weight
from fourfold.kernels.threads import each_block
from fourfold.metrics.arguments import hosted, read_quantities
from fourfold.metrics.conventions import average_of

TINY = 1e-250  # a sum of squares below this may have lost terms to underflow


@arithmetic
def _minute(xp: Any, truth: Any, pred: Any, limit: Any) -> Any:
    """Positive where a value is not 0, yet so small that differences may square to nothing."""
    a, b = abs(truth), abs(pred)
    return a * (1 + xp.sign(limit - a)) + b * (1 + xp.sign(limit - b))


class Residuals:
    """True and predicted values of one shape. Results have one value per column of a matrix."""

    __slots__ = ("dtype", "pred", "total", "truth", "weight")

    def __init__(self, truth: AnyArray, pred: AnyArray, weight: AnyArray | None) -> None:
        self.truth, self.pred, self.weight = truth, pred, weight
        self.total = total_weight(truth, weight)
        self.dtype = exact_dtype(truth, pred)
        if self.dtype != "float64":
            self._come_home()

    def _come_home(self) -> None:
        self.truth, self.pred = to_host(self.truth), to_host(self.pred)
        self.weight = hosted(self.weight)

    def widen(self) -> bool:
        """Refuse gaps and infinities, then change to the wide float; False if it was in use."""
        refuse_non_finite(self.truth, "y_true")
        refuse_non_finite(self.pred, "y_pred")
        narrow, self.dtype = self.dtype == "float64", wide_dtype()
        self._come_home()
        return narrow

    def _trusted(self, sums: list[Any]) -> bool:
        if not np.isfinite(sums).all():
            return False
        if np.all(abs(sums[-1]) > TINY) or self.dtype != "float64":
            return True
        return not np.any(sum_rows((_minute,), self.truth, self.pred, None, 1e-100)[0])

    def means(self, *losses: RowValue, constant: Any = 0.0) -> list[Any]:
        """The weighted mean of each loss. Put last the one that must not underflow."""
        sums = sum_rows(losses, self.truth, self.pred, self.weight, constant, self.dtype)
        usual = type(sums[0]) is np.float64 and abs(sums[-1]) > TINY
        if not ((usual and all(map(math.isfinite, sums))) or self._trusted(sums)) and self.widen():
            return self.means(*losses, constant=constant)
        return [value / self.total for value in sums]

    def typical_row(self) -> tuple[Any, Any]:
        """The truth and prediction of a row that counts."""
        weight = self.weight
        row = 0 if weight is None or weight[0] > 0 else int(namespace(weight).argmax(weight))
        if type(self.truth) is np.ndarray and self.dtype == "float64" and self.truth.ndim == 1:
            return float(self.truth[row]), float(self.pred[row])
        truth, pred = (cast(to_host(v[row, ...]), self.dtype) for v in (self.truth, self.pred))
        return truth[()], pred[()]

    def against(self, guess: Any) -> Residuals:
        """The same truth on the host, beside one prediction for every row."""
        self._come_home()
        return Residuals(self.truth, np.broadcast_to(guess, self.truth.shape), self.weight)

    def misses(self) -> Array:
        """Every absolute error, on the host, with each output's together in memory."""
        _, misses = self.largest_miss(np.empty(self.truth.shape, self.dtype, order="F"))
        assert misses is not None
        return misses

    def largest_miss(self, out: Array | None = None) -> tuple[float, Array | None]:
        """The largest absolute error on the host, and every one of them if `out` is given."""

        def work(rows: slice) -> Any:
            into = None if out is None else out[rows]
            miss = np.subtract(self.pred[rows], self.truth[rows], into, dtype=self.dtype)
            return np.abs(miss, out=miss).max()

        with np.errstate(all="ignore"):
            largest = np.max(each_block(work, self.truth.shape[0], self.truth[0].size))
        if not np.isfinite(largest) and self.widen():
            return self.largest_miss(None if out is None else out.astype(self.dtype))
        return largest, out


def residuals(
    y_true: Values, y_pred: Values, sample_weight: Values | None, keep_device: bool = False
) -> Residuals:
    return Residuals(*read_quantities(y_true, y_pred, sample_weight, keep_device))


def one_output(y_true: Values, y_pred: Values, sample_weight: Values | None) -> Residuals:
    rows = residuals(y_true, y_pred, sample_weight)
    flat(rows.truth, "y_true")
    return rows


def combined(values: Any, multioutput: Any, y_true: Values, variance: Any = None) -> Any:
    """A score per output, or their average. "variance_weighted" needs `variance`."""
    default = type(multioutput) is str and multioutput == "uniform_average"
    if default and type(values) is not np.ndarray:
        return float(values)
    values = np.atleast_1d(values)
    if multioutput is None or isinstance(multioutput, str):
        more = () if variance is None else ("variance_weighted", None)
        check_choice("multioutput", multioutput, "uniform_average", "raw_values", *more)
        if multioutput == "raw_values":
            return values.astype(np.float64)
        by_variance = multioutput == "variance_weighted"
        return average_of(values, np.atleast_1d(variance) if by_variance else None)
    weights = as_weights(flat(read(multioutput, "multioutput"), "multioutput"), "multioutput")
    if len(weights) != len(values) or len(values) == 1:
        raise InputError(
            f"multioutput has {len(weights):,} weights for {len(values):,} columns of y_true. "
            "Give one weight to each of several outputs, or leave it out."
        )
    return average_of(values, by_columns(multioutput, weights, y_true, "multioutput"))
