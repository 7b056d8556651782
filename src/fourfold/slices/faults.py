"""The ways in which a model can be at fault on a slice, each tested on all slices at once.

A slice is not to blame for holding more of a hard class, or larger values, so every test compares
like with like. docs/slices.md gives the rules and their reasons.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fourfold.columns.coded import Label
from fourfold.formulas.declaration import safe_divide
from fourfold.kernels.arrays import Array
from fourfold.slices.contrasts import Contrast, Parts, Strata, others
from fourfold.stats.distributions import normal_quantile, skewed_tail
from fourfold.stats.results import Fault
from fourfold.stats.variance import DesignEffect

MATERIAL = 1.2
"""On huge data any difference is significant. Odds and errors must be this many times larger."""
MATERIAL_BIAS = 0.05
"""As a share of a slice's level."""
FEWEST_ROWS = 10
"""Below this, quantities are not tested, and a class is not told from other rare ones."""
_LEAST_AREA = 0.005  # what bands of scores can blur of ROC AUC
_CLEAR = 0.025  # a trade-off needs no allowance for how many tests there are
_BEYOND_DOUBT = 1e-6
_GUESSING = 0.8  # of the usual separation of the classes
_APART = 0.25  # of `Strata.matched`: below it, hardly any rows are alike


class SliceTests(NamedTuple):
    """One fault, tested on every part."""

    fault: Fault
    p_value: Array
    """The p-value: 1 where the fault is too slight or a trade-off, NaN where it is untested."""
    value: Array
    expected: Array
    labels: Sequence[Label] | None = None
    """Per part, the class that the fault concerns."""

    def among(self, tested: Array) -> SliceTests:
        """With untested parts in between, wherever a mask does not hold."""
        numbers = np.full((3, len(tested)), np.nan)
        numbers[:, tested] = self.p_value, self.value, self.expected
        labels = self.labels and [self.labels[at] for at in (tested.cumsum() - 1).tolist()]
        return SliceTests(self.fault, numbers[0], numbers[1], numbers[2], labels)


def most_significant(tests: Sequence[SliceTests]) -> SliceTests:
    """Per part, the lowest p-value of one fault's tests on several classes, after Bonferroni."""
    p_value, value, expected = np.array([test[1:4] for test in tests]).transpose(1, 2, 0)
    labels = [test.labels[0] if test.labels else None for test in tests]
    return _over_classes(SliceTests(tests[0].fault, p_value, value, expected, labels))


def _over_classes(table: SliceTests) -> SliceTests:
    """The same, from tests that have a column per class."""
    tested = np.count_nonzero(table.p_value >= 0, axis=1)
    best = np.nan_to_num(table.p_value, nan=2).argmin(axis=1)
    p_value, value, expected = (numbers[np.arange(len(best)), best] for numbers in table[1:4])
    labels = table.labels and [table.labels[at] for at in best.tolist()]
    return SliceTests(table.fault, np.minimum(p_value * tested, 1), value, expected, labels)


def _only_if(material: Array, p_value: Array) -> Array:
    return np.where(material | np.isnan(p_value), p_value, 1.0)


def _more_often(share: Array, than: Array) -> Array:
    """Whether an odds ratio is material."""
    return np.asarray((share > than) & (share * (1 - than) >= MATERIAL * than * (1 - share)))


def _logit(share: Array) -> Array:
    share = share.clip(1e-12, 1 - 1e-12)
    return np.asarray(np.log(share / (1 - share)))


def _contrast(strata: Strata, values: Array, sums: Array) -> tuple[Contrast, Array]:
    """As `Strata.contrast`, allowing for the heavy rows that a part lacks by luck.

    Where one outcome was downsampled, that luck itself looks like a fault. So a part's squared
    weights in a stratum count as at least the stratum's own, at the scale of the part's weights.
    """
    contrast, centred = strata.contrast(values, sums)
    if not (parts := strata.parts).weighted:
        return contrast, centred
    outcome, weight_sum, weight_square_sum = (
        2 * strata.stratum + (centred > 0),
        strata.weight_sum,
        strata.weight_square_sum,
    )
    usual = safe_divide(
        np.bincount(outcome, parts.weight_square_sum), np.bincount(outcome, parts.weight_sum)
    )
    scale = safe_divide(weight_square_sum.sum(axis=1), parts.sums(parts.weight_sum, usual[outcome]))
    expected = weight_sum * np.outer(
        scale, safe_divide(weight_square_sum.sum(axis=0), weight_sum.sum(axis=0))
    )
    factor = np.maximum(1, safe_divide(expected, weight_square_sum))
    return contrast._replace(variance=contrast.variance * factor), centred


class _Separation:
    """Signal detection theory's d': the sum of the classes' error rates on the probit scale.

    A shift of the threshold, or of the class shares that a model rightly expects, leaves it as it
    is. Tables have the axes part, question and class: a multilabel row answers several questions.
    """

    def __init__(self, errors: Array, weight_sum: Array, rows: Array) -> None:
        usual = safe_divide(errors.sum(axis=0), weight_sum.sum(axis=0)).clip(1e-9, 1 - 1e-9)
        prior = 0.5 / np.minimum(usual, 1 - usual)  # rows that hold half of the rarer outcome

        def probit(rate: Array, rows: Array) -> tuple[Array, Array]:
            """Of the shrunken rate, with its variance by the delta method."""
            rate = (rate * rows + usual * prior) / (rows + prior)
            score = normal_quantile(rate)
            return score, rate * (1 - rate) / (rows + prior) * 2 * math.pi * np.exp(score**2)

        ours, variance = probit(safe_divide(errors, weight_sum), rows)
        theirs, their_variance = probit(
            safe_divide(others(errors), others(weight_sum)), others(rows)
        )
        self.excess, self.variance = ours - theirs, variance + their_variance
        # Against the other parts one by one. Pooled, they would gain from their different class
        # shares, and a part with middling shares would look worse in every class.
        separation, weight = -ours.sum(axis=2, keepdims=True), rows.sum(axis=2, keepdims=True)
        elsewhere = safe_divide(others(separation * weight), others(weight))
        self.loss, self.loss_variance = elsewhere - separation, self.variance.sum(2, keepdims=True)
        lost = np.where(elsewhere > 0, safe_divide(self.loss, elsewhere), np.sign(self.loss))
        # The scale is only nearly right, so a slight loss counts for nothing.
        self.p_value = _only_if(lost > 1 - 1 / MATERIAL, skewed_tail(self.loss, self.loss_variance))
        self.informative = (lost < _GUESSING) | (self.p_value > _BEYOND_DOUBT)


def _false_omissions(errors: Array, weight_sum: Array, effective_n: Array) -> Array:
    """The p-value of a higher false omission rate: how often a class is true when not answered.

    A model that rightly expects a class less misses more of it, but is no more often wrong to.
    """
    right = weight_sum - errors
    rows = errors + right.sum(axis=2, keepdims=True) - right
    rate = safe_divide(errors.sum(axis=0), rows.sum(axis=0))
    inside, unit = safe_divide(rows, rows.sum(axis=0)), safe_divide(weight_sum, effective_n)
    unit = np.where(weight_sum > 0, unit, unit.max(axis=0))
    unit = (1 - rate) * unit + rate * np.maximum(unit, unit.max(axis=2, keepdims=True))
    variance = rows * (1 - inside) * rate * (1 - rate) * unit
    return skewed_tail(errors - rows * rate, variance, variance * unit * (1 - 2 * inside))


def _offset(excess: Array, variance: Array, net: Array, net_variance: Array) -> Array:
    """Per class, whether the others give back over half of its excess, and a standard error."""
    back = excess - net
    return np.asarray((back > excess / 2) & (back > np.sqrt(abs(net_variance - variance))))


def _trade_offs(within: Contrast, fewer: Array, separation: _Separation) -> tuple[Array, Array]:
    """Per class, and for all together: whether more errors are the price of fewer in others.

    `fewer` has each class's p-value for fewer errors. Near-guesses trade errors too, but that
    does not count.
    """
    excess, loss = separation.excess, separation.loss
    fewer = np.where(separation.informative, fewer.reshape(excess.shape), 1)
    by_class = _offset(excess, separation.variance, loss, separation.loss_variance)
    overall = loss.sum(axis=(1, 2)) < np.minimum(total := excess.sum(axis=(1, 2)), total / 2)
    if (classes := excess.shape[2]) <= 2:  # the other class has clearly fewer errors
        overall |= (fewer < _CLEAR).any(axis=(1, 2)) & (excess.shape[1:] == (1, 2))
        return (by_class | (fewer[..., ::-1] < _CLEAR)).reshape(within.gap.shape), overall
    # Some class has, and all are no less separated; or the counts of errors trade one for one.
    traded = (fewer * classes < _CLEAR).any(axis=(1, 2)) & (separation.p_value.ravel() > _CLEAR)
    in_counts = _offset(*within[:2], *(np.sum(x, axis=1, keepdims=True) for x in within[:2]))
    return by_class[:, 0] | in_counts | traded[:, None], overall | traded


def decision_tests(
    parts: Parts,
    truth: Array,
    wrong: Array,
    classes: Sequence[Label],
    questions: int = 1,
    together: DesignEffect | None = None,
    steps: Array | None = None,
) -> Iterator[SliceTests]:
    """Cochran-Mantel-Haenszel tests of more errors, within each true class and over all of them.

    A right model also errs more in a class that it expects less. So these are intersection-union
    tests, which take the larger p-value of more errors and of a worse model, and a trade of
    errors between classes is no fault.

    `truth` is a position among `classes`, which list those of each question in turn; without
    clusters, `together` allows for a row's several answers. For classes in an order, `steps`
    says how far off each answer is.
    """
    strata = Strata(parts, truth, len(classes))
    errors, weight_sum = strata.sums(wrong), strata.weight_sum
    within, centred = _contrast(strata, wrong, errors)
    clustering = strata.cells.design_effect(centred)
    rows = strata.cells.effective_n / (np.maximum(clustering.effect, 1) if clustering else 1)
    tables = [table.reshape(parts.size, questions, -1) for table in (errors, weight_sum, rows)]
    separation = _Separation(*tables)
    by_class, overall = _trade_offs(within, within.times(-1).p_value(clustering), separation)

    if len(classes) > 1:
        worse = np.fmin(separation.p_value, _false_omissions(*tables)).reshape(weight_sum.shape)
        p_value = np.maximum(within.p_value(clustering), worse)
        rate, elsewhere = (
            safe_divide(errors, weight_sum),
            safe_divide(others(errors), others(weight_sum)),
        )
        p_value = _only_if(_more_often(rate, elsewhere) & ~by_class, p_value)
        yield _over_classes(SliceTests("class errors", p_value, rate, elsewhere, classes))

    p_value = within.pooled().p_value(parts.design_effect(centred) or together)
    if len(classes) == 2:  # at a threshold far from a half, a right model's total can rise too
        p_value = np.maximum(p_value, separation.p_value.ravel())
    (ours, theirs), rate = strata.side_by_side(errors), parts.mean(wrong)
    more, expected = _more_often(ours, theirs), rate * safe_divide(theirs, ours)
    yield SliceTests("errors", _only_if(more & ~overall, p_value), rate, expected)
    if steps is not None:  # without more errors, there is nothing to trade
        yield _mean_tests("steps", strata, strata.sums(steps), steps, ~(more & overall))


def _mean_tests(
    fault: Fault, strata: Strata, sums: Array, tested: Array, material: Array
) -> SliceTests:
    """A stratified permutation test of larger sums, on `tested` values whose tails are tamer."""
    contrast, centred = _contrast(strata, tested, strata.sums(tested))
    p_value = contrast.pooled().p_value(strata.parts.design_effect(centred))
    (ours, theirs), value = (
        strata.side_by_side(sums),
        safe_divide(sums.sum(axis=1), strata.parts.total),
    )
    p_value = _only_if(material & (ours >= MATERIAL * theirs), p_value)
    return SliceTests(fault, p_value, value, value * safe_divide(theirs, ours))


def grade_tests(parts: Parts, grade: Array, low: float, high: float) -> Iterator[SliceTests]:
    """A permutation test of lower grades than all other rows have."""
    strata = Strata(parts, np.zeros(len(grade), np.intp), 1)
    contrast, centred = _contrast(strata, -grade, strata.sums(-grade))
    value = parts.mean(grade)
    elsewhere = parts.mean_elsewhere(value)
    material = _more_often(
        safe_divide(high - value, high - low), safe_divide(high - elsewhere, high - low)
    )
    yield SliceTests(
        "grade",
        _only_if(material, contrast.pooled().p_value(parts.design_effect(centred))),
        value,
        elsewhere,
    )


def _area(positive: Array, weight_sum: Array, middles: Array) -> tuple[Array, Array]:
    """ROC AUC from rising bands, and the share of positives."""
    total = weight_sum.sum(axis=1)
    share = safe_divide(positive.sum(axis=1), total)
    return 0.5 + safe_divide((positive * middles).sum(axis=1), total * share * (1 - share)), share


def _ranking_tests(
    strata: Strata, positives: Array, contrast: Contrast, blur: Array | float
) -> tuple[Contrast, Array, SliceTests]:
    """A score test of a lower AUC than a part would have if scores meant what they do elsewhere."""
    weight_sum = strata.weight_sum
    middles = (
        safe_divide(weight_sum.cumsum(axis=1) - weight_sum / 2, strata.parts.total[:, None]) - 0.5
    )
    area, seen = _area(positives, weight_sum, middles)
    implied, share = _area(weight_sum * strata.means(positives), weight_sum, middles)
    pull = ((implied - 0.5) * (1 - 2 * share))[:, None] - middles  # of one more positive, downward
    material = _more_often(1 - area, 1 - implied) & (implied - area > _LEAST_AREA + blur)
    p_value = np.where((seen > 0) & (seen < 1 - 1e-12), material, np.nan)
    return contrast.times(pull).pooled(), pull, SliceTests("ranking", p_value, area, implied)


def _further(ours: Array, rest: Array, material: float) -> tuple[Array, Array, Array]:
    """Of deviations: the direction, how far the others go that way, and whether this is more.

    Two parts that are off in opposite directions are both at fault.
    """
    sign = np.where(ours < 0, -1.0, 1.0)
    allowed = np.maximum(0, sign * rest)
    return sign, allowed, (abs(ours) - allowed >= material) & (abs(ours) >= abs(rest) / 2)


def score_tests(
    parts: Parts,
    band: Array,
    positive: Array,
    promise: Array | None,
    blur: Array | float = 0.0,
    clustering: DesignEffect | None = None,
) -> tuple[SliceTests, SliceTests]:
    """Ranking worse than the scores imply, and a total further from the one that they promise.

    `promise` is the mean probability, if the scores are any. Reduced scores bring the `blur` of
    each part's AUC, and a `clustering` in place of the blocks that they have lost.
    """
    strata = Strata(parts, band, int(band.max()) + 1)
    positives = strata.sums(positive)
    contrast, centred = _contrast(strata, positive, positives)
    drop, pull, ranking = _ranking_tests(strata, positives, contrast, blur)
    p_value = drop.p_value(parts.design_effect(centred * pull[parts.part, band]) or clustering)
    ranking = ranking._replace(p_value=np.where(ranking.p_value == 1, p_value, 1 + ranking.p_value))

    clustering, seen = parts.design_effect(centred) or clustering, parts.mean(positive)
    if promise is None:
        promised = safe_divide(strata.weight_sum @ strata.means(positives), parts.total)
        off = _logit(seen) - _logit(promised)
        rest = np.full(
            parts.size, np.quantile(off, 0.5, weights=parts.total, method="inverted_cdf")
        )
    else:
        promised = parts.mean(promise)
        off = _logit(seen) - _logit(promised)
        rest = _logit(parts.mean_elsewhere(seen)) - _logit(parts.mean_elsewhere(promised))
    sign, allowed, material = _further(off, rest, math.log(MATERIAL))
    like = contrast.pooled().times(sign).p_value(clustering)
    ours, theirs = strata.side_by_side(positives)
    like = _only_if(sign * (_logit(ours) - _logit(theirs)) >= math.log(MATERIAL), like)
    if promise is not None:
        due = 1 / (1 + np.exp(-_logit(promised) - sign * allowed))
        direct = _share_contrast(parts, positive, seen, due).times(sign).p_value(clustering)
        like = np.where(strata.matched < _APART, direct, np.fmax(like, direct))
    return ranking, SliceTests("total", _only_if(material, np.minimum(2 * like, 1)), seen, promised)


def _share_contrast(parts: Parts, positive: Array, seen: Array, due: Array) -> Contrast:
    """A binomial score test of a share against one that the other parts helped to set."""
    step = safe_divide(1, parts.effective_n)
    if parts.weighted:  # one class may weigh far more than the other
        units = [
            safe_divide(
                parts.sums(parts.weight_square_sum, side).sum(),
                parts.sums(parts.weight_sum, side).sum(),
            )
            for side in (positive, 1 - positive, None)
        ]
        step = step * ((1 - due) * units[0] + due * units[1]) / units[2]
    variance = safe_divide(due * (1 - due) * step, parts.outside)
    return Contrast(seen - due, variance, variance * step * (1 - 2 * due))


def size_bands(pred: Array) -> tuple[Array, int]:
    """Each prediction's band, of sixteen to a doubling, rising; and how many hold rows."""
    bits = (pred + 0.0).view(np.int64) >> 48
    bits ^= (bits >> 63) & 0x7FFF
    bits -= bits.min()
    used = np.bincount(bits) > 0
    return (used.cumsum() - 1).take(bits), int(used.sum())


def _usual_miss(strata: Strata, misses: Array, sizes: Array) -> tuple[Array, Array]:
    """What other rows allow a part whose predictions are like none of theirs, and on what weight.

    Errors may grow with the predictions, though no faster. So a part may miss by as much as
    larger predictions do in units, or as smaller ones do in proportion, whichever is less.
    """
    level = safe_divide(sizes.sum(axis=1), strata.parts.total)
    larger = strata.means(sizes) > level[:, None]
    rest = np.array([others(misses), others(strata.weight_sum), others(sizes)])
    (miss, weight_sum, _), above, below = (
        (rest * side).sum(axis=2) for side in (True, larger, ~larger)
    )
    enough = FEWEST_ROWS * safe_divide(strata.weight_square_sum.sum(), strata.weight_sum.sum())
    in_units = np.where(above[1] >= enough, safe_divide(above[0], above[1]), np.inf)
    in_proportion = np.where(
        (below[1] >= enough) & (below[2] > 0), level * safe_divide(below[0], below[2]), np.inf
    )
    behind = np.where(in_units < in_proportion, above[1], below[1])
    return np.maximum(safe_divide(miss, weight_sum), np.minimum(in_units, in_proportion)), behind


def _miss_tests(strata: Strata, error: Array, material: Array) -> SliceTests:
    """A test of larger misses, on capped roots so that no few rows decide or drown it."""
    root = np.sqrt(abs(error))
    usual = strata.means(strata.sums(root))[strata.stratum]
    capped = np.minimum(root, 10 * usual) ** 2
    misses, drift = strata.sums(capped), strata.sums(np.copysign(capped, error))
    # Rows whose predictions are far off are no fair match, however small their misses.
    (ours, theirs), drifts = strata.side_by_side(misses), strata.side_by_side(drift)
    fair = abs(drifts[1]) - abs(drifts[0]) < (ours - theirs) / 2
    return _mean_tests(
        "misses", strata, misses, np.minimum(safe_divide(root, usual), 3), material & fair
    )


class _Levels:
    """Each part's errors beside its own values, for the tests that need no like rows."""

    def __init__(self, strata: Strata, truth: Array, pred: Array, error: Array) -> None:
        self._strata, self._pred, self._error, self._miss = strata, pred, error, abs(error)
        self._parts = parts = strata.parts
        self._mae, self._bias, self._square = map(parts.mean, (self._miss, error, error * error))
        self._mean, level, predicted = map(parts.mean, (truth, abs(truth), abs(pred)))
        self._scatter = parts.mean((truth - self._mean[parts.part]) ** 2)
        self._step, self._clustering = (
            safe_divide(1, parts.effective_n - 1),
            parts.design_effect(error),
        )
        self._in_line = level * safe_divide(
            parts.mean_elsewhere(self._mae), parts.mean_elsewhere(level)
        )
        self._level = np.maximum(level, predicted)
        self._shared = safe_divide(
            parts.mean_elsewhere(self._bias), parts.mean_elsewhere(self._level)
        )
        self.apart, self.out_of_line = (
            strata.matched < _APART,
            self._mae >= MATERIAL * self._in_line,
        )
        # A part that has met none of its large values yet understates its noise. So that is at
        # least the noise of its values scaled up to the predictions, or of the smallest events.
        spread = np.maximum(0, self._square - self._bias**2)
        event = np.min(
            safe_divide(self._scatter + self._mean**2, level), where=level > 0, initial=np.inf
        )
        scaled = (
            np.minimum(spread, self._scatter) * safe_divide(self._mean + self._bias, level) ** 2
        )
        self._spread = np.maximum(spread, np.where(level > 0, scaled, predicted * event))

    def _p_value(self, contrast: Contrast, clustering: DesignEffect | None) -> Array:
        """By Student's t, for a gap whose variance was estimated from each part's own rows."""
        contrast = contrast._replace(
            variance=np.maximum(contrast.variance, (1e-9 * contrast.gap) ** 2)
        )
        rows = DesignEffect(np.ones(self._parts.size), (self._parts.effective_n - 1).clip(1))
        return contrast.p_value(clustering or rows)

    def bias(self) -> SliceTests:
        """A two-sided t test of more bias, for a part's level, than the others share."""
        parts, step, level = self._parts, self._step, self._level
        moments = self._strata.moments(self._error - self._bias[parts.part])
        second, third = (safe_divide(self._strata.weight_sum @ m, parts.total) for m in moments)
        sign, allowed, material = _further(
            safe_divide(self._bias, level), self._shared, MATERIAL_BIAS
        )
        variance = np.maximum(self._spread, second) * step * safe_divide(1, parts.outside)
        contrast = Contrast(self._bias - sign * allowed * level, variance, third * step**2)
        p_value = np.minimum(2 * self._p_value(contrast.times(sign), self._clustering), 1)
        return SliceTests("bias", _only_if(material, p_value), self._bias, self._shared * level)

    def outsize(self) -> Iterator[SliceTests]:
        """Where no rows are alike: a t test of a larger MAE, both in units and in proportion."""
        if not self.apart.any():
            return
        strata, parts, mae = self._strata, self._parts, self._mae
        usual, behind = _usual_miss(strata, strata.sums(self._miss), strata.sums(abs(self._pred)))
        usual = np.maximum(usual, self._in_line)
        variance = (
            (safe_divide(self._square, mae**2) - 1)
            * self._step
            * (1 + safe_divide(parts.total, behind))
        )
        p_value = self._p_value(
            Contrast(1 - safe_divide(usual, mae), variance), parts.design_effect(self._miss)
        )
        p_value = np.where(self.apart, _only_if(mae >= MATERIAL * usual, p_value), np.nan)
        yield SliceTests("outsize misses", p_value, mae, usual)

    def constant(self) -> SliceTests:
        """A t test of a larger MSE than a part's own mean has, which like rows cannot show."""
        parts, scatter, step = self._parts, self._scatter, self._step
        shared = (self._shared * self._level).clip(self._bias.clip(max=0), self._bias.clip(0))
        square = self._square - shared * (2 * self._bias - shared)
        loss = np.log(safe_divide(square, np.maximum(scatter, 1e-6 * square)).clip(1e-6))
        material = loss - parts.mean_elsewhere(loss).clip(0) >= 2 * math.log(MATERIAL)
        material &= self.apart | self.out_of_line
        swing = parts.mean((self._pred - self._mean[parts.part]) ** 2)
        contrast = Contrast(square - scatter * (1 + 2 * step), 4 * swing * self._spread * step)
        p_value = _only_if(material, self._p_value(contrast, self._clustering))
        return SliceTests("constant", p_value, np.sqrt(self._square), np.sqrt(scatter))


def quantity_tests(parts: Parts, truth: Array, pred: Array) -> Iterator[SliceTests]:
    """Larger errors than predictions of that size have, or more bias for a part's level."""
    strata, error, rows = Strata(parts, *size_bands(pred)), pred - truth, parts.sums(parts.count)
    levels = _Levels(strata, truth, pred, error)
    enough = np.minimum(rows, others(rows)) >= FEWEST_ROWS
    # Where few other rows have such predictions, those may be strays, and are no proof alone.
    misses = _miss_tests(strata, error, ~levels.apart | levels.out_of_line)
    for tests in (misses, levels.bias(), *levels.outsize(), levels.constant()):
        yield tests._replace(p_value=np.where(enough, tests.p_value, np.nan))
