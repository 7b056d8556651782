"""What a column of text holds: in one part, and over all the parts seen so far."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fourfold.errors import quoted
from fourfold.sources import cells
from fourfold.sources.numerals import read_numerals
from fourfold.sources.table import Where

EXACT = 2.0**53
_MOST_VERSIONS = 2000  # A column with more distinct values cannot be a slice.


@dataclass(frozen=True)
class Example:
    """A cell to show in a message. Its place is worked out only then."""

    value: str
    row: int
    where: Where

    def __str__(self) -> str:
        return f"{quoted(self.value)} ({self.where(self.row)})"


class Survey:
    """One part of a column. Where values repeat, only the distinct ones are looked at."""

    def __init__(self, column: Any, *, labels: bool) -> None:
        if not cells.is_coded(column) or column.null_count or not _all_used(column):
            column = cells.as_text(column)
            column = cells.compact(column) if labels else column
        coded = cells.is_coded(column)
        self.text = cells.as_text(column.dictionary) if coded else column
        self.codes: NDArray[Any] | None = cells.values(column.indices) if coded else None
        self.numerals = read_numerals(self.text)

        numbers, missing = self.numerals.either(), self.numerals.missing
        numeric = ~np.isnan(numbers)
        self.kinds = {"words": ~(numeric | missing)}
        if labels:
            fractions = numeric & ((numbers != np.floor(numbers)) | np.isinf(numbers))
            self.kinds |= {"numbers": numeric, "fractions": fractions}
            if self.numerals.booleans is not None:
                self.kinds["booleans"] = self.numerals.booleans
            if missing.any():
                self.kinds["spelled missing"] = missing & ~cells.matches(cells.trim(self.text), "")
            if numeric.any() and not fractions.any():
                self.kinds["padded"] = cells.matches(self.text, r"\s*[-+]?0\d+\s*")
                self.kinds["huge"] = np.abs(numbers) >= EXACT
            elif numeric.any() and len(self.text) <= _MOST_VERSIONS:
                self.kinds["like 3.1"] = cells.matches(self.text, r"\s*\d+\.[1-9]\s*")
                self.kinds["like 3.10"] = cells.matches(self.text, r"\s*\d+\.[1-9]0\s*")
                self.kinds["like 3.00"] = cells.matches(self.text, r"\s*\d+\.00+\s*")
        self.counts = Counter({kind: self._count(mask) for kind, mask in self.kinds.items()})

    def __len__(self) -> int:
        return len(self.text if self.codes is None else self.codes)

    def _count(self, mask: cells.Mask) -> int:
        if mask.all():
            return len(self)
        return int(np.count_nonzero(self.by_row(mask))) if mask.any() else 0

    def by_row(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.codes is None else values.take(self.codes)

    def example(self, at: int, where: Where) -> Example:
        row = at if self.codes is None else int((self.codes == at).argmax())
        return Example(self.text[at].as_py(), row, where)


def _all_used(column: Any) -> bool:
    """A typed file's dictionary may list values that no row holds, and those prove nothing."""
    used = np.zeros(len(column.dictionary), bool)
    used[cells.values(column.indices[:4096])] = True
    if not used.all():
        used[cells.values(column.indices)] = True
    return bool(used.all())


@dataclass
class Evidence:
    """A column so far."""

    counts: Counter[str] = field(default_factory=Counter)
    """Rows of each kind. Booleans, fractions and padded numbers also count as numbers."""
    distinct: int = 0
    """The most distinct numbers in any one part."""
    many: bool = False
    """Whether, in some part, values hardly repeat."""
    units: bool = False
    word: Example | None = None
    proof: dict[str, Example] = field(default_factory=dict)
    two_ways: dict[str, Example] = field(default_factory=dict)

    def add(self, survey: Survey, where: Where) -> None:
        self.counts += survey.counts
        self.distinct = max(self.distinct, int(np.count_nonzero(survey.kinds.get("numbers", 0))))
        self.many |= survey.codes is None
        self.units |= survey.numerals.units
        if self.word is None and survey.counts["words"]:
            self.word = survey.example(int(survey.kinds["words"].argmax()), where)
        found = survey.numerals
        for known, new in (self.proof, found.proof), (self.two_ways, found.two_ways):
            for mark in new.keys() - known.keys():
                known[mark] = survey.example(new[mark], where)
