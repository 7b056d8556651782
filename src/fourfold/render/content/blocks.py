"""The pieces of a report's body. All text in them is printable, but not yet escaped."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from fourfold.render.lookup import Lookup
from fourfold.stats.results import Measure
from fourfold.wording import measured, number, percent, plural, shown

Tone = Literal["", "good", "bad", "key"]
ALL = sys.maxsize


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


Row = Sequence[Entry]


class Grid(NamedTuple):
    """A table."""

    title: str
    header: Row
    rows: Sequence[Row]
    noun: str
    """What one row is, for saying how many are not in view."""
    keys: int = 1
    """How many leading columns name the row."""
    more: Sequence[Row] = ()
    """Secondary rows, which a format folds away or leaves to the full report."""
    absent: int = 0
    """The rows for which there was no room."""
    notes: Sequence[str] = ()
    kind: Literal["plain", "metrics", "matrix", "list"] = "plain"
    """The rows of `metrics` have meanings, and those of a `list` may be sorted and searched.
    A `matrix` has a column for each row."""
    baseline: bool = False
    """Whether the last column is one that all the others are read against."""
    phrases: bool = False
    """Whether rows are named by phrases, which are wrapped rather than shortened."""
    words: Sequence[int] = ()
    """The columns after the keys that hold words rather than numbers."""
    order: str = ""
    """How the rows are sorted, where that is worth saying."""
    listed: int = ALL
    """How many rows a page lists until it is searched."""

    @property
    def extent(self) -> str:
        """Of a list that is cut, how many of its rows it shows, to follow its title."""
        rows = [row for row in self.rows or self.more if row[0].tone != "key"]
        total = len(rows) + len(self.more) * bool(self.rows) + self.absent
        cut = self.title and (self.absent or len(rows) > self.listed)
        return f" ({min(len(rows), self.listed):,} of {total:,})" if cut else ""

    @property
    def caption(self) -> str:
        return ", ".join(filter(None, [self.title, self.order])) + self.extent

    def folded(self, secondary: bool = True) -> Grid:
        return self._replace(rows=(), more=[*self.rows, *self.more]) if secondary else self

    def unfolded(self) -> Grid:
        return self._replace(rows=[*self.rows, *self.more], more=())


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
    more: Sequence[Item] = ()
    """Secondary items."""
    absent: int = 0
    """The items for which there was no room."""
    noun: str = ""


class Limits(NamedTuple):
    """How much a format has room for."""

    models: int
    items: int
    classes: int
    confusions: int
    strays: int
    """Answers that are no class."""
    differences: int
    slices: int
    rows: int
    """The worst rows, whose number the caller chose."""
    label: int
    """The characters of a name."""
    mixups: int = 0
    """The confusions that stand beside each class."""
    narrow: bool = False
    """Whether a table has room for only one column of intervals."""
    whole: bool = False
    """Whether to spell out every figure, with a table for each model."""

    def tighter(self) -> Limits:
        """The next limits to try when a report is too large."""
        if self.confusions > COMMONEST:
            return self._replace(confusions=max(self.confusions // 3, COMMONEST))
        if self.mixups > 1:
            return self._replace(mixups=1)
        lists = ("items", "classes", "confusions", "strays", "differences", "slices", "rows")
        shorter: dict[str, Any] = {key: max(getattr(self, key) * 2 // 3, 1) for key in lists}
        return self._replace(**shorter)


SCREEN = Limits(8, 12, 5, 5, 15, 12, 12, ALL, 60, narrow=True)
COMMENT = Limits(8, 40, 30, 15, 100, 60, 60, 1000, 60)
PAGE = Limits(8, 200, 5000, 12_000, 2000, 200, 1000, 10_000, 120, mixups=3)
FULL = Limits(ALL, ALL, ALL, ALL, ALL, ALL, ALL, ALL, ALL, whole=True)

MATRIX = 12
"""The most classes that are shown as a matrix."""
COMMONEST = 100
"""The confusions that a page lists until it is searched."""


def fitted(write: Callable[[Limits], str], limits: Limits, size: int) -> str:
    """A report whose lists are as long as a number of bytes allows."""
    while len((text := write(limits)).encode(errors="replace")) > size:
        if limits == (limits := limits.tighter()):
            break
    return text


def further(amount: int, noun: str) -> str:
    return plural(amount, f"more {noun}")


def no_room(amount: int, noun: str) -> str:
    """A note that a list without a title was cut short, if it was."""
    return f"There is no room for {further(amount, noun)}." if amount else ""


def entries(*texts: str) -> list[Entry]:
    return [Entry(text) for text in texts]


def name(label: object, aside: str = "", tone: Tone = "") -> Entry:
    """A user's word, whole. Names are shortened together, so that they stay distinct."""
    return Entry(shown(label, ALL), aside, tone)


def model_head(lookup: Lookup, model: str, alone: str = "Value") -> Entry:
    """The heading of a model's column of estimates."""
    return Entry(lookup.short(model, 24) if lookup.several else alone, lookup.interval)


def share_of(limit: int, tables: int, least: int = 5) -> int:
    """The rows that each of several tables may have."""
    return max(limit // max(tables, 1), min(least, limit))


def span(write: Callable[[float], str], low: float | None, high: float | None) -> str:
    return "" if low is None or high is None else f"{write(low)} to {write(high)}"


def estimate(
    lookup: Lookup, measure: Measure | None, interval: bool = True, tone: Tone = ""
) -> Entry:
    """A metric's value, with its error bound if it has one, and its interval."""
    if measure is None:
        return Entry("")
    metric = lookup.about[measure.metric]
    text = measured(metric, measure.value)
    if measure.bound:
        text += " ±" + (percent(measure.bound) if metric.rate else number(measure.bound, 2))
    aside = span(lambda end: measured(metric, end), measure.low, measure.high)
    return Entry(text, aside if interval else "", tone)
