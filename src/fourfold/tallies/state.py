"""Everything an evaluator knows: how it was set up, and a summary per slice."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, TypeVar

from fourfold.columns.coded import Label, common_order
from fourfold.errors import InputError, option, quoted
from fourfold.facts import Fact
from fourfold.tallies.budget import MEMORY, within_budget
from fourfold.tallies.cells import Cells
from fourfold.tallies.kept_scores import KeptScores
from fourfold.tallies.slice_key import WHOLE, Cut, Slice
from fourfold.tallies.sums import Sums
from fourfold.tallies.worst_rows import WorstRows

T = TypeVar("T", Cells, Sums, KeptScores)

TaskName = Literal[
    "undecided", "binary", "multiclass", "ordinal", "multilabel", "regression", "grade"
]
"""An undecided task has one class per row: binary or multiclass, as all rows together say."""


@dataclass(frozen=True)
class Options:
    """The choices that are not columns."""

    task: TaskName = "undecided"
    positive: Label = None
    labels: tuple[Label, ...] | None = None
    threshold: float | Mapping[str, float] | None = None
    """For every model, or by a model's name."""
    missing: Literal["raise", "drop", "wrong"] = "raise"
    confidence: float = 0.95
    min_precision: float | None = None
    min_recall: float | None = None
    memory: int = MEMORY
    mistakes: int = 0
    """How many of each model's worst rows to list."""
    ignore: tuple[Label, ...] = ()
    """True labels that mark rows which do not count, such as padding."""
    normalize: tuple[str, ...] = ()
    split: str | None = None
    metrics: tuple[str, ...] | None = None
    """In place of the task's own."""
    required: tuple[str, ...] = field(default=(), compare=False)
    """The metrics that rules name, which join the others."""
    declared: Mapping[str, object] = field(default_factory=dict, compare=False)
    """The caller's own metrics by name. They are code, so they are never saved."""
    stored: Mapping[str, object] = field(default_factory=dict, compare=False)
    """Those of a loaded state, without their code: they can report what has been summed."""

    def threshold_of(self, model: str) -> float | None:
        return self.threshold.get(model) if isinstance(self.threshold, Mapping) else self.threshold


@dataclass(frozen=True)
class ModelColumns:
    name: str
    pred: str | None
    score: str | None
    matrix: bool = False
    """Whether the score has a column per class."""
    logits: bool = False
    """Whether the score is what a sigmoid or a softmax would turn into probabilities."""

    def decides(self, options: Options) -> bool:
        """Whether its decisions were given, as predictions or as a threshold."""
        return self.pred is not None or options.threshold_of(self.name) is not None

    def decides_by_score(self, options: Options) -> bool:
        """Scores decide where no predictions are given, or where a threshold is."""
        return self.score is not None and (
            self.pred is None or options.threshold_of(self.name) is not None
        )

    def __str__(self) -> str:
        kind = "a matrix of " * self.matrix + ("logits" if self.logits else "scores")
        score = self.score and f"{kind} {quoted(self.score)}"
        return " with ".join(
            filter(None, [self.pred and f"predictions {quoted(self.pred)}", score])
        )


@dataclass(frozen=True)
class CostMatrix:
    """Costs by true class, then predicted class. Without names it follows the classes' order."""

    costs: tuple[tuple[float, ...], ...]
    actual: tuple[Label, ...] | None = None
    predicted: tuple[Label, ...] | None = None


@dataclass(frozen=True)
class Layout:
    """The columns that every batch must have. The first batch sets it."""

    truth: str = field(compare=False)
    models: tuple[ModelColumns, ...]
    classes: tuple[Label, ...] = ()
    """What the columns of a matrix stand for: labels, or names that spell them."""
    named: bool = False
    """Whether the caller named those columns, or they were taken to follow the sorted classes."""
    by: tuple[str, ...] = ()
    weight: str | None = None
    count: str | None = None
    cluster: str | None = None
    cost: tuple[float | str, float | str] | CostMatrix | None = None
    """The cost of a false positive and of a false negative, each a number or a column's name."""
    notes: tuple[Fact, ...] = field(default=(), compare=False)
    """What was decided about the columns and should be said."""
    order: tuple[Label, ...] = ()
    """The categories of an ordered truth, in their order."""
    tags: tuple[Label, ...] = field(default=(), compare=False)
    """Where rows list their labels: those of one batch, which its matrices' columns stand for."""
    cluster_guessed: bool = False
    """Whether the clusters are a default, and not what the caller asked for."""
    masks: bool = False
    """Whether the rows are the pixels of images."""
    weight_unit: float = 1.0
    """Extreme weights are divided by this power of two, so that their squares exist."""
    cuts: tuple[Cut, ...] = ()
    """Of the columns in `by` that are cut into bins or periods."""
    crossed: tuple[tuple[str, ...], ...] = ()
    """All ways of slicing, if any of them crosses columns."""

    @property
    def slicings(self) -> tuple[tuple[str, ...], ...]:
        """The columns of each way of slicing."""
        return self.crossed or tuple((column,) for column in self.by)

    @property
    def lone_scores(self) -> list[str]:
        """The scores that are one column."""
        return [m.score for m in self.models if m.score is not None and not m.matrix]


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


def check_same(ours: Options | Layout, theirs: Options | Layout, what: str) -> None:
    """Refuse two set-ups that differ, naming the option."""
    if ours == theirs:
        return
    for item in fields(ours):
        one, other, name = getattr(ours, item.name), getattr(theirs, item.name), item.name
        if not item.compare or one == other:
            continue
        if name == "models":
            same_preds = [bool(m.pred) for m in one] == [bool(m.pred) for m in other]
            names = ["score"] if same_preds and not one[0].pred else ["pred", "score"]
            one, other = (", ".join(map(str, models)) for models in (one, other))
        else:
            names = {
                "classes": ["score", "labels"],
                "named": ["score"],
                "cuts": ["by"],
                "crossed": ["by"],
                "weight_unit": ["weight"],
            }.get(name, [name])
            one, other = (
                "none" if value in (None, ()) else quoted(value) for value in (one, other)
            )
        raise InputError(
            f"{what} differ in {' or '.join(map(option, names))} ({one} against {other}). "
            "Use the same options and columns, in the same order, throughout."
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
            layouts[0] if layouts else None,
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
