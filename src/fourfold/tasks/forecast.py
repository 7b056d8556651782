"""Forecasts of series. The rows of one series and cutoff are tallied as a unit of their size."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np

from fourfold.columns.times import on_time_axis, shown_time
from fourfold.errors import InputError, option
from fourfold.findings import SURE, Finding
from fourfold.formulas import forecast_metrics, losses
from fourfold.formulas.declaration import Metric, Need, safe_divide, spelled
from fourfold.formulas.forecast_metrics import PINBALL, ROOT_SCALED, SCALABLE, SCALED
from fourfold.formulas.mean_metrics import max_error, rmse, wape
from fourfold.formulas.terms import MeanMetric, PerRow, tally_values
from fourfold.kernels.arrays import Array
from fourfold.kernels.lazy import lazy
from fourfold.kernels.segments import Number, where
from fourfold.kernels.threads import BLOCK, each
from fourfold.rows.batch import CUTOFF, GROUP, SERIES, TIME, TRUTH, Origin, Role
from fourfold.rows.checked import Checked
from fourfold.slices.faults import MATERIAL, SliceTests
from fourfold.slices.partition import Partition
from fourfold.stats.distributions import upper_tail
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.mean_estimator import MeanEstimator
from fourfold.stats.results import Measure
from fourfold.stats.setting import Output, Setting, design_for
from fourfold.tallies.extras import Extras, Segmented, times
from fourfold.tallies.setup import Layout, ModelColumns, Options
from fourfold.tallies.state import State, Tallies
from fourfold.tallies.sums import Means
from fourfold.tallies.worst_rows import MOST_SERIES, WorstRows, WorstSeries
from fourfold.tasks import regression
from fourfold.tasks.task import Task
from fourfold.verdicts.findings import not_beaten
from fourfold.wording import percent, plural, several

KNOWN = NAIVE, LACKING, SCALE, SQUARED_SCALE = tuple(
    Role("derived", name) for name in ("naive", "lacking", "scale", "squared scale")
)
"""From history: the seasonal naive forecast; whether that lacks the last season (1) or any value
(2); and the mean absolute and squared seasonal difference, which are 0 where there is none."""

_MOST_LEVELS, _MOST_POINTS = 3, 400
_LEAST_MISCOVERAGE = 0.2  # of the share that an interval promises to miss


def _intervals(model: ModelColumns) -> dict[float, tuple[float, float]]:
    """Each central interval's level in percent, and its two quantiles."""
    pairs = ((low, round(1 - low, 9)) for low in model.quantiles if low < 0.5)
    return {round(100 * (b - a), 6): (a, b) for a, b in pairs if b in model.quantiles}


def _at_levels(stem: str, layout: Layout, most: int | None = _MOST_LEVELS) -> list[str]:
    """A metric's names at the levels of the intervals that are nearest to 80% and 90%."""
    levels = {level for model in layout.models for level in _intervals(model)}
    nearest = sorted(levels, key=lambda level: abs(level - 84))[:most]
    return [f"{stem}_{spelled(level)}" for level in sorted(nearest)]


def _shared_quantiles(layout: Layout) -> list[float]:
    """Losses compare only on the quantiles that all models with any have."""
    sets = [set(model.quantiles) for model in layout.models if model.quantiles]
    return sorted(set.intersection(*sets)) if sets else []


def _against_naive(metric: Metric, layout: Layout) -> Metric:
    """With the seasonal naive forecast for its baseline, and never a constant."""
    if metric is max_error:
        return replace(
            max_error, compute=lambda means: means.highest("largest"), reads=(PerRow("largest"),)
        )
    if not isinstance(metric, MeanMetric):
        return metric
    if not (layout.season and (loss := metric.loss)) or loss.check or loss is PINBALL:
        return replace(metric, baseline=None, constant_loss=None)
    naive = PerRow(f"naive {loss.name}", of_truth=True)

    def baseline(means: Means) -> Number:
        known = (means.highest("unseen") == 0) | (metric.relative_to is SCALABLE)
        return where(known, metric(means.replaced(loss.name, means[naive.name])), np.nan)

    return replace(metric, baseline=baseline, constant_loss=naive)


class _Units:
    """Some whole forecasts, and the means of their rows' values."""

    def __init__(self, rows: Checked, offsets: Array, anchor: float) -> None:
        self.rows, self.starts, self._anchor = rows, offsets[:-1], anchor
        self.truth, extras = rows.numbers(TRUTH), rows.extras
        self.sizes = 1.0 * np.diff(offsets) if extras.count is None else self._sum(extras.count)
        self.weight_sum = self.sizes if extras.weight_sum is None else self._sum(extras.weight_sum)

    def _sum(self, values: Array) -> Array:
        alone = len(self.starts) == len(values)
        return 1.0 * values if alone else np.add.reduceat(values, self.starts, dtype=float)

    def mean(self, values: Array) -> Array:
        return np.asarray(self._sum(times(values, self.rows.extras.weight_sum)) / self.weight_sum)

    def first(self, role: Role) -> Array:
        return np.asarray(self.rows.numbers(role)[self.starts])

    def of_point(self, pred: Array, wanted: Iterable[PerRow]) -> dict[str, Array]:
        terms = (value.term(self.truth, pred, self._anchor) for value in wanted)
        return {t.name: self.mean(t.value(np, self.truth, t.pred, t.constant)) for t in terms}

    def scaled(self, point: dict[str, Array]) -> dict[str, Array]:
        absolute = safe_divide(point["absolute"], self.first(SCALE))
        root = np.sqrt(safe_divide(point["squared"], self.first(SQUARED_SCALE)))
        return {SCALED.name: absolute / self.sizes, ROOT_SCALED.name: root / self.sizes}

    def of_quantiles(self, model: ModelColumns) -> dict[str, Array]:
        assert self.rows.layout
        truth, values = self.truth, dict[str, Array]()
        at = {q: self.rows.numbers(Role("quantile", model.name, q)) for q in model.quantiles}
        for level, (low, high) in _intervals(model).items():
            values[f"coverage_{spelled(level)}"] = (at[low] <= truth) & (truth <= at[high])
            values[f"width_{spelled(level)}"] = np.maximum(at[high] - at[low], 0)
        if at and (shared := _shared_quantiles(self.rows.layout)):
            total = reduce(add, (losses.pinball(np, truth, at[q], q) for q in shared))
            values[PINBALL.name] = total / len(shared)
        if len(at) > 1 and self.rows.offsets is None:
            values["crossed"] = np.any([a > b for a, b in pairwise(at.values())], axis=0)
        return {name: self.mean(column) for name, column in values.items()}

    def values(self, wanted: Collection[PerRow], largest: bool) -> list[dict[str, Array]]:
        """Those that the models share, and then each model's."""
        rows, history, whole = self.rows, NAIVE in self.rows.columns, self.rows.offsets is None
        of_pred = [value for value in wanted if not value.of_truth]
        shared = self.of_point(self.truth, (value for value in wanted if value.of_truth))
        if history:
            naive = self.of_point(rows.numbers(NAIVE), (v for v in of_pred if not v.check))
            naive |= self.scaled(naive)
            shared |= {f"naive {name}": values for name, values in naive.items() if name != "error"}
            shared[SCALABLE.name] = (self.first(SCALE) > 0) / self.sizes
            shared["unseen"] = 1.0 * (self.first(LACKING) == 2)
        if history and whole:
            shared["stale"] = self.mean(rows.numbers(LACKING) == 1)
            shared["unscaled"] = (self.first(SCALE) == 0) / self.weight_sum
        if rows.layout and rows.layout.cutoff and whole:
            leads = on_time_axis(rows.numbers(TIME)) - on_time_axis(rows.numbers(CUTOFF))
            shared["lead"] = np.maximum.reduceat(leads, self.starts)
        models = []
        for model in rows.models:
            pred = rows.numbers(Role("pred", model.name))
            values = self.of_point(pred, of_pred) | self.of_quantiles(model)
            values |= self.scaled(values) if history else {}
            if history and whole:
                values["loses"] = (values[SCALED.name] > shared["naive scaled"]) / self.sizes
            if largest:
                values["largest"] = np.maximum.reduceat(abs(pred - self.truth), self.starts)
            models.append(values)
        return [shared, *models]


def _forecasts(rows: Checked, keys: Array | None) -> Array:
    """The offsets of the runs of rows with one key, within each slice. With none, of each row."""
    starts = np.ones(rows.rows + 1, bool)
    if keys is not None:
        np.not_equal(keys[1:], keys[:-1], out=starts[1:-1])
        starts[rows.segmented.offsets] = True
    return np.flatnonzero(starts)


def _unit(layout: Layout) -> str:
    return "forecast" if layout.cutoff else "series"


def _in_blocks(rows: Checked, offsets: Array) -> list[_Units]:
    """Few enough rows at a time to stay in the processor's cache."""
    cuts = np.unique([*offsets.searchsorted(np.arange(0, rows.rows, 2 * BLOCK)), len(offsets) - 1])
    anchor = float(rows.numbers(TRUTH)[0])

    def block(ends: Array) -> _Units:
        some = rows.moved(lambda column: column[ends[0] : ends[-1]], int(ends[-1] - ends[0]))
        return _Units(some, ends - ends[0], anchor)

    return [block(offsets[start : stop + 1]) for start, stop in pairwise(cuts)]


class ForecastEvaluation(ModelEvaluation):
    """One constant over many series judges nothing, so the kept rows give no baseline."""

    @lazy
    def averaged(self) -> MeanEstimator:
        sums = self.rows.summary.sums[self.model]
        assert sums
        return MeanEstimator(sums, self.setting.design, self.setting.level, self.model)

    @lazy
    def baselines(self) -> dict[str, Number]:
        baselines = ((name, self.setting.metrics[name]) for name in self.estimators)
        return {
            n: self.averaged.baseline(m) if isinstance(m, MeanMetric) else np.nan
            for n, m in baselines
        }


@dataclass(frozen=True)
class Miscovered(Finding):
    code = "miscovered"
    urgency = 1
    level: float
    coverage: Measure
    excess: float

    def message(self) -> str:
        covered = self.coverage.worded(forecast_metrics.coverage(self.level))
        fault, step = ("wide", "Narrow") if self.excess > 0 else ("narrow", "Widen")
        return (
            f"The {self.level:g}% intervals are too {fault}: they cover {covered} of the true "
            f"values. {step} them before planning by them."
        )


def miscovered(evaluation: ModelEvaluation) -> Iterator[Finding]:
    """The surest level at which coverage is both clearly and materially off."""
    findings = []
    for level in _intervals(evaluation.setting.layout.models[evaluation.model]):
        measure = evaluation.measures.get(f"coverage_{spelled(level)}")
        if measure and measure.value is not None and measure.low is not None and measure.high:
            excess = measure.value - level / 100
            reach = measure.value - measure.low if excess > 0 else measure.high - measure.value
            p_value = 2 * upper_tail(abs(excess), (reach / evaluation.setting.level.z) ** 2)
            if p_value < SURE and abs(excess) >= _LEAST_MISCOVERAGE * (1 - level / 100):
                findings.append((p_value, level, Miscovered(level, measure, excess)))
    return (finding for *_, finding in sorted(findings)[:1])


@dataclass(frozen=True)
class CrossedQuantiles(Finding):
    code = "crossed-quantiles"
    share: float

    def message(self) -> str:
        return (
            f"In {percent(self.share)} of the rows a lower quantile lies above a higher one, which "
            "no distribution allows. Check the columns, or sort each row's quantiles."
        )


def crossed(evaluation: ModelEvaluation) -> Iterator[Finding]:
    if "crossed" in (means := evaluation.averaged.means) and means.highest("crossed") > 0:
        yield CrossedQuantiles(float(means["crossed"]))


def no_better_than_naive(evaluation: ModelEvaluation) -> Iterator[Finding]:
    use = {"rmsse": "It gains on RMSSE only: use it if big misses matter most."}
    return not_beaten(evaluation, "mase", Forecast.baseline, use)


class Forecast(regression.Regression):
    name = "forecast"
    evaluation = ForecastEvaluation
    offers = ("quantities", "history", "quantiles")
    metrics = ("mae", "rmse", "bias", "mape", "wape")
    baseline = "the seasonal naive forecast"
    cluster_unit = "series"
    group_unit = "forecast"
    findings = (no_better_than_naive, miscovered, crossed, regression.biased, regression.perfect)

    def extras(self, layout: Layout) -> Sequence[str]:
        return [*_at_levels("coverage", layout), *["wql"] * bool(_shared_quantiles(layout))]

    def names(self, options: Options, layout: Layout) -> Sequence[str]:
        names, scaled = super().names(options, layout), ["mase", "rmsse"] * bool(layout.season)
        return names if options.metrics else [*scaled, *names, *_at_levels("width", layout)]

    def only_for_slices(self, options: Options, layout: Layout) -> set[str]:
        """Neither more coverage nor less width makes a model better."""
        names = {*_at_levels("coverage", layout), *_at_levels("width", layout)}
        return names.difference(options.metrics or (), options.required)

    def chosen(
        self, options: Options, layout: Layout, offers: Collection[Need] = ()
    ) -> dict[str, Metric]:
        metrics = super().chosen(options, layout, offers)
        return {name: _against_naive(metric, layout) for name, metric in metrics.items()}

    def tally(self, rows: Checked, options: Options) -> Tallies:
        assert rows.layout
        chosen = self.chosen(options, rows.layout)
        offsets = _forecasts(rows, rows.numbers(GROUP) if CUTOFF in rows.columns else None)
        summed = (m.summed for m in (*chosen.values(), rmse, wape))
        values = (v for m in summed if isinstance(m, MeanMetric) for v in m.values if v.computable)
        wanted, blocks = {v.name: v for v in values}.values(), _in_blocks(rows, offsets)
        parts = each(lambda units: units.values(wanted, "max_error" in chosen), blocks)
        shared, *models = (
            {name: np.concatenate([part[name] for part in same]) for name in same[0]}
            for same in zip(*parts, strict=True)
        )
        sizes, weight_sum = (
            np.concatenate([getattr(b, n) for b in blocks]) for n in ("sizes", "weight_sum")
        )
        weight, cluster = (
            None if rows.extras.weight is None else weight_sum / sizes,
            rows.extras.cluster,
        )
        extras = Extras(sizes, weight, None if cluster is None else cluster[offsets[:-1]])
        units = Segmented(extras, offsets.searchsorted(rows.segmented.offsets))
        sums = tally_values(models, units, shared, float(rows.numbers(TRUTH)[0]))
        none, medians = (None,) * len(models), any(m.tally == "errors" for m in chosen.values())
        return Tallies(none, none, sums, self.kept(rows, options, medians))

    def worst(self, rows: Checked, options: Options, origin: Origin) -> WorstRows:
        worst = super().worst(rows, options, origin)
        if not (rows.rows and TIME in rows.columns):
            return worst
        series = rows.numbers(SERIES) if SERIES in rows.columns else np.zeros(rows.rows)
        offsets = _forecasts(rows, rows.numbers(GROUP) if CUTOFF in rows.columns else series)
        units, series = _Units(rows, offsets, 0.0), series[offsets[:-1]]

        def of_model(model: ModelColumns) -> Iterator[WorstSeries]:
            pred = Role("pred", model.name)
            error = units.mean(abs(rows.numbers(pred) - units.truth))
            error = safe_divide(error, units.first(SCALE)) if SCALE in rows.columns else error
            order = np.argsort(-error, kind="stable")
            level, pair = max(_intervals(model).items(), default=(None, ()))
            roles = (TRUTH, pred, *(Role("quantile", model.name, q) for q in pair))
            for at in order[np.sort(np.unique(series[order], return_index=True)[1])[:MOST_SERIES]]:
                some = slice(offsets[at], min(offsets[at + 1], offsets[at] + _MOST_POINTS))
                name = origin.id(int(origin.positions[offsets[at]]))
                labels = tuple(map(shown_time, rows.numbers(TIME)[some]))
                lines = np.array([rows.numbers(role)[some] for role in roles])
                yield WorstSeries(model.name, float(error[at]), name, labels, lines, level)

        return replace(worst, series=[one for model in rows.models for one in of_model(model)])

    def settle(self, state: State) -> tuple[Task[ModelEvaluation], Setting]:
        (_, setting), layout, sums = super().settle(state), state.columns, state.whole.sums[0]
        assert sums
        means, overlap = Means.of(sums), 0.0
        if layout.cutoff and state.codebook and len(cutoffs := state.codebook.times) > 1:
            apart = 0.0 if state.codebook.period else np.median(np.diff(cutoffs))
            overlap = max(0.0, float(means.highest("lead") - apart))
        possible = {*_at_levels("coverage", layout, None), *_at_levels("width", layout, None)}
        for name in set(state.options.metrics or ()) - {*possible, *self.extras(layout)}:
            if "quantiles" in getattr(setting.metrics.get(name), "needs", ()):
                raise InputError(f"The models lack what {name} needs. Pass {option('quantiles')}.")
        offers = frozenset(need for need in self.offers if layout.season or need != "history")
        outputs = [Output(offers if m.quantiles else offers - {"quantiles"}) for m in layout.models]
        return self, replace(setting, outputs=outputs, design=design_for(state, overlap))

    def guarded(self, evaluation: ModelEvaluation) -> Sequence[str]:
        scaled = "mase" in evaluation.measures and evaluation.measures["mase"].value is not None
        return [*(("mase", "rmsse") if scaled else super().guarded(evaluation)), "wql"]

    def proofs(self, evaluation: ModelEvaluation, headline: str) -> Sequence[Sequence[str]]:
        return [("mase", "rmsse")] if headline == "mase" else super().proofs(evaluation, headline)

    def slice_tests(self, slices: Partition, evaluation: ModelEvaluation) -> Iterable[SliceTests]:
        """Errors grow with the horizon, which is no fault unless they pass the naive ones."""
        sliced, mase = slices.sliced(evaluation), evaluation.setting.metrics.get("mase")
        # A model that loses to them on all rows is at fault everywhere, which is said once.
        if (
            isinstance(mase, MeanMetric)
            and evaluation.estimates["mase"].low < evaluation.baselines["mase"]
        ):
            value, naive = np.array([sliced.estimates["mase"].value, sliced.baselines["mase"]])
            swapped = replace(mase, loss=mase.constant_loss, constant_loss=mase.loss)
            p_value = where(value >= MATERIAL * naive, sliced.averaged.baseline_p_value(swapped), 1)
            yield SliceTests("naive", np.asarray(p_value), value, naive)
        if "horizon" not in slices.rows.summary.slices[0].columns:
            yield from super().slice_tests(slices, evaluation)

    def assumptions(self, setting: Setting, state: State) -> Iterator[str]:
        means, history = Means.of(next(filter(None, state.whole.sums))), option("history")
        if (
            setting.layout.time
            and setting.design
            and not any(way.by_time for way in setting.design)
        ):
            yield "Intervals rest on the series alone, so the results are for that one period."
        if not setting.layout.season:
            yield f"To judge against a naive forecast, pass {history}, or put one first."
        elif unscaled := round(float(means["unscaled"] * means.described.by_weight.weight_sum)):
            yield (
                "Left out of MASE and RMSSE, as their history is constant or no longer than a "
                f"season: {plural(unscaled, _unit(setting.layout))}."
            )
        if "stale" in means and means["stale"] > 0.01:
            yield (
                f"For {percent(float(means['stale']))} of the rows {history} lacks the last "
                "season's value, so the seasonal naive forecast repeats an older one."
            )

    def in_practice(self, evaluation: ModelEvaluation) -> str | None:
        means, sentence = evaluation.averaged.means, super().in_practice(evaluation)
        if not (sentence and "loses" in means and means["loses"]):
            return sentence
        share, unit = float(means["loses"] / means[SCALABLE.name]), _unit(evaluation.setting.layout)
        return (
            f"{sentence} The naive forecast does better in {percent(share)} of the "
            f"{several(unit)}, and {option('mistakes')} shows the worst."
        )

    def advice(self, evaluation: ModelEvaluation) -> str:
        if evaluation.setting.layout.season:
            return "Quote MASE beside its baseline, which is the seasonal naive forecast's."
        return "Quote RMSE or MAE, and note that the largest series count most in them."
