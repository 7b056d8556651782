"""One model on one set of rows: each declared metric that applies, from the tally it needs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fourfold.formulas.catalogue import METRICS
from fourfold.formulas.declaration import Metric
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.stats.count_estimator import CountEstimator, MultilabelEstimator
from fourfold.stats.intervals import Estimate
from fourfold.stats.mean_estimator import MeanEstimator
from fourfold.stats.median_estimator import MedianEstimator, around_median
from fourfold.stats.rank_estimator import RankEstimator
from fourfold.stats.setting import Setting
from fourfold.tallies.cells import Cells
from fourfold.tallies.counts import CLASS, POSITIVE, STRAY
from fourfold.tallies.ranks import Reading
from fourfold.tallies.state import Summary
from fourfold.tallies.sums import Means


class Subject:
    """Each kind of estimator is None where the model lacks what it needs."""

    def __init__(self, rows: RowSet, model: int) -> None:
        self.rows, self.model, self.setting = rows, model, rows.setting
        self.name = rows.setting.layout.models[model].name

    @lazy
    def tallied(self) -> CountEstimator:
        """The cells as labels. Without a threshold, only their truth means anything."""
        setting, cells = self.setting, self.rows.summary.cells[self.model]
        assert cells is not None
        axes = dict(cells.axes)
        for name, model in (("pred", self.model), ("first", 0)):
            if name in axes:
                axes[name] = setting.predictions(model, axes[name])
        classes = [True] if setting.task == "multilabel" else setting.classes
        present = axes["truth"].labels
        labels = list(
            dict.fromkeys([*classes, *sorted(present), *sorted(axes["pred"].labels, key=str)])
        )
        role = np.where(np.arange(len(labels)) < len(classes), CLASS, STRAY)
        if setting.task == "binary":
            role[1] = POSITIVE
        elif setting.options.labels is None and len(present) < len(classes):
            role *= np.fromiter(map(set(present).__contains__, labels), bool, len(labels))
        return CountEstimator(Cells(axes, cells.totals), labels, role, setting.level)

    @lazy
    def per_label(self) -> CountEstimator | MultilabelEstimator:
        outcomes = self.rows.summary.outcomes[self.model]
        return (
            MultilabelEstimator(outcomes, self.setting.classes, self.tallied)
            if outcomes
            else self.tallied
        )

    @property
    def labelled(self) -> CountEstimator | MultilabelEstimator | None:
        return self.per_label if self.setting.has_labels(self.model) else None

    @lazy
    def _shares(self) -> Array:
        counts = self.per_label.counts
        shares = counts.actual / counts.total
        if self.setting.task == "multilabel":
            return np.column_stack([1 - shares, shares])
        return shares[None, : max(2, np.flatnonzero(shares)[-1] + 1)]

    @lazy
    def averaged(self) -> MeanEstimator | None:
        sums = self.rows.summary.sums[self.model]
        if sums is None:
            return None
        if self.setting.task == "regression":
            means = Means.of(sums, median_miss=self.rows.median[1])
        else:
            means = Means.of(sums, shares=self._shares)
        return MeanEstimator(means, self.setting.level)

    @lazy
    def ranked(self) -> RankEstimator | None:
        setting = self.setting
        if setting.layout.models[self.model].score is None or self.rows.reading is None:
            return None
        columns: Sequence[int] = [setting.positive_column] if setting.task == "binary" else []
        if not columns:
            classes = set(setting.classes)
            columns = [at for at, label in enumerate(setting.columns) if label in classes]
        return RankEstimator(
            self.rows.reading, self.model, columns, self.rows.paired, setting.level
        )

    @lazy
    def _medians(self) -> MedianEstimator:
        assert self.rows.reading and self.averaged
        return MedianEstimator(self.rows.reading, self.model, self.averaged, self.setting.level)

    def _estimator(self, metric: Metric) -> Any:
        task, probabilities = self.setting.task, self.setting.probabilities[self.model]
        offers = {"labels", "ranking", "probabilities"} | {
            "binary": {"one label", "positive"},
            "multiclass": {"one label", "class scores"},
        }.get(task, set())
        if task == "binary" and metric.name.endswith(("macro", "weighted")):
            return None
        if not ({"quantities"} if task == "regression" else offers).issuperset(metric.needs):
            return None
        if metric.tally == "counts":
            # A multilabel row is right only if all its labels are, which its cells record.
            return self.labelled and (self.tallied if metric.share else self.labelled)
        if metric.tally == "means":
            needs_probabilities = task != "regression" and metric.loss is not None
            return self.averaged if probabilities or not needs_probabilities else None
        if metric.tally == "errors":
            return self._medians
        return self.ranked if probabilities or metric.tally == "ranking" else None

    @lazy
    def estimators(self) -> dict[str, Any]:
        """What estimates each metric that applies."""
        return {name: own for name, m in METRICS.items() if (own := self._estimator(m))}

    @lazy
    def estimates(self) -> dict[str, Estimate]:
        return {name: own.estimate(METRICS[name]) for name, own in self.estimators.items()}

    @lazy
    def baselines(self) -> dict[str, float]:
        found = {name: self.estimators[name].baseline(METRICS[name]) for name in self.estimates}
        if self.setting.task == "multilabel" and "accuracy" in found:
            found["accuracy"] = math.nan  # the commonest set of labels is not tallied
        return found


class RowSet:
    """All rows or one slice of them, with a `Subject` per model."""

    def __init__(self, setting: Setting, summary: Summary, whole: bool) -> None:
        self.setting, self.summary = setting, summary
        models = setting.layout.models
        self.paired = whole and sum(model.score is not None for model in models) > 1
        clustered = setting.layout.cluster is not None
        self.reading = Reading(summary.ranks, clustered) if summary.ranks else None

    def subjects(self) -> list[Subject]:
        return [Subject(self, model) for model in range(len(self.setting.layout.models))]

    @lazy
    def median(self) -> tuple[float, float]:
        """A regression's median truth, and the truth's mean distance from it."""
        assert self.reading
        return around_median(self.reading)
