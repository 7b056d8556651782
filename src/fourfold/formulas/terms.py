"""The values that a report takes from each row. Saved tallies know them by their names."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial

import numpy as np

from fourfold.columns.numbers import epsilon
from fourfold.errors import InputError
from fourfold.formulas import losses, rowwise
from fourfold.formulas.declaration import Metric
from fourfold.formulas.rowwise import Logits, by_block
from fourfold.kernels.arrays import LARGE_FROM, Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.moments import Term
from fourfold.kernels.score_rows import places
from fourfold.kernels.segments import Number, maximum, per_slice, segment_sums, spread, where
from fourfold.kernels.summing import RowValue, extent, sum_across, sum_rows, total_weight
from fourfold.tallies.extras import Segmented, times
from fourfold.tallies.sums import FIRST, POWERS, Means, Sums

_MOST_PAIRED = 12  # values of all models; every two of them cost a product per row


@dataclass(frozen=True)
class PerRow:
    """A number that each row gives."""

    name: str
    value: RowValue | None = None
    """Of a column of truth and one of predictions. Several labels per row are averaged."""
    _: KW_ONLY
    constant: float | Callable[[Array], float] = 0.0
    """The last argument of its formulas, or how the predictions determine it."""
    of_classes: Callable[[Array, Array, float], Array] | None = None
    """Of each row's true column, a matrix with a score per class, and the constant."""
    of_arrays: Callable[[Array, Array], Array] | None = None
    """Of truth and predictions of any shape, all rows at once, in place of the two above."""
    check: Callable[[Array, Array], None] | None = None
    """Refuses truth and predictions for which it has no value."""
    of_logits: Callable[[Logits], Array] | None = None
    """Where logits give it more exactly, or sooner, than their probabilities would."""
    of_truth: bool = False
    """Whether the truth alone determines it, so that models share it."""
    worst: Callable[[Means, Number], Number] = lambda means, seen: seen
    """For a loss: how bad one more row could be, given the worst so far."""
    outgrows: bool = False
    """For a loss: whether, under long tails, the next bad row tends to be twice the worst yet."""
    best_quantile: float | None = None
    """For a loss: the quantile of the truth that is the best constant answer, if one is."""
    best_answer: Callable[[Means], Number] | None = None
    """For a loss: the best constant answer, where means give it."""

    @property
    def names_constant(self) -> bool:
        """Whether it says which constant is best, whose loss the kept truth then gives."""
        return bool(self.best_quantile or self.best_answer)

    @property
    def computable(self) -> bool:
        """A saved state knows the caller's own values by name alone."""
        return bool(self.value or self.of_classes or self.of_arrays)

    def term(self, truth: Array, pred: Array | Logits, anchor: Number = 0.0) -> Term:
        if isinstance(pred, Logits):
            if self.of_logits:
                return Term(self.name, losses.given, self.of_logits(pred), 0.0)
            pred = pred.probabilities
        if self.check:
            self.check(truth, pred)
        if self.of_arrays:
            return Term(self.name, losses.given, self.of_arrays(truth, pred), 0.0)
        constant = self.constant(pred) if callable(self.constant) else self.constant
        if self.value and pred.ndim == 1:
            return Term(self.name, self.value, pred, anchor if self.name in POWERS else constant)
        of_rows = self.of_classes if self.of_classes and truth.ndim == 1 else self._across_labels
        return Term(self.name, losses.given, of_rows(truth, pred, constant), 0.0)

    def _across_labels(self, truth: Array, pred: Array, constant: float) -> Array:
        def mean(truth: Array, pred: Array) -> Array:
            assert self.value
            values: Array = self.value(np, truth.astype(float), pred.astype(float), constant)
            return np.asarray(sum_across(values) / values.shape[1])

        return by_block(mean, truth, pred)


@dataclass(frozen=True)
class MeanMetric(Metric):
    """A function of the means of some per-row values."""

    tally = "means"

    compute: Callable[[Means], Number]
    _: KW_ONLY
    loss: PerRow | None = None
    """A value that is never negative, and whose mean is all that the model adds to the metric."""
    averages: PerRow | None = None
    """In place of a loss: the value, of any sign, whose mean the metric is."""
    reads: tuple[PerRow, ...] = ()
    """The other values that its formula, baseline or interval takes."""
    among: PerRow | None = None
    """The value that is 1 on the rows on which it rests, if it is no plain mean of all rows."""
    relative_to: PerRow | None = None
    """The value of the truth whose mean divides that of the loss."""
    baseline: Callable[[Means], Number] | None = None
    """What a model that ignores its input scores, unless the loss names its best constant."""
    constant_loss: PerRow | None = None
    """The baseline's own loss on each row, where that is tallied."""
    support: Callable[[Means], Number] | None = None
    """For a share of things of which a row has any number: the mean number that it rests on."""
    range: Callable[[Means], tuple[Number, Number]] | None = None
    """Its possible values, where the data can make them fewer than its bounds do."""

    def __call__(self, means: Means) -> Number:
        return self.compute(means)

    @lazy
    def values(self) -> tuple[PerRow, ...]:
        """All that must be tallied."""
        named = self.loss, self.averages, *self.reads, self.relative_to, self.constant_loss
        return tuple(value for value in (*named, self.among) if value)


def top_k(classes: int) -> int:
    """The report's k: 5 with more than ten classes, else 2."""
    return 5 if classes > 10 else 2


def _listed(truth: Array, score: Array, k: float) -> Array:
    return places(truth, score) < (k or top_k(score.shape[1]))


def listed(k: int = 0) -> PerRow:
    """Whether the true class is among the k best; by default, the report's k."""
    return PerRow(
        f"listed {k}" if k else "listed",
        constant=k,
        of_classes=_listed,
        of_logits=lambda logits: _listed(logits.truth, logits.scores, k),
    )


def _class_log_loss(truth: Array, proba: Array, floor: float) -> Array:
    return by_block(partial(rowwise.log_loss, floor=floor), truth, proba)


def _class_brier(truth: Array, proba: Array, _: float) -> Array:
    return by_block(rowwise.brier, truth, proba) / (2 if proba.shape[1] == 2 else 1)


# Where no row has an error yet, the next could be as wrong as always guessing the mean can be.
ABSOLUTE = PerRow(
    "absolute",
    losses.absolute,
    worst=lambda means, seen: where(seen > 0, seen, means.reach),
    best_quantile=0.5,
)
SQUARED = PerRow(
    "squared",
    losses.squared,
    worst=lambda means, seen: where(seen > 0, seen, means.reach**2),
    outgrows=True,
)
RELATIVE = PerRow(
    "relative", losses.relative, constant=1.0, worst=lambda means, seen: where(seen > 0, seen, 1.0)
)
ERROR = PerRow("error", losses.error, worst=lambda means, seen: where(seen > 0, seen, means.reach))
SIZE = PerRow("size", losses.size, of_truth=True)
ZERO = PerRow("zero", losses.zero_truth, of_truth=True)
OFFSET = PerRow(POWERS[0], losses.offset, of_truth=True)
OFFSET2 = PerRow(
    POWERS[1], losses.offset_squared, of_truth=True, worst=lambda means, _: means.reach**2
)
LOG_LOSS = PerRow(
    "log loss",
    losses.log_loss,
    constant=epsilon,
    of_classes=_class_log_loss,
    of_logits=lambda logits: logits.log_loss,
    worst=lambda means, seen: maximum(seen, np.log(means.effective_n)),
)
BRIER = PerRow(
    "brier",
    losses.squared,
    of_classes=_class_brier,
    of_logits=lambda logits: logits.brier,
    worst=lambda means, seen: maximum(seen, 1.0),
)
SYMMETRIC = PerRow(
    "symmetric",
    losses.symmetric,
    constant=sys.float_info.min,
    worst=lambda _, seen: where(seen > 0, seen, 2.0),
)
GRADE = PerRow("grade", losses.given)


def pinball(level: float) -> PerRow:
    return PerRow(
        f"pinball {level}",
        losses.pinball,
        constant=level,
        worst=lambda means, seen: where(seen > 0, seen, means.reach),
        best_quantile=level,
    )


def _above(
    metric: str, floor: float, truth_may_equal: bool = False
) -> Callable[[Array, Array], None]:
    def check(truth: Array, pred: Array) -> None:
        for what, values, may_equal in (
            ("true", truth, truth_may_equal),
            ("predicted", pred, False),
        ):
            least = extent(values)[0]
            if least < floor or (least == floor and not may_equal):
                limit = f"of at least {floor:g}" if may_equal else f"above {floor:g}"
                raise InputError(
                    f"{metric} needs {what} values {limit}, but one is {least:g}. "
                    "Raise such values, or choose another metric, such as mae."
                )

    return check


def _deviance(name: str, half: RowValue, truth_may_be_zero: bool) -> PerRow:
    return PerRow(
        name,
        half,
        check=_above(f"{name}_deviance", 0, truth_may_be_zero),
        worst=lambda means, seen: where(seen > 0, seen, 1.0),
        best_answer=lambda means: means.anchor + means[OFFSET.name],
    )


POISSON = _deviance("poisson", losses.poisson, truth_may_be_zero=True)
GAMMA = _deviance("gamma", losses.gamma, truth_may_be_zero=False)
LOG_TRUTH = PerRow("log", losses.log_truth, of_truth=True)
SQUARED_LOG = PerRow(
    "squared log",
    losses.squared_log,
    check=_above("rmsle", -1),
    worst=lambda means, seen: where(seen > 0, seen, 1.0),
    best_answer=lambda means: np.expm1(means[LOG_TRUTH.name]),
)


def prefix(model: int) -> str:
    """Marks an earlier model's values in the sums of a later one."""
    return f"model {model} " if model else FIRST


def mean_of(term: Term, truth: Array, rows: Segmented) -> Number:
    """The weighted mean of a term in each slice."""
    weight_sum = rows.extras.weight_sum
    if rows.size == 1:
        (total,) = sum_rows((term.value,), truth, term.pred, weight_sum, float(term.constant))
        return float(total / total_weight(truth, weight_sum))
    values = term.value(np, truth, term.pred, spread(term.constant, rows.slices))
    sizes = np.diff(rows.offsets) if weight_sum is None else segment_sums(weight_sum, rows.offsets)
    return np.asarray(segment_sums(times(values, weight_sum), rows.offsets) / sizes)


def _anchor(truth: Array, rows: Segmented) -> Number:
    """The mean of each slice, and exactly the value of a constant."""
    first = per_slice(truth[rows.offsets[:-1]])
    return first + mean_of(Term("", losses.offset, truth, first), truth, rows)


def tally_sums(
    metrics: Iterable[Metric],
    truth: Array,
    preds: Sequence[Array | None],
    rows: Segmented,
    *,
    compiled: bool,
    logits: Mapping[int, Logits] | None = None,
) -> tuple[Sums | None, ...]:
    """For each model's predictions or scores, the sums that some metrics need.

    Those of later models also hold the first model's values and, where there are
    few, those of the models between. `logits` holds those of the models that give them.
    """
    means = [summed for metric in metrics if isinstance(summed := metric.summed, MeanMetric)]
    anchor = _anchor(truth, rows) if any(OFFSET in m.reads for m in means) else 0.0

    of_quantities = any("quantities" in metric.needs for metric in means)

    def terms_of(model: int, pred: Array | None) -> list[tuple[PerRow, Term]]:
        if pred is None:
            return []
        fitting = [m for m in means if pred.ndim > truth.ndim or "class scores" not in m.needs]
        values = {value.name: value for metric in fitting for value in metric.values}
        given = (logits or {}).get(model, pred)
        return [
            (value, value.term(truth, given, anchor))
            for value in values.values()
            if value.computable
        ]

    def sums(terms: list[tuple[PerRow, Term]], others: Sequence[Term] = ()) -> Sums | None:
        column, ours = truth if truth.ndim == 1 else truth[:, 0], [term for _, term in terms]
        return Sums.build([*ours, *others], column, rows, compiled, anchor) if ours else None

    each = [terms_of(model, pred) for model, pred in enumerate(preds)]

    def of_earlier(model: int) -> list[Term]:
        # A regression keeps its rows, from which any two models are paired when asked.
        few = len(each[model]) * len(preds) <= _MOST_PAIRED and not of_quantities
        return [
            term._replace(name=prefix(other) + term.name)
            for other in range(model if few else 1)
            for value, term in each[other]
            if not value.of_truth
        ]

    later = [sums(each[model], of_earlier(model)) for model in range(1, len(preds))]
    holder = next(filter(None, later), None) if each[0] else None
    first = holder.of_first([term.name for _, term in each[0]]) if holder else sums(each[0])
    return first, *later


def tally_values(
    models: Sequence[Mapping[str, Array]],
    rows: Segmented,
    shared: Mapping[str, Array] | None = None,
    anchor: float = 0.0,
) -> tuple[Sums, ...]:
    """The same for values that have been worked out already: each model's, and the truth's."""

    def sums(values: Mapping[str, Array]) -> Sums:
        values = {**values, **(shared or {})}
        terms = [Term(name, losses.given, column, 0.0) for name, column in values.items()]
        large = len(terms) * len(terms[0].pred) >= LARGE_FROM
        return Sums.build(terms, terms[0].pred, rows, large, anchor)

    def earlier(model: int) -> dict[str, Array]:
        few = len(models[model]) * len(models) <= _MOST_PAIRED
        others = enumerate(models[: model if few else 1])
        return {prefix(at) + name: v for at, values in others for name, v in values.items()}

    return sums(models[0]), *(sums({**models[at], **earlier(at)}) for at in range(1, len(models)))
