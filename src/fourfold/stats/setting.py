"""What the whole data say about the task and its classes, which no single batch can know."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fourfold.columns import classes as naming
from fourfold.columns.coded import Coded
from fourfold.errors import InputError, listed, option, quoted
from fourfold.stats.intervals import Level
from fourfold.stats.plausibility import check_are_classes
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


def _both_classes(
    only: Any, options: Options, columns: Sequence[Any], predicted: Sequence[Any]
) -> list[Any]:
    """For a truth that happens to hold one class, if anything says what the other is."""
    asked, answers = options.positive, {label for label in predicted if label not in (only, None)}
    if len(columns) == 2:
        return sorted(columns)
    for pair in map(naming.usual_pair, (*answers, only)):
        if (
            pair
            and only in pair
            and (asked is None or any(naming.same_class(x, asked) for x in pair))
        ):
            return list(pair)
    if asked is not None and naming.spelling(asked) != naming.spelling(only):
        return [only, str(asked) if isinstance(only, str) else _numbered(asked)]
    # A label that is only predicted is a class only where the caller says that there are two.
    two = options.task == "binary" or asked is not None
    return sorted([only, *answers]) if two and len(answers) == 1 else [only]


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
            naming.check_lone_score(column, negative, positive)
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
            check_are_classes(own, layout.truth, str(name))
    seen = sorted(cells[0].axes["truth"].labels)
    classes = seen if options.labels is None else _listed_classes(options.labels, seen)
    columns = naming.column_classes(layout.classes, list(dict.fromkeys([*classes, *seen])))
    columns = columns if isinstance(seen[0], str) else [_numbered(name) for name in columns]
    if len(classes) == 1 and options.task != "multiclass":
        predicted = [label for _, own in given for label in own.axes["pred"].labels]
        classes = _both_classes(classes[0], options, columns, predicted)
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
