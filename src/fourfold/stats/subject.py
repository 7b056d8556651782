"""One model on one set of rows: each metric that applies, from the estimator of its tally."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, cast

import numpy as np

from fourfold.columns.coded import Coded, sorted_labels
from fourfold.columns.label_codes import positions
from fourfold.formulas.declaration import Metric
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.stats.constants import BestConstants
from fourfold.stats.costs import CostEstimator
from fourfold.stats.count_estimator import CountEstimator, MultilabelEstimator
from fourfold.stats.estimator import Estimator
from fourfold.stats.intervals import Estimate
from fourfold.stats.mean_estimator import MeanEstimator
from fourfold.stats.median_estimator import MedianEstimator
from fourfold.stats.rank_estimator import RankEstimator
from fourfold.stats.results import Measure, known
from fourfold.stats.setting import Setting
from fourfold.tallies.cells import Cells
from fourfold.tallies.counts import CLASS, POSITIVE, STRAY
from fourfold.tallies.kept_scores import JoinedScores
from fourfold.tallies.scored_rows import LIKELIEST
from fourfold.tallies.slice_key import WHOLE, Slice
from fourfold.tallies.state import Summary
from fourfold.tallies.sums import Means


def class_shares(shares: Array) -> Array:
    """As `Means` takes them, from those of all labels."""
    return shares[None, : max(2, shares.nonzero()[0][-1] + 1)]


class RowSet:
    """All rows or one slice of them, with what its models share."""

    def __init__(self, setting: Setting, summary: Summary, key: Slice = WHOLE) -> None:
        self.setting, self.summary, self.key = setting, summary, key
        models = setting.layout.models
        self.paired = not key and sum(model.score is not None for model in models) > 1
        clustered = setting.layout.cluster is not None
        self.reading = JoinedScores(summary.ranks, clustered) if summary.ranks else None

    @lazy
    def constants(self) -> BestConstants | None:
        """The baselines of true quantities, where those are kept."""
        return BestConstants(self.reading) if self.reading else None


class Subject:
    """A kind of model says which estimator serves which metric. All else follows."""

    beaten: Collection[str] = ()
    """On all rows: the metrics on which its lead over the baseline is more than noise."""

    def __init__(self, rows: RowSet, model: int) -> None:
        self.rows, self.model, self.setting = rows, model, rows.setting
        self.name = rows.setting.layout.models[model].name
        self.output = rows.setting.outputs[model]
        self.decides = rows.setting.layout.models[model].decides(rows.setting.options)

    def estimator(self, metric: Metric) -> Estimator[Any] | None:
        raise NotImplementedError

    @property
    def blocks(self) -> int:
        """How many blocks of clusters hold rows."""
        raise NotImplementedError

    @property
    def applicable(self) -> list[Metric]:
        """The report's metrics that need no more than this model offers."""
        return [m for m in self.setting.metrics.values() if self.output.offers.issuperset(m.needs)]

    @lazy
    def estimators(self) -> dict[str, Estimator[Any]]:
        """What estimates each of those, unless the tallies lack what it needs."""
        found = [(metric, self.estimator(metric)) for metric in self.applicable]
        return {m.name: own for m, own in found if own and own.holds(m)}

    @lazy
    def estimates(self) -> dict[str, Estimate]:
        metrics = self.setting.metrics
        return {name: own.estimate(metrics[name]) for name, own in self.estimators.items()}

    @lazy
    def baselines(self) -> dict[str, float]:
        metrics = self.setting.metrics
        return {name: own.baseline(metrics[name]) for name, own in self.estimators.items()}

    @lazy
    def measures(self) -> dict[str, Measure]:
        """The estimates as a report holds them."""
        measures, key = {}, self.rows.key or None
        for name, found in self.estimates.items():
            value, low, high, baseline = map(known, (*found[:3], self.baselines[name]))
            if value is not None and low is not None and high is not None:
                low, high = min(low, value), max(high, value)  # rounding may put an end inside
            else:
                low = high = None
            measures[name] = Measure(
                self.name, name, None, key, value, low, high, baseline, found.bound or None
            )
        return measures


class Forecaster(Subject):
    """A model that predicts a quantity."""

    @lazy
    def averaged(self) -> MeanEstimator:
        sums = self.rows.summary.sums[self.model]
        assert sums
        return MeanEstimator(Means.of(sums), self.setting.level, self.rows.constants, self.model)

    @lazy
    def _medians(self) -> MedianEstimator | None:
        if self.rows.reading is None:
            return None
        return MedianEstimator(self.rows.reading, self.model, self.averaged, self.setting.level)

    def estimator(self, metric: Metric) -> Estimator[Any] | None:
        return self._medians if metric.tally == "errors" else self.averaged

    @property
    def blocks(self) -> int:
        return self.averaged.blocks


class Classifier(Subject):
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
        elif setting.options.labels is None and len(present) < len(classes):
            role *= np.fromiter(map(set(present).__contains__, labels), bool, len(labels))
        return CountEstimator(Cells(axes, cells.totals), labels, role, setting.level, len(classes))

    @property
    def per_label(self) -> CountEstimator | MultilabelEstimator:
        return self.tallied

    @property
    def labelled(self) -> CountEstimator | MultilabelEstimator | None:
        return self.per_label if "labels" in self.output.offers else None

    def _shares(self) -> Array:
        return class_shares(self.tallied.counts.actual / self.tallied.counts.total)

    @lazy
    def averaged(self) -> MeanEstimator | None:
        sums = self.rows.summary.sums[self.model]
        if sums is None:
            return None
        return MeanEstimator(Means.of(sums, self._shares()), self.setting.level, model=self.model)

    @lazy
    def ranked(self) -> RankEstimator | None:
        setting = self.setting
        if "ranking" not in self.output.offers or self.rows.reading is None:
            return None
        sought = set(setting.classes if setting.positive is None else [setting.positive])
        columns = [at for at, label in enumerate(setting.columns) if label in sought]
        rows, logits = self.rows, self.output.logits
        return RankEstimator(
            self.rows.reading, self.model, columns, rows.paired, setting.level, logits=logits
        )

    @lazy
    def chances(self) -> RankEstimator | None:
        """The probabilities of the positive class, or else of each row's likeliest class."""
        reading, setting = self.rows.reading, self.setting
        if reading is None or not self.output.offers >= {"probabilities", "one label"}:
            return None
        if setting.positive is not None:
            return self.ranked
        if reading.has(self.model, 0) and not reading.has(self.model, LIKELIEST):
            return None  # reduced scores of version 1
        return RankEstimator(reading, self.model, [LIKELIEST], False, setting.level)

    @lazy
    def billed(self) -> CostEstimator | None:
        """Only of all rows, as the totals of slices do not compare."""
        if self.setting.layout.cost is None or self.rows.key:
            return None
        return CostEstimator(self.setting, self.model, self.tallied, self.ranked)

    def estimator(self, metric: Metric) -> Estimator[Any] | None:
        if metric.tally == "costs":
            return self.billed
        if metric.tally == "ranking" and "probabilities" in metric.needs:
            return self.chances
        if metric.tally == "counts":
            return self.per_label
        return self.averaged if metric.tally == "means" else self.ranked

    @property
    def blocks(self) -> int:
        return len(self.tallied.cells.axes["block"].labels)


class Tagger(Classifier):
    """A model that gives each row any number of labels."""

    @lazy
    def tallied(self) -> CountEstimator:
        """Whether each row is wholly right."""
        cells = self.rows.summary.cells[self.model]
        assert cells is not None
        return CountEstimator(cells, [True, False], np.array([CLASS, STRAY]), self.setting.level)

    @lazy
    def _outcomes(self) -> MultilabelEstimator:
        outcomes = self.rows.summary.outcomes[self.model]
        assert outcomes
        classes, label = self.setting.classes, outcomes.axes["label"]
        if not self.setting.layout.classes:  # tags are tallied by name, and columns by number
            # A batch without any tag has a placeholder, whose cells only mark its blocks.
            label = Coded(positions(label, classes) % len(classes), range(len(classes)))
        named = Cells({**outcomes.axes, "label": label}, outcomes.totals)
        return MultilabelEstimator(named, classes, self.tallied)

    @property
    def per_label(self) -> MultilabelEstimator:
        return self._outcomes

    def _shares(self) -> Array:
        shares = self._outcomes.counts.actual / self._outcomes.counts.total
        return np.column_stack([1 - shares, shares])
