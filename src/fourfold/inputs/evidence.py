"""What all rows show of the columns, gathered batch by batch, and which task that makes it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar

import numpy as np

from fourfold.columns.classes import PADDING, labels_of, usual_pair
from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import Column
from fourfold.columns.indicators import is_matrix, is_sparse
from fourfold.columns.numbers import count_fractions
from fourfold.columns.tags import holds_lists
from fourfold.columns.usual_names import kind_of
from fourfold.errors import InputError
from fourfold.inputs.batches import DECISIVE, Doubt, Loaded, Roles
from fourfold.inputs.ids import FILE, IdSample, RunStarts
from fourfold.inputs.lone_scores import LoneScore
from fourfold.inputs.pooling import splits_in
from fourfold.kernels.arrays import Array
from fourfold.rows.batch import TRUTH, Role
from fourfold.tallies.setup import Options, TaskName
from fourfold.tasks import TASKS

Trait = Literal["text", "matrix", "lists", "ordered", "beyond 0 to 1", "train", "test"]
M = TypeVar("M", LoneScore, IdSample, RunStarts)

_MOST_STRAYS = 20  # fractions among classes


def _traits(column: Column, fractions: int) -> Iterator[Trait]:
    if is_matrix(column):
        yield "matrix"
    if isinstance(column, Coded):
        if any(isinstance(label, str) for label in column.labels):
            yield "text"
        if holds_lists(column):
            yield "lists"
        if column.ordered and len(column.labels) - (None in column.labels) > 2:
            yield "ordered"
    elif 0 < fractions <= _MOST_STRAYS and ((column < 0) | (column > 1)).any():
        yield "beyond 0 to 1"


def _run_starts(batch: Loaded) -> dict[str, RunStarts]:
    truth = batch.columns.get(TRUTH)
    return {
        role.owner: RunStarts.of(column, truth)
        for role, column in batch.columns.items()
        if role.part == "split" and kind_of(role.owner) in ("model", "run")
        if truth is not None and not is_sparse(truth) and len(column.shape) == 1
    }


def _merged(ours: Mapping[str, M], theirs: Mapping[str, M]) -> dict[str, M]:
    return {**ours, **{key: ours[key] | x if key in ours else x for key, x in theirs.items()}}


def takes_lone_score(task: TaskName) -> bool:
    return task in ("undecided", "binary")


@dataclass(frozen=True)
class Evidence:
    """Later rows only add to it. Only what a decision could still depend on is looked at."""

    rows: int = 0
    traits: frozenset[tuple[Role, Trait]] = frozenset()
    fractions: Mapping[Role, int] = field(default_factory=dict)
    classes: frozenset[Label] = frozenset()
    """True labels, as many as a decision needs."""
    scores: Mapping[str, LoneScore] = field(default_factory=dict)
    """By model, where its score is one column."""
    ids: Mapping[str, IdSample] = field(default_factory=dict)
    starts: Mapping[str, RunStarts] = field(default_factory=dict)
    """By column, for those whose names suggest runs."""
    doubts: Mapping[Doubt, Array] = field(default_factory=dict)

    def __or__(self, later: Evidence) -> Evidence:
        return Evidence(
            self.rows + later.rows,
            self.traits | later.traits,
            Counter(self.fractions) + Counter(later.fractions),
            self.classes | later.classes,
            _merged(self.scores, later.scores),
            _merged(self.ids, later.ids),
            _merged(self.starts, later.starts),
            self.doubts,
        )

    def with_batch(self, roles: Roles, batch: Loaded, options: Options) -> Evidence:
        if options.missing == "drop":  # rows that are sure to be dropped should decide nothing
            batch = batch.complete("truth", "pred")
        if not batch.rows:
            return self
        traits, fractions, ids = set[tuple[Role, Trait]](), dict[Role, int](), dict[str, IdSample]()
        labels = (
            ()
            if roles.backtest or options.task in ("regression", "grade", "ranking")
            else ("truth", "pred")
        )
        for role, column in batch.columns.items():
            if role.part == "split":
                traits |= {(role, split) for split in splits_in(role.owner, column)}
            elif role.part == "id" and role != FILE and not batch.items:
                ids[role.owner] = IdSample.in_batch(
                    batch, role, *(r for r in batch.columns if r.part == "id")
                )
            elif role.part in labels:
                enough = is_sparse(column) or self.fractions.get(role, 0) > _MOST_STRAYS
                fractions[role] = 0 if enough else count_fractions(column, _MOST_STRAYS)
                traits |= {(role, trait) for trait in _traits(column, fractions[role])}
        seen = self.with_doubts(batch.shaping.doubts) | Evidence(
            batch.rows, frozenset(traits), fractions, ids=ids, starts=_run_starts(batch)
        )
        return (
            seen._with_classes(roles, batch)._with_scores(roles, batch, options) if labels else seen
        )

    def with_doubts(self, more: Mapping[Doubt, Array]) -> Evidence:
        """Refuses a proven doubt. It is judged twice at most, as each look risks a false alarm."""
        samples = dict(self.doubts)
        for doubt, sample in more.items():
            if len(earlier := samples.get(doubt, sample[:0])) < DECISIVE:
                samples[doubt] = np.concatenate([earlier, sample])
                is_due = not len(earlier) or len(samples[doubt]) >= DECISIVE
                if is_due and doubt.is_proven(samples[doubt]):
                    raise InputError(doubt.refusal)
        return replace(self, doubts=samples) if samples else self

    def _with_classes(self, roles: Roles, batch: Loaded) -> Evidence:
        """As many as could each have a column of scores, and enough to tell two from more."""
        lone = any(
            role.part == "score"
            and len(column.shape) == 1
            and (roles.given[role].guessed or Role("pred", role.owner) in batch.columns)
            for role, column in batch.columns.items()
        )
        most = max(
            [3 * bool(lone or self.fractions or roles.spare), *map(len, roles.spare.values())]
        )
        unlike = self.has(TRUTH, "matrix") or self.has(TRUTH, "lists") or TRUTH not in batch.columns
        if (
            unlike
            or self.fractions.get(TRUTH, 0) > _MOST_STRAYS
            or not most > len(self.classes) - 1
        ):
            return self
        classes = labels_of(batch.columns[TRUTH], most) if most else frozenset()
        return replace(self, classes=self.classes | classes)

    def _with_scores(self, roles: Roles, batch: Loaded, options: Options) -> Evidence:
        """A score without answers is held against the truth, if that could be the answers."""
        scores = dict(self.scores)
        for role, score in batch.columns.items():
            if role.part != "score" or len(score.shape) > 1:
                continue
            given, pred = roles.given[role], Role("pred", role.owner)
            answers = pred if pred in batch.columns else TRUTH
            blank = LoneScore(given.name, not given.guessed, graded=answers == pred)
            lone = scores.setdefault(role.owner, blank)
            if (
                (
                    answers == pred
                    or roles.truth_may_be_answer
                    or kind_of(given.name) == "confidence"
                )
                and isinstance(score, np.ndarray)
                and not (given.logits or self.has_many_classes(options.task))
                and takes_lone_score(options.task)
                and not any(self.fractional(r) or self.has(r, "matrix") for r in (answers, TRUTH))
            ):
                labels = batch.columns[answers], batch.columns[TRUTH]
                scores[role.owner] = lone.with_rows(score, *labels)
        return replace(self, scores=scores)

    def has(self, role: Role, trait: Trait) -> bool:
        return (role, trait) in self.traits

    @property
    def has_lists(self) -> bool:
        return any(trait == "lists" for _, trait in self.traits)

    def fractional(self, role: Role) -> bool:
        """Whether a column has more fractions than a few strays."""
        strays = min(max(1, self.rows // 100), _MOST_STRAYS) if self.rows >= 10 else 0
        return self.fractions.get(role, 0) > strays

    @property
    def has_two_classes(self) -> bool:
        classes = self.classes - {PADDING}  # which is refused later, with its remedy
        return len(classes) == 2 or (len(classes) < 2 and all(map(usual_pair, classes)))

    def has_many_classes(self, task: TaskName) -> bool:
        """Whether one column of scores can only be about the answer given."""
        if task == "undecided":
            return len(self.classes - {PADDING}) > 2
        return TASKS[task].is_single_label and not takes_lone_score(task)

    def task(self, roles: Roles, options: Options) -> TaskName:
        if options.task != "undecided":
            return options.task
        if roles.backtest:
            return "forecast"
        if self.has(TRUTH, "matrix") or self.has_lists:
            return "multilabel"
        if self.has(TRUTH, "ordered"):
            return "ordinal"
        if self.fractional(TRUTH):
            return "regression"
        preds = [Role("pred", model) for model in roles.models]
        amounts = any(self.fractional(p) and not self.has(p, "matrix") for p in preds)
        classes = self.has(TRUTH, "text") or options.labels or self.has_two_classes
        return "regression" if amounts and not classes else "undecided"

    def are_scores(self, pred: Role, task: TaskName, options: Options) -> bool:
        """Whether what was given as predictions is."""
        if task == "multilabel":
            return pred in self.fractions
        bounded = pred in self.fractions and not self.has(pred, "beyond 0 to 1")
        lone = self.fractional(pred) or (bounded and self.has_two_classes)
        two = takes_lone_score(task) and len(options.labels or ()) <= 2
        return self.has(pred, "matrix") or (lone and two)
