"""Everything an evaluator knows: its set-up, and the tallies of all rows and of each slice."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np

from fourfold.columns.coded import Label, common_order
from fourfold.errors import InputError, option
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.tallies.budget import within_budget
from fourfold.tallies.cells import Cells
from fourfold.tallies.clusters import Codebook
from fourfold.tallies.extras import Recoding
from fourfold.tallies.kept_scores import KeptScores
from fourfold.tallies.questions import Questions
from fourfold.tallies.setup import FIRST_AXIS, Layout, Options
from fourfold.tallies.slice_key import Slice
from fourfold.tallies.sums import Sums
from fourfold.tallies.worst_rows import WorstRows

T = TypeVar("T", Cells, Sums, KeptScores, Questions)

Slicing = tuple[str, ...]
"""The columns of one way to slice the rows. With none, all rows are one slice."""


def _merged(parts: Sequence[T | None], recodings: Sequence[Recoding]) -> T | None:
    """None unless every part has the tally, since it would describe only some of the rows."""
    present = [part for part in parts if part is not None]
    return type(present[0]).merge(present, recodings) if len(present) == len(parts) else None


class Tallies(NamedTuple):
    """What a task makes of rows, with one entry per model.

    The cells and sums of later models also hold the first model's predictions and losses, which
    pairs them row by row.
    """

    cells: Sequence[Cells | None]
    outcomes: Sequence[Cells | None]
    """For multilabel rows: hits, misses and false alarms per label."""
    sums: Sequence[Sums | None]
    ranks: KeptScores | None
    questions: Questions | None = None
    sizes: Array | None = None
    """How many units each slice has, where those are not its rows."""


@dataclass(frozen=True)
class Summary:
    """The tallies of some slices, of which no two share a row."""

    slices: Sequence[Slice]
    sizes: Array
    """The rows of each."""
    cells: Sequence[Cells | None]
    outcomes: Sequence[Cells | None]
    sums: Sequence[Sums | None]
    ranks: KeptScores | None
    questions: Questions | None = None

    @lazy
    def rows(self) -> int:
        return int(self.sizes.sum())

    @classmethod
    def merge(
        cls, parts: Sequence[Summary], clusters: Sequence[Array | None], order: Sequence[Slice] = ()
    ) -> Summary:
        """`clusters` recodes those of each part. Slices follow `order`, and then their arrival."""
        if len(parts) == 1 and clusters[0] is None and not order:
            return parts[0]
        codes = {key: at for at, key in enumerate(order)}
        slices = [np.array([codes.setdefault(k, len(codes)) for k in p.slices]) for p in parts]
        recodings = list(map(Recoding, slices, clusters))

        def per_model(tallies: Iterable[Sequence[T | None]]) -> tuple[T | None, ...]:
            return tuple(_merged(model, recodings) for model in zip(*tallies, strict=True))

        return cls(
            tuple(codes),
            np.bincount(np.concatenate(slices), np.concatenate([part.sizes for part in parts])),
            per_model(part.cells for part in parts),
            per_model(part.outcomes for part in parts),
            per_model(part.sums for part in parts),
            _merged([part.ranks for part in parts], recodings),
            _merged([part.questions for part in parts], recodings),
        )

    def taken(self, slices: Array) -> Summary:
        """Some of the slices, by their rising positions."""
        return Summary(
            [self.slices[at] for at in slices.tolist()],
            self.sizes[slices],
            [cells and cells.taken(slices) for cells in self.cells],
            [cells and cells.taken(slices) for cells in self.outcomes],
            [sums and sums.taken(slices) for sums in self.sums],
            self.ranks and self.ranks.taken(slices),
            self.questions and self.questions.taken(slices),
        )


def _one_spelling(parts: Sequence[Summary]) -> Sequence[Summary]:
    """One file's 1 is another's "1", as among its "x"."""
    conditions = {(c, type(v)) for part in parts for key in part.slices for c, v in key}
    texts = {column for column, kind in conditions if kind is str}
    if not any(column in texts and kind not in (str, type(None)) for column, kind in conditions):
        return parts

    def spelled(key: Slice) -> Slice:
        return Slice((c, str(v) if c in texts and v is not None else v) for c, v in key)

    return [replace(part, slices=list(map(spelled, part.slices))) for part in parts]


def _common_codebook(states: Sequence[State]) -> tuple[Codebook | None, list[Array | None]]:
    """One for states that hold rows, and each one's new cluster codes unless they stay the same."""
    codebooks = [state.codebook for state in states if state.codebook]
    if not codebooks:
        return None, [None] * len(states)
    merged, recoded = Codebook.merge(codebooks)
    return merged, [None if (new == np.arange(len(new))).all() else new for new in recoded]


def added_blanks(parts: Sequence[Mapping[str, tuple[int, int]]]) -> dict[str, tuple[int, int]]:
    total: dict[str, tuple[int, int]] = {}
    for part in parts:
        for model, (blank, shared) in part.items():
            before = total.get(model, (0, 0))
            total[model] = before[0] + blank, before[1] + shared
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
    summaries: Mapping[Slicing, Summary] = field(default_factory=dict)
    codebook: Codebook | None = None
    """None if rows have neither clusters nor times."""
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
        if self.layout is None or self.is_empty:
            cause = "The input is empty"
            if self.dropped or self.weightless:
                cause = "Every row has " + ("a missing value" if self.dropped else "a weight of 0")
            if self.ignored:
                cause = f"Every row has a truth in {option('ignore')}"
            raise InputError(f"{cause}, so there is nothing to score. Pass at least one full row.")
        return self.layout

    @property
    def whole(self) -> Summary:
        return self.summaries[()]

    @property
    def is_empty(self) -> bool:
        return not self.summaries

    @property
    def slice_rows(self) -> dict[Slice, int]:
        """How many rows each slice holds."""
        sliced = (summary for slicing, summary in self.summaries.items() if slicing)
        return {k: int(n) for part in sliced for k, n in zip(part.slices, part.sizes, strict=True)}

    def after(self, items: int) -> State:
        """To follow another state's items, with which its own would else share their numbers."""
        if not (items and self.codebook and self.layout and self.layout.cluster == FIRST_AXIS):
            return self
        summaries = {
            slicing: replace(part, questions=old._replace(keys=old.keys + np.uint64(items)))
            for slicing, part in self.summaries.items()
            if (old := part.questions)
        }
        codebook = self.codebook.renumbered(items)
        return replace(self, codebook=codebook, summaries={**self.summaries, **summaries})

    @classmethod
    def merge(cls, parts: Sequence[State], options: Options) -> State:
        """Of states whose options and layouts have been found to agree."""
        layouts = [part.layout for part in parts if part.layout]
        full = [part for part in parts if not part.is_empty]
        codebook, clusters = _common_codebook(full)
        merged = cls(
            options,
            max(layouts, key=lambda layout: bool(layout.order), default=None),
            {
                slicing: Summary.merge(
                    _one_spelling([p.summaries[slicing] for p in full]), clusters
                )
                for slicing in (full[0].summaries if full else ())
            },
            codebook,
            sum(part.dropped for part in parts),
            sum(part.weightless for part in parts),
            tuple(sorted({model for part in parts for model in part.unbounded})),
            sum(part.ignored for part in parts),
            added_blanks([part.blanks for part in parts]),
            sum(part.items for part in parts),
            WorstRows.merge([part.worst for part in parts], options.mistakes),
            _common_orders(parts),
        )
        return merged._within_budget()

    @staticmethod
    def aligned(states: Sequence[State]) -> list[State]:
        """Each with its own rows, but with one numbering of the clusters and of shared slices."""
        codebook, recoded = _common_codebook(states)

        def recode(state: State, clusters: Array | None) -> State:
            summaries = {}
            for slicing, summary in state.summaries.items():
                first = states[0].summaries.get(slicing, summary).slices
                order = first if set(first) == set(summary.slices) else ()
                summaries[slicing] = Summary.merge([summary], [clusters], order)
            return replace(state, summaries=summaries, codebook=codebook)

        return list(map(recode, states, recoded))

    def _within_budget(self) -> State:
        ranked = {slicing: part for slicing, part in self.summaries.items() if part.ranks}
        ranks = [part.ranks for part in ranked.values() if part.ranks]
        kept = within_budget(ranks, [len(p.slices) for p in ranked.values()], self.options.memory)
        if kept is ranks:
            return self
        reduced = {
            s: replace(part, ranks=k) for (s, part), k in zip(ranked.items(), kept, strict=True)
        }
        return replace(self, summaries={**self.summaries, **reduced})
