"""Metrics of predicted labels, as arithmetic on counts. An undefined value is NaN."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass
from functools import partial
from operator import attrgetter

import numpy as np

from fourfold.formulas.declaration import UNBOUNDED, Metric, declares, explained, ratio, spelled
from fourfold.kernels.arrays import Array
from fourfold.kernels.segments import Number, magnitude, minimum, where
from fourfold.tallies.counts import CLASS, POSITIVE, STRAY, Counted, Counts, Pairs

Share = Callable[[Counts], tuple[Array, Array]]
"""A numerator and a denominator for each label."""
Proportion = Callable[[Counted], tuple[Number, Number]]
"""Some rows, and the rows that they are among."""


@dataclass(frozen=True)
class CountMetric(Metric):
    """A metric of predicted labels."""

    tally = "counts"

    compute: Callable[[Counted], Number]
    _: KW_ONLY
    baseline: Callable[[Counts], Number] | None = None
    """What a model that ignores its input scores."""
    share: Proportion | None = None
    """For a proportion of rows, or a rising function of one."""
    from_share: Callable[[Number], Number] = lambda share: share
    support: Callable[[Counts], Number] | None = None
    """The n of its Wilson-type interval: the rows that it rests on, by default its denominator.

    With neither, the interval allows for one more row of the kind that moves it most.
    """
    mixes_true_classes: bool = False
    """Whether it sets one class's errors against another's hits, as precision does. If a class was
    downsampled, its lower limit then allows for heavy false alarms that the sample missed."""
    whole_rows: bool = False
    """Whether a row with several labels counts once, and is right only if all of them are."""

    def __call__(self, counts: Counted) -> Number:
        return self.compute(counts)


metric = declares(CountMetric)


def precision_share(counts: Counts) -> tuple[Array, Array]:
    return counts.hits, counts.predicted


def recall_share(counts: Counts) -> tuple[Array, Array]:
    return counts.hits, counts.actual


def overlap_share(counts: Counts) -> tuple[Array, Array]:
    """The Jaccard index, of which F1 is a rising function."""
    return counts.hits, counts.actual + counts.predicted - counts.hits


def f_share(counts: Counts, beta: float = 1.0) -> tuple[Array, Array]:
    return (1 + beta**2) * counts.hits, beta**2 * counts.actual + counts.predicted


def at_thresholds(tp: Array, fp: Array, positives: Number, total: Number) -> Counts:
    """The counts of the positive class at each of some thresholds, for the shares above."""
    return Counts(tp, np.broadcast_to(positives, tp.shape), tp + fp, total)


def _of(role: int, share: Share) -> Proportion:
    """A per-class share, for the class that has a role."""
    return lambda counts: (
        counts.add(lambda c: share(c)[0] * (c.role == role)),
        counts.add(lambda c: share(c)[1] * (c.role == role)),
    )


def average_share(
    counts: Counted, share: Share, weight: Callable[[Counts], Array], empty: float = 0.0
) -> Number:
    """The weighted mean of each label's share, which is `empty` where it has no denominator."""

    def term(c: Counts) -> Array:
        top, bottom = share(c)
        none = bottom == 0
        weighted: Array = weight(c) * ((top + empty * none) / (bottom + none))
        return weighted

    return ratio(counts.add(term), counts.add(weight))


def _average(counts: Counted, share: Share, weighted: bool = False) -> Number:
    """A class with true rows always counts, as 0 if it was never predicted."""

    def weight(c: Counts) -> Array:
        counted: Array = (c.role != STRAY) & ((c.actual != 0) | (share(c)[1] != 0))
        return counted * (c.actual if weighted else 1.0)

    return average_share(counts, share, weight)


def _rows(counts: Counted) -> Number:
    return counts.add(lambda c: c.actual)


def right_rows(counts: Counted) -> tuple[Number, Number]:
    return counts.add(lambda c: c.hits), _rows(counts)


def fourfold_table(counts: Counted) -> tuple[Number, Number, Number, Number]:
    """TP, FP, FN and TN of two classes. An answer that is neither class is a wrong one."""
    (tp, positives), (tn, negatives) = (
        _of(role, recall_share)(counts) for role in (POSITIVE, CLASS)
    )
    return tp, negatives - tn, positives - tp, tn


def positive_rows(counts: Counted) -> tuple[Number, Number]:
    return counts.add(lambda c: c.actual * (c.role == POSITIVE)), _rows(counts)


def _positive_share(counts: Counted) -> Number:
    return ratio(*positive_rows(counts))


def _true_classes(counts: Counts) -> Number:
    return counts.add(lambda c: (c.actual > 0) & (c.role != STRAY))


def mean_support(terms: Number, inverse_squares: Number) -> Number:
    """The support of a mean of k rates: k times the power mean, of order -2, of their rows."""
    support: Number = np.sqrt(ratio(1.0 * terms**3, inverse_squares))
    return support


def _class_support(counts: Counts) -> Number:
    inverse_squares = counts.add(
        lambda c: np.where((c.actual > 0) & (c.role != STRAY), c.actual, np.inf) ** -2.0
    )
    return mean_support(_true_classes(counts), inverse_squares)


_Margin = Callable[[Counts], Array]
_ACTUAL: _Margin = attrgetter("actual")
_PREDICTED: _Margin = attrgetter("predicted")


def _chance_disagreement(counts: Counted, one: _Margin, other: _Margin) -> Number:
    """The probability that labels drawn from two margins differ: 1 - p_e in Cohen's kappa."""
    growth = counts.growth
    unlike = counts.add(lambda c: ratio(one(c), c.total) * ratio(c.total - other(c), c.total))
    unlike = unlike / (1 + growth) ** 2 + growth / (1 + growth)
    rounding = 1e-12 * magnitude(growth) / (1 + growth) ** 2
    return unlike * (unlike > rounding)


def _above_chance(counts: Counted) -> Number:
    """Agreement less chance agreement, from cells: margins would cancel for a dominant class."""

    def term(c: Counts) -> Array:
        fp, fn = c.predicted - c.hits, c.actual - c.hits
        tp, tn, fp, fn = (
            ratio(cell, c.total) for cell in (c.hits, c.total - c.actual - fp, fp, fn)
        )
        return np.asarray(tp * tn - fp * fn)

    growth, right = counts.growth, counts.add(lambda c: ratio(c.hits, c.total))
    return (counts.add(term) + growth * right) / (1 + growth) ** 2


def _agreement_support(counts: Counts) -> Number:
    return 2 * _rows(counts) * _chance_disagreement(counts, _ACTUAL, _PREDICTED)


@metric(
    title="Accuracy",
    needs=("labels",),
    rate=True,
    share=right_rows,
    whole_rows=True,
    baseline=lambda counts: ratio(counts.reduce(counts.actual, np.maximum), _rows(counts)),
    formula="right predictions / all rows",
    use="Classes are about equally common and all mistakes cost about the same.",
    misleads="With a rare class: if 2% of rows are fraud, never flagging any scores 98%.",
)
def accuracy(counts: Counted) -> Number:
    """Of all rows, the share that the model got right."""
    return ratio(*right_rows(counts))


@metric(
    title="Balanced accuracy",
    needs=("labels", "one label"),
    rate=True,
    support=_class_support,
    baseline=lambda counts: ratio(1.0, _true_classes(counts)),
    formula="mean over classes of recall",
    use="Classes differ in size and each matters equally.",
    misleads="It hides how many alarms are false, and a tiny class makes it noisy.",
)
def balanced_accuracy(counts: Counted) -> Number:
    """The share of each class that the model found, averaged so that every class counts alike."""
    return _average(counts, recall_share)


@metric(
    title="Precision",
    needs=("labels", "positive"),
    mixes_true_classes=True,
    rate=True,
    share=_of(POSITIVE, precision_share),
    baseline=_positive_share,
    formula="TP / (TP + FP)",
    use="False alarms are costly, or someone must review every flag.",
    misleads="Flagging only the surest row scores 100%. It also falls when the class gets rarer.",
)
def precision(counts: Counted) -> Number:
    """Of the rows that the model flagged, the share that truly belong to the class."""
    return ratio(*_of(POSITIVE, precision_share)(counts))


@metric(
    title="Recall",
    needs=("labels", "positive"),
    rate=True,
    share=_of(POSITIVE, recall_share),
    formula="TP / (TP + FN)",
    use="A missed case is costly, as in screening or fraud.",
    misleads="Flagging every row scores 100%, so always quote it with precision.",
)
def recall(counts: Counted) -> Number:
    """Of the rows that truly belong to the class, the share that the model found."""
    return ratio(*_of(POSITIVE, recall_share)(counts))


@metric(
    title="Specificity",
    needs=("labels", "positive"),
    rate=True,
    share=_of(CLASS, recall_share),
    formula="TN / (TN + FP)",
    use="You need to know how often a negative row is spared a false alarm.",
    misleads="With many negatives, even 99% can mean that most alarms are false.",
)
def specificity(counts: Counted) -> Number:
    """Of the truly negative rows, the share that the model called negative."""
    return ratio(*_of(CLASS, recall_share)(counts))


def _false_alarms(counts: Counted) -> tuple[Number, Number]:
    _, fp, _, tn = fourfold_table(counts)
    return fp, fp + tn


@metric(
    title="False-alarm rate",
    needs=("labels", "positive"),
    best="low",
    rate=True,
    share=_false_alarms,
    formula="FP / (FP + TN), or 1 - specificity",
    use="You compare how often groups are flagged wrongly.",
    misleads="Flagging nothing scores 0, so always quote it with recall.",
)
def false_alarm_rate(counts: Counted) -> Number:
    """Of the truly negative rows, the share that the model flagged."""
    return ratio(*_false_alarms(counts))


def _flags(counts: Counted) -> tuple[Number, Number]:
    return counts.add(lambda c: c.predicted * (c.role == POSITIVE)), _rows(counts)


@metric(
    title="Flagged",
    needs=("labels", "positive"),
    best="low",
    rate=True,
    share=_flags,
    formula="(TP + FP) / all rows",
    use="Someone must review every flag, or you compare how groups are treated.",
    misleads="Lower is only less work: it does not look at the truth.",
)
def flagged(counts: Counted) -> Number:
    """Of all rows, the share that the model flagged."""
    return ratio(*_flags(counts))


@metric(
    title="Neg. predictive value",
    needs=("labels", "positive"),
    mixes_true_classes=True,
    rate=True,
    share=_of(CLASS, precision_share),
    formula="TN / (TN + FN)",
    use="A negative answer is acted on, as when a patient is sent home.",
    misleads="When positives are rare it is high for any model.",
)
def npv(counts: Counted) -> Number:
    """Of the rows that the model called negative, the share that truly are."""
    return ratio(*_of(CLASS, precision_share)(counts))


def _twice_the_rarer(counts: Counts) -> Number:
    tp, fp, fn, tn = fourfold_table(counts)
    return 2 * minimum(tp + fn, fp + tn)


def _f1_of_overlap(overlap: Number) -> Number:
    return 2 * overlap / (1 + overlap)


@metric(
    title="F1",
    needs=("labels", "positive"),
    mixes_true_classes=True,
    rate=True,
    share=_of(POSITIVE, overlap_share),
    from_share=_f1_of_overlap,
    support=_twice_the_rarer,
    baseline=lambda counts: _f1_of_overlap(_positive_share(counts)),
    formula="2 TP / (2 TP + FP + FN)",
    use="You want one number for a rare class, and both kinds of mistake matter.",
    misleads="It ignores true negatives and prices a miss and a false alarm alike.",
)
def f1(counts: Counted) -> Number:
    """The balance of precision and recall, which is high only when both are."""
    return ratio(*_of(POSITIVE, f_share)(counts))


def f_beta(beta: float) -> CountMetric:
    """F1 with a miss counting `beta` squared times as much as a false alarm."""
    share = _of(POSITIVE, lambda counts: f_share(counts, beta))

    def flagging_all(counts: Counts) -> Number:
        positives = np.asarray(_positive_share(counts))
        return ratio(*f_share(at_thresholds(positives, 1 - positives, positives, 1.0), beta))

    return CountMetric(
        lambda counts: ratio(*share(counts)),
        name=f"f{spelled(beta)}",
        title=f"F{spelled(beta)}",
        meaning=f"The balance of precision and recall, with recall {beta:g} times as important.",
        needs=("labels", "positive"),
        rate=True,
        support=lambda counts: _of(POSITIVE, overlap_share)(counts)[1],
        mixes_true_classes=True,
        baseline=flagging_all,
        formula=f"(1 + b^2) TP / ((1 + b^2) TP + b^2 FN + FP), with b = {beta:g}",
        use="A miss and a false alarm matter unequally, and you cannot put a price on either.",
        misleads="With a large b, flagging every row scores well; compare it with its baseline.",
    )


@metric(
    title="IoU",
    needs=("labels", "positive"),
    mixes_true_classes=True,
    rate=True,
    share=_of(POSITIVE, overlap_share),
    support=_twice_the_rarer,
    baseline=_positive_share,
    formula="TP / (TP + FP + FN), the Jaccard index",
    use="You score masks or regions, where true negatives are most of the picture.",
    misleads="It orders models just as F1 does, but is lower, so the two do not compare.",
)
def iou(counts: Counted) -> Number:
    """Of the rows that are flagged or truly in the class, the share that are both."""
    return ratio(*_of(POSITIVE, overlap_share)(counts))


def _likelihoods(counts: Counted, role: int) -> tuple[Number, Number]:
    """The shares of the positive and of the negative rows that were given one class."""
    tp, fp, fn, tn = fourfold_table(counts)
    if_positive, if_negative = (tp, fp) if role == POSITIVE else (fn, tn)
    return ratio(if_positive, tp + fn), ratio(if_negative, fp + tn)


def _likelihood_support(role: int) -> Callable[[Counts], Number]:
    """The rows of the class that gets the answer less often, by how often either does."""

    def support(counts: Counts) -> Number:
        if_positive, if_negative = _likelihoods(counts, role)
        tp, fp, fn, tn = fourfold_table(counts)
        return where(if_positive < if_negative, tp + fn, fp + tn) * (if_positive + if_negative)

    return support


@metric(
    title="Positive likelihood ratio",
    needs=("labels", "positive"),
    bounds=UNBOUNDED,
    support=_likelihood_support(POSITIVE),
    baseline=lambda counts: 1.0,
    formula="recall / (1 - specificity)",
    use="You judge a diagnostic test apart from how common the condition is.",
    misleads="It rests on the few false alarms, and is undefined without any.",
)
def lr_positive(counts: Counted) -> Number:
    """How many times a flag multiplies the odds that a row is positive."""
    return ratio(*_likelihoods(counts, POSITIVE))


@metric(
    title="Negative likelihood ratio",
    needs=("labels", "positive"),
    best="low",
    bounds=UNBOUNDED,
    support=_likelihood_support(CLASS),
    baseline=lambda counts: 1.0,
    formula="(1 - recall) / specificity",
    use="A negative answer is meant to rule a condition out.",
    misleads="It rests on the few misses, so it is noisy with few positives.",
)
def lr_negative(counts: Counted) -> Number:
    """How many times a negative answer multiplies the odds that a row is positive."""
    return ratio(*_likelihoods(counts, CLASS))


@metric(
    title="Macro precision",
    needs=("labels",),
    mixes_true_classes=True,
    rate=True,
    support=_class_support,
    formula="mean over classes of precision; a class never predicted counts as 0",
    use="A wrong answer is costly whichever class it names.",
    misleads="A class predicted once, and rightly, counts as a perfect one.",
)
def precision_macro(counts: Counted) -> Number:
    """How often an answer is right, averaged so that every class counts alike."""
    return _average(counts, precision_share)


@metric(
    title="Macro recall",
    needs=("labels",),
    rate=True,
    support=_class_support,
    formula="mean over classes of recall",
    use="Every class must be found, however rare.",
    misleads="Tiny classes move it as much as large ones, so it is noisy with few rows.",
)
def recall_macro(counts: Counted) -> Number:
    """How much of a class is found, averaged so that every class counts alike."""
    return _average(counts, recall_share)


@metric(
    title="Macro F1",
    needs=("labels",),
    mixes_true_classes=True,
    rate=True,
    support=_class_support,
    formula="mean over classes of F1",
    use="You want one number for many classes of different sizes.",
    misleads="It is biased when classes have under 10 rows.",
)
def f1_macro(counts: Counted) -> Number:
    """The balance of precision and recall, averaged so that every class counts alike."""
    return _average(counts, f_share)


@metric(
    title="Weighted F1",
    needs=("labels",),
    rate=True,
    support=_rows,
    formula="mean over classes of F1, weighted by true rows",
    use="Classes matter in proportion to how often they occur.",
    misleads="Like accuracy, it can hide complete failure on a rare class.",
)
def f1_weighted(counts: Counted) -> Number:
    """The balance of precision and recall, with common classes counting for more."""
    return _average(counts, f_share, weighted=True)


@metric(
    title="Micro F1",
    needs=("labels",),
    rate=True,
    support=_rows,
    formula="F1 of the hits, misses and false alarms of all classes together",
    use="Rows have several labels, and every label given or missed counts alike.",
    misleads="Common labels decide it. With one label per row it is just accuracy.",
)
def f1_micro(counts: Counted) -> Number:
    """The balance of precision and recall, with all classes pooled."""

    def kept(c: Counts) -> Array:  # a stray answer is a false alarm, but an unlisted class is out
        return np.asarray((c.role != STRAY) | (c.actual == 0))

    top = counts.add(lambda c: f_share(c)[0] * kept(c))
    return ratio(top, counts.add(lambda c: f_share(c)[1] * kept(c)))


@metric(
    title="Mean IoU",
    needs=("labels",),
    mixes_true_classes=True,
    rate=True,
    support=_class_support,
    formula="mean over classes of TP / (TP + FP + FN)",
    use="You score segmentation masks, and small classes matter as much as the background.",
    misleads="A class of a few pixels moves it as much as any other.",
)
def iou_macro(counts: Counted) -> Number:
    """How well predicted and true classes overlap, averaged so that every class counts alike."""
    return _average(counts, overlap_share)


@metric(
    title="MCC",
    needs=("labels", "one label"),
    mixes_true_classes=True,
    bounds=(-1.0, 1.0),
    support=_agreement_support,
    baseline=lambda counts: 0.0,
    formula="(TP TN - FP FN) / sqrt((TP + FP)(TP + FN)(TN + FP)(TN + FN)), for two classes",
    use="You want one number that is high only if every cell of the matrix is good.",
    misleads="It is undefined when the model gives one answer, and hard to explain.",
)
def mcc(counts: Counted) -> Number:
    """The correlation between predictions and truth: 1 is perfect and 0 is chance."""
    spread = _chance_disagreement(counts, _ACTUAL, _ACTUAL) * _chance_disagreement(
        counts, _PREDICTED, _PREDICTED
    )
    return ratio(_above_chance(counts), np.sqrt(spread * (spread > 0)))


@metric(
    title="Cohen's kappa",
    needs=("labels", "one label"),
    mixes_true_classes=True,
    bounds=(-1.0, 1.0),
    support=_agreement_support,
    baseline=lambda counts: 0.0,
    formula="(accuracy - chance agreement) / (1 - chance agreement)",
    use="You compare two raters, or want accuracy corrected for luck.",
    misleads="It depends on the class shares, so it does not compare across data sets.",
)
def kappa(counts: Counted) -> Number:
    """How far the model gets from chance agreement towards perfect agreement."""
    return ratio(_above_chance(counts), _chance_disagreement(counts, _ACTUAL, _PREDICTED))


def _squared_distance(pairs: Pairs) -> Array:
    """An answer that is no class is as far off as any can be."""
    apart = pairs.place[pairs.truth] - pairs.place[pairs.pred]
    return np.square(np.where(np.isnan(apart), pairs.span * (pairs.truth != pairs.pred), apart))


def _moments(counts: Counted, margin: _Margin) -> list[Number]:
    """The share of a margin that has no rank, then the raw moments 0, 1 and 2 of the ranks."""

    def moment(power: int | None, c: Counts) -> Array:
        assert c.place is not None
        place, stray = c.place, np.isnan(c.place)
        return ratio(margin(c), c.total) * (
            stray if power is None else np.where(stray, 0, place**power)
        )

    return [counts.add(partial(moment, power)) / (1 + counts.growth) for power in (None, 0, 1, 2)]


@metric(
    title="Quadratic kappa",
    needs=("labels", "one label", "order"),
    mixes_true_classes=True,
    bounds=(-1.0, 1.0),
    support=_agreement_support,
    baseline=lambda counts: 0.0,
    formula="1 - mean squared distance between true and predicted class / the same by chance",
    use="Classes have an order, as ratings do, and a near miss is better than a far one.",
    misleads="It takes all steps to be equal, and rises with the spread of the true classes.",
)
def quadratic_kappa(counts: Counted) -> Number:
    """Agreement beyond chance on ordered classes, with far misses counting far more."""
    (a, a0, a1, a2), (b, b0, b1, b2) = (
        _moments(counts, margin) for margin in (_ACTUAL, _PREDICTED)
    )
    rows = _rows(counts)
    farthest = ratio(counts.add_cells(lambda p: np.full(len(p.truth), p.span**2)), rows)
    squares = a2 * b0 + a0 * b2
    expected = squares - 2 * a1 * b1 + (a + b - a * b) * farthest
    observed = ratio(counts.add_cells(_squared_distance), rows)
    return explained(observed, expected * (expected > 1e-14 * squares))  # less is only rounding


def f1_by_chance(counts: Counts) -> float:
    """The macro F1 of giving each label as often as a model does, but to rows at random."""
    lucky = ratio(counts.actual, counts.total) * counts.predicted
    return float(f1_macro(counts._replace(hits=lucky)))


PER_CLASS = ((precision, precision_share), (recall, recall_share), (f1, overlap_share))


def per_class(chosen: Collection[str] = ()) -> list[tuple[CountMetric, Share]]:
    """The metrics that each class has in a report of the chosen ones, and the share of each."""
    overlaps = iou.name in chosen or iou_macro.name in chosen
    return [*PER_CLASS, *[(iou, overlap_share)] * overlaps]
