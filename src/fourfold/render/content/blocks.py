"""The pieces of a report's body. All text in them is printable, but not yet escaped."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Literal, NamedTuple

from fourfold.render.lookup import Lookup
from fourfold.stats.results import Measure
from fourfold.text.formats import measured, number, percent

Tone = Literal["", "good", "bad", "key"]


class Entry(NamedTuple):
    """A cell of a table."""

    text: str
    aside: str = ""
    """Shown more quietly beside the text: an interval, or what a count is called."""
    tone: Tone = ""
    shade: float | None = None
    """In a confusion matrix, the cell's share of its row."""
    meaning: str = ""
    """What a metric's title stands for."""


class Grid(NamedTuple):
    title: str
    header: Sequence[Entry]
    rows: Sequence[Sequence[Entry]]
    keys: int = 1
    """How many leading columns name the row. The others hold numbers."""
    notes: Sequence[str] = ()
    kind: Literal["plain", "metrics", "matrix"] = "plain"
    """The last column of `metrics` is the baseline. A `matrix` has a column for each row."""


class Item(NamedTuple):
    """A finding, or the result of a check."""

    text: str
    tag: str = ""
    tone: Tone = ""


class Section(NamedTuple):
    name: str
    title: str
    items: Sequence[Item] = ()
    tables: Sequence[Grid] = ()
    paragraphs: Sequence[str] = ()


class Limits(NamedTuple):
    """How much a format has room for."""

    models: int
    findings: int
    matrix: int
    """The most classes that are shown as a matrix."""
    classes: int
    confusions: int
    differences: int
    slices: int
    terse: bool
    """Whether to leave out secondary intervals, unclear differences and the like."""
    hint: str
    """Where to find the rest."""
    every_slice_metric: bool = False

    def intervals(self, models: Sequence[str]) -> bool:
        """Whether models fit side by side with their intervals."""
        return not self.terse or len(models) <= 2

    def cut(self, kept: int, total: int, what: str) -> list[str]:
        """A note that a list was cut short, if it was."""
        return [f"{kept:,} of {total:,} {what} shown; {self.hint}."] if kept < total else []


_ALL = sys.maxsize
SCREEN = Limits(4, 8, 12, 12, 8, 12, 12, True, "--full shows all")
COMMENT = Limits(6, 20, 12, 20, 10, 40, 30, False, "the JSON report has all")
PAGE = Limits(8, 60, 12, 2000, 40, 200, 200, False, "the JSON report has all")
FULL = Limits(_ALL, _ALL, 12, _ALL, _ALL, _ALL, _ALL, False, "", every_slice_metric=True)


def entries(*texts: str) -> list[Entry]:
    return [Entry(text) for text in texts]


def share_of(limit: int, tables: int, least: int = 5) -> int:
    """The rows that each of several tables may have."""
    return max(limit // max(tables, 1), least)


def estimate(
    lookup: Lookup, measure: Measure | None, interval: bool = True, tone: Tone = ""
) -> Entry:
    """A metric's value, with its error bound if it has one, and its interval."""
    if measure is None:
        return Entry("")
    metric, low, high = lookup.about[measure.metric], measure.low, measure.high
    text = measured(metric, measure.value)
    if measure.bound:
        text += " ±" + (percent(measure.bound) if metric.rate else number(measure.bound, 2))
    if not interval or low is None or high is None:
        return Entry(text, tone=tone)
    return Entry(text, f"{measured(metric, low)} to {measured(metric, high)}", tone)
