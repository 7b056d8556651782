"""What the whole data say about the task and its classes, which no single batch can know."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fourfold.errors import InputError, listed, option, quoted
from fourfold.inference.intervals import Level
from fourfold.inputs import classes as naming
from fourfold.inputs.coded import Coded
from fourfold.tallies.cells import Cells
from fourfold.tallies.state import Layout, Options, State, Summary

DEFAULT_THRESHOLD = 0.5
LARGEST_QUANTITY = 1e45
RARER = "the rarer one"


@dataclass(frozen=True)
class Setting:
    options: Options
    layout: Layout
    level: Level
    task: Any
    probabilities: Sequence[bool]
    """Per model, whether it has scores and all of them lie between 0 and 1."""
    classes: Sequence[Any] = ()
    """With the negative one first, where there are two."""
    columns: Sequence[Any] = ()
    """The class of each column of a score matrix."""
    positive: Any = None
    positive_reason: str = ""

    @property
    def positive_column(self) -> int:
        return self.columns.index(self.positive) if self.layout.models[0].matrix else 1

    def threshold(self, model: int) -> float | None:
        """The score at which a model's predictions are made, if they are made that way."""
        if self.task not in ("binary", "multilabel") or not self.from_scores(model):
            return None
        if self.options.threshold is None and self.probabilities[model]:
            return DEFAULT_THRESHOLD
        return self.options.threshold

    def from_scores(self, model: int) -> bool:
        return predicts_from_scores(self.options, self.layout, model)

    def has_labels(self, model: int) -> bool:
        """Whether a model has predicted labels, given or made."""
        if self.task == "regression":
            return False
        made = self.task == "multiclass" or self.threshold(model) is not None
        return made or not self.from_scores(model)

    def predictions(self, model: int, axis: Coded) -> Coded:
        """As labels. Those made from scores were tallied as a column, or as one bit for each."""
        if not self.from_scores(model) or self.task == "multilabel":
            return axis
        if self.task == "multiclass":
            return axis.renamed(self.columns[column] for column in axis.labels)
        return axis.renamed(self.classes[bits >> self.positive_column & 1] for bits in axis.labels)


def predicts_from_scores(options: Options, layout: Layout, model: int) -> bool:
    """Scores decide where no predictions are given, or where a threshold is."""
    columns = layout.models[model]
    return columns.score is not None and (columns.pred is None or options.threshold is not None)


def _check_magnitude(overall: Summary) -> None:
    """Intervals take sixth powers, which would vanish."""
    for sums in filter(None, overall.sums):
        largest = max(sums.high[sums.names.index(name)] for name in ("size", "absolute"))
        if 0 < largest < 1 / LARGEST_QUANTITY:
            raise InputError(
                f"No value is above {largest:.3g}, which is too small to square safely. "
                "Express the truth and the predictions in a smaller unit."
            )


def _check_are_classes(cells: Cells, layout: Layout, pred_name: str) -> None:
    """Refuse ids and whole-number quantities, which as classes would give meaningless scores."""
    truth, pred = cells.axes["truth"], cells.axes["pred"]
    rows, known = cells.count.sum(), set(truth.labels)
    is_stray = np.array([label not in known for label in pred.labels])
    stray_share = cells.count[is_stray[pred.codes]].sum() / rows
    remedy = f"Pass {option('task', 'regression')} or {option('task', 'multiclass')}."
    for name, axis in ((layout.truth, truth), (pred_name, pred)):
        if rows >= 50 and len(axis.labels) > 0.9 * rows and stray_share > 0.9:
            raise InputError(
                f"{name} has {len(axis.labels):,} different values in {rows:,.0f} rows, and "
                f"hardly any match the other column, so it looks like an id or a quantity. "
                f"Name a column of labels, or p{remedy[1:]}"
            )
    if isinstance(truth.labels[0], str) or isinstance(pred.labels[0], str):
        return
    actual, predicted = (np.array(axis.labels, float)[axis.codes] for axis in (truth, pred))
    miss = np.abs(actual - predicted)
    missed = cells.count[miss > 0].sum()
    # Unrelated classes miss by about the spread of the labels; quantities by far less.
    centre = np.average(actual, weights=cells.count)
    spread = np.average(np.abs(actual - centre), weights=cells.count)
    near = cells.count[(miss > 0) & (miss <= max(1, 0.7 * spread))].sum()
    quantities = len(known) > 10 and missed > rows / 2 and near > 0.6 * missed
    if quantities or (stray_share > 0.5 and is_stray.sum() > 2):
        if len(known) <= 2:
            remedy += f" If {pred_name} is a score, pass it as {option('score')}."
        raise InputError(
            f"{layout.truth} and {pred_name} are whole numbers that look like quantities and not "
            f"classes: only {1 - missed / rows:.0%} of rows match exactly. {remedy}"
        )


def _listed_classes(asked: Sequence[Any], seen: Sequence[Any]) -> list[Any]:
    """The caller's classes, typed as the truth is."""
    known = set(seen)
    if isinstance(seen[0], str):
        classes: list[Any] = [str(label) for label in asked]
    else:
        spelled = {naming.spelling(label): label for label in seen}
        classes = [spelled.get(naming.spelling(label), _numbered(label)) for label in asked]
    if known.isdisjoint(classes):
        raise InputError(
            f"{option('labels')} lists {listed(asked)}, but the truth holds {listed(seen)}. "
            "List classes as the truth spells them."
        )
    return classes


def _numbered(name: Any) -> Any:
    return int(name) if isinstance(name, str) and re.fullmatch(r"-?\d+", name) else name


def _second_class(only: Any, options: Options, others: Sequence[Any]) -> list[Any]:
    """Both classes of a truth that happens to hold one, if anything says what the other is."""
    pair = naming.usual_pair(only)
    others = list(dict.fromkeys(label for label in others if label != only))
    if len(others) == 1:
        return sorted([only, others[0]])
    if options.positive is not None and not naming.same_class(only, options.positive) and not pair:
        return [only, options.positive]
    return list(pair or [only])


def _with_positive(setting: Setting, cells: Cells) -> Setting:
    options, models, classes = setting.options, setting.layout.models, setting.classes
    lone = [m.score for m in models if m.score is not None and not m.matrix]
    positive = naming.evident_positive(classes, options.positive, lone)
    both = f"{quoted(classes[0])} and {quoted(classes[1])}"
    if options.positive is not None:
        reason = "as asked"
        if positive is None:
            raise InputError(
                f"{option('positive', options.positive)} is neither of the classes {both}. "
                "Name one of them."
            )
    elif positive is not None:
        named = any(naming.names_class(column, positive) for column in lone)
        reason = "named by the score column" if named else ""
    elif lone:
        raise InputError(
            f"The score {quoted(lone[0])} could be for either of the classes {both}, and the "
            f"wrong one would turn every result around. Say which: {option('positive', classes[1])}"
            + ("." if isinstance(classes[0], str) else f", or pass {option('task', 'regression')}.")
        )
    else:
        truth = cells.axes["truth"]
        sizes = dict(zip(truth.labels, np.bincount(truth.codes, cells.mass), strict=True))
        positive = min(reversed(classes), key=lambda label: sizes.get(label, 0))
        reason = RARER
    negative = next(label for label in classes if label != positive)
    if options.positive is None:
        for column in lone:
            naming.check_lone_score(column, negative)
    return replace(setting, classes=[negative, positive], positive=positive, positive_reason=reason)


def _with_classes(setting: Setting, overall: Summary) -> Setting:
    options, layout = setting.options, setting.layout
    cells = [own for own in overall.cells if own]
    given = [
        (m.pred, own)
        for i, (m, own) in enumerate(zip(layout.models, cells, strict=True))
        if not setting.from_scores(i)
    ]
    if options.task is None and options.labels is None:
        for name, own in given:
            _check_are_classes(own, layout, str(name))
    seen = sorted(cells[0].axes["truth"].labels)
    classes = seen if options.labels is None else _listed_classes(options.labels, seen)
    columns = naming.column_classes(layout.classes, list(dict.fromkeys([*classes, *seen])))
    columns = columns if isinstance(seen[0], str) else [_numbered(name) for name in columns]
    if len(classes) == 1 and options.task != "multiclass":
        predicted = [label for _, own in given for label in own.axes["pred"].labels]
        classes = _second_class(classes[0], options, columns or predicted)
    if columns and not layout.named and len(columns) != len(classes):
        raise InputError(
            f"The score has {len(columns)} columns, but {layout.truth} has {len(classes)} classes "
            f"({listed(classes)}). Pass {option('labels')} with one class for each column."
        )
    two = len(classes) == 2 and set(seen) <= set(classes) and len(columns) <= 2
    task = options.task or ("binary" if two else "multiclass")
    setting = replace(setting, task=task, classes=classes, columns=columns)
    lone = any(model.score and not model.matrix for model in layout.models)
    if not two and (task == "binary" or lone):
        raise InputError(
            f"{'A lone score' if lone else 'A binary report'} needs two classes, but "
            f"{layout.truth} holds {listed(seen)}. Pass {option('labels')} with both."
        )
    if task == "binary":
        return _with_positive(setting, cells[0])
    for name in ("positive", "threshold", "min_precision", "min_recall"):
        if getattr(options, name) is not None:
            raise InputError(
                f"{option(name)} applies to a binary report, but this one has the classes "
                f"{listed(classes)}. Leave it out, or make the truth two classes."
            )
    return setting


def settle(state: State) -> Setting:
    """Run the whole-data checks, and name the task, the classes and the positive one."""
    options, layout, overall = state.options, state.layout, state.summaries.get(None)
    if layout is None or overall is None:
        cause = "The input is empty"
        if state.dropped or state.weightless:
            cause = "Every row has " + ("a missing value" if state.dropped else "a weight of 0")
        raise InputError(f"{cause}, so there is nothing to score. Pass at least one full row.")
    probabilities = [bool(m.score) and m.name not in state.unbounded for m in layout.models]
    setting = Setting(options, layout, Level(options.confidence), options.task, probabilities)
    if options.task == "regression":
        _check_magnitude(overall)
        return setting
    if options.task == "multilabel":
        return replace(setting, classes=layout.classes, columns=layout.classes)
    return _with_classes(setting, overall)
