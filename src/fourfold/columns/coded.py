"""A column of labels held as small integers."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from typing import Any, TypeAlias

import numpy as np

from fourfold.kernels.arrays import Array

Label: TypeAlias = str | int | float | bytes | date | time | timedelta | None
"""One value of a column, as plain Python holds it. `None` marks a missing value, or gap."""

_MISSING_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}
_HEAD = 1 << 14  # rows that nearly always show every label


def microseconds(times: Array) -> Array:
    """NumPy's times in a unit that Python has, as `tolist` gives finer ones as bare integers."""
    fine = np.datetime_data(times.dtype)[0] in ("ns", "ps", "fs", "as")
    return times.astype(f"{times.dtype.kind}8[us]") if fine else times


def plain_label(value: Any) -> Label:
    """A value as plain Python holds it, or None if it marks a gap."""
    if type(value).__name__ in _MISSING_TYPES or value != value:
        return None
    if isinstance(value, (np.datetime64, np.timedelta64)):
        value = microseconds(np.asarray(value)).item()
    elif isinstance(value, np.generic):
        value = value.item()
    elif type(value).__module__.partition(".")[0] == "pandas":
        if hasattr(value, "to_pydatetime"):
            value = value.to_pydatetime(warn=False)
        elif hasattr(value, "to_pytimedelta"):
            value = value.to_pytimedelta()
        else:  # a period or an interval
            value = str(value)
    if isinstance(value, datetime) and (offset := value.utcoffset()) is not None:
        # Within one zone, Python holds both 02:00 of the night that the clocks go back as equal.
        value = value.replace(tzinfo=timezone(offset))
    label: Label = value
    return label


@dataclass(frozen=True, slots=True)
class Coded:
    """A categorical column: row `i` holds `labels[codes[i]]`.

    Labels are distinct, and some may be unused.
    """

    codes: Array
    labels: Sequence[Label]
    ordered: bool = False
    """Whether the labels stand in an order of their own, as an ordered categorical's do."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    def __len__(self) -> int:
        return int(self.codes.shape[0])

    def __getitem__(
        self, rows: slice | Array | list[int] | tuple[slice | int | list[int], ...]
    ) -> Coded:
        return Coded(self.codes[rows], self.labels, self.ordered)

    def tolist(self) -> list[Label]:
        """Each row's label, as an array's method of this name would give it."""
        return [self.labels[code] for code in self.codes.tolist()]

    def renamed(self, names: Iterable[Label]) -> Coded:
        """Give each label a new name. Labels that receive the same name become one."""
        index: dict[Label, int] = {}
        new_codes = [index.setdefault(name, len(index)) for name in names]
        if len(index) == len(new_codes):
            return Coded(self.codes, list(index), self.ordered)
        return Coded(np.array(new_codes, np.int32).take(self.codes), list(index), self.ordered)

    def used(self) -> list[Label]:
        """The labels that at least one row holds."""
        seen = np.zeros(len(self.labels), bool)
        seen[self.codes[:_HEAD]] = True
        if len(self) > _HEAD:
            unseen = (~seen).nonzero()[0].tolist()
            if len(unseen) > 8:
                seen[self.codes] = True
            else:  # one comparison is many times faster than marking every row
                seen[unseen] = [code in self.codes for code in unseen]
        return [self.labels[code] for code in seen.nonzero()[0].tolist()]

    def in_order(self) -> list[Label]:
        """The labels that rows hold: in their own order if they have one, and else sorted."""
        return self.used() if self.ordered else sorted_labels(self.used())


def sorted_labels(labels: Iterable[Label]) -> list[Label]:
    """Labels of one kind in rising order, with a gap last."""
    labels = list(labels)
    return [*sorted(label for label in labels if label is not None), *[None] * (None in labels)]


def common_order(parts: Sequence[Sequence[Label]]) -> list[Label]:
    """The labels of ordered parts, each of which may lack some. The longest wins conflicts."""
    order: list[Label] = []
    for labels in sorted(dict.fromkeys(map(tuple, parts)), key=len, reverse=True):
        if not order:
            order = list(labels)
        elif new := set(labels).difference(order):
            at = len(order)
            for label in reversed(labels):  # a new label goes before the one that follows it
                if label in new:
                    order.insert(at, label)
                else:
                    at = order.index(label)
    return sorted(order, key=lambda label: label is None)


def join(parts: Sequence[Coded]) -> Coded:
    """Consecutive parts concatenated, and recoded to the union of their labels."""
    if len(parts) == 1:
        return parts[0]
    ordered = all(part.ordered for part in parts)
    order = common_order([part.labels for part in parts]) if ordered else ()
    index = {label: code for code, label in enumerate(order)}
    new_codes = [[index.setdefault(label, len(index)) for label in part.labels] for part in parts]
    shape = sum(map(len, parts)), *parts[0].shape[1:]
    codes = np.empty(shape, np.uint8 if len(index) <= 256 else np.int32)
    start = 0
    for part, move in zip(parts, new_codes, strict=True):
        into = codes[start : start + len(part)]
        if move == list(range(len(move))):
            into[:] = part.codes
        else:
            np.array(move, codes.dtype).take(part.codes, out=into, mode="clip")
        start += len(part)
    return Coded(codes, list(index), ordered)
