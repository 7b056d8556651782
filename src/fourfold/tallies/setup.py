"""How an evaluation is set up: its options, and the columns that every batch must have."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Literal

import numpy as np

from fourfold.columns.classes import spelling
from fourfold.columns.coded import Label
from fourfold.errors import ON_COMMAND_LINE, InputError, option, quoted
from fourfold.kernels.arrays import Array
from fourfold.tallies.budget import MEMORY
from fourfold.tallies.slice_key import Cut

TaskName = Literal[
    "undecided",
    "binary",
    "multiclass",
    "ordinal",
    "multilabel",
    "regression",
    "grade",
    "ranking",
    "forecast",
    "entities",
]
"""An undecided task has one class per row: binary or multiclass, as all rows together say."""
ScoreMeaning = Literal["probability", "confidence", "grade"]
"""Of one column of scores beside answers: the probability of the positive class, the confidence
in whichever answer was given, or a grade that is 1 where that answer is right."""
FIRST_AXIS = "the first axis"
"""The name of the default cluster of arrays with several, whose items each state numbers from 0."""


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
    explores: bool = field(default=False, compare=False)
    """Whether a search for weak slices will follow. No state keeps what it finds."""

    def tests_slices(self, layout: Layout) -> bool:
        """Those tests read scores and quantities, whichever metrics were chosen."""
        return self.explores or bool(layout.by)

    @property
    def labels_are(self) -> Literal["classes", "amounts"] | None:
        """What the caller has said of the text in a file's truth and predictions."""
        if self.task in ("regression", "grade", "binary", "forecast"):
            return "amounts"
        return "classes" if self.task != "undecided" or self.labels or self.split else None

    @property
    def ignored_numbers(self) -> list[float]:
        """Those in `ignore` that an array could hold, even if they were typed, as "True" is."""
        texts = map(spelling, self.ignore)
        numbers = (text for text in texts if re.fullmatch(r"-?\d+(\.\d+)?(e[-+]?\d+)?|nan", text))
        return [int(text) if text.lstrip("-").isdecimal() else float(text) for text in numbers]

    def ignored_in(self, truth: Array) -> Array:
        """A mask of the cells that hold one of `ignored_numbers`, where NaN matches NaN."""
        marks = np.zeros(truth.shape, bool)
        for number in self.ignored_numbers:
            marks |= truth == number if number == number else truth != truth
        return marks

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
    score_meaning: ScoreMeaning = "probability"
    """What a lone score proved to be, before it was converted or left out."""
    quantiles: tuple[float, ...] = ()
    """The rising levels of those that it forecasts."""
    human: str | None = None
    """Where its grades are a judge's: people's grades of a few of the rows."""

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
        if self.score_meaning != "probability":
            score = f"{score or 'scores'} taken for a {self.score_meaning}"
        levels = f"quantiles {self.quantiles}" * bool(self.quantiles)
        pred = self.pred and f"predictions {quoted(self.pred)}"
        human = self.human and option("human", self.human)
        return " with ".join(filter(None, [pred, score, levels, human]))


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
    time: str | None = None
    series: str | None = None
    cutoff: str | None = None
    season: int | None = None
    """In steps, where forecasts have history."""
    cost: tuple[float | str, float | str] | CostMatrix | None = None
    """The cost of a false positive and of a false negative, each a number or a column's name."""
    notes: tuple[str, ...] = field(default=(), compare=False)
    """Sentences on what was decided about the columns. No logic reads them."""
    order: tuple[Label, ...] = ()
    """The categories of an ordered truth, in their order. Rows that give none take any."""
    tags: tuple[Label, ...] = field(default=(), compare=False)
    """Where rows list their labels: those of one batch, which its matrices' columns stand for."""
    cluster_guessed: bool = field(default=False, compare=False)
    """Whether the clusters are a default, and not what the caller asked for."""
    time_guessed: bool = field(default=False, compare=False)
    """The same for the times."""
    masks: bool = False
    """Whether the rows are the pixels of images."""
    class_axis: int | None = field(default=None, compare=False)
    """If the rows came in items, such as sentences or images: the axis of their class scores."""
    one_hot: bool = field(default=False, compare=False)
    """Whether the truth came with a column for each class."""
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


def turned_off(name: str) -> str:
    """The option that turns a default off, as the caller would type it."""
    return option(name, "none" if ON_COMMAND_LINE.get() else False)


def check_same(ours: Options | Layout, theirs: Options | Layout, what: str) -> None:
    """Refuse two set-ups that differ, naming the option."""
    if ours == theirs:
        return
    remedy = "Use the same options and columns, in the same order, throughout."
    for item in fields(ours):
        one, other, name = getattr(ours, item.name), getattr(theirs, item.name), item.name
        if not item.compare or one == other or (name == "order" and not (one and other)):
            continue
        if any(getattr(x, f"{name}_guessed", False) for x in (ours, theirs)):
            remedy = (
                f"That is a default, so name the {name}s throughout, or pass {turned_off(name)}."
            )
        if name == "models":
            same_preds = [bool(m.pred) for m in one] == [bool(m.pred) for m in other]
            names = ["score"] if same_preds and not one[0].pred else ["pred", "score"]
            one, other = (", ".join(map(str, models)) for models in (one, other))
        else:
            names = {
                "classes": ["score", "labels"],
                "named": ["score"],
                "order": ["truth"],
                "cuts": ["by"],
                "season": ["history", "season"],
                "crossed": ["by"],
                "weight_unit": ["weight"],
            }.get(name, [name])
            one, other = (
                "none" if value in (None, ()) else quoted(value) for value in (one, other)
            )
        raise InputError(
            f"{what} differ in {' or '.join(map(option, names))} ({one} against {other}). " + remedy
        )
