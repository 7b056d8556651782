"""What the columns are, judged from every row: the task, and which of them hold scores."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from fourfold.columns.classes import is_positive, spelling, tidied, tidy, usual_pair
from fourfold.columns.coded import Coded
from fourfold.columns.containers import Column, distinct
from fourfold.columns.indicators import is_matrix
from fourfold.columns.label_codes import encode
from fourfold.errors import InputError, listed, option
from fourfold.facts import Fact, fact
from fourfold.kernels.arrays import Array
from fourfold.kernels.counting import all_whole
from fourfold.kernels.summing import over_blocks
from fourfold.tallies.state import Layout, Options, TaskName
from fourfold.tasks.batch import TRUTH, Given, Loaded, Role, Roles

T = TypeVar("T")

_HEAD = 256  # rows, which nearly always show a fraction if there is one
_CLASS_PREFIX = re.compile(r"\.?(?:p|prob|proba|probability|score|pred)[_. ]", re.IGNORECASE)


def _has_fractions(column: Column) -> bool:
    if isinstance(column, Coded):
        return any(isinstance(label, float) and label % 1 > 0 for label in column.labels)
    if column.dtype.kind != "f":
        return False

    def shows(part: Array) -> bool:
        return bool(np.count_nonzero(np.floor(part) < part))  # NaN is none

    return shows(column[:_HEAD]) or any(over_blocks(shows, column))


def _labels(column: Column, most: int) -> frozenset[Any]:
    """The labels of a column; any `most + 1` of them if there are more."""
    if not isinstance(column, Coded):
        head = distinct(column[: 4 * most + 64])
        if len(head.labels) > most + 1 or len(head) == len(column):
            column = head
        else:
            column = encode(column, "") if all_whole(column) else distinct(column)
    found = {tidy(label) for label in column.used()} - {None}
    return frozenset(found if len(found) <= most else list(found)[: most + 1])


def _labelled_rows(batch: Loaded) -> Loaded:
    """Without the rows that are sure to be dropped, which should decide nothing."""
    columns = {role: tidied(column) for role, column in batch.columns.items()}
    return batch._replace(columns=columns).complete("truth", "pred")


@dataclass(frozen=True)
class Clues:
    """What the rows so far have shown. Later rows only add to it."""

    facts: frozenset[tuple[Role, str]] = frozenset()
    """Per truth and prediction column, whether it holds "text", "fractions" or a "matrix"."""
    truth: frozenset[Any] = frozenset()
    predicted: frozenset[Any] = frozenset()
    lowest_score: float = math.inf

    def __or__(self, other: Clues) -> Clues:
        return Clues(
            self.facts | other.facts,
            self.truth | other.truth,
            self.predicted | other.predicted,
            min(self.lowest_score, other.lowest_score),
        )

    def has(self, role: Role, fact: str) -> bool:
        return (role, fact) in self.facts

    def with_batch(self, roles: Roles, batch: Loaded, options: Options) -> Clues:
        """Only what a decision could still depend on is looked at."""
        if options.missing == "drop":
            batch = _labelled_rows(batch)
        if not batch.rows:
            return self
        facts = set(self.facts)
        for role, column in batch.columns.items():
            if role.part in ("truth", "pred"):
                if isinstance(column, Coded) and any(isinstance(x, str) for x in column.labels):
                    facts.add((role, "text"))
                if is_matrix(column):
                    facts.add((role, "matrix"))
                if (
                    (role, "fractions") not in facts
                    and not hasattr(column, "tocsr")
                    and _has_fractions(column)
                ):
                    facts.add((role, "fractions"))
        found = replace(self, facts=frozenset(facts))
        if (
            options.task == "regression"
            or found.has(TRUTH, "fractions")
            or found.has(TRUTH, "matrix")
        ):
            return found
        most = max(2, len(roles.available) * roles.guessed)
        undecided = options.task == "undecided" and any(kind == "fractions" for _, kind in facts)
        if (roles.guessed or undecided) and len(self.truth) <= most:
            found |= Clues(truth=_labels(batch.columns[TRUTH], most))
        lone = _guessed_score(roles)
        if lone and is_matrix(batch.columns[lone]):
            found |= Clues(frozenset({(lone, "matrix")}))
        elif lone and len(found.truth) <= 2 and self.lowest_score >= 0.5:
            score, pred = batch.columns[lone], batch.columns.get(Role("pred", lone.owner))
            usable = pred is not None and not is_matrix(pred) and not isinstance(score, Coded)
            lowest = float(np.fmin.reduce(score)) if usable else -math.inf
            predicted = _labels(pred, 2) if lowest >= 0.5 else frozenset()
            found |= Clues(predicted=predicted, lowest_score=lowest)
        return found


def _guessed_score(roles: Roles) -> Role | None:
    lone = (role for role, g in roles.given.items() if role.part == "score" and not g.headings)
    return next(lone, None) if roles.guessed else None


@dataclass(frozen=True)
class Plan:
    task: TaskName
    as_scores: frozenset[str] = frozenset()
    """The models whose "predictions" are scores."""
    left_out: str = ""
    """Why a guessed score is not used."""
    class_columns: tuple[str, ...] = ()

    def moves(self, roles: Roles) -> dict[Role, Role | None]:
        """The new role of each column that was read in another."""
        moves: dict[Role, Role | None] = {Role("pred", m): Role("score", m) for m in self.as_scores}
        if self.left_out and (lone := _guessed_score(roles)):
            moves[lone] = None
        if self.class_columns:
            preds = [role.owner for role in roles.given if role.part == "pred"]
            moves[Role("score", "")] = Role("score", preds[0] if preds else "scores")
        return moves

    def notes(self, roles: Roles) -> tuple[Fact, ...]:
        lone = _guessed_score(roles)
        if not (lone and self.left_out):
            return ()
        return (fact(f"left-out:{self.left_out}", column=roles.given[lone].name),)

    def applied(self, roles: Roles) -> Roles:
        """The roles that the columns turn out to have."""
        moves, read = self.moves(roles), with_class_columns(roles, self.class_columns)
        return replace(read, given=moved(read.given, moves), notes=self.notes(roles))


def moved(by_role: Mapping[Role, T], moves: Mapping[Role, Role | None]) -> dict[Role, T]:
    """With some columns in another role, or in none."""
    found = ((moves.get(role, role), column) for role, column in by_role.items())
    return {role: column for role, column in found if role}


def with_class_columns(roles: Roles, columns: tuple[str, ...]) -> Roles:
    """The roles, and columns named after the classes as a score of no model yet."""
    if not columns:
        return roles
    prefix = _CLASS_PREFIX.match(columns[0])
    given = Given(f"{prefix[0]}*" if prefix else ",".join(columns), columns, headings=columns)
    return replace(roles, given={**roles.given, Role("score", ""): given})


def _task(clues: Clues, roles: Roles) -> TaskName:
    if clues.has(TRUTH, "fractions"):
        return "regression"
    if clues.has(TRUTH, "matrix"):
        return "multilabel"
    preds = [Role("pred", model) for model in roles.models]
    fractions = any(clues.has(p, "fractions") and not clues.has(p, "matrix") for p in preds)
    if not fractions or clues.has(TRUTH, "text"):
        return "undecided"
    binary = len(clues.truth) == 2 or all(usual_pair(label) for label in clues.truth)
    return "undecided" if binary and len(clues.truth) <= 2 else "regression"


def _class_columns(classes: frozenset[Any], columns: Sequence[str]) -> tuple[str, ...]:
    """The one set of columns that is named after the classes, as `cat` or as `proba_cat`."""
    wanted, groups = {spelling(label) for label in classes}, dict[str, dict[str, str]]()
    for column in columns:
        prefix = _CLASS_PREFIX.match(column)
        if spelling(column) in wanted:
            groups.setdefault("", {})[spelling(column)] = column
        elif prefix:
            groups.setdefault(prefix[0], {})[spelling(column[prefix.end() :])] = column
    found = [tuple(group.values()) for group in groups.values() if wanted and wanted <= set(group)]
    if len(found) > 1:
        raise InputError(
            f"Both {listed(found[0], 3)} and {listed(found[1], 3)} are named after the classes. "
            f"Say which are the scores, as in {option('score', 'proba_*')}."
        )
    return found[0] if found else ()


def _why_left_out(clues: Clues, options: Options) -> str:
    """Why a guessed score is the confidence in the predicted class, if it is."""
    if len(clues.truth) > 2:
        return "classes"
    negatives = len(clues.predicted) > 1 or not all(
        is_positive(label, options.positive, ()) for label in clues.predicted
    )
    return "floor" if clues.lowest_score >= 0.5 and negatives else ""


def decide(clues: Clues, roles: Roles, options: Options, layout: Layout | None) -> Plan:
    """`layout` is that of earlier batches, whose reading of the predictions stands."""
    task = _task(clues, roles) if options.task == "undecided" else options.task
    lone = _guessed_score(roles)
    if task == "regression":
        return Plan(task, left_out="regression" if lone else "")
    scored = {model.name for model in layout.models if model.pred is None} if layout else set()
    as_scores = set()
    for model in roles.models:
        pred = Role("pred", model)
        wider = clues.has(pred, "matrix") and task != "multilabel"
        if (
            pred in roles.given
            and Role("score", model) not in roles.given
            and (
                wider or model in scored or (clues.has(pred, "fractions") and task != "multiclass")
            )
        ):
            as_scores.add(model)
    left_out, columns = "", tuple[str, ...]()
    if lone and not clues.has(lone, "matrix"):
        left_out = _why_left_out(clues, options)
    if roles.guessed and not as_scores and (left_out or not lone):
        taken = {name for given in roles.given.values() for name in given.columns}
        columns = _class_columns(clues.truth, [n for n in roles.available if n not in taken])
    return Plan(task, frozenset(as_scores), left_out, columns)
