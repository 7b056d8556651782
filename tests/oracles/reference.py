"""Slow, literal forms of the methods in docs/statistics.md, at 95%. They import no fourfold.

A metric is a function of the rows' weights. Leaving rows out sets their weights to 0, and a row's
influence is the derivative along its weight.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special, stats
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM
from statsmodels.stats.proportion import proportion_confint

Z = stats.norm.ppf(0.975)


class Rows(NamedTuple):
    """One model's rows. A row with a count stands here that many times."""

    truth: np.ndarray
    pred: np.ndarray
    score: np.ndarray | None
    weight: np.ndarray
    weighted: bool
    cluster: np.ndarray | None

    @property
    def plain(self):
        return not self.weighted and self.cluster is None

    @property
    def clusters(self):
        """A mask of rows for each."""
        return self.cluster == np.unique(self.cluster)[:, None]


# Variances


def kish(weight):
    return weight.sum() ** 2 / (weight @ weight) if weight.any() else 0.0


def influences(metric, weight):
    """The derivative along each row's weight, exact by the complex-step method."""
    return np.array([metric(weight + 1e-30j * row).imag / 1e-30 for row in np.eye(len(weight))])


def leave_out(metric, weight, units):
    """How far a metric moves without each unit of rows; 0 where it is then undefined."""
    without = np.array([metric(weight * ~unit) for unit in units])
    return np.nan_to_num(without - metric(weight), posinf=0)


def jackknife(shifts):
    return (len(shifts) - 1) * np.var(shifts)


def cluster_freedom(rows):
    sizes = rows.clusters @ rows.weight
    return min(len(sizes) - 1, max(2, np.sum(sizes**1.5) ** 2 / np.sum(sizes**3)))


def compared(later, first, rows):
    """A difference, its limits and its p-value, which for clusters is Student's."""
    *interval, p_value = later.minus(first)
    if rows.cluster is None:
        return *interval, p_value
    freedom = cluster_freedom(rows)
    t = stats.norm.isf(max(p_value, 1e-300) / 2) * student(freedom) / Z
    return *interval, 2 * stats.t.sf(t, freedom)


def cluster_variance(shifts, rows, floored=True):
    """The jackknife's, enlarged to Student's t, and at least the fit of a·s + b·s² to it."""
    sizes, n = rows.clusters @ rows.weight, len(shifts)
    variance = jackknife(shifts) * (student(cluster_freedom(rows)) / Z) ** 2
    powers, squares = np.column_stack([sizes, sizes**2]), (shifts - shifts.mean()) ** 2
    fit = np.linalg.lstsq(powers / sizes[:, None] ** 1.5, squares / sizes**1.5, rcond=1e-10)[0]
    return max(variance, (powers @ fit).sum() * (n - 1) / n) if floored else variance


def linear_variance(influence, rows):
    """Of a value that is taken to be linear in its rows."""
    weight = rows.weight
    if rows.cluster is None:
        return np.sum((weight * influence) ** 2)
    shifts = leave_out(lambda w: w @ influence * weight.sum() / w.sum(), weight, rows.clusters)
    return cluster_variance(shifts, rows)


def mean_variance(values, rows):
    """Of the weighted mean of some values."""
    weight, n = rows.weight, kish(rows.weight)
    if rows.cluster is None:
        return np.sum((weight * (values - mean(values, weight)) / weight.sum()) ** 2) * n / (n - 1)
    shifts = leave_out(partial(mean, values), weight, rows.clusters)
    return cluster_variance(shifts, rows, floored=False)


def mean(values, weight):
    return weight @ values / weight.sum()


def harmonic_support(supports):
    """The rows behind a plain mean of terms that rest on these."""
    return np.sqrt(len(supports) ** 3 / np.sum(np.power(supports, -2.0)))


# Intervals


def student(freedom):
    return Z if freedom == np.inf else special.stdtrit(freedom, 0.975)


def two_sided(value, variance, freedom=np.inf):
    return 2 * stats.t.sf(abs(value) / np.sqrt(variance), freedom)


def wilson(share, n):
    """W(p, n)."""
    low, high = proportion_confint(share * n, n, method="wilson")

    def poisson(events):
        return stats.gamma.ppf(0.05, events) / n if events > 1e-9 else 0.0

    if share * n <= 3 + 1e-9:
        low = min(low, poisson(share * n))
    if (1 - share) * n <= 3 + 1e-9:
        high = max(high, 1 - poisson((1 - share) * n))
    return np.array([low, high])


def padded(value, variance, support, least=0):
    """E(x, v, n₀), for a value between `least` and 1."""
    width = 1 - least
    x, v = (value - least) / width, variance / width**2
    return least + width * wilson(x, (x * (1 - x) + 2 / support) / (v + 2 / support**2))


def hall(skew, n):
    """The standard errors from a mean to its upper limit, by Hall's (1992) transformation."""
    t, a = student(n - 1), skew / np.sqrt(n)
    return 3 / a * (1 - np.cbrt(1 - a * (t + a / 6))) if abs(a) > 1e-6 else t


def loss_limits(value, variance, skew, n, extra):
    """Gamma limits, where the upper one allows for the skew and for `extra` from one more row."""

    def gamma(share, centre, spread):
        return stats.gamma.ppf(share, centre**2 / spread, scale=spread / centre)

    high = gamma(0.975, value + extra, variance + extra**2)
    high = max(high, value + hall(skew, n) * np.sqrt(variance))
    return np.array([gamma(0.025, value, variance), high])


def one_more(variance, step, freedom):
    """M(v, d)."""
    return step + student(freedom) * np.sqrt(variance + step**2)


def difference(value, variance, freedom=np.inf, p_value=None, diluted=1.0, most=np.inf):
    """A difference, its limits and p-value. The limit nearer 0 follows a test that is given."""
    size = abs(value)
    near = far = student(freedom) * np.sqrt(variance)
    if p_value is None:
        p_value = two_sided(value, variance, freedom)
    elif (p_value < 0.05) != (size > near):
        near = min(size * Z / stats.norm.isf(p_value / 2), size + far)
    if near < size:
        near = size - (size - near) * diluted
    down, up = (near, far) if value >= 0 else (far, near)
    return value, max(value - down, -most), min(value + up, most), p_value


def mcnemar(right, was_right):
    gained, lost, n = np.sum(right > was_right), np.sum(right < was_right), len(right)
    change = 1.0 * right - was_right
    p_value = stats.binomtest(gained, gained + lost).pvalue
    return difference(change.mean(), change.var() / n + 2 / n**2, p_value=p_value)


def newcombe(later, first):
    """The difference of two estimates from different rows, with its limits and p-value."""
    value = later.value - first.value
    down = np.hypot(later.value - later.limits[0], first.limits[1] - first.value)
    up = np.hypot(later.limits[1] - later.value, first.value - first.limits[0])
    return value, value - down, value + up, two_sided(value, ((down if value > 0 else up) / Z) ** 2)


# Each kind of metric. An estimate has a `value`, its `limits`, and `minus` another model's.


class Table:
    """Masks with a row per class, or per label of a multilabel task."""

    def __init__(self, rows):
        if rows.truth.ndim == 2:
            self.actual, self.predicted = rows.truth.T == 1, rows.pred.T == 1
            self.right = (rows.truth == rows.pred).all(axis=1)
        else:
            classes = np.unique(rows.truth)[:, None]
            self.actual, self.predicted = rows.truth == classes, rows.pred == classes
            self.right = rows.truth == rows.pred
        self.hits, self.either = self.actual & self.predicted, self.actual | self.predicted


def _macro(top, bottom, counted):
    return np.mean((top / np.where(bottom == 0, 1, bottom))[counted.real > 0])


def _f(t, w, beta=1):
    return (1 + beta**2) * (t.hits @ w), beta**2 * (t.actual @ w) + t.predicted @ w


def _kappa(t, w, power):
    confusion, steps = (t.actual * w) @ t.predicted.T, np.arange(len(t.actual))
    cost = (steps[:, None] != steps) * abs(steps[:, None] - steps) ** power
    chance = np.outer(confusion.sum(axis=1), confusion.sum(axis=0)) / w.sum()
    return 1 - np.sum(cost * confusion) / np.sum(cost * chance)


def _mcc(t, w):
    actual, predicted = t.actual @ w / w.sum(), t.predicted @ w / w.sum()
    spread = (1 - actual @ actual) * (1 - predicted @ predicted)
    return (mean(t.right, w) - actual @ predicted) / np.sqrt(spread)


def _answer_rates(t, w, answer):
    """The shares of the positive and of the negative rows that got one answer."""
    return [mean(t.predicted[answer], w * t.actual[k]) for k in (1, 0)]


SHARES = {
    "accuracy": lambda t, k: (t.right, np.ones_like(t.right)),
    "precision": lambda t, k: (t.hits[k], t.predicted[k]),
    "recall": lambda t, k: (t.hits[k], t.actual[k]),
    "specificity": lambda t, k: (t.hits[0], t.actual[0]),
    "npv": lambda t, k: (t.hits[0], t.predicted[0]),
    "false_alarm_rate": lambda t, k: (t.predicted[1], t.actual[0]),
    "flagged": lambda t, k: (t.predicted[1], np.ones_like(t.right)),
    "iou": lambda t, k: (t.hits[k], t.either[k]),
    "f1": lambda t, k: (t.hits[k], t.either[k]),
}
"""The rows that count, among the rows of the denominator. F1 is a function of that share."""

OF_COUNTS = {
    "balanced_accuracy": lambda t, w: _macro(t.hits @ w, t.actual @ w, t.actual @ w),
    "recall_macro": lambda t, w: _macro(t.hits @ w, t.actual @ w, t.actual @ w),
    "precision_macro": lambda t, w: _macro(t.hits @ w, t.predicted @ w, t.either @ w),
    "iou_macro": lambda t, w: _macro(t.hits @ w, t.either @ w, t.either @ w),
    "f1_macro": lambda t, w: _macro(*_f(t, w), t.either @ w),
    "f1_weighted": lambda t, w: mean(np.nan_to_num(np.divide(*_f(t, w))), t.actual @ w),
    "f1_micro": lambda t, w: np.divide(*np.sum(_f(t, w), axis=1)),
    "f2": lambda t, w: np.divide(*_f(t, w, 2))[1],
    "mcc": _mcc,
    "kappa": partial(_kappa, power=0),
    "quadratic_kappa": partial(_kappa, power=2),
    "lr_positive": lambda t, w: np.divide(*_answer_rates(t, w, 1)),
    "lr_negative": lambda t, w: np.divide(*_answer_rates(t, w, 0)),
}
OF_PRECISION = """precision npv f1 f2 iou precision_macro f1_macro iou_macro mcc kappa
    quadratic_kappa""".split()  # noqa: SIM905


def typical(weight):
    """The weight of a row that is drawn in proportion to its weight."""
    return weight @ weight / weight.sum() if weight.any() else 0.0


class _OfLabels:
    """The jackknife over rows or clusters, or with weights the influence function."""

    def __init__(self, name, rows):
        self.name, self.rows, self.table = name, rows, Table(rows)
        self.class_rows = np.array([kish(rows.weight * mask) for mask in self.table.actual])
        self.heavy = max(typical(rows.weight * ~mask) for mask in self.table.actual)
        self.downsampled = rows.weighted and name in OF_PRECISION

    def variance(self, metric):
        rows = self.rows
        if rows.cluster is not None:
            return cluster_variance(leave_out(metric, rows.weight, rows.clusters), rows)
        if rows.weighted:
            return linear_variance(influences(metric, rows.weight), rows)
        return jackknife(leave_out(metric, rows.weight, np.eye(len(rows.weight), dtype=bool)))

    @np.errstate(divide="ignore", invalid="ignore")
    def minus(self, first):
        if self.name == "accuracy" and self.rows.plain:
            return mcnemar(self.table.right, first.table.right)
        variance = self.variance(lambda w: self.metric(w) - first.metric(w))
        pad = 2 / min(self.support, first.support) ** 2
        if self.downsampled:
            pad += max(abs(m.value) / (1 + m.heavy_support) for m in (self, first)) ** 2
        return difference(self.value - first.value, variance + pad)


class Share(_OfLabels):
    def __init__(self, name, rows, label=1):
        super().__init__(name, rows)
        counted, among = SHARES[name](self.table, label)
        mapped = (lambda j: 2 * j / (1 + j)) if name == "f1" else (lambda share: share)

        def share(w):
            return mean(counted, w * among)

        value, n = share(rows.weight), kish(rows.weight * among)
        limits = wilson(value, n) if rows.plain else padded(value, self.variance(share), n)
        if self.downsampled:
            self.heavy_support = rows.weight @ among / self.heavy
            limits[0] = min(limits[0], padded(value, self.variance(share), self.heavy_support)[0])
        self.value, self.limits = mapped(value), mapped(limits)
        self.metric = lambda w: mapped(share(w))
        self.support = 2 * self.class_rows.min() if name in ("f1", "iou") else n


class OfCounts(_OfLabels):
    def __init__(self, name, rows, metric=None):
        super().__init__(name, rows)
        self.metric = metric or partial(OF_COUNTS[name], self.table)
        self.value = x = self.metric(rows.weight)
        self.support, variance = self._support(self.class_rows), self.variance(self.metric)
        if name.startswith("lr_"):
            share = padded(x / (1 + x), variance / (1 + x) ** 4, self.support)
            self.limits = share / (1 - share)
        else:
            least = -1 if name == "mcc" or "kappa" in name else 0
            self.limits = padded(x, variance, self.support, least)
            if self.downsampled:
                self.heavy_support = self._support(self.table.actual @ rows.weight / self.heavy)
                self.limits[0] = min(
                    self.limits[0], padded(x, variance, self.heavy_support, least)[0]
                )

    def _support(self, rows):
        """n₀, from the rows that each true class counts as."""
        name, t, w = self.name, self.table, self.rows.weight
        predicted = t.predicted @ w / w.sum()
        if name in ("f1_weighted", "f1_micro"):
            return rows.sum()
        if name == "f2":
            hits = t.predicted[1] & t.actual[1]
            return rows[1] * (1 - hits @ w / (t.actual[1] @ w)) + rows.sum() * predicted[1]
        if name == "mcc" or "kappa" in name:
            return 2 * rows @ (1 - predicted)
        if name.startswith("lr_"):
            positive, negative = _answer_rates(t, w, int(name == "lr_positive"))
            return (positive + negative) * rows[int(positive < negative)]
        return harmonic_support(rows)


def _roc_auc(truth, score):
    wins = (np.sign(score[truth, None] - score[~truth]) + 1) / 2  # every pair of rows
    return lambda w: w[truth] @ wins @ w[~truth] / w[truth].sum() / w[~truth].sum()


def _average_precision(truth, score):
    flagged = score >= score[truth, None]
    return lambda w: mean((flagged & truth) @ w / (flagged @ w), w[truth])


def _rate(name, truth, flags, w):
    """At the threshold of each row of `flags`."""
    counted, among = {
        "recall": (flags, truth),
        "precision": (truth, flags),
        "specificity": (~flags, ~truth),
    }[name]
    return (counted & among) @ w / (among @ w)


def _ks(truth, score, weight):
    def gap(flags, w):
        return _rate("recall", truth, flags, w) + _rate("specificity", truth, flags, w) - 1

    flags = score >= np.unique(score)[:, None]
    return partial(gap, flags[gap(flags, weight).argmax()])


def _at_level(name, truth, score, weight):
    """The best rate at a level of another, which it trades for along the curve's slope there."""
    sought, _, held, level = name.split("_")
    level, flags = float(level), score >= np.unique(score[truth])[::-1, None]
    gains, rates = (_rate(rate, truth, flags, weight) for rate in (sought, held))

    def curve(least):
        return gains * (rates >= least - 1e-12)

    value, best = curve(level).max(), flags[curve(level).argmax()]
    if value == 0:  # no threshold reaches the level
        return lambda w: 0 * w.sum()
    among = {"recall": truth, "precision": best, "specificity": ~truth}[held]
    n = (len(set(score[truth])) + len(set(score[~truth])) - 2) * mean(among, weight)
    noise = 2 * np.sqrt(level * (1 - level) / n) + 1 / n
    low, high = max(level - noise, 0), min(level + noise, 1)
    looser, stricter = curve(low).max() - value, value - curve(high).max()
    slope = (looser + stricter) / (high - low)
    if held == "precision":
        slope = max(slope, looser / (level - low), stricter / noise)
    return lambda w: (
        _rate(sought, truth, best, w)
        + slope * (_rate(held, truth, best, w) - _rate(held, truth, best, weight))
    )


class OfRanks:
    """The influence function, averaged over the columns of scores. For ROC AUC it is DeLong's."""

    def __init__(self, name, rows):
        self.name, self.rows = name, rows
        truths = Table(rows).actual if rows.score.ndim == 2 else [rows.truth == 1]
        columns = map(self._column, truths, np.atleast_2d(rows.score.T))
        values, influence, supports, luck = zip(*columns, strict=True)
        self.value, self.influence = np.mean(values), np.mean(influence, axis=0)
        self.support, variance = harmonic_support(supports), linear_variance(self.influence, rows)
        least = -1 if name == "gini" else 0
        low, high = padded(self.value, variance, self.support, least)
        self.heavy_support = np.inf
        if rows.weighted and "precision" in name:
            self.heavy_support = rows.weight @ truths[0] / typical(rows.weight * ~truths[0])
            low = min(low, padded(self.value, variance, self.heavy_support)[0])
        self.limits = max(low - luck[0], least), high

    def _column(self, truth, score):
        name, weight = self.name, self.rows.weight
        positives, negatives = kish(weight * truth), kish(weight * ~truth)
        support, luck = 2 * min(positives, negatives), 0.0
        if name in ("roc_auc", "gini"):
            area, n = _roc_auc(truth, score), np.where(truth, positives, negatives)
            metric = area if name == "roc_auc" else lambda w: 2 * area(w) - 1
            return metric(weight), influences(metric, weight) * np.sqrt(n / (n - 1)), support, luck
        if name == "ks":
            metric, luck = _ks(truth, score, weight), 0.7 * np.sqrt(1 / positives + 1 / negatives)
        elif name == "average_precision":
            metric, support = _average_precision(truth, score), positives
        else:
            metric, support = _at_level(name, truth, score, weight), positives
        return metric(weight), influences(metric, weight), support, luck

    def minus(self, first):
        variance = linear_variance(self.influence - first.influence, self.rows)
        variance += (max(self.value, first.value) / (1 + self.heavy_support)) ** 2
        most = 2 if self.name == "gini" else 1
        return difference(self.value - first.value, max(variance, self.support**-2), most=most)


class Slope:
    """A logistic regression on the score's logit, with the sandwich's influences."""

    def __init__(self, name, rows):
        inside = (rows.score > 0) & (rows.score < 1)
        x = np.column_stack(
            [np.ones(len(inside)), special.logit(np.where(inside, rows.score, 0.5))]
        )
        weight = rows.weight * inside
        fit = GLM(rows.truth[inside], x[inside], Binomial(), var_weights=weight[inside]).fit(
            tol=1e-14
        )
        share = special.expit(x @ fit.params)
        bread = np.linalg.inv((x.T * weight * share * (1 - share)) @ x)
        self.rows, self.value = rows, fit.params[1]
        self.influence = (rows.truth - share) * inside * (x @ bread[1])
        self.limits = self.value + Z * np.sqrt(linear_variance(self.influence, rows)) * np.array(
            [-1, 1]
        )

    def minus(self, first):
        variance = linear_variance(self.influence - first.influence, self.rows)
        floor = kish(self.rows.weight * self.rows.truth) ** -2
        return difference(self.value - first.value, max(variance, floor))


def _outcomes(rows):
    """0 or 1 for each score."""
    return rows.truth if rows.truth.shape == rows.score.shape else Table(rows).actual.T


def _log_loss(rows):
    if rows.truth.shape != rows.score.shape:
        return -np.log(rows.score[_outcomes(rows)])
    given = np.where(rows.truth, rows.score, 1 - rows.score)
    return -np.log(given).reshape(len(given), -1).mean(axis=1)


def _brier(rows):
    squares = (rows.score - _outcomes(rows)).reshape(len(rows.truth), -1) ** 2
    return squares.mean(axis=1) if rows.truth.ndim == 2 else squares.sum(axis=1)


def _error(rows):
    return rows.pred - rows.truth


PER_ROW = {
    "log_loss": _log_loss,
    "brier": _brier,
    "top_2_accuracy": lambda r: np.sum(r.score > r.score[_outcomes(r)][:, None], axis=1) < 2,
    "mae": lambda r: abs(_error(r)),
    "wape": lambda r: abs(_error(r)),
    "mse": lambda r: _error(r) ** 2,
    "rmse": lambda r: _error(r) ** 2,
    "r2": lambda r: _error(r) ** 2,
    "bias": _error,
    "mape": lambda r: abs(_error(r) / r.truth),
    "smape": lambda r: 2 * abs(_error(r)) / (abs(r.truth) + abs(r.pred)),
    "rmsle": lambda r: (np.log1p(r.pred) - np.log1p(r.truth)) ** 2,
    "pinball_0.9": lambda r: np.maximum(0.1 * _error(r), -0.9 * _error(r)),
    "poisson_deviance": lambda r: 2 * (r.truth * np.log(r.truth / r.pred) + _error(r)),
    "gamma_deviance": lambda r: 2 * (r.truth / r.pred - 1 - np.log(r.truth / r.pred)),
    "grade": lambda r: r.pred,
}


class _OfMeans:
    def __init__(self, name, rows):
        self.name, self.rows, self.values = name, rows, 1.0 * PER_ROW[name](rows)
        self.n, self.mean = kish(rows.weight), mean(self.values, rows.weight)
        self.freedom = self.n - 1 if rows.cluster is None else np.inf
        self.variance = mean_variance(self.values, rows)

    def shape(self):
        """The skew of the values, and the independent rows that their mean amounts to."""
        weight, n = self.rows.weight, self.n
        second, third = (mean((self.values - self.mean) ** k, weight) for k in (2, 3))
        if self.rows.cluster is not None:
            sizes = self.rows.clusters @ weight
            design_effect = max(1, self.variance * n / second)
            n = min(n, max(len(sizes), n / design_effect * len(sizes) / kish(sizes)))
        return third / second**1.5, n

    def paired_t(self, first):
        """The variance of the difference in means, and its p-value."""
        variance = mean_variance(self.values - first.values, self.rows)
        return variance, two_sided(self.mean - first.mean, variance, self.freedom)


class PassRate(_OfMeans):
    def __init__(self, name, rows):
        super().__init__(name, rows)
        self.value = x = self.mean
        self.limits = wilson(x, self.n) if rows.plain else padded(x, self.variance, self.n)

    def minus(self, first):
        if self.rows.plain:
            return mcnemar(self.values, first.values)
        variance, p_value = self.paired_t(first)
        return difference(self.value - first.value, variance + 2 / self.n**2, self.freedom, p_value)


class Mean(_OfMeans):
    """Student's t, with a longer side if the values are clearly skewed."""

    def __init__(self, name, rows):
        super().__init__(name, rows)
        self.value, (skew, n) = self.mean, self.shape()
        near = far = student(self.freedom) * np.sqrt(self.variance)
        if abs(skew) > 2 * np.sqrt(6 / n):
            step = np.max(np.sign(skew) * (self.values - self.mean)) / n
            far = hall(abs(skew), n) * np.sqrt(self.variance)
            far = max(far, one_more(self.variance, step, self.freedom))
        self.limits = self.value + np.array([-near, far] if skew > 0 else [-far, near])

    def minus(self, first):
        return difference(self.value - first.value, self.paired_t(first)[0], self.freedom)


class Loss(_OfMeans):
    """A mean loss, its root, or its ratio to a mean of the truth."""

    def __init__(self, name, rows):
        super().__init__(name, rows)
        self.divisor = mean(self._divisors(rows.weight), rows.weight)
        self.value = self._of(self.mean, self.divisor)
        least = {"log_loss": np.log(self.n), "brier": 1}.get(name, 0)
        self.worst = max(self.values.max(), least)
        if name in ("mse", "rmse", "r2") and self.worst > 3 * self.mean * np.log(self.n):
            self.worst *= 2
        if name in ("r2", "wape"):
            ends = self._ratio_limits()
        else:
            skew, n = self.shape()
            ends = loss_limits(self.mean, self.variance, skew, n, self.worst / n)
        most = {"brier": 1 + (np.ndim(rows.score) > rows.truth.ndim), "smape": 2}
        self.limits = np.sort(self._of(ends, self.divisor)).clip(max=most.get(name, np.inf))

    def _divisors(self, w):
        truth = self.rows.truth
        if self.name == "r2":
            return (truth - mean(truth, w)) ** 2
        return abs(truth) if self.name == "wape" else np.ones(len(w))

    def _of(self, loss, divisor):
        if self.name in ("rmse", "rmsle"):
            return np.sqrt(loss)
        return 1 - loss / divisor if self.name == "r2" else loss / divisor

    def _ratio_limits(self):
        weight, divisors = self.rows.weight, self._divisors(self.rows.weight)
        variance = mean_variance(self.values / self.mean - divisors / self.divisor, self.rows)

        def reach(values):
            centre = mean(values, weight)
            step = (values.max() - centre) / self.n
            dominance = min(1, step / np.sqrt(mean((values - centre) ** 2, weight) / self.n))
            step = min(step / centre, dominance * np.sqrt(variance))
            return one_more(variance, step, self.freedom)

        return self.mean * np.exp([-reach(divisors), reach(self.values)])

    def metric(self, w):
        return self._of(mean(self.values, w), mean(self._divisors(w), w))

    def _diluted(self):
        """What is left of a small difference after one more row that both models miss badly."""
        if self.name not in ("rmse", "r2", "wape"):
            return 1.0

        def rise(extra):
            low, high = self._of(self.mean * np.array([1, 9 / 8]) + extra, self.divisor + extra)
            return high - low

        return rise(self.worst / self.n) / rise(0)

    def minus(self, first):
        weight, value = self.rows.weight, self.value - first.value
        linearised = influences(lambda w: self.metric(w) - first.metric(w), weight) * weight.sum()
        variance, p_value = mean_variance(linearised, self.rows), self.paired_t(first)[1]
        if p_value >= 0.05 and (winsorised := self._winsorised(first)):
            sure, p_value = winsorised
            half = np.sign(value) * student(self.freedom) * np.sqrt(variance)
            near = value - half if abs(value) > abs(half) else value * sure
            return value, *sorted([near, value + half]), p_value
        return difference(value, variance, self.freedom, p_value, self._diluted())

    def _winsorised(self, first):
        """The sure share of a difference and its p-value, if a few wild rows hid a clear one."""
        lead, wild = self.mean - first.mean, min(10, (len(self.values) + 80) // 100)
        worst, untamed = (self if lead > 0 else first).values.max(), self.paired_t(first)[0]
        if self.rows.score is not None or wild * (worst / self.n) ** 2 < untamed / 2:
            return None
        gaps = np.sign(lead) * (self.values - first.values)
        gaps = gaps.clip(max=np.sort(gaps)[-wild - 1])
        centre, variance = mean(gaps, self.rows.weight), mean_variance(gaps, self.rows)
        sure = centre - student(self.freedom) * np.sqrt(variance)
        if sure > 0 and variance < untamed / 2:
            return sure / abs(lead), two_sided(centre, variance, self.freedom)
        return None


class Median:
    """Woodruff's interval for the median absolute error."""

    def __init__(self, name, rows):
        self.rows, errors, n = rows, abs(_error(rows)), kish(rows.weight)

        def quantile(share):
            sides = np.clip([share - 1e-12, share + 1e-12], 0, 1)
            return np.quantile(errors, sides, weights=rows.weight, method="inverted_cdf").mean()

        self.value = quantile(0.5)
        above, variance = np.sign(errors - self.value) / 2, 0.25 / n
        if rows.cluster is not None:
            variance = max(variance, mean_variance(above, rows))
        reach = Z * np.sqrt(variance) + 0.5 / n
        low, high = self.limits = quantile(0.5 - reach), quantile(0.5 + reach)
        self.linearised = above * (high - low) / (2 * min(reach, 0.5))
        if reach >= 0.5:
            self.limits = 0, max(high, 2 * Loss("mae", rows).limits[1])

    def minus(self, first):
        variance = mean_variance(self.linearised - first.linearised, self.rows)
        return difference(self.value - first.value, variance)


class Cost:
    """The total of `prices[row, answer]` over the answers that were given."""

    def __init__(self, rows, prices):
        self.rows, weight = rows, rows.weight
        self.paid = prices[np.arange(len(prices)), rows.pred]
        stakes = Table(rows).actual * weight * prices.max(axis=1)
        self.dear = max(stake @ stake / stake.sum() for stake in stakes)
        self.value = weight @ self.paid
        low, high = loss_limits(self.value, self._variance(self.paid), 0, len(weight), self.dear)
        saved = prices[:, np.argmin(weight @ prices)] - self.paid
        reach = Z * np.sqrt(self._variance(saved))
        in_doubt = high - self.value < weight @ saved <= reach
        self.limits = low, self.value + reach if in_doubt else high

    def _variance(self, paid):
        return linear_variance(paid - mean(paid, self.rows.weight), self.rows)

    def minus(self, first):
        variance = self._variance(self.paid - first.paid)
        return difference(self.value - first.value, variance + 2 * self.dear**2)


@np.errstate(divide="ignore", invalid="ignore")
def estimate(name, rows):
    """The reference for a metric, by the name that it has in a report."""
    if name in PER_ROW:
        if name in ("grade", "top_2_accuracy") and np.isin(PER_ROW[name](rows), (0, 1)).all():
            return PassRate(name, rows)
        return (Mean if name in ("grade", "bias") else Loss)(name, rows)
    if name in SHARES:
        return Share(name, rows)
    if name in OF_COUNTS:
        return OfCounts(name, rows)
    return {"median_ae": Median, "calibration_slope": Slope}.get(name, OfRanks)(name, rows)
