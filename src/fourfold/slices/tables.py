"""Every model's metrics on the slices of one partition, and the differences between models."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import repeat
from typing import Any, Literal, NamedTuple

import numpy as np

from fourfold.formulas.declaration import ratio
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import Number, clip
from fourfold.stats.comparisons import Comparison, comparable, paired
from fourfold.stats.evaluation import ClassifierEvaluation, ModelEvaluation
from fourfold.stats.intervals import Estimate
from fourfold.stats.results import Difference, Measure, SliceSize
from fourfold.stats.row_set import RowSet
from fourfold.stats.variance import DesignEffect
from fourfold.tallies.counts import POSITIVE

_Key = tuple[Literal["estimate", "difference"], int, str]
"""What some numbers are, the model that they are of, and the metric."""
_Numbers = dict[_Key, Sequence[Number]]


class SliceTable(NamedTuple):
    """Per model and metric, a row of numbers with an entry per slice for each field of a record."""

    sizes: Sequence[SliceSize]
    estimates: Mapping[str, Mapping[str, Array]]
    """The value, its limits, its baseline and its bound."""
    differences: Mapping[str, Mapping[str, Array]]
    """Those of a `Comparison` with the first model."""

    def limits(self, model: str, metric: str) -> Array:
        """Rows of values, lower and upper limits, which are NaN for a metric that it lacks."""
        table = self.estimates[model].get(metric)
        return np.full((3, len(self.sizes)), np.nan) if table is None else table[:3]

    def measures(self) -> Iterator[Measure]:
        columns = [
            (model, metric, table.T.tolist())
            for model, tables in self.estimates.items()
            for metric, table in tables.items()
        ]
        for at, size in enumerate(self.sizes):
            yield from (
                Measure.of(m, name, None, size.slice, *rows[at]) for m, name, rows in columns
            )

    def comparisons(self, first: str) -> Iterator[Difference]:
        for model, tables in self.differences.items():
            for metric, table in tables.items():
                for size, numbers in zip(self.sizes, table.T.tolist(), strict=True):
                    yield Comparison(*numbers).record(model, first, metric, size.slice)


def _numbers(
    models: Sequence[ModelEvaluation], compared: Sequence[Sequence[str]], like: _Borrowed | None
) -> _Numbers:
    """All that can be estimated on the slices of some models at once."""
    numbers: _Numbers = {}
    for at, model in enumerate(models):
        for name, estimate in model.estimates.items():
            estimate = like.stretched(at, name, estimate) if like else estimate
            numbers["estimate", at, name] = *estimate[:3], model.baselines[name], estimate.bound
        for name in compared[at] if at else ():
            if name not in model.estimates or name not in models[0].estimates:
                continue
            effect = like.effect(at, name) if like else None
            numbers["difference", at, name] = paired(model, models[0], name, borrowed=effect)
    return numbers


class _Borrowed:
    """What clusters do on all rows, for slices that have too few to show it themselves."""

    def __init__(self, wholes: Sequence[ModelEvaluation], by_time: bool) -> None:
        self._wholes, self._by_time = wholes, by_time
        self._independent = _on_other_terms(wholes, design=())

    def stretched(self, model: int, name: str, estimate: Estimate) -> Estimate:
        """With each limit as many times further off as clusters put it on all rows."""
        if not self._by_time:
            return estimate
        ours, plain = (
            models[model].estimates[name] for models in (self._wholes, self._independent)
        )
        factor = np.fmax(1.0, ratio(ours.high - ours.low, plain.high - plain.low))
        bounds, value = self._wholes[0].setting.metrics[name].bounds, estimate.value
        low, high = (clip(value + factor * (end - value), *bounds) for end in estimate[1:3])
        return estimate._replace(low=low, high=high)

    def effect(self, model: int, name: str) -> DesignEffect | None:
        if not (self._by_time and (jackknife := self._wholes[0].jackknife)):
            return None
        ours, plain = (paired(m[model], m[0], name) for m in (self._wholes, self._independent))
        factor = np.fmax(1.0, ratio(ours.high - ours.low, plain.high - plain.low))
        return DesignEffect(factor**2, jackknife.freedom)


def _on_rows(
    models: Sequence[ModelEvaluation], rows: Callable[[RowSet], RowSet]
) -> list[ModelEvaluation]:
    """The same models on other rows, which those that shared their rows still share."""
    shared = cache(rows)
    return [model.on(shared(model.rows)) for model in models]


def _on_other_terms(models: Sequence[ModelEvaluation], **changes: Any) -> list[ModelEvaluation]:
    return _on_rows(models, lambda rows: RowSet(replace(rows.setting, **changes), rows.summary))


def _tables(
    wholes: Sequence[ModelEvaluation], models: Sequence[ModelEvaluation], like: _Borrowed | None
) -> dict[_Key, Array]:
    """At once where the estimators can, and else one slice at a time."""
    size = len(models[0].rows.summary.slices)
    compared = [comparable(whole.estimates, wholes[0].estimates) for whole in wholes]
    tables = {
        key: np.array([np.broadcast_to(number, size) for number in numbers], float)
        for key, numbers in _numbers(models, compared, like).items()
    }
    left = {
        name: metric
        for whole, model in zip(wholes, models, strict=True)
        for name, metric in whole.setting.metrics.items()
        if name in whole.estimators and name not in model.estimators and metric.tally != "costs"
    }
    narrowed = _on_other_terms(models, metrics=left)
    for at in range(size) if left else ():
        alone = _on_rows(narrowed, partial(RowSet.taken, slices=np.array([at])))
        for key, numbers in _numbers(alone, compared, like).items():
            if key not in tables:
                tables[key] = np.full((len(numbers), size), np.nan)
            tables[key][:, at] = numbers
    return tables


def _thin(model: ModelEvaluation) -> tuple[Array, bool]:
    """The slices that have too few of the clusters that fourfold chose, and whether of times.

    Nobody asked for such clusters, so they cost no slice its intervals.
    """
    jackknife, layout = model.jackknife, model.setting.layout
    if jackknife is None or jackknife.design[-1].size < 2:
        return np.zeros(1, bool), False
    by_time = jackknife.design[-1].by_time
    return np.isnan(jackknife.clusters[-1]) & (by_time or layout.cluster_guessed), by_time


def slice_table(
    wholes: Sequence[ModelEvaluation], models: Sequence[ModelEvaluation], order: Array
) -> SliceTable:
    """Of the same models on all rows and on some slices, which it lists in a given order."""
    tables, (thin, by_time) = _tables(wholes, models, None), _thin(models[0])
    if thin.any():
        plain = _on_other_terms(models, design=())
        for key, borrowed in _tables(wholes, plain, _Borrowed(wholes, by_time)).items():
            table = tables.get(key, borrowed)
            wider = thin & ~(table[2] - table[1] >= borrowed[2] - borrowed[1])
            tables[key] = np.where(wider, borrowed, table)

    def of_kind(kind: str) -> dict[str, dict[str, Array]]:
        return {
            whole.name: {
                n: tables[key][:, order]
                for n in whole.estimators
                if (key := (kind, at, n)) in tables
            }
            for at, whole in enumerate(wholes)
        }

    first, summary = models[0], models[0].rows.summary
    positives: Iterable[int | None] = repeat(None)
    if first.setting.positive is not None and isinstance(first, ClassifierEvaluation):
        counts = first.tallied.row_counts.add(lambda c: c.actual * (c.role == POSITIVE))
        positives = np.atleast_1d(counts)[order].astype(int).tolist()
    keys = map(summary.slices.__getitem__, order.tolist())
    sizes = list(map(SliceSize, keys, summary.sizes[order].astype(int).tolist(), positives))
    return SliceTable(sizes, of_kind("estimate"), of_kind("difference"))
