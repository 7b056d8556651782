"""A metric's row-by-row arguments, read and checked together."""

from __future__ import annotations

from typing import Any

import numpy as np

from fourfold.columns.containers import Column, flat, read, shape_of
from fourfold.columns.headings import match_frames
from fourfold.columns.indicators import is_matrix, is_sparse, read_sparse, same_matrices
from fourfold.columns.label_codes import as_labels
from fourfold.columns.numbers import as_numbers, as_weights
from fourfold.columns.row_checks import check_order, same_device, same_rows
from fourfold.errors import InputError
from fourfold.kernels.arrays import Array, kind, to_host


def _ready(one: Any, other: Any, kinds: str) -> bool:
    """Whether two arguments need no reading, which on small inputs costs more than the metric."""
    return (
        type(one) is type(other) is np.ndarray
        and one.ndim == other.ndim == 1
        and len(one) == len(other) > 0
        and one.dtype.kind in kinds
        and other.dtype.kind in kinds
    )


def read_arguments(
    sample_weight: Any,
    *,
    keep_device: bool = False,
    keep_scale: bool = False,
    sparse: bool = False,
    **values: Any,
) -> list[Column]:
    """The named arguments as columns of one length, then the checked weights or None."""
    if sample_weight is not None:
        values["sample_weight"] = sample_weight
    stored = [n for n, v in values.items() if sparse and n != "sample_weight" and is_sparse(v)]
    keep_device = keep_device and not stored
    columns = {
        name: read_sparse(value, name) if name in stored else read(value, name, keep_device)
        for name, value in values.items()
    }
    same_rows(columns)
    if not all(type(value) is np.ndarray for value in values.values()):
        check_order(values)
        match_frames(values, columns)
        columns = same_device(columns) if keep_device else columns
    weight = columns.pop("sample_weight", None)
    if weight is not None:
        weight = as_weights(flat(weight, "sample_weight"), "sample_weight", keep_scale)
    return [*columns.values(), weight]


def has_integer_weights(sample_weight: Any) -> bool:
    """Whether totals of weights that have passed their checks are reported as integers."""
    if sample_weight is None:
        return True
    return kind(as_numbers(read(sample_weight, "sample_weight", True), "sample_weight")) in "biu"


def read_labels(
    y_true: Any, y_pred: Any, sample_weight: Any, keep_scale: bool = False, multilabel: bool = True
) -> tuple[Column, Column, Array | None, bool]:
    """True and predicted labels, the weights, and whether the labels are multilabel matrices."""
    if sample_weight is None and _ready(y_true, y_pred, "bif"):
        return y_true, y_pred, None, False
    truth, pred, weight = read_arguments(
        sample_weight,
        keep_device=True,
        keep_scale=keep_scale,
        sparse=multilabel,
        y_true=y_true,
        y_pred=y_pred,
    )
    if multilabel and (is_matrix(truth) or is_matrix(pred)):
        truth, pred = same_matrices(y_true=truth, y_pred=pred)
        return truth, pred, None if weight is None else to_host(weight), True
    return as_labels(truth, "y_true"), as_labels(pred, "y_pred"), weight, False


def as_values(column: Column, name: str) -> Array:
    """Numbers with one value per row, or as a matrix of several columns."""
    values = as_numbers(column, name)
    return (
        values
        if values.ndim == 1 or (values.ndim == 2 and values.shape[1] > 1)
        else flat(values, name)
    )


def read_scores(
    y_true: Any, score: Any, sample_weight: Any, name: str = "y_score", **how: bool
) -> tuple[Column, Array, Array | None]:
    """The truth as it came, the scores as a column or a matrix of numbers, and the weights."""
    if sample_weight is None and _ready(y_true, score, "bif"):
        return y_true, score, None
    truth, score, weight = read_arguments(sample_weight, **how, y_true=y_true, **{name: score})
    return truth, as_values(score, name), weight


def read_quantities(
    y_true: Any, y_pred: Any, sample_weight: Any, keep_device: bool = True
) -> tuple[Array, Array, Array | None]:
    """True and predicted numbers of one shape, and the weights. Their sums will show any NaN."""
    if sample_weight is None and _ready(y_true, y_pred, "fi"):
        return y_true, y_pred, None
    truth, pred, weight = read_scores(
        y_true, y_pred, sample_weight, "y_pred", keep_device=keep_device
    )
    truth = as_values(truth, "y_true")
    if shape_of(truth) != shape_of(pred):
        raise InputError(
            f"y_true has shape {shape_of(truth)} but y_pred has shape {shape_of(pred)}. "
            "Give both one column per output."
        )
    return truth, pred, weight
