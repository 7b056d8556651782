"""Everything an evaluator knows: its set-up, and the tallies of all rows and of each slice."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from fourfold.columns.coded import Coded, Label, common_order
from fourfold.errors import InputError, option
from fourfold.kernels.grouping import BLOCKS
from fourfold.tallies.budget import within_budget
from fourfold.tallies.cells import Cells
from fourfold.tallies.kept_scores import KeptScores
from fourfold.tallies.scored_rows import ScoredRows
from fourfold.tallies.setup import FIRST_AXIS, Layout, Options
from fourfold.tallies.slice_key import WHOLE, Slice
from fourfold.tallies.sums import Sums
from fourfold.tallies.worst_rows import WorstRows

T = TypeVar("T", Cells, Sums, KeptScores)


def _merged(parts: Sequence[T | None]) -> T | None:
    """None unless every part has the tally, since it would describe only some of the rows."""
    present = [part for part in parts if part is not None]
    return type(present[0]).merge(present) if len(present) == len(parts) else None


@dataclass(frozen=True)
class Summary:
    """The tallies of one set of rows, with one entry per model.

    On the whole data, the cells and sums of later models also hold the first model's
    predictions and losses, which pairs them row by row.
    """

    rows: int
    cells: Sequence[Cells | None]
    outcomes: Sequence[Cells | None]
    """For multilabel rows: hits, misses and false alarms per label."""
    sums: Sequence[Sums | None]
    ranks: KeptScores | None

    @classmethod
    def merge(cls, parts: Sequence[Summary]) -> Summary:
        def per_model(name: str) -> tuple[Any, ...]:
            return tuple(map(_merged, zip(*[getattr(p, name) for p in parts], strict=True)))

        if len(parts) == 1:
            return parts[0]
        rows, ranks = sum(part.rows for part in parts), _merged([part.ranks for part in parts])
        return cls(rows, per_model("cells"), per_model("outcomes"), per_model("sums"), ranks)

    def turned(self, step: int) -> Summary:
        """With every cluster `step` blocks further on."""
        to = np.roll(np.arange(BLOCKS, dtype=np.uint8), -step)

        def cells(own: Cells) -> Cells:
            if (old := own.axes.get("block")) is None:
                return own
            new = Coded(to[np.array(old.labels)][old.codes], range(BLOCKS))
            return own.over(**{**own.axes, "block": new})

        def sums(own: Sums) -> Sums:
            return own if own.blocks is None else replace(own, blocks=np.roll(own.blocks, step, 1))

        def rows(own: ScoredRows) -> ScoredRows:
            old = own.extras.block
            return own if old is None else replace(own, extras=own.extras._replace(block=to[old]))

        if ranks := self.ranks:
            digests = (replace(d, sample=rows(d.sample)) if d.sample else d for d in ranks.digests)
            ranks = replace(ranks, chunks=tuple(map(rows, ranks.chunks)), digests=tuple(digests))
        return Summary(
            self.rows,
            tuple(own and cells(own) for own in self.cells),
            tuple(own and cells(own) for own in self.outcomes),
            tuple(own and sums(own) for own in self.sums),
            ranks,
        )


def added_blanks(parts: Sequence[Mapping[str, tuple[int, int]]]) -> dict[str, tuple[int, int]]:
    total: dict[str, tuple[int, int]] = {}
    for part in parts:
        for model, (own, shared) in part.items():
            before = total.get(model, (0, 0))
            total[model] = before[0] + own, before[1] + shared
    return total


def _common_orders(parts: Sequence[State]) -> dict[str, tuple[Label, ...]]:
    columns = dict.fromkeys(column for part in parts for column in part.orders)
    return {
        column: tuple(common_order([p.orders[column] for p in parts if column in p.orders]))
        for column in columns
    }


@dataclass(frozen=True)
class State:
    options: Options
    layout: Layout | None = None
    summaries: Mapping[Slice, Summary] = field(default_factory=dict)
    """Of all rows and of each slice."""
    dropped: int = 0
    """Rows left out for a missing value."""
    weightless: int = 0
    """Rows of weight 0, which no tally holds."""
    unbounded: tuple[str, ...] = ()
    """The models whose scores are no probabilities."""
    ignored: int = 0
    """Rows left out for a true label in `Options.ignore`."""
    blanks: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """Per model, the dropped rows that it left blank, and those that the first model did too."""
    items: int = 0
    """How many sentences or images the rows came in, if they came with leading axes."""
    worst: WorstRows | None = None
    """Only if `Options.mistakes` asks for them."""
    orders: Mapping[str, tuple[Label, ...]] = field(default_factory=dict)
    """The categories of each slicing column that lists them in an order."""

    @property
    def columns(self) -> Layout:
        """The layout of a state that holds rows."""
        if self.layout is None or WHOLE not in self.summaries:
            cause = "The input is empty"
            if self.dropped or self.weightless:
                cause = "Every row has " + ("a missing value" if self.dropped else "a weight of 0")
            if self.ignored:
                cause = f"Every row has a truth in {option('ignore')}"
            raise InputError(f"{cause}, so there is nothing to score. Pass at least one full row.")
        return self.layout

    @property
    def whole(self) -> Summary:
        return self.summaries[WHOLE]

    @property
    def is_empty(self) -> bool:
        return not self.summaries

    @property
    def slice_rows(self) -> dict[Slice, int]:
        """How many rows each slice holds."""
        return {key: summary.rows for key, summary in self.summaries.items() if key}

    def after(self, items: int) -> State:
        """To follow another state's items, with which its own would else share their numbers."""
        if not (items and self.layout and self.layout.cluster == FIRST_AXIS):
            return self
        return replace(self, summaries={k: own.turned(items) for k, own in self.summaries.items()})

    @classmethod
    def merge(cls, parts: Sequence[State], options: Options) -> State:
        """Of states whose options and layouts have been found to agree."""
        layouts = [part.layout for part in parts if part.layout]
        groups: dict[Slice, list[Summary]] = {}
        conditions = (condition for part in parts for key in part.summaries for condition in key)
        texts = {column for column, value in conditions if isinstance(value, str)}
        for part in parts:
            for key, summary in part.summaries.items():
                if any(column in texts and type(value) is not str for column, value in key):
                    # One file's 1 is another's "1", as among its "x".
                    key = Slice((c, str(v) if c in texts and v is not None else v) for c, v in key)
                groups.setdefault(key, []).append(summary)
        merged = cls(
            options,
            max(layouts, key=lambda own: bool(own.order), default=None),
            {key: Summary.merge(group) for key, group in groups.items()},
            sum(part.dropped for part in parts),
            sum(part.weightless for part in parts),
            tuple(sorted({model for part in parts for model in part.unbounded})),
            sum(part.ignored for part in parts),
            added_blanks([part.blanks for part in parts]),
            sum(part.items for part in parts),
            worst=WorstRows.merge([part.worst for part in parts], options.mistakes),
        )
        return replace(merged, orders=_common_orders(parts))._within_budget()

    def _within_budget(self) -> State:
        ranks = {key: summary.ranks for key, summary in self.summaries.items() if summary.ranks}
        kept = within_budget(ranks, self.options.memory)
        if kept is ranks:
            return self
        summaries = {key: replace(own, ranks=kept[key]) for key, own in self.summaries.items()}
        return replace(self, summaries=summaries)
