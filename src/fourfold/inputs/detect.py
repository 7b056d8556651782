"""Which task it is, judged from every row, and which "predictions" are really scores."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from fourfold.columns.classes import PADDING, labels_of, usual_pair
from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import Column
from fourfold.columns.indicators import is_matrix, is_sparse
from fourfold.columns.tags import holds_lists
from fourfold.inputs.batches import Loaded, Roles
from fourfold.kernels.arrays import Array
from fourfold.kernels.summing import over_blocks
from fourfold.rows.batch import TRUTH, Role
from fourfold.tallies.setup import Layout, Options, TaskName
from fourfold.tasks import TASKS

Trait = Literal["text", "matrix", "lists", "ordered", "beyond 0 to 1"]

_HEAD = 256  # rows, which nearly always show fractions if there are many
_MOST_STRAYS = 20


def fraction_rows(column: Column) -> Array:
    if isinstance(column, Coded):
        return np.array([isinstance(x, float) and x % 1 > 0 for x in column.labels])[column.codes]
    return np.asarray(np.floor(column) < column)  # NaN is none


def fractions_in(column: Column) -> int:
    """How many there are, or any number above the most that could be strays."""

    def count(part: Column) -> int:
        return int(np.count_nonzero(fraction_rows(part)))

    if isinstance(column, Coded):
        return count(column) if any(isinstance(x, float) for x in column.labels) else 0
    if column.dtype.kind != "f":
        return 0
    early = count(column[:_HEAD])
    return early if early > _MOST_STRAYS else sum(over_blocks(count, column))


def _traits(column: Column, fractions: int) -> dict[Trait, bool]:
    if not isinstance(column, Coded):
        few = 0 < fractions <= _MOST_STRAYS
        odd = few and bool(((column < 0) | (column > 1)).any())
        return {"matrix": is_matrix(column), "beyond 0 to 1": odd}
    return {
        "text": any(isinstance(label, str) for label in column.labels),
        "matrix": is_matrix(column),
        "lists": holds_lists(column),
        "ordered": column.ordered and len(column.labels) - (None in column.labels) > 2,
    }


@dataclass(frozen=True)
class Clues:
    """What the truth and the predictions have shown so far. Later rows only add to it."""

    rows: int = 0
    traits: frozenset[tuple[Role, Trait]] = frozenset()
    fractions: Mapping[Role, int] = field(default_factory=dict)
    classes: frozenset[Label] = frozenset()
    """True labels, as far as a decision needs them."""

    def __or__(self, later: Clues) -> Clues:
        fractions = Counter(self.fractions) + Counter(later.fractions)
        traits, classes = self.traits | later.traits, self.classes | later.classes
        return Clues(self.rows + later.rows, traits, fractions, classes)

    def has(self, role: Role, trait: Trait) -> bool:
        return (role, trait) in self.traits

    def fractional(self, role: Role) -> bool:
        """Whether a column has more fractions than a few strays."""
        strays = min(max(1, self.rows // 100), _MOST_STRAYS) if self.rows >= 10 else 0
        return self.fractions.get(role, 0) > strays

    def with_batch(self, batch: Loaded, options: Options, most_classes: int) -> Clues:
        """Classes are collected until there are more than `most_classes`, if that is not 0."""
        traits, fractions = set[tuple[Role, Trait]](), dict[Role, int]()
        if options.task in ("regression", "grade"):
            return self
        for role, column in batch.columns.items():
            if role.part in ("truth", "pred") and is_sparse(column):
                traits.add((role, "matrix"))
            elif role.part in ("truth", "pred"):
                enough = self.fractions.get(role, 0) > _MOST_STRAYS
                fractions[role] = 0 if enough else fractions_in(column)
                traits |= {(role, t) for t, met in _traits(column, fractions[role]).items() if met}
        found = self | Clues(batch.rows, frozenset(traits), fractions)
        most = max(most_classes, 3 * bool(found.fractions))
        unlike = found.has(TRUTH, "matrix") or found.has(TRUTH, "lists")
        if unlike or found.fractions.get(TRUTH, 0) > _MOST_STRAYS or not most:
            return found
        if len(self.classes) > most:
            return found
        return found | Clues(classes=labels_of(batch.columns[TRUTH], most))

    @property
    def two_classes(self) -> bool:
        classes = self.classes - {PADDING}  # which is refused later, with its remedy
        return len(classes) == 2 or (len(classes) < 2 and all(map(usual_pair, classes)))


def task_of(clues: Clues, roles: Roles, options: Options) -> TaskName:
    if options.task != "undecided":
        return options.task
    if clues.has(TRUTH, "matrix"):
        return "regression" if TRUTH in clues.fractions else "multilabel"
    if any(trait == "lists" for _, trait in clues.traits):
        return "multilabel"
    if clues.has(TRUTH, "ordered"):
        return "ordinal"
    if clues.fractional(TRUTH) or roles.forecasts:
        return "regression"
    preds = [Role("pred", model) for model in roles.models]
    amounts = any(clues.fractional(p) and not clues.has(p, "matrix") for p in preds)
    classes = clues.has(TRUTH, "text") or options.labels or clues.two_classes
    return "regression" if amounts and not classes else "undecided"


def scores_among_predictions(
    clues: Clues, roles: Roles, task: TaskName, options: Options, earlier: Layout | None
) -> set[str]:
    """The models whose "predictions" are scores. The reading of earlier batches stands."""

    def are_scores(model: str) -> bool:
        pred = Role("pred", model)
        score = roles.given.get(Role("score", model))
        if pred not in roles.given or (score and not score.guessed):
            return False
        if earlier and any(own.name == model and own.pred is None for own in earlier.models):
            return True
        if task == "multilabel":
            return pred in clues.fractions
        chances = pred in clues.fractions and not clues.has(pred, "beyond 0 to 1")
        lone = clues.fractional(pred) or (chances and clues.two_classes)
        two = takes_lone_score(task) and len(options.labels or ()) <= 2
        return clues.has(pred, "matrix") or (lone and two)

    return set(filter(are_scores, roles.models)) if takes_scores(task) else set()


def takes_scores(task: TaskName) -> bool:
    return "score" in TASKS[task].options


def takes_lone_score(task: TaskName) -> bool:
    return task in ("undecided", "binary")


def has_many_classes(clues: Clues, task: TaskName) -> bool:
    """Whether one column of scores can only be about the answer given."""
    if task == "undecided":
        return len(clues.classes - {PADDING}) > 2
    return TASKS[task].has_answers and not takes_lone_score(task)


def has_tags(clues: Clues, task: TaskName) -> bool:
    lists = any(trait == "lists" for _, trait in clues.traits)
    return task == "multilabel" and (lists or clues.has(TRUTH, "text"))


def labels_are(options: Options) -> Literal["classes", "amounts"] | None:
    """What the caller has said of the text in a file's truth and predictions."""
    if options.task in ("regression", "grade", "binary"):
        return "amounts"
    return "classes" if options.task != "undecided" or options.labels or options.split else None


def implied_task(asked: TaskName | None, grades: bool, split: str | None) -> TaskName:
    """The task that the arguments alone settle."""
    return asked or ("grade" if grades else "multilabel" if split else "undecided")
