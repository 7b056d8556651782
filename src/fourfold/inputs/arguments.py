"""A metric's row-by-row arguments, read and checked together."""

from __future__ import annotations

from typing import Any

import numpy as np

from fourfold.inputs.columns import Column, flat, read
from fourfold.inputs.numbers import as_weights
from fourfold.inputs.rows import check_order, same_device, same_rows


def read_arguments(
    sample_weight: Any, *, keep_device: bool = False, keep_scale: bool = False, **values: Any
) -> list[Column]:
    """The named arguments as columns of one length, then the checked weights or None."""
    if sample_weight is not None:
        values["sample_weight"] = sample_weight
    columns = {name: read(value, name, keep_device) for name, value in values.items()}
    same_rows(columns)
    if not all(type(value) is np.ndarray for value in values.values()):
        check_order(values)
        columns = same_device(columns)
    weight = columns.pop("sample_weight", None)
    if weight is not None:
        weight = as_weights(flat(weight, "sample_weight"), "sample_weight", keep_scale)
    return [*columns.values(), weight]
