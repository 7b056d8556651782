"""Decide what each column of text means, and read it that way."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fourfold.columns.coded import Coded
from fourfold.errors import InputError, quoted
from fourfold.sources import cells
from fourfold.sources.batch import Wanted
from fourfold.sources.survey import EXACT, Evidence, Survey
from fourfold.sources.table import Untyped


class Unsettled(Exception):
    """The rows seen so far leave a doubt that only the whole input can settle."""


@dataclass(frozen=True)
class Reading:
    """How to read a column."""

    form: Literal["floats", "numbers", "text"]
    """A float array, numbers as labels, or text as labels."""
    mark: str = "."
    numerals: Literal["as written", "numbers", "booleans"] = "as written"
    """What `1`, `1.0` and `TRUE` all become in labels, unless they stay as written."""
    missing_words: bool = True
    """Whether `NA` and its like are missing values."""

    def apply(self, survey: Survey) -> NDArray[Any] | Coded:
        numbers, missing = survey.numerals.values[self.mark], survey.numerals.missing
        if self.form == "floats":
            return survey.by_row(numbers)
        text, codes = survey.text, survey.codes
        if codes is None:
            encoded = cells.encode(text)
            text, codes = encoded.dictionary, cells.values(encoded.indices)
            rows = np.empty(len(text), np.intp)
            rows[codes] = np.arange(len(codes))
            numbers, missing = numbers[rows], missing[rows]
        written = text.to_pylist()
        labels = map(self._label, written, numbers.tolist(), missing.tolist())
        return Coded(codes, written).renamed(labels)

    def _label(self, written: str, number: float, missing: bool) -> Any:
        bare = written.strip()
        if not bare or (missing and self.missing_words):
            return None
        digits = bare.lstrip("+-").removesuffix(".0")
        padded = len(digits) > 1 and digits.isdecimal() and digits[0] == "0"
        if self.numerals == "as written" or math.isnan(number) or (padded and self.form == "text"):
            return written
        label: Any = number
        if self.numerals == "booleans" and number in (0, 1):
            label = bool(number)
        elif number.is_integer():
            exact = abs(number) >= EXACT and digits.isdecimal()
            label = int(math.copysign(1, number)) * int(digits) if exact else int(number)
        return str(label) if self.form == "text" else label


class Decision:
    """The readings that the evidence supports. `whole` says that it covers every row."""

    def __init__(
        self, evidence: Mapping[str, Evidence], types: Mapping[str, Any], *, whole: bool
    ) -> None:
        self._evidence, self._types, self._whole = evidence, types, whole

    def readings(self, wanted: Wanted) -> dict[str, Reading]:
        found = self._labels([name for name in wanted.labels if name in self._evidence])
        for names, decide in (wanted.numbers, self._floats), (wanted.keys, self._key):
            found |= {name: decide(name) for name in names if name in self._evidence}
        return found

    def _settle(self) -> None:
        if not self._whole:
            raise Unsettled

    def _numeric(self, name: str) -> bool:
        """Whether a column, taken alone, holds nothing but numbers and missing values."""
        counts = self._evidence[name].counts
        numeric = not counts["words"] and (not counts["padded"] or counts["fractions"] > 0)
        if numeric and counts["spelled missing"]:
            self._settle()  # A word further down would make `NA` a label.
        return numeric

    def _quantity(self, name: str) -> bool:
        """Whether a column's numbers are measurements, and not a few codes such as `1.1`."""
        column = self._evidence[name]
        varied = column.distinct > min(50, column.counts["numbers"] / 2)
        return varied and column.counts["fractions"] > 0

    def _labels(self, names: Sequence[str]) -> dict[str, Reading]:
        counts = {name: self._evidence[name].counts for name in names}
        numeric = [name for name in names if self._numeric(name)]
        text = [name for name in names if name not in numeric]
        for name in text:
            mostly_numbers = 0 < 2 * counts[name]["words"] <= counts[name]["numbers"]
            if mostly_numbers and any(self._quantity(n) for n in (name, *numeric)):
                self._settle()
                self._floats(name)  # Refuses the stray word.

        classes = [n for n in numeric if counts[n]["numbers"] and not counts[n]["fractions"]]
        booleans = bool(classes) and all(
            counts[name]["booleans"] == counts[name]["numbers"] for name in classes
        )
        numerals: Literal["numbers", "booleans"] = "booleans" if booleans else "numbers"
        found: dict[str, Reading] = {}
        as_text = list(text)
        for name in numeric:
            kind = "fractions" if counts[name]["fractions"] else "numbers"
            if text and not counts[name]["numbers"]:
                self._settle()
                as_text.append(name)
            elif any(counts[other][kind] for other in text):
                as_text.append(name)
            elif kind == "fractions" or (self._evidence[name].many and not counts[name]["huge"]):
                found[name] = self._floats(name)
            else:
                if text:
                    self._settle()  # One numeral among the words would make both sides text.
                found[name] = Reading("numbers", self._mark(name), numerals)

        # Numbers beside a few words, such as a model's "unknown", are still matched as numbers.
        anchors = [name for name in as_text if name in numeric and counts[name]["numbers"]]
        mark = self._mark(anchors[0]) if anchors else "."
        for name in as_text:
            found[name] = Reading(
                "text", mark, numerals if anchors else "as written", name in anchors
            )
        return found

    def _key(self, name: str) -> Reading:
        column = self._evidence[name]
        numbers = column.counts["numbers"]
        # As a slice, `1,234` or `10%` is as good a name as its value, so nothing is refused.
        clear = len(column.proof) == 1 or not (column.proof or column.two_ways)
        # As versions or sections the first two differ, but only amounts are padded like the third.
        short, long, padded = (column.counts[f"like {n}"] for n in ("3.1", "3.10", "3.00"))
        codes = short and long and not padded
        if not (self._numeric(name) and numbers and clear) or column.units or codes:
            return Reading("text", missing_words=False)
        numerals: Literal["numbers", "booleans"]
        numerals = "booleans" if column.counts["booleans"] == numbers else "numbers"
        return Reading("numbers", self._mark(name), numerals)

    def _floats(self, name: str) -> Reading:
        if word := self._evidence[name].word:
            raise InputError(
                f"{word.where(word.row)}: {quoted(name)} holds {quoted(word.value)}, which is not "
                "a number. Correct it, or empty the cell if the value is missing."
            )
        return Reading("floats", self._mark(name))

    def _mark(self, name: str) -> str:
        """A column's decimal mark: by its own cells, else by the other columns of its file."""
        column, kind = self._evidence[name], self._types[name]
        if len(column.proof) > 1:
            self._settle()
            raise InputError(
                f"{quoted(name)} has both a decimal point, in {column.proof['.']}, and a decimal "
                f"comma, in {column.proof[',']}. Write all its numbers one way."
            )
        if column.proof or not column.two_ways:
            return next(iter(column.proof), ".")
        shown = {
            mark
            for other, evidence in self._evidence.items()
            if self._types[other] == kind and not evidence.counts["words"]
            for mark in evidence.proof
        }
        semicolons = isinstance(kind, Untyped) and kind.separator == ";"
        if "," not in column.two_ways and "," not in shown and not semicolons:
            return "."
        self._settle()
        # Outside such files, a stored 1.234 can stand beside a typed `0,5`.
        if shown == {"."} or (shown == {","} and (semicolons or "." not in column.two_ways)):
            return shown.pop()
        mark, example = next(iter(column.two_ways.items()))
        raise InputError(
            f"{example.where(example.row)}: {quoted(example.value)} in {quoted(name)} reads two "
            f"ways, as {quoted(mark)} may set off thousands or decimals, and no other value shows "
            "which. Save it without thousands separators, or with other than three decimals."
        )
