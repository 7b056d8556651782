"""A report's records, found and ordered in the ways that both tables and plots need."""

from __future__ import annotations

import math
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from fourfold.columns.coded import Label
from fourfold.formulas.declaration import ratio
from fourfold.formulas.label_metrics import f_share, precision_share, recall_share
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.stats.comparisons import badness
from fourfold.stats.results import Cell, Curve, Measure, Results, SliceSize, Threshold
from fourfold.tallies.counts import Counts
from fourfold.tallies.slice_key import Slice
from fourfold.wording import exact, shortened, shown

OUTCOMES = (("true negatives", "false positives"), ("false negatives", "true positives"))
"""The cells of a binary matrix, by truth and then prediction."""
RATES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
"""The titles of what a threshold trades. Scores have these even if no predictions were made."""


class Matrix(NamedTuple):
    """A confusion matrix. A last column gathers the predictions of labels that have no row."""

    labels: list[Label]
    counts: list[list[float]]
    rest: str = ""
    """What that column is called. Not "other", which is often a class."""

    @property
    def columns(self) -> list[Label]:
        return [*self.labels, self.rest][: len(self.counts[0])]

    @property
    def shares(self) -> list[list[float]]:
        """Each cell's share of its actual class, which lets a rare class show."""
        return [[cell / (sum(row) or 1) for cell in row] for row in self.counts]


def rates(curve: Curve) -> dict[str, Array]:
    """Precision, recall and F1 at each of a curve's thresholds; NaN where undefined."""
    counts = Counts(curve.tp, curve.tp[-1], curve.tp + curve.fp, curve.tp[-1] + curve.fp[-1])
    shares = {"precision": precision_share, "recall": recall_share, "f1": f_share}
    return {metric: ratio(*share(counts)) for metric, share in shares.items()}


class Lookup:
    """`tallied` is the report at its own thresholds, if `results` are at the advised ones."""

    def __init__(self, results: Results, tallied: Results | None = None) -> None:
        self.results, self.tallied = results, tallied or results
        self.models = {model.name: model for model in results.models}
        self.about = results.about
        self.binary = results.positive is not None
        self._names: dict[int, dict[str, str]] = {}
        self.size_title = "Weight" if results.weighted else "Rows"
        self.several = len(self.models) > 1
        self.level = f"{100 * results.confidence:g}%"
        self.interval = f"{self.level} interval"
        self._measures: dict[tuple[str, Label, Slice | None], dict[str, Measure]] = defaultdict(
            dict
        )
        for row in results.metrics:
            self._measures[row.model, row.label, row.slice][row.metric] = row

    def measures(
        self, model: str, label: Label = None, part: Slice | None = None
    ) -> dict[str, Measure]:
        """A model's metrics by name: overall, for a class, or on a slice."""
        return self._measures.get((model, label, part), {})

    def ranked(self, models: Iterable[str]) -> list[str]:
        """The model to choose, if there is one, and then the best; or the latest run first."""
        if not self.results.paired:  # runs on different rows are no rivals
            return list(models)[::-1]
        return sorted(models, key=lambda m: (m != self.results.leader, self.shortfall(m)))

    def shortfall(self, model: str, part: Slice | None = None) -> float:
        """A number that is lower the better a model does on the metric that decides."""
        measure = self.measures(model, part=part).get(self.decisive[-1 if part else 0])
        if measure is None or measure.value is None:
            return math.inf
        return badness(self.about[measure.metric], measure.value)

    def leading(self, most: int, among: Collection[str] | None = None) -> list[str]:
        """As many models as there is room for: the one to beat, and the best of the others."""
        models = [model for model in self.models if among is None or model in among]
        kept = {*models[:1], *self.ranked(models[1:])[: most - 1]}
        return [model for model in models if model in kept]

    def abreast(self, most: int, among: Collection[str] | None = None) -> list[str]:
        """The leading models as columns: past a pair, the best first, which a phone then shows."""
        models = self.leading(most, among)
        return self.ranked(models) if self.results.paired and len(models) > 2 else models

    def featured(self, models: Sequence[str]) -> Sequence[str]:
        """The models whose own tables and pictures are in view: a pair, or the best of more."""
        return models if len(models) <= 2 else self.ranked(models)[:1]

    def short(self, model: str, most: int = 32) -> str:
        """A model's name, cut so that it differs from the others'."""
        if most not in self._names:
            names = shortened([shown(name, sys.maxsize) for name in self.models], most)
            self._names[most] = dict(zip(self.models, names, strict=True))
        return self._names[most][model]

    def of(self, subject: str, model: str) -> str:
        """A heading, which names its model if there are several."""
        return f"{subject}: {self.short(model)}" if self.several else subject

    @lazy
    def overall(self) -> list[str]:
        """The metrics that some model has over all rows."""
        return [m for m in self.about if any(m in self.measures(model) for model in self.models)]

    @lazy
    def decisive(self) -> list[str]:
        """The cost, if mistakes have one; the metric of the conclusion; and the headline."""
        costs = [metric for metric in self.overall if not self.about[metric].needs]
        wanted = [*costs, self.results.deciding, self.results.headline]
        return [metric for metric in dict.fromkeys(wanted) if metric in self.about]

    @lazy
    def key_metrics(self) -> list[str]:
        """The decisive metrics, and then the summary ones that have a value."""
        valued = {
            metric
            for model in self.models
            for metric, measure in self.measures(model).items()
            if measure.value is not None or metric == self.results.headline
        }
        wanted = dict.fromkeys([*self.decisive, *self.results.asked, *self.results.summary_metrics])
        return [metric for metric in wanted if metric in valued]

    def baselines(self, metric: str, models: Sequence[str]) -> list[float]:
        """The baseline that the models share, or else that of each."""
        measures = (self.measures(model).get(metric) for model in models)
        values = [m.baseline for m in measures if m and m.baseline is not None]
        return values[:1] if np.allclose(values, values[:1], 1e-9, 0) else values

    def sliced_metrics(self, model: str) -> list[str]:
        """The metrics that a model has on some slice."""
        parts = (self.measures(model, part=size.slice) for size in self.results.slices)
        return list(dict.fromkeys(chain.from_iterable(parts)))

    @lazy
    def cheapest(self) -> dict[str, Threshold]:
        return {row.model: row for row in self.results.thresholds if row.rule == "cost"}

    def decision(self, model: str) -> str:
        """The positive class and the threshold behind a binary model's predictions."""
        threshold = self.models[model].threshold
        rule = "as predicted" if threshold is None else f"threshold {exact(threshold)}"
        return f"positive class {shown(self.results.positive, 20)}, {rule}"

    @lazy
    def cells(self) -> dict[str, list[Cell]]:
        """The confusion cells of each model that has any."""
        by_model: dict[str, list[Cell]] = defaultdict(list)
        for cell in self.results.confusion:
            by_model[cell.model].append(cell)
        return dict(by_model)

    @lazy
    def per_label(self) -> bool:
        """Whether a row can have several labels, each of which has a matrix of its own."""
        return any(cells[0].label is not None for cells in self.cells.values())

    @lazy
    def class_metrics(self) -> list[str]:
        return list(dict.fromkeys(m.metric for m in self.results.metrics if m.label is not None))

    @lazy
    def class_metric(self) -> str:
        """The metric that ranks the classes, of those that were chosen."""
        usual, chosen = self.results.class_metric, self.class_metrics
        return chosen[0] if chosen and usual not in chosen else usual

    @lazy
    def class_sizes(self) -> dict[str, dict[Label, float]]:
        """The rows of each class, or the entities of each type, for each model that has any."""
        sizes: dict[str, dict[Label, float]] = defaultdict(lambda: defaultdict(float))
        for row in self.results.entities:
            sizes[row.model][row.label] = row.actual
        for cell in self.results.confusion:
            if cell.label is None:
                sizes[cell.model][cell.truth] += cell.count
            else:
                sizes[cell.model][cell.label] += cell.count * bool(cell.truth)
        return dict(sizes)

    def matrix(self, model: str, labels: Sequence[Label]) -> Matrix:
        slots = {label: slot for slot, label in enumerate(labels)}
        counts = [[0.0] * (len(slots) + 1) for _ in slots]
        for cell in self.cells[model]:
            if cell.truth in slots:
                counts[slots[cell.truth]][slots.get(cell.pred, -1)] += cell.count
        if not any(row[-1] for row in counts):
            counts = [row[:-1] for row in counts]
        whole = len(labels) == len(self.results.labels)
        return Matrix(list(labels), counts, "(no class)" if whole else "(the rest)")

    def label_matrices(self, model: str, labels: Sequence[Label]) -> list[Matrix]:
        """The binary matrix of each of some labels of a multilabel model."""
        matrices = {label: Matrix([0, 1], [[0.0, 0.0], [0.0, 0.0]]) for label in labels}
        for cell in self.cells[model]:
            if cell.label in matrices:
                matrices[cell.label].counts[bool(cell.truth)][bool(cell.pred)] = cell.count
        return list(matrices.values())

    def confusions(self, model: str) -> list[Cell]:
        """A model's mistakes, commonest first."""
        wrong = [cell for cell in self.cells[model] if cell.truth != cell.pred]
        return sorted(wrong, key=lambda cell: -cell.count)

    def weakest_classes(self, *models: str) -> list[Label]:
        """The classes from the worst, on average over the models."""

        def score(model: str, label: Label) -> float:
            measure = self.measures(model, label).get(self.class_metric)
            return math.inf if measure is None or measure.value is None else measure.value

        return sorted(self.results.labels, key=lambda label: sum(score(m, label) for m in models))

    @lazy
    def slicings(self) -> list[list[SliceSize]]:
        """The slices that a search found, and then those of each column or crossing."""
        by_columns: dict[tuple[str, ...], list[SliceSize]] = defaultdict(list)
        for size in self.results.slices:
            by_columns[() if size.found else size.slice.columns].append(size)
        return [by_columns[columns] for columns in sorted(by_columns, key=bool)]

    def notable(
        self, sizes: Sequence[SliceSize], models: Sequence[str], most: int
    ) -> list[SliceSize]:
        """As many slices as fit, in order: each model's worst, the surest weak, the largest."""
        worst: set[Slice] = set()
        for model in models:
            judged = {size.slice: self.shortfall(model, size.slice) for size in sizes}
            known = [key for key in judged if judged[key] < math.inf]
            worst.update(sorted(known, key=judged.__getitem__)[-1:])

        def rank(size: SliceSize) -> tuple[bool, float, int]:
            doubts = (fault.p_value for fault in size.faults if fault.model in models)
            return size.slice not in worst, min(doubts, default=math.inf), -size.rows

        kept = {size.slice for size in sorted(sizes, key=rank)[: max(most, len(worst))]}
        return [size for size in sizes if size.slice in kept]
