"""What sets slices apart, stated without blame: no test tells a dead slice from a hard one."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fourfold.findings import SURE
from fourfold.formulas.declaration import Description, ratio, safe_divide
from fourfold.formulas.terms import GRADE
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import Number, offsets_of, order_segments, slice_codes
from fourfold.slices.contrasts import Parts, others
from fourfold.slices.faults import FEWEST_ROWS, MATERIAL
from fourfold.slices.tables import SliceTable
from fourfold.slices.weak_slices import FALSE_ALARMS, SliceFinding, conditions, first_few
from fourfold.stats.distributions import upper_tail
from fourfold.stats.evaluation import ClassifierEvaluation, ModelEvaluation
from fourfold.stats.results import SliceSize
from fourfold.stats.setting import Setting
from fourfold.tallies.extras import Extras, Segmented
from fourfold.tallies.joined_scores import JoinedScores
from fourfold.tallies.scored_rows import ScoredRows
from fourfold.wording import measured, number, percent, shown, title

_TOPS = 8  # slices with the highest rates that are each compared with all others
_FEWEST_RANKED, _MOST_RANKED = 100, 1 << 17  # rows: of a slice, and of all that are in doubt
_RANK_CORRELATION = Description(title="Rank correlation with the truth", needs=("ranking",))


@dataclass(frozen=True)
class Constant(SliceFinding):
    code = "constant-slice"
    urgency = 1
    output: str
    value: str

    def claim(self) -> str:
        return (
            f"every {self.output} is {self.value}, though they vary in most other slices: look "
            "for a default or a missing input"
        )


def _kept_rows(scores: JoinedScores) -> tuple[ScoredRows, Array]:
    """The rows, or past the memory budget a weighted sample of them, and their slices' offsets."""
    if scores.exact:
        return scores.rows, scores.segmented.offsets
    samples = [part.sample for part in scores.apart]
    rows = ScoredRows.join([*filter(None, samples)] or [scores.apart[0].unscored])
    extras = Extras(weight=rows.extras.weight_sum, cluster=rows.extras.cluster)
    sizes = np.array([len(sample or ()) for sample in samples])
    return ScoredRows(rows.truth, rows.scores, extras), offsets_of(sizes)


def _constant_outputs(sliced: ModelEvaluation) -> Iterator[tuple[int, str, str, float]]:
    """Each slice of one output: its position, what that is, and the most rows that can share it.

    That is a share of all rows, which is 0 for outputs that are taken as continuous.
    """
    scores, offers = sliced.rows.scores, sliced.output.offers
    classifier = sliced if isinstance(sliced, ClassifierEvaluation) else None
    if "grades" in offers:
        means = sliced.averaged.means
        low, high = np.asarray(means.lowest(GRADE.name)), np.asarray(means.highest(GRADE.name))
        sizes = sliced.rows.summary.sizes
        for at in np.flatnonzero(low == high).tolist():
            squares = np.nan_to_num(means.variance(GRADE.name)) + (means[GRADE.name] - low[at]) ** 2
            farthest = max(high.max() - low[at], low[at] - low.min())
            yield (
                at,
                "grade",
                number(low[at]),
                1 - ratio(squares @ sizes / sizes.sum(), farthest**2),
            )
    elif scores and not scores.exact and classifier and (ranked := classifier.ranked):
        for at, part in enumerate(scores.apart):  # a sketch keeps the lowest and highest score
            columns = (part.sort(sliced.model, column, False)[0] for column in ranked.columns)
            distinct = (np.unique(np.concatenate([r.score for r in runs])) for runs in columns)
            if all(len(values) == 1 for values in distinct):
                yield at, "score", "the same", 0.0
    elif scores and offers & {"ranking", "quantities"}:
        rows, offsets = _kept_rows(scores)
        name = "sampled " * (not scores.exact) + ("score" if "ranking" in offers else "prediction")
        for at in np.flatnonzero(np.diff(offsets) >= (1 if scores.exact else FEWEST_ROWS)).tolist():
            values = rows.score(sliced.model)[offsets[at] : offsets[at + 1]]
            if values[0].tolist() == values[-1].tolist() and (values == values[0]).all():
                yield at, name, number(float(values[0])) if values.ndim == 1 else "the same", 0.0
    elif classifier and (labelled := classifier.labelled):
        counts, label = labelled.row_counts, labelled.entry_labels
        always, never = counts.predicted == counts.total, counts.predicted == 0
        shares = np.bincount(label, counts.predicted)[label] / sliced.rows.summary.sizes.sum()
        commonness = counts.reduce(np.where(always, shares, 1 - shares), np.minimum)
        answers = np.asarray(counts.reduce(label * always), int)
        errs = counts.add(lambda c: c.actual + c.predicted - 2 * c.hits) > 0
        for at in np.flatnonzero(errs * counts.reduce(always | never, np.minimum)).tolist():
            value = shown(labelled.labels[answers[at]]) if "one label" in offers else "the same"
            yield at, "prediction", value, np.asarray(commonness)[at]


def _constants(sliced: ModelEvaluation, sizes: Sequence[SliceSize], tests: int) -> list[Constant]:
    """The largest first, unless most slices are constant or so many rows could agree by luck."""
    constant = list(_constant_outputs(sliced))
    outputs = [row for row in constant if sizes[row[0]].rows >= FEWEST_ROWS]
    if len(outputs) > len(sizes) - len(constant):
        return []
    return [
        Constant(sizes[at], output, value)
        for at, output, value, share in sorted(outputs, key=lambda row: -sizes[row[0]].rows)
        if share ** sizes[at].rows * tests < FALSE_ALARMS
    ]


def _p_value(clearance: Number, setting: Setting) -> Number:
    """One-sided, of a gap in half-widths of its interval; by Student's t where rows are related."""
    freedom = min((way.size - 1 for way in setting.design), default=math.inf)
    return upper_tail(clearance * setting.level.t(freedom), 1.0, freedom)


@dataclass(frozen=True)
class NoLead(SliceFinding):
    code = "no-lead"
    about: Description
    limits: Sequence[float]
    elsewhere: float

    @property
    def shown_by(self) -> str:
        return self.about.name

    def claim(self) -> str:
        value, low, high, rest = (measured(self.about, x) for x in (*self.limits, self.elsewhere))
        return (
            f"the model has no clear lead over guessing: {title(self.about)} is {value} ({low} to "
            f"{high}), against {rest} in the other slices on average"
        )


def _midranks(values: Array, rows: Segmented) -> Array:
    """Weighted ranks within each slice, up to a constant per slice. Ties share their mean."""
    (ordered, origins), weight_sum = order_segments(values, rows.offsets), rows.extras.weight_sum
    starts = np.bincount(rows.offsets)[:-1] > 0
    tie = (starts | (ordered != np.roll(ordered, 1))).cumsum()
    sizes, ranks = (
        np.bincount(tie, None if weight_sum is None else weight_sum[origins]),
        np.empty(len(values)),
    )
    ranks[origins] = (sizes.cumsum() - sizes / 2)[tie]
    return ranks


def _spearman(sliced: ModelEvaluation, kept: tuple[ScoredRows, Array], most: Array) -> Array:
    """On evenly spaced rows of each slice: the rank correlation, with Fieller's limits."""
    (rows, starts), setting = kept, sliced.setting
    offsets = offsets_of(taken := np.minimum(np.diff(starts), most))
    part = slice_codes(offsets)
    steps = (np.arange(len(part)) - offsets[part]) * np.diff(starts)[part] // taken[part]
    rows = rows[starts[part] + steps]
    parts = Parts.of_rows(segmented := Segmented(rows.extras, offsets), setting)
    ranks = (_midranks(values, segmented) for values in (rows.truth, rows.score(sliced.model)))
    x, y = (rank - parts.mean(rank)[part] for rank in ranks)
    spreads = [np.where(s > 1e-12, s, np.nan) for s in map(parts.mean, (x * x, y * y))]
    value = (parts.mean(x * y) / np.sqrt(spreads[0] * spreads[1])).clip(-1, 1)
    effect, freedom = parts.design_effect(x * y) or (1.0, math.inf)
    reach = setting.level.t(freedom) * np.sqrt(1.06 * effect / (parts.effective_n - 3))
    return np.asarray(np.tanh(np.arctanh(value) + np.outer([0, -1, 1], reach)))


def _rank_correlations(sliced: ModelEvaluation, scores: JoinedScores) -> Array:
    """Rows of values and limits. A lower limit is NaN where a few rows were enough to judge by."""
    kept = _kept_rows(scores)
    if not (sizes := np.diff(kept[1])).any():  # the memory budget left no room for a sample
        return np.full((3, len(sizes)), np.nan)
    most = np.full(len(sizes), max(_FEWEST_RANKED, _MOST_RANKED // 16 // len(sizes)))
    value, low, high = limits = _spearman(sliced, kept, most)
    doubtful = np.flatnonzero((value < 1.5 * (high - value)) & (sizes > most))
    doubtful = doubtful[value[doubtful].argsort()]
    doubtful = doubtful[sizes[doubtful].cumsum() - sizes[doubtful] < _MOST_RANKED]
    if len(doubtful) and np.nanmax(value) > 0:
        most[doubtful] = _MOST_RANKED
        value, low, high = limits = _spearman(sliced, kept, most)
    low[(sizes > most) & (most < _MOST_RANKED)] = np.nan
    return limits


def _no_leads(
    about: Description, numbers: Array, sizes: Sequence[SliceSize], setting: Setting, tests: int
) -> list[NoLead]:
    """Slices whose interval reaches the baseline, and whose lead is clearly below the others'.

    `numbers` has rows of values, lower limits, upper limits and baselines.
    """
    value, low, high, baseline = numbers
    lead, error = ratio(value - baseline, 1 - baseline), ratio(high - value, 1 - baseline)
    weight = np.array([size.rows for size in sizes]) * np.isfinite(lead + error)
    rest, elsewhere = (
        ratio(others(np.nan_to_num(weight * x)), others(weight)) for x in (lead, value)
    )
    noise = safe_divide(others(np.nan_to_num(weight * error) ** 2), others(weight) ** 2)
    p_values = np.asarray(_p_value((rest - lead) / np.sqrt(error**2 + noise), setting))
    lagging = (low <= baseline) & (rest > np.sqrt(noise)) & (p_values * tests < FALSE_ALARMS)
    return [
        NoLead(sizes[at], about, numbers[:3, at].tolist(), elsewhere[at])
        for at in sorted(np.flatnonzero(lagging).tolist(), key=p_values.__getitem__)
    ]


def uninformative(
    sliced: ModelEvaluation, table: SliceTable, order: Array, tests: int
) -> Iterator[SliceFinding]:
    """Slices on which a model is constant or may be guessing, by Bonferroni's rule for `tests`.

    The table lists the model's slices in this `order`.
    """
    setting, estimates, places = sliced.setting, table.estimates[sliced.name], order.argsort()
    sizes = [table.sizes[at] for at in places.tolist()]
    yield from first_few(constants := _constants(sliced, sizes, tests))
    names = [
        name for name in ("roc_auc", "quadratic_kappa", "balanced_accuracy") if name in estimates
    ]
    if "quantities" in sliced.output.offers and (scores := sliced.rows.scores):
        about = _RANK_CORRELATION
        numbers = np.vstack([_rank_correlations(sliced, scores), np.zeros(len(sizes))])
    elif names:
        about, numbers = setting.metrics[names[0]].description, estimates[names[0]][:4, places]
    else:
        return
    said = {finding.size for finding in constants}
    yield from first_few(
        [f for f in _no_leads(about, numbers, sizes, setting, tests) if f.size not in said]
    )


def _clearance(limits: Array, above: Array | int, below: Array | int) -> Array:
    """Gaps between slices, in half-widths of their intervals by Newcombe's method."""
    value, low, high = limits
    reach = np.hypot(value[above] - low[above], high[below] - value[below])
    return np.asarray(np.nan_to_num((value[above] - value[below]) / reach, posinf=0))


@dataclass(frozen=True)
class RateGap(SliceFinding):
    code = "rate-gap"
    rate: str
    value: float
    other: SliceSize
    other_value: float

    @property
    def shown_by(self) -> str:
        return "recall" if self.rate == "miss rate" else "false_alarm_rate"

    def claim(self) -> str:
        return (
            f"the {self.rate} is {percent(self.value)}, against {percent(self.other_value)} where "
            f"{conditions(self.other.slice)}"
        )


def _rate_gaps(table: SliceTable, model: str) -> Iterator[tuple[float, RateGap]]:
    """The clearest gap of each of the few slices with the highest rates, after its clearance."""
    for rate, name in ("false-alarm rate", "specificity"), ("miss rate", "recall"):
        value, low, _ = limits = 1 - table.limits(model, name)[[0, 2, 1]]
        for top in np.argsort(-low)[:_TOPS].tolist():
            clear = _clearance(limits, top, np.arange(len(low))) * (value[top] >= MATERIAL * value)
            at = int(clear.argmax())
            yield clear[at], RateGap(table.sizes[top], rate, value[top], table.sizes[at], value[at])


def rate_gap(tables: Sequence[SliceTable], evaluation: ModelEvaluation) -> Iterator[RateGap]:
    """For each way of slicing, the clearest gap in false alarms or misses between two slices."""
    pairs = 2 * sum(len(table.sizes) ** 2 for table in tables)
    for table in tables:
        clearance, gap = max(_rate_gaps(table, evaluation.name), key=lambda pair: pair[0])
        if _p_value(clearance, evaluation.setting) * pairs < SURE:
            yield gap


@dataclass(frozen=True)
class LargestErrors(SliceFinding):
    code, shown_by = "largest-errors", "mae"
    mae: float
    overall: float

    def claim(self) -> str:
        return (
            f"the errors are largest: the MAE is {number(self.mae)}, against "
            f"{number(self.overall)} on all rows, in line with the values there"
        )


def largest_errors(
    tables: Sequence[SliceTable], evaluation: ModelEvaluation
) -> Iterator[LargestErrors]:
    """The slice with clearly the largest MAE, if it is not weak and its WAPE is a usual one."""
    sizes, model = [size for table in tables for size in table.sizes], evaluation.name
    if not sizes or (overall := evaluation.estimates.get("mae")) is None:
        return
    mae = np.column_stack(
        [*(table.limits(model, "mae") for table in tables), np.array(overall[:3])]
    )
    top = int(np.nan_to_num(mae[1, :-1]).argmax())
    wape = np.concatenate([table.limits(model, "wape")[0] for table in tables])
    if (
        model not in sizes[top].weak
        and mae[0, top] >= MATERIAL * mae[0, -1]
        and _p_value(_clearance(mae, top, -1), evaluation.setting) * len(sizes) < SURE
        and np.isfinite(wape[top])
        and wape[top] <= MATERIAL * np.nanmedian(wape)
    ):
        yield LargestErrors(sizes[top], mae[0, top], mae[0, -1])
