"""A metric's row-by-row arguments, read and checked together."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fourfold.columns.coded import Coded
from fourfold.columns.containers import (
    AnyColumn,
    Column,
    Values,
    flat,
    read,
    read_anywhere,
    shape_of,
)
from fourfold.columns.devices import same_device
from fourfold.columns.headings import match_frames
from fourfold.columns.indicators import Matrix, is_matrix, is_sparse, read_sparse, same_matrices
from fourfold.columns.label_codes import as_labels
from fourfold.columns.numbers import as_numbers, as_weights
from fourfold.columns.row_checks import check_index_alignment, common_length
from fourfold.errors import InputError
from fourfold.kernels.arrays import AnyArray, Array, Sparse, kind, to_host


class LabelPairs(NamedTuple):
    """One true and one predicted label a row."""

    truth: AnyColumn
    pred: AnyColumn
    weight: AnyArray | None


class LabelSets(NamedTuple):
    """True and predicted multilabel matrices of one shape."""

    truth: Matrix
    pred: Matrix
    weight: Array | None


def _ready(one: Any, other: Any, weight: object, kinds: str) -> tuple[Array, Array, None] | None:
    """Arguments that need no reading, which on small inputs costs more than the metric."""
    plain = (
        weight is None
        and type(one) is type(other) is np.ndarray
        and one.ndim == other.ndim == 1
        and len(one) == len(other) > 0
        and one.dtype.kind in kinds
        and other.dtype.kind in kinds
    )
    return (one, other, None) if plain else None


def _read_together(
    values: Mapping[str, object],
    sample_weight: Values | None,
    keep_device: bool,
    keep_scale: bool,
    stored: dict[str, Sparse] | None = None,
) -> tuple[dict[str, AnyColumn], AnyArray | None]:
    """The named arguments as columns of one length, and the checked weights."""
    if sample_weight is not None:
        values = {**values, "sample_weight": sample_weight}
    reader = read_anywhere if keep_device else read
    columns: dict[str, AnyColumn] = {name: reader(value, name) for name, value in values.items()}
    common_length({**stored, **columns} if stored else columns)
    if not all(type(value) is np.ndarray for value in values.values()):
        check_index_alignment(values)
        match_frames(values, columns)
        columns = same_device(columns) if keep_device else columns
    if sample_weight is None:
        return columns, None
    weight = flat(columns.pop("sample_weight"), "sample_weight")
    return columns, as_weights(weight, "sample_weight", keep_scale)


def read_matrices(
    sample_weight: Values | None, keep_scale: bool = False, **values: Values
) -> tuple[Matrix, Matrix, Array | None]:
    """Two matrices of one shape on the host, dense or sparse, and the weights."""
    stored = {name: read_sparse(value, name) for name, value in values.items() if is_sparse(value)}
    dense = {name: value for name, value in values.items() if name not in stored}
    columns, weight = _read_together(dense, sample_weight, False, keep_scale, stored)
    one, other = same_matrices(**{k: stored[k] if k in stored else columns[k] for k in values})
    return one, other, hosted(weight)


def hosted(weight: AnyArray | None) -> Array | None:
    return None if weight is None else to_host(weight)


def has_integer_weights(sample_weight: Values | None) -> bool:
    """Whether totals of weights that have passed their checks are reported as integers."""
    if sample_weight is None:
        return True
    return kind(as_numbers(read_anywhere(sample_weight, "sample_weight"), "sample_weight")) in "biu"


def _read_pair(
    y_true: Values, y_pred: Values, sample_weight: Values | None, keep_scale: bool
) -> tuple[AnyColumn, AnyColumn, AnyArray | None]:
    values = {"y_true": y_true, "y_pred": y_pred}
    columns, weight = _read_together(values, sample_weight, True, keep_scale)
    return columns["y_true"], columns["y_pred"], weight


def read_labels(
    y_true: Values, y_pred: Values, sample_weight: Values | None, keep_scale: bool = False
) -> LabelPairs:
    if ready := _ready(y_true, y_pred, sample_weight, "bif"):
        return LabelPairs(*ready)
    truth, pred, weight = _read_pair(y_true, y_pred, sample_weight, keep_scale)
    return LabelPairs(as_labels(truth, "y_true"), as_labels(pred, "y_pred"), weight)


def read_labels_or_sets(
    y_true: Values, y_pred: Values, sample_weight: Values | None, keep_scale: bool = False
) -> LabelPairs | LabelSets:
    if ready := _ready(y_true, y_pred, sample_weight, "bif"):
        return LabelPairs(*ready)
    if is_sparse(y_true) or is_sparse(y_pred):
        return LabelSets(*read_matrices(sample_weight, keep_scale, y_true=y_true, y_pred=y_pred))
    truth, pred, weight = _read_pair(y_true, y_pred, sample_weight, keep_scale)
    if is_matrix(truth) or is_matrix(pred):
        one, other = same_matrices(y_true=truth, y_pred=pred)
        return LabelSets(one, other, hosted(weight))
    return LabelPairs(as_labels(truth, "y_true"), as_labels(pred, "y_pred"), weight)


def _as_values(column: AnyColumn, name: str) -> AnyArray:
    """Numbers with one value per row, or as a matrix of several columns."""
    values = as_numbers(column, name)
    several = values.ndim == 2 and values.shape[1] > 1
    return values if several or values.ndim == 1 else flat(values, name)


def read_scores_anywhere(
    y_true: Values,
    score: Values | None,
    sample_weight: Values | None,
    name: str = "y_score",
    keep_scale: bool = False,
    keep_device: bool = True,
) -> tuple[AnyColumn, AnyArray, AnyArray | None]:
    """The truth as it came, the scores as a column or a matrix of numbers, and the weights."""
    if ready := _ready(y_true, score, sample_weight, "bif"):
        return ready
    values = {"y_true": y_true, name: score}
    columns, weight = _read_together(values, sample_weight, keep_device, keep_scale)
    return columns["y_true"], _as_values(columns[name], name), weight


def read_scores(
    y_true: Values,
    score: Values | None,
    sample_weight: Values | None,
    name: str = "y_score",
    keep_scale: bool = False,
) -> tuple[Column, Array, Array | None]:
    """The same on the host."""
    truth, values, weight = read_scores_anywhere(
        y_true, score, sample_weight, name, keep_scale, keep_device=False
    )
    return truth if isinstance(truth, Coded) else to_host(truth), to_host(values), hosted(weight)


def read_points(x: Values, y: Values) -> list[Array]:
    columns, _ = _read_together({"x": x, "y": y}, None, False, False)
    return [to_host(as_numbers(flat(column, name), name)) for name, column in columns.items()]


def read_quantities(
    y_true: Values, y_pred: Values, sample_weight: Values | None, keep_device: bool
) -> tuple[AnyArray, AnyArray, AnyArray | None]:
    """True and predicted numbers of one shape, and the weights. Their sums will show any NaN."""
    if ready := _ready(y_true, y_pred, sample_weight, "fi"):
        return ready
    truth, pred, weight = read_scores_anywhere(
        y_true, y_pred, sample_weight, "y_pred", keep_device=keep_device
    )
    truth = _as_values(truth, "y_true")
    if shape_of(truth) != shape_of(pred):
        raise InputError(
            f"y_true has shape {shape_of(truth)} but y_pred has shape {shape_of(pred)}. "
            "Give both one column per output."
        )
    return truth, pred, weight
