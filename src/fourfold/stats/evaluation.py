"""One model on some slices: each metric that applies, from the estimator of its tally."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np

from fourfold.columns.coded import Coded, sorted_labels
from fourfold.columns.label_codes import positions
from fourfold.formulas.declaration import Metric, ratio
from fourfold.formulas.label_metrics import positive_rows, right_rows
from fourfold.formulas.terms import GRADE
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.segments import Number
from fourfold.stats.costs import CostEstimator
from fourfold.stats.count_estimator import (
    ClassList,
    CountEstimator,
    LabelEstimator,
    MultilabelEstimator,
)
from fourfold.stats.estimator import Estimator
from fourfold.stats.intervals import ConfidenceLevel, Estimate
from fourfold.stats.mean_estimator import MeanEstimator
from fourfold.stats.median_estimator import MedianEstimator
from fourfold.stats.rank_estimator import RankEstimator
from fourfold.stats.results import Measure
from fourfold.stats.row_set import RowSet
from fourfold.stats.sorted_column import SortedColumn
from fourfold.stats.variance import Jackknife, total_variance
from fourfold.tallies.counts import CLASS, POSITIVE, STRAY
from fourfold.tallies.extras import times
from fourfold.tallies.scored_rows import LIKELIEST
from fourfold.tallies.sums import ClassShares


class ModelEvaluation:
    """A model whose metrics are means over its rows, or medians where those are kept."""

    beaten: Collection[str] = ()
    """On all rows: the metrics on which its lead over the baseline is more than noise."""

    def __init__(self, rows: RowSet, model: int) -> None:
        self.rows, self.model, self.setting = rows, model, rows.setting
        self.name = rows.setting.layout.models[model].name
        self.output = rows.setting.outputs[model]
        self.decides = rows.setting.layout.models[model].decides(rows.setting.options)

    def on(self, rows: RowSet) -> Self:
        """The same model on other rows."""
        return type(self)(rows, self.model)

    @lazy
    def averaged(self) -> MeanEstimator:
        sums, setting = self.rows.summary.sums[self.model], self.setting
        assert sums
        return MeanEstimator(
            sums, setting.design, setting.level, self.model, None, self.rows.constants
        )

    @lazy
    def _medians(self) -> MedianEstimator | None:
        return MedianEstimator(self.rows, self.model, self.averaged) if self.rows.scores else None

    def estimator(self, metric: Metric) -> Estimator[Any] | None:
        return self._medians if metric.tally == "errors" else self.averaged

    @property
    def jackknife(self) -> Jackknife | None:
        """Of the clusters of all its rows."""
        return self.averaged.jackknife

    def flips(self, first: Self) -> tuple[Number, Number] | None:
        """The rows that it fixed and those that it broke, where each is either right or wrong."""
        return self.averaged.flips(GRADE.name) if "pass or fail" in self.output.offers else None

    @property
    def applicable(self) -> list[Metric]:
        """The report's metrics that need no more than this model offers."""
        return [m for m in self.setting.metrics.values() if self.output.offers.issuperset(m.needs)]

    @lazy
    def estimators(self) -> dict[str, Estimator[Any]]:
        """What estimates each of those on all these slices at once, if anything does."""
        rows, several = self.rows, len(self.rows.summary.slices) > 1
        if several and rows.scores and not rows.scores.exact:
            return {}
        return {
            metric.name: estimator
            for metric in self.applicable
            if (estimator := self.estimator(metric))
            and estimator.holds(metric)
            and (not several or estimator.takes_slices(metric))
        }

    @lazy
    def estimates(self) -> dict[str, Estimate]:
        metrics = self.setting.metrics
        return {name: e.estimate(metrics[name]) for name, e in self.estimators.items()}

    @lazy
    def baselines(self) -> dict[str, Number]:
        metrics = self.setting.metrics
        return {name: e.baseline(metrics[name]) for name, e in self.estimators.items()}

    @lazy
    def measures(self) -> dict[str, Measure]:
        """The estimates of all rows, as a report holds them."""
        return {
            name: Measure.of(self.name, name, None, None, *e[:3], self.baselines[name], e.bound)
            for name, e in self.estimates.items()
        }


class ClassifierEvaluation(ModelEvaluation):
    """A model that gives each row a class. An estimator is None if it lacks what that needs."""

    @lazy
    def tallied(self) -> CountEstimator:
        """The cells as labels. Without a threshold, only their truth means anything."""
        setting, cells = self.setting, self.rows.summary.cells[self.model]
        assert cells is not None
        axes, classes = dict(cells.axes), setting.classes
        for name, answers in (("pred", self.output.answers), ("first", setting.outputs[0].answers)):
            if name in axes and answers is not None:
                axes[name] = axes[name].renamed(
                    answers[cast(int, code)] for code in axes[name].labels
                )
        present, answered = axes["truth"].labels, sorted(axes["pred"].labels, key=str)
        labels = list(dict.fromkeys([*classes, *sorted_labels(present), *answered]))
        role = np.where(np.arange(len(labels)) < len(classes), CLASS, STRAY)
        if setting.positive is not None:
            role[1] = POSITIVE
        listed = setting.positive is not None or setting.options.labels is not None
        known = ClassList(labels, role, len(classes), listed)
        return CountEstimator(replace(cells, axes=axes), known, setting.design, setting.level)

    @property
    def per_label(self) -> LabelEstimator:
        return self.tallied

    @property
    def labelled(self) -> LabelEstimator | None:
        return self.per_label if "labels" in self.output.offers else None

    def _class_shares(self) -> ClassShares:
        counts = self.tallied.counts
        binary = len(self.setting.columns) == 2
        return ClassShares(lambda term: counts.add(lambda c: term(c.actual / c.total)), binary)

    @lazy
    def averaged(self) -> MeanEstimator:
        sums, setting = self.rows.summary.sums[self.model], self.setting
        assert sums
        return MeanEstimator(sums, setting.design, setting.level, self.model, self._class_shares())

    @lazy
    def ranked(self) -> RankEstimator | None:
        setting = self.setting
        if "ranking" not in self.output.offers or self.rows.scores is None:
            return None
        sought = set(setting.classes if setting.positive is None else [setting.positive])
        columns = [at for at, label in enumerate(setting.columns) if label in sought]
        return RankEstimator(self.rows, self.model, columns, self.output.logits)

    @lazy
    def probabilities(self) -> RankEstimator | None:
        """Those of the positive class, or else of each row's likeliest class."""
        scores = self.rows.scores
        if scores is None or not self.output.offers >= {"probabilities", "one label"}:
            return None
        if self.setting.positive is not None:
            return self.ranked
        known = scores.has(self.model, LIKELIEST) or not scores.has(self.model, 0)
        return RankEstimator(self.rows, self.model, [LIKELIEST]) if known else None

    @lazy
    def billed(self) -> CostEstimator | None:
        """Only of all rows, as the totals of slices do not compare."""
        if self.setting.layout.cost is None or not self.rows.is_whole:
            return None
        return CostEstimator(self.setting, self.model, self.tallied, self.ranked)

    def variance_by_range(
        self, column: SortedColumn, edges: Array, influence: Array, level: ConfidenceLevel
    ) -> tuple[float, float]:
        """A statistic's variance over independent rows, and the design effect of its clusters.

        `influence` has a row for positives and one for negatives, by range of scores.
        """
        design, independent = self.setting.design, 0.0
        totals = np.zeros((2, len(design[0].cluster) if design else 0))
        for run, values in zip(column.runs, influence, strict=True):
            cuts = run.side.cuts(edges)
            independent -= np.diff(run.squares.weight_from(cuts)) @ values**2
            if design and (codes := run.extras.cluster) is not None:
                for total, part in zip(totals, (values, 1.0 * (values != 0)), strict=True):
                    weighted = times(part.repeat(np.diff(cuts)), run.extras.weight_sum)
                    total += np.bincount(codes, weighted, len(total))
        if totals.any():
            return independent, total_variance(totals[0], totals[1], design, level) / independent
        # Reduced scores have lost their clusters, and rows that all agree cannot show them.
        shares = map(self.tallied.proportion, (right_rows, positive_rows) if design else ())
        effects = (ratio(s.variance * s.support, s.value * (1 - s.value)) for s in shares)
        return independent, float(np.nanmax(np.array([1.0, *effects])))

    def estimator(self, metric: Metric) -> Estimator[Any] | None:
        if metric.tally == "costs":
            return self.billed
        if metric.tally == "ranking":
            return self.probabilities if "probabilities" in metric.needs else self.ranked
        if metric.tally == "counts":
            return self.per_label
        return self.averaged if self.rows.summary.sums[self.model] else None

    @property
    def jackknife(self) -> Jackknife | None:
        of_means = self.tallied.cells.clusters is None and self.rows.summary.sums[self.model]
        return (self.averaged if of_means else self.tallied).jackknife

    def flips(self, first: Self) -> tuple[Number, Number] | None:
        return self.tallied.flips(first.tallied) if self.labelled and first.labelled else None


class MultilabelEvaluation(ClassifierEvaluation):
    """A model that gives each row any number of labels."""

    @lazy
    def tallied(self) -> CountEstimator:
        """Whether each row is wholly right."""
        cells, setting = self.rows.summary.cells[self.model], self.setting
        assert cells is not None
        outcomes = ClassList([True, False], np.array([CLASS, STRAY]), 2)
        return CountEstimator(cells, outcomes, setting.design, setting.level)

    @lazy
    def per_label(self) -> MultilabelEstimator:
        outcomes = self.rows.summary.outcomes[self.model]
        assert outcomes
        classes, label = self.setting.classes, outcomes.axes["label"]
        if not self.setting.layout.classes:  # tags are tallied by name, and columns by number
            # A batch without any tag has a placeholder, whose cells only mark its clusters.
            label = Coded(positions(label, classes) % len(classes), range(len(classes)))
        named = replace(outcomes, axes={**outcomes.axes, "label": label})
        return MultilabelEstimator(named, classes, self.tallied)

    def _class_shares(self) -> ClassShares:
        counts, labels = self.per_label.counts, len(self.setting.classes)

        def total(term: Callable[[Array], Array]) -> Number:
            shares = counts.actual / counts.total
            return counts.reduce(term(shares) + term(1 - shares)) / labels

        return ClassShares(total, binary=True)
