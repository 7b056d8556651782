"""A short cut for training loops, which send thousands of small batches of one form.

Working out what the columns are costs more than the rows do. So a batch of bare arrays in the
form of the last accepted one has only its values checked, and waits to go in with the others.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from fourfold.api.checking import amounts, weight_unit
from fourfold.api.tallier import Tallier
from fourfold.columns.containers import library, read
from fourfold.errors import InputError
from fourfold.kernels.arrays import Array
from fourfold.kernels.threads import BLOCK, CHUNK
from fourfold.tasks.batch import Role
from fourfold.tasks.regression import quantities
from fourfold.tasks.scores import checked_score

Form = tuple[Any, ...]


def bare_arrays(arguments: Mapping[str, Any]) -> dict[str, Array] | None:
    """The arguments, if all are small arrays or tensors of numbers, of one length."""
    arrays = {}
    for name, value in arguments.items():
        if type(value) is not np.ndarray:
            if library(value) != "torch":
                return None
            value = read(value, name)
        if value.dtype.kind not in "biuf" or not value.ndim or not 0 < value.size <= BLOCK:
            return None
        arrays[name] = value
    return arrays if len({len(array) for array in arrays.values()}) == 1 else None


def _form(arrays: Mapping[str, Array]) -> Form:
    return tuple((name, array.dtype, array.shape[1:]) for name, array in arrays.items())


def _is_safe(name: str, values: Array, tallier: Tallier) -> bool:
    """Whether the full checks are sure to pass. Those that raise here would raise there."""
    layout = tallier.layout
    assert layout
    model = layout.models[0]
    if name == "score" or (name == "pred" and model.pred is None):
        checked_score(values, name)
    elif name in ("weight", "count"):
        weight_unit(amounts(values, name, name), layout, name)
    elif name == "cluster":
        return bool(values.dtype.kind != "f")
    elif name != "by" and tallier.options.task == "regression":
        quantities(values, name)
    else:
        owner = {"truth": "", "pred": model.name}.get(name, "slice")
        return tallier.has_seen(Role(name, owner), values.ravel().tolist())
    return True


class Backlog:
    def __init__(self, accepted: Mapping[str, Array] | None = None) -> None:
        self._form = accepted and _form(accepted)
        self._batches: list[dict[str, Array]] = []
        self._values = 0

    def takes(self, arrays: Mapping[str, Array], tallier: Tallier) -> bool:
        """Keep a copy of a batch if nothing about it is new."""
        if self._values >= CHUNK or tallier.layout is None or _form(arrays) != self._form:
            return False
        try:
            if not all(_is_safe(name, values, tallier) for name, values in arrays.items()):
                return False
        except InputError:
            return False
        self._batches.append({name: values.copy() for name, values in arrays.items()})
        self._values += max(values.size for values in arrays.values())
        return True

    def joined(self) -> dict[str, Array]:
        """The kept batches as one; empty if there are none."""
        names = self._batches[0] if self._batches else ()
        return {name: np.concatenate([batch[name] for batch in self._batches]) for name in names}
