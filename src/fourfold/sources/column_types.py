"""What each column of text means: each part is parsed, and the evidence of all decides."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa

from fourfold.columns.coded import Coded, Label
from fourfold.errors import InputError, option, quoted
from fourfold.kernels.arrays import Array
from fourfold.sources import strings
from fourfold.sources.literals import Numerals, Spelling, read_numerals, read_times
from fourfold.sources.readers import ColumnType, Untyped
from fourfold.sources.source import Wanted, Where
from fourfold.sources.strings import Mask

Typed: TypeAlias = "Array | Coded | pa.Array"
Trait: TypeAlias = Literal[
    # Booleans, fractions and the others on this line also count as numbers.
    "numbers", "booleans", "fractions", "amounts", "padded", "huge", "3.1", "3.10", "3.00",
    "words", "commas", "sets", "sets not of 0",
    "filled", "clocked", "local",
]  # fmt: skip

_EXACT = 2.0**53
_MOST_SLICES = 2000  # Numbers with more distinct values can only be cut into bins.
_WHOLE = r"\s*([-+]?\d+(\.0*)?|\d\.\d+e\+\d\d|(?i:true|false))\s*"
_ITEM = r"(0|[1-9]\d{0,2})"


@dataclass(frozen=True)
class Example:
    """A cell to show in a message. Its place is worked out only then."""

    value: str
    row: int
    where: Where

    def __str__(self) -> str:
        return f"{quoted(self.value)} ({self.where(self.row)})"


@dataclass(frozen=True)
class TextEvidence:
    """What some rows of one column hold."""

    counts: Counter[Trait | Spelling] = field(default_factory=Counter)
    examples: Mapping[Trait, Example] = field(default_factory=dict)
    proof: Mapping[str, Example] = field(default_factory=dict)
    two_ways: Mapping[str, Example] = field(default_factory=dict)
    """By decimal mark, as in `Numerals`."""
    distinct: int = 0
    """The most distinct numbers in any one part."""
    many: bool = False
    """Whether, in some part, values hardly repeat."""
    units: bool = False

    def __or__(self, later: TextEvidence) -> TextEvidence:
        return TextEvidence(
            self.counts + later.counts,
            {**later.examples, **self.examples},
            {**later.proof, **self.proof},
            {**later.two_ways, **self.two_ways},
            max(self.distinct, later.distinct),
            self.many or later.many,
            self.units or later.units,
        )


class ParsedText:
    """One part of a column of text. Where values repeat, only the distinct ones are looked at."""

    def __init__(
        self, column: pa.Array, name: str, kind: ColumnType, wanted: Wanted, where: Where
    ) -> None:
        key, number = name in wanted.keys, name in wanted.numbers
        if not strings.is_coded(column) or column.null_count or not _all_used(column):
            column = strings.as_text(column)
            column = column if number else strings.compact(column, classes=not key)
        coded = strings.is_coded(column)
        self.text = strings.as_text(column.dictionary) if coded else column
        self.codes = strings.values(column.indices) if coded else None
        self.times = read_times(self.text) if key else {}
        self.numerals: Numerals | None = None
        self._rows, self._where = len(column), where
        self.traits: dict[Trait | Spelling, Mask] = {}
        if key:
            self._note_times()
        if self.times or (key and not isinstance(kind, Untyped)):
            self.traits["words"] = self.traits["filled"]
            self.evidence = TextEvidence(self._counts())
            return

        numerals = self.numerals = read_numerals(self.text)
        if wanted.listed and name in wanted.labels:
            listed = strings.is_among(strings.trim(self.text), wanted.listed)
            numerals.missing = numerals.missing & ~listed
        self.traits["words"] = np.isnan(numerals.either()) & ~numerals.missing
        if not number:
            self._note_numbers(numerals)
        if name in wanted.labels and wanted.labels_are == "classes":
            self._note_amounts(kind)
        elif name in wanted.labels and "," in numerals.proof and kind != Untyped(";"):
            self._note_sets()
        shown: list[Trait] = ["words", "sets not of 0"]
        self.evidence = TextEvidence(
            counts := self._counts(),
            {
                trait: self._example(int(self.traits[trait].argmax()))
                for trait in shown
                if counts[trait]
            },
            {mark: self._example(at) for mark, at in numerals.proof.items()},
            {mark: self._example(at) for mark, at in numerals.two_ways.items()},
            int(np.count_nonzero(self.traits.get("numbers", 0))),
            self.codes is None,
            numerals.units,
        )

    def _note_times(self) -> None:
        if not self.times:
            self.traits["filled"] = ~strings.matches(self.text, rf"\s*({strings.MISSING}|NaT)\s*")
        for spelling, times in self.times.items():
            self.traits["filled"] = self.traits[spelling] = strings.values(times.is_valid())
            micros = strings.values(times.view(pa.int64()).cast(pa.float64(), safe=False))
            self.traits["clocked"] = micros % 86_400e6 > 0
        if "with a zone" in self.times:
            utc = strings.matches(self.text, r".*(Z|\+00(:?00)?)\s*")
            self.traits["local"] = self.traits["filled"] & ~utc

    def _note_numbers(self, numerals: Numerals) -> None:
        numbers, traits = numerals.either(), self.traits
        numeric = traits["numbers"] = ~np.isnan(numbers)
        traits["fractions"] = numeric & ((numbers != np.floor(numbers)) | np.isinf(numbers))
        if numerals.booleans is not None:
            traits["booleans"] = numerals.booleans
        if numeric.any() and not traits["fractions"].any():
            traits["padded"] = strings.matches(self.text, r"\s*[-+]?0\d+\s*")
            traits["huge"] = np.abs(numbers) >= _EXACT
        elif numeric.any() and len(self.text) <= _MOST_SLICES:
            traits["3.1"] = strings.matches(self.text, r"\s*\d+\.[1-9]\s*")
            traits["3.10"] = strings.matches(self.text, r"\s*\d+\.[1-9]0\s*")
            traits["3.00"] = strings.matches(self.text, r"\s*\d+\.00+\s*")

    def _note_amounts(self, kind: ColumnType) -> None:
        """Among classes, the numbers that are more than plain whole ones stay as written."""
        pattern = _WHOLE + r"|\s*[-+]?\d+,00?\s*" * (kind == Untyped(";"))
        whole = strings.matches(self.text, pattern) & ~self.traits["fractions"]
        self.traits["amounts"] = self.traits["numbers"] & ~whole

    def _note_sets(self) -> None:
        """`1,2` may be two labels, which `1,05`, `-1,2` and `2,2` cannot."""
        twice = "|".join(f"{digit},{digit}" for digit in range(10))
        self.traits["commas"] = strings.matches(self.text, ".*,.*")
        sets = strings.matches(self.text, rf"\s*{_ITEM}(,\s?{_ITEM})+\s*")
        self.traits["sets"] = sets & ~strings.matches(self.text, twice)
        self.traits["sets not of 0"] = sets & ~strings.matches(self.text, r"\s*0,\d+\s*")

    def _counts(self) -> Counter[Trait | Spelling]:
        def count(mask: Mask) -> int:
            if mask.all():
                return self._rows
            return int(np.count_nonzero(self.by_row(mask))) if mask.any() else 0

        return Counter({trait: count(mask) for trait, mask in self.traits.items()})

    def by_row(self, values: Array) -> Array:
        return values if self.codes is None else values.take(self.codes)

    def _example(self, at: int) -> Example:
        row = at if self.codes is None else int((self.codes == at).argmax())
        return Example(self.text[at].as_py(), row, self._where)

    def coded(self) -> tuple[Coded, Array]:
        """The cells as written, and for each distinct one a position in `text` that holds it."""
        if self.codes is not None:
            return Coded(self.codes, self.text.to_pylist()), np.arange(len(self.text))
        encoded = self.text.dictionary_encode()
        codes, holders = strings.values(encoded.indices), np.empty(len(encoded.dictionary), np.intp)
        holders[codes] = np.arange(len(codes))
        return Coded(codes, encoded.dictionary.to_pylist()), holders


def _all_used(column: pa.Array) -> bool:
    """A typed file's dictionary may list values that no row holds, and those prove nothing."""
    used = np.zeros(len(column.dictionary), bool)
    used[strings.values(column.indices[:4096])] = True
    if not used.all():
        used[strings.values(column.indices)] = True
    return bool(used.all())


@dataclass(frozen=True)
class AsFloats:
    mark: str

    def apply(self, parsed: ParsedText) -> Typed:
        assert parsed.numerals is not None
        return parsed.by_row(parsed.numerals.values[self.mark])


@dataclass(frozen=True)
class AsTimes:
    spelling: Spelling
    form: Literal["dates", "times", "local times"]

    def apply(self, parsed: ParsedText) -> Typed:
        zone = "UTC" if self.spelling == "with a zone" else None
        times = parsed.times.get(
            self.spelling, pa.nulls(len(parsed.text), pa.timestamp("us", zone))
        )
        if self.form == "local times":  # Arrow has one zone for a column, and these have their own.
            written, holders = parsed.coded()
            filled = parsed.traits["filled"][holders]
            return written.renamed(
                datetime.fromisoformat(str(cell).strip()) if given else None
                for cell, given in zip(written.labels, filled, strict=True)
            )
        times = times.cast(pa.date32()) if self.form == "dates" else times
        return times if parsed.codes is None else strings.take(times, parsed.codes)


@dataclass(frozen=True)
class AsLabels:
    text: bool
    """Whether the labels are text, or else numbers."""
    numerals: Literal["as written", "whole", "numbers", "booleans"] = "as written"
    """What `1`, `1.0` and `TRUE` all become. Under "whole", `TRUE` stays as written."""
    mark: str = "."
    missing_words: bool = False
    """Whether `NA` and its like are missing values."""

    def apply(self, parsed: ParsedText) -> Typed:
        written, holders = parsed.coded()
        cells, numerals = [str(cell) for cell in written.labels], parsed.numerals
        if numerals is None or (self.numerals == "as written" and not self.missing_words):
            return written.renamed(cell if cell.strip() else None for cell in cells)
        numbers = numerals.values[self.mark]
        if "amounts" in parsed.traits:
            numbers = np.where(parsed.traits["amounts"], np.nan, numerals.either())
        if self.numerals == "whole" and numerals.booleans is not None:
            numbers = np.where(numerals.booleans, np.nan, numbers)
        missing = numerals.missing[holders].tolist()
        return written.renamed(map(self._label, cells, numbers[holders].tolist(), missing))

    def _label(self, written: str, number: float, missing: bool) -> Label:
        bare = written.strip()
        if not bare or (missing and self.missing_words):
            return None
        digits = bare.lstrip("+-").removesuffix(".0")
        padded = len(digits) > 1 and digits.isdecimal() and digits[0] == "0"
        if self.numerals == "as written" or math.isnan(number) or (padded and self.text):
            return written
        label: float = number
        if self.numerals == "booleans" and number in (0, 1):
            label = bool(number)
        elif number.is_integer():
            exact = abs(number) >= _EXACT and digits.isdecimal()
            label = int(math.copysign(1, number)) * int(digits) if exact else int(number)
        return str(label) if self.text else label


Cast: TypeAlias = AsFloats | AsTimes | AsLabels


class TypeInference:
    """Decides how each parsed column is read."""

    def __init__(
        self, seen: Mapping[str, TextEvidence], types: Mapping[str, ColumnType], wanted: Wanted
    ) -> None:
        self._seen, self._types, self._wanted = seen, types, wanted
        self._counts = {name: evidence.counts for name, evidence in seen.items()}

    def conversions(self) -> dict[str, Cast]:
        wanted, seen = self._wanted, self._seen
        conversions = self._labels([name for name in wanted.labels if name in seen])
        conversions |= {name: self._floats(name) for name in wanted.numbers if name in seen}
        return conversions | {name: self._key(name) for name in wanted.keys if name in seen}

    def _numeric(self, name: str) -> bool:
        """Whether a column, taken alone, holds nothing but numbers and missing values."""
        counts = self._counts[name]
        codes = counts["amounts"] or (counts["padded"] and not counts["fractions"])
        return not (counts["words"] or codes)

    def _quantity(self, name: str) -> bool:
        """Whether a column's numbers are measurements, and not a few codes such as `1.1`."""
        varied = self._seen[name].distinct > min(50, self._counts[name]["numbers"] / 2)
        return varied and self._counts[name]["fractions"] > 0

    def _scores_among_classes(self, names: Sequence[str]) -> list[str]:
        """The columns that are mostly fractions, beside others that have none."""
        counts = self._counts
        some = [name for name in names if counts[name]["fractions"]]
        mostly = all(2 * counts[n]["fractions"] > counts[n]["numbers"] for n in some)
        worded = any(counts[name]["words"] for name in some)
        return some if mostly and not worded and len(some) < len(self._wanted.labels) else []

    def _labels(self, names: Sequence[str]) -> dict[str, Cast]:
        counts, classes = self._counts, self._wanted.labels_are == "classes"
        scores = self._scores_among_classes(names) if classes else []
        conversions: dict[str, Cast] = {name: self._floats(name) for name in scores}
        numeric = [name for name in names if name not in scores and self._numeric(name)]
        text = [name for name in names if name not in scores and name not in numeric]
        for name in () if classes else text:
            mostly_numbers = 0 < 2 * counts[name]["words"] <= counts[name]["numbers"]
            if mostly_numbers and any(self._quantity(n) for n in (name, *numeric)):
                self._floats(name)  # Refuses the stray word.

        whole = [n for n in numeric if counts[n]["numbers"] and not counts[n]["fractions"]]
        numerals = self._numerals(whole)
        as_text = list(text)
        for name in numeric:
            fractions = counts[name]["fractions"] > 0
            shared = any(counts[other]["fractions" if fractions else "numbers"] for other in text)
            if shared or (text and not counts[name]["numbers"]):
                as_text.append(name)
            elif fractions or (self._seen[name].many and not (classes or counts[name]["huge"])):
                conversions[name] = self._floats(name)
            else:
                conversions[name] = AsLabels(False, numerals, self._mark(name), True)

        # Numbers beside a few words, such as a model's "unknown", are still matched as numbers.
        anchors = [name for name in as_text if name in numeric and counts[name]["numbers"]]
        for name in as_text:
            gaps = name in anchors or (counts[name]["amounts"] > 0 and not counts[name]["words"])
            if anchors:
                conversions[name] = AsLabels(True, numerals, self._mark(anchors[0]), gaps)
            else:
                conversions[name] = AsLabels(True, "whole" if classes else "as written", ".", gaps)
        return conversions

    def _numerals(self, names: Sequence[str]) -> Literal["numbers", "booleans"]:
        counts = [self._counts[name] for name in names]
        booleans = counts and all(count["booleans"] == count["numbers"] for count in counts)
        return "booleans" if booleans else "numbers"

    def _key(self, name: str) -> Cast:
        seen, counts = self._seen[name], self._counts[name]
        spellings: list[Spelling] = ["year first", "day first", "month first", "with a zone"]
        fitting = [way for way in spellings if 0 < counts[way] == counts["filled"]]
        if len(fitting) == 1:  # If all days are among the first twelve, nothing tells the order.
            timed = counts["clocked"] or fitting[0] == "with a zone"
            form: Literal["dates", "times"] = "times" if timed else "dates"
            local = counts["local"] and self._wanted.local_clocks
            return AsTimes(fitting[0], "local times" if local else form)
        # As a slice, `1,234` or `10%` is as good a name as its value, so nothing is refused.
        clear = len(seen.proof) == 1 or not (seen.proof or seen.two_ways)
        # As versions or sections the first two differ, but only amounts are padded like the third.
        codes = counts["3.1"] and counts["3.10"] and not counts["3.00"]
        many = seen.distinct > _MOST_SLICES
        if not (self._numeric(name) and counts["numbers"] and clear) or (
            (seen.units or codes) and not many
        ):
            return AsLabels(True)
        if many and not counts["huge"]:
            return self._floats(name)
        return AsLabels(False, self._numerals([name]), self._mark(name), True)

    def _floats(self, name: str) -> AsFloats:
        if (
            name in self._wanted.labels
            and not self._wanted.labels_are
            and "." not in self._seen[name].proof
        ):
            self._refuse_sets(name)
        if word := self._seen[name].examples.get("words"):
            raise InputError(
                f"{word.where(word.row)}: {quoted(name)} holds {quoted(word.value)}, which is not "
                "a number. Correct it, or empty the cell if the value is missing."
            )
        return AsFloats(self._mark(name))

    def _refuse_sets(self, name: str) -> None:
        cell = self._seen[name].examples.get("sets not of 0")
        if cell and all(
            seen.counts["commas"] == seen.counts["sets"]
            if other in self._wanted.labels
            else "," not in seen.proof
            for other, seen in self._seen.items()
        ):
            raise InputError(
                f"{cell.where(cell.row)}: {quoted(cell.value)} in {quoted(name)} may be a number "
                f"with a decimal comma, or several labels. Pass {option('task', 'regression')} "
                f"for numbers, {option('split', ',')} for labels, or "
                f"{option('task', 'multiclass')} if each such cell is one class."
            )

    def _mark(self, name: str) -> str:
        """A column's decimal mark: by its own cells, else by the other columns of its file."""
        seen, kind = self._seen[name], self._types[name]
        if (
            name in self._wanted.labels
            and self._wanted.labels_are == "classes"
            and not seen.counts["fractions"]
        ):
            return "."
        if len(seen.proof) > 1:
            raise InputError(
                f"{quoted(name)} has both a decimal point, in {seen.proof['.']}, and a decimal "
                f"comma, in {seen.proof[',']}. Write all its numbers one way."
            )
        if seen.proof or not seen.two_ways:
            return next(iter(seen.proof), ".")
        shown = {
            mark
            for other, evidence in self._seen.items()
            if self._types[other] == kind and not evidence.counts["words"]
            for mark in evidence.proof
        }
        semicolons = kind == Untyped(";")
        if "," not in seen.two_ways and "," not in shown and not semicolons:
            return "."
        # Outside such files, a stored 1.234 can stand beside a typed `0,5`.
        if shown == {"."} or (shown == {","} and (semicolons or "." not in seen.two_ways)):
            return shown.pop()
        mark, example = next(iter(seen.two_ways.items()))
        raise InputError(
            f"{example.where(example.row)}: {quoted(example.value)} in {quoted(name)} reads two "
            f"ways, as {quoted(mark)} may set off thousands or decimals, and no other value shows "
            "which. Save it without thousands separators, or with other than three decimals."
        )
