"""The truth and the model's columns, where the caller names none.

A name suggests, and a table's first rows confirm. That is decided once, before all rows are read.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from types import NoneType
from typing import NoReturn

import numpy as np

from fourfold.columns.classes import (
    alike,
    coded,
    is_positive,
    labels_of,
    numbered_like,
    spelling,
    usual_pair,
)
from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import Column, Values, flat, read
from fourfold.columns.numbers import count_fractions
from fourfold.columns.usual_names import (
    PREDS,
    SCORES,
    Kind,
    called,
    class_readings,
    kind_of,
    letters,
)
from fourfold.errors import InputError, listed, option
from fourfold.inputs.arguments import refuse
from fourfold.inputs.conventions import Convention, convention_of
from fourfold.inputs.lone_scores import LoneScore
from fourfold.kernels.lazy import lazy
from fourfold.rows.batch import Given, Role
from fourfold.sources.source import Source
from fourfold.tallies.setup import Layout

Head = Mapping[str, Column]
"""The first rows of some columns. Empty if nothing was in doubt, or if a stream has decided."""

_INDEXED = "(indexed|encoded){0}|{0}(index|indexed|idx|id|encoded)"


def first_rows(source: Source, names: Sequence[str]) -> dict[str, Column]:
    """Of those among these columns that hold one plain value on each row.

    Nothing is refused here, since the columns may turn out to play no part.
    """
    samples, head = dict[str, Values](), dict[str, Column]()
    with suppress(InputError):
        samples.update(source.sample(names) if names else {})
    for name, values in samples.items():
        with suppress(InputError):
            head[name] = column = flat(read(values, name), name)
            if isinstance(column, Coded) and set(map(type, column.labels)) <= {
                int,
                float,
                NoneType,
            }:
                head[name] = np.array(column.labels, float)[column.codes]
    rows = max(map(len, head.values()), default=0)
    return {name: column for name, column in head.items() if len(column) == rows > 0}


def guessed(name: str, argument: str = "") -> Given:
    return Given(name, (name,), argument=argument, guessed=True)


def refuse_unnamed(columns: Sequence[str], truth: bool, model: bool) -> NoReturn:
    """Ask at once for all that no column's name suggests."""
    if not columns:
        raise InputError(f"There is nothing to score. Pass {option('pred')} or {option('score')}.")
    lacking = ["the truth"] * truth + ["predictions or scores"] * model
    flags = [f"the truth with {option('truth')}"] * truth
    flags += [f"a model's column with {option('pred')} or {option('score')}"] * model
    problem = f"No column has a usual name for {' or for '.join(lacking)}"
    refuse(problem, columns, f"Name {', and '.join(flags)}.")


def _is_text(column: Column) -> bool:
    return isinstance(column, Coded) and any(isinstance(x, str) for x in column.labels)


def _classes(column: Column) -> Coded:
    """With one spelling for 1, `Yes` and `positive`, and one for their opposites."""

    def spelled(label: Label) -> Label:
        return spelling(is_positive(label, None, ()) if usual_pair(label) else label)

    labels = coded(column)
    return labels.renamed(None if x is None else spelled(x) for x in labels.labels)


def with_same_classes(head: Head, name: str, others: Sequence[str]) -> list[str]:
    """The columns that hold the classes of this one, on other rows than it does."""

    def fits(ours: Coded, theirs: Coded) -> bool:
        one, other = set(ours.used()) - {None}, set(theirs.used()) - {None}
        shared = len(one & other) > max(len(one), len(other)) * 2 / 3 or len(one) == 1 < len(other)
        return shared and not one.isdisjoint(other) and not alike(ours, theirs).all()

    others = [other for other in others if other in head and name in head]
    return [other for other in others if fits(_classes(head[name]), _classes(head[other]))]


def class_columns(
    classes: Collection[Label], spare: Mapping[str, str], positive: Label
) -> Given | None:
    """The one set of columns that is named after the classes, as `cat` or as `proba_cat`."""
    wanted, groups = {spelling(label) for label in classes}, dict[str, dict[str, str]]()
    for column in spare if classes else ():
        for pattern, name in class_readings(column):
            if pattern != "*" or spelling(name) in wanted:
                groups.setdefault(pattern, {})[spelling(name)] = column
    sets = {key: [*group.values()] for key, group in groups.items() if wanted <= group.keys()}
    sets = {key: names for key, names in sets.items() if "logit" not in key.lower()} or sets
    if not sets and len(classes) == 2:  # the positive class's column may be the only one
        sought = [x for x in classes if isinstance(x, str) or is_positive(x, positive, ())]
        alone = [g for key, g in groups.items() if len(g) == 1 and re.search("p(?!\\*)", key, re.I)]
        names = [group[x] for group in alone for x in map(spelling, sought) if x in group]
        sets = {name: [name] for name in names if not name.lower().startswith("pred")}
    if not sets:
        return None
    (pattern, names), *others = sets.items()
    if rivals := [other for _, other in others if set(other) != set(names)]:
        raise InputError(
            f"Both {listed(names, 3)} and {listed(rivals[0], 3)} are named after the classes. "
            f"Say which are the scores, as in {option('score', ','.join(names))}."
        )
    name, headings = ",".join(names) if pattern == "*" else pattern, tuple(names)
    argument = "logits" if "logit" in pattern.lower() else "score"
    return Given(
        name, tuple(spare[n] for n in names), None, headings if names[1:] else None, argument
    )


@dataclass(frozen=True)
class Guesser:
    """One table, or one run of several."""

    available: Sequence[str]
    taken: Collection[str]
    """The columns that play another part."""
    head: Head = field(default_factory=dict)
    sliced: Collection[str] = ()
    """Those in `by`, which are features unless their names leave no doubt."""
    earlier: Layout | None = None
    """Of a stream's earlier batches."""

    @lazy
    def columns(self) -> list[str]:
        return [
            n for n in self.available if n not in self.taken and n not in self.convention.misnamed
        ]

    @lazy
    def convention(self) -> Convention:
        return convention_of(self.available)

    def _called(self, *kinds: Kind, besides: Collection[str] = ()) -> list[str]:
        """The columns of the first of these kinds that any has, or else the tool's own."""
        names = [n for n in called(self.columns, *kinds) if n not in besides and self._is_plain(n)]
        doubtful = [n for n in names if n in self.sliced and kind_of(n) in ("score", "either")]
        usual = [name for name in names if name not in doubtful]
        names = self.convention.outputs_in(names) or usual
        return [name for name in names if kind_of(name) == kind_of(names[0])]

    def _one(self, part: str, names: Sequence[str]) -> str | None:
        if len(names) > 1:
            problem = f"Any of {listed(names)} could be the {part}"
            refuse(problem, self.available, f"Say which with {option(part)}.")
        return next(iter(names), None)

    def _is_plain(self, name: str) -> bool:
        """Whether a column holds no records."""
        keys = (f"{name}.", f"{name}[0].")
        return name in self.head or not any(other.startswith(keys) for other in self.columns)

    def _holds_words(self, name: str) -> bool:
        labels = labels_of(self.head[name], 20) if name in self.head else ()
        return {isinstance(x, str) and not re.match(r"\W*\d", x) for x in labels} == {True}

    def _scores(self) -> list[str]:
        return self._called(*SCORES, besides=list(filter(self._holds_words, self.head)))

    def _lone_score(self, name: str | None, answers: str, truth: str) -> LoneScore | None:
        score = self.head.get(name or "")
        if score is None or isinstance(score, Coded) or kind_of(name or "") == "logits":
            return None
        return LoneScore(name or "").with_rows(score, self.head[answers], self.head[truth])

    def truth(self, named: Mapping[Role, Given]) -> str | None:
        """`label` gives way to a column such as `y` if the model's other columns explain it."""
        known = self.earlier.truth if self.earlier else self.convention.truth
        if known in self.columns:
            return known
        answers = [self.head[n] for n in self._called(*PREDS)[:1] if n in self.head]
        groups = [
            name
            for name in self.head.keys() & self.sliced
            if answers and _is_text(self.head[name]) != _is_text(answers[0])
        ]
        usual = self._called("truth", "either", besides=groups) or self._called("truth")
        usual = usual or called(self.columns, "either")
        name = usual[0] if usual else self._one("truth", self._called("maybe truth"))
        if name is None or kind_of(name) != "either":
            return name
        others = with_same_classes(self.head, name, called(self.columns, "maybe truth"))
        return others[0] if len(others) == 1 and self._is_answer(name, named) else name

    def _is_answer(self, label: str, named: Mapping[Role, Given]) -> bool:
        outputs = {role.part: given.name for role, given in named.items()}
        pred = outputs.get("pred") or next(iter(self._called(*PREDS)), None)
        if pred:
            return pred in self.head and bool(alike(self.head[pred], self.head[label]).all())
        score = outputs.get("score") or next(iter(self._scores()), None)
        lone = self._lone_score(score, label, label)
        return bool(lone and (lone.many_answers or lone.is_too_sure or lone.is_cut_exactly))

    def renumbered(self, truth: str, pred: str) -> str | None:
        """The truth as an indexer such as Spark's has renumbered it, if the answers follow that."""
        pattern = _INDEXED.format(re.escape(letters(truth)))
        named = [name for name in self.columns if re.fullmatch(pattern, letters(name))]
        for name in (*named, *called(self.columns, "maybe case", "either")):
            if {name, truth, pred} <= self.head.keys():
                old, new, answers = (coded(self.head[n]) for n in (truth, name, pred))
                pairs = set(zip(old.tolist(), new.tolist(), strict=True))
                one_to_one = len(pairs) == len(old.used()) == len(new.used())
                # Spark's own column always does, however often it is wrong.
                sparks = pred == "prediction" and "index" in letters(name) and name in named
                follows = sparks and set(answers.used()) <= set(new.used())
                follows = follows or alike(new, answers).sum() > alike(old, answers).sum()
                if one_to_one and follows and not alike(old, new).all():
                    return name
        return None

    def _label_as_answer(self, truth: str, score: str | None) -> str | None:
        """`label`, if it is no copy of the truth and agrees with the score."""
        label = next(iter(self._called("either", besides=[truth])), None)
        if label is None or label not in self.head or truth not in self.head:
            return label
        differs = not alike(self.head[label], self.head[truth]).all()
        lone = self._lone_score(score, label, truth)
        if lone is None or lone.many_answers:
            return (
                label if differs and not (lone and count_fractions(self.head[label], 0)) else None
            )
        answers = numbered_like(self.head[label], self.head[truth])
        comparable = _is_text(answers) == _is_text(self.head[truth])
        follows = differs and comparable and lone.gives_answers(None)
        return label if follows or lone.meaning(None) != "probability" else None

    def outputs(self, truth: str) -> dict[Role, Given]:
        """The columns of each model, where the caller has named none."""
        if self.convention.forecasts:
            names = self.convention.outputs_in([n for n in self.columns if n not in self.sliced])
            names = [name for name in names if name != truth and not self._holds_words(name)]
            return {Role("pred", name): guessed(name, "pred") for name in names}
        pred, scores = self._one("pred", self._called(*PREDS)), self._scores()
        score = None if pred and scores[1:] else self._one("score", scores)
        pred = pred or self._label_as_answer(truth, score)
        outputs = {Role("pred", pred): guessed(pred, "pred")} if pred else {}
        if score and (pred or kind_of(score) != "confidence"):
            argument = "logits" if kind_of(score) == "logits" else "score"
            outputs[Role("score", pred or score)] = guessed(score, argument)
        return outputs

    def answers_beside(self, named: Mapping[Role, Given], truth: str) -> dict[Role, Given]:
        """For a lone named score, the answers that could show it to be a confidence."""
        (role, score), *others = named.items()
        lone = not others and score.argument == "score" and len(score.columns) == 1
        preds = self._called(*PREDS) if kind_of(score.name) in (*SCORES, "grade") else []
        pred = lone and (preds[0] if preds else self._label_as_answer(truth, score.name))
        return {Role("pred", role.owner): guessed(pred, "pred")} if pred else {}

    def _r2(self, name: str, pred: str) -> float:
        """Of the predictions against a column in the first rows; NaN unless both hold numbers."""
        columns = [self.head.get(name), self.head.get(pred)]
        if not all(isinstance(x, np.ndarray) and x.dtype.kind in "iuf" for x in columns):
            return math.nan
        values, preds = np.ma.masked_invalid(np.array(columns, float))
        with np.errstate(all="ignore"):
            return float(np.ma.filled(1 - ((values - preds) ** 2).mean() / values.var(), np.nan))

    def refuse_other_truths(self, truth: str, pred: str) -> None:
        """Another column with a name for the truth must be a copy of it, or of the answers.

        A vague name such as `y` may be a feature's, if the predictions fit another column instead.
        """
        if truth == self.convention.truth or truth not in self.head:
            return
        if kind_of(truth) == "maybe truth" and self._r2(truth, pred) < -1:
            fitted = [name for name in self.columns if name != pred and self._r2(name, pred) > 0]
            self._one("truth", [*fitted, truth])
        for name in called(self.head.keys() & self.columns, "truth", "either"):
            originals = (
                [truth, pred] if kind_of(name) == "either" and pred in self.head else [truth]
            )
            is_copy = any(alike(self.head[name], self.head[other]).all() for other in originals)
            if not (is_copy or name in self.sliced):
                raise InputError(
                    f"Any of {listed([name, truth])} could be the truth, and they differ. Say "
                    f"which with {option('truth')}."
                )
