"""How often the 95% intervals hold the true value, and how wide they are.

Run as `python -m benchmarks.coverage [TRIALS] [PATTERN]`, where a regular expression picks among
names such as "binary, weights"; `--cells` lists every cell that misses a target. True values come
from two million rows, or are those of the real file that is sampled. A width is the median
interval's, as a multiple of the range that holds 95% of the estimates.
"""

from __future__ import annotations

import argparse
import re
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import fourfold

EXAMPLES = Path(__file__).parents[1] / "examples"
POPULATION = 2_000_000
LEAST_COVERAGE, MOST_WIDTH = 92, 1.5


@fourfold.metric(best="high")
def own_profit(tp, fp, fn, tn):
    return (40 * tp - 5 * fp) / (tp + fp + fn + tn)


@fourfold.metric(best="low")
def own_overshoot(truth, pred):
    return np.maximum(pred - truth, 0)


@fourfold.metric(best="low")
def own_shortfall(truth, pred):
    return np.maximum(truth - pred, 0)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def shared(values, cluster):
    """Each cluster's rows take one value."""
    return values if cluster is None else values[cluster]


def noise(random, shape, cluster):
    """Standard normal values, of which a cluster shares half the variance."""
    return (random.normal(size=shape) + shared(random.normal(size=shape), cluster)) / np.sqrt(2)


def binary(rate, random, rows, cluster):
    many = cluster is not None and cluster.max() >= 20  # a few clusters of one class would lack one
    y = shared((random.random(rows) < rate).astype(int), cluster if many else None)
    logit = 1.5 * (1.5 * y + noise(random, rows, cluster)) - 1.125 + np.log(rate / (1 - rate))
    scores = {"a": sigmoid(logit), "b": sigmoid(logit + random.normal(size=rows))}
    names = (
        "accuracy balanced_accuracy precision recall specificity npv f1 f2 iou mcc kappa "
        "lr_positive lr_negative roc_auc gini ks average_precision recall_at_specificity_0.9 "
        f"precision_at_recall_0.9 recall_at_precision_{0.9 if rate == 0.5 else 0.4} log_loss brier "
        "calibration_slope"
    )
    metrics = [*names.split(), own_profit]
    return {"truth": y, "score": scores, "threshold": rate, "metrics": metrics}


def multiclass(classes, random, rows, cluster):
    y = random.choice(classes, rows, p=(sizes := np.linspace(1, 3, classes)) / sizes.sum())
    logits = 2 * np.eye(classes)[y] + noise(random, (rows, classes), cluster)
    odds = {"a": np.exp(logits), "b": np.exp(logits + random.normal(0, 0.7, logits.shape))}
    scores = {name: o / o.sum(axis=1, keepdims=True) for name, o in odds.items()}
    names = (
        "accuracy balanced_accuracy precision_macro f1_macro f1_weighted iou_macro mcc kappa "
        "quadratic_kappa roc_auc log_loss brier top_2_accuracy"
    )
    metrics = [*names.split(), own_overshoot]
    return {"truth": y, "score": scores, "labels": range(classes), "metrics": metrics}


def multilabel(labels, random, rows, cluster):
    y = noise(random, (rows, 1), cluster) + random.normal(size=(rows, labels)) > 0.7
    logits = 2 * y - 1 + noise(random, (rows, 1), cluster) + random.normal(0, 0.5, y.shape)
    scores = {"a": sigmoid(logits), "b": sigmoid(logits + random.normal(0, 0.7, y.shape))}
    names = "accuracy precision_macro recall_macro f1_macro f1_micro roc_auc log_loss brier"
    return {"truth": y, "score": scores, "metrics": names.split()}


def forecasts(y, a, b, more=""):
    metrics = [*f"mae rmse r2 bias wape median_ae pinball_0.9 {more}".split(), own_shortfall]
    return {"truth": y, "pred": {"a": a, "b": b}, "task": "regression", "metrics": metrics}


def errors(heavy, random, rows, cluster):
    y = random.uniform(40, 100, rows) + 10 * np.tanh(noise(random, rows, cluster))
    error = 4 * noise(random, rows, cluster)
    if heavy:  # Student's t on 3 degrees of freedom
        error /= np.sqrt(random.chisquare(3, rows) / 3)
    return forecasts(y, y + error + 1, y + error + random.normal(0, 3, rows), "mape smape")


def skewed(random, rows, cluster):
    """A log-normal target, predicted by its mean."""
    mean = np.exp(3 + 0.6 * noise(random, rows, cluster))
    y = mean * np.exp(0.6 * noise(random, rows, cluster) - 0.18)
    other = mean * random.lognormal(0, 0.3, rows)
    return forecasts(y, mean, other, "rmsle poisson_deviance gamma_deviance")


def claims(random, rows, cluster):
    """95% zeros, and log-normal amounts."""
    chance = 0.1 * sigmoid(1.5 * noise(random, rows, cluster))
    y = (random.random(rows) < chance) * random.lognormal(6, 1, rows)
    mean = chance * np.exp(6.5)
    return forecasts(y, mean, mean * random.lognormal(0, 0.5, rows), "poisson_deviance")


def grades(passes, random, rows, cluster):
    """Pass or fail, or marks from 0 to 10 that crowd at the top."""
    ease = noise(random, rows, cluster)
    skill = {"a": ease + 1, "b": ease + 0.9 + random.normal(0, 0.5, rows)}
    marks = {k: s > 0 if passes else np.round(10 * sigmoid(2 * s + 1)) for k, s in skill.items()}
    return {"grade": marks}


def designed(draw, rows, cluster, weighted, random):
    weight = random.lognormal(0, 0.8, rows) if weighted else None
    return draw(random, rows, cluster) | {"weight": weight, "cluster": cluster}


def downsampled(kept, cut, scale, random):
    """500 positives, and 2,000 negatives that each stand for `kept`; or `scale` times as many."""
    y = np.arange(2500 * scale) < 500 * scale
    logit = 3 * y - cut + random.normal(size=len(y))
    scores = {"a": sigmoid(logit), "b": sigmoid(logit + random.normal(0, 0.4, len(y)))}
    names = "precision recall f1 f2 mcc balanced_accuracy roc_auc average_precision"
    return {"truth": y, "score": scores, "weight": np.where(y, 1, kept), "metrics": names.split()}


@cache
def example(name):
    """A bundled file as arguments. Its `person` is left out, since rows are drawn one by one."""
    file = {"spending": "randhie_spend_regression", "big claims": "randhie_big_claim_binary"}
    table = pd.read_csv(EXAMPLES / f"{file.get(name, 'digits_multiclass_text')}.csv")
    if name == "spending":
        return forecasts(*table[["y_true", "pred_a", "pred_b"]].to_numpy().T)
    if name == "big claims":
        scores = {model: table[f"score_{model}"].to_numpy() for model in "ab"}
        names = "balanced_accuracy precision recall f1 roc_auc average_precision log_loss brier"
        more = {"threshold": 0.05, "task": "binary", "labels": [0, 1]}
    else:
        scores = {model: table.filter(like=f"proba_{model}_").to_numpy() for model in "ab"}
        names = "accuracy balanced_accuracy f1_macro mcc roc_auc log_loss brier"
        more = {"labels": range(10)}
    truth = np.unique(table.y_true, return_inverse=True)[1]
    return {"truth": truth, "score": scores, "metrics": names.split(), **more}


def resampled(name, rows, random):
    whole = example(name)
    role, size = "pred" if "pred" in whole else "score", len(whole["truth"])
    picked = np.arange(size) if rows is None else random.integers(size, size=rows)
    outputs = {model: column[picked] for model, column in whole[role].items()}
    return whole | {"truth": whole["truth"][picked], role: outputs}


def persistent(random, shape, rho):
    """Standard normal values that follow an AR(1) process along the last axis."""
    steps = random.normal(size=shape)
    steps[..., 1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], steps)


def backtest(series, cutoffs, ahead, spacing, rho, shocks, random):
    """Two equal forecasters, whose errors persist, and of which a share is common to all series."""
    which, cutoff, step = np.indices((series, cutoffs, ahead)).reshape(3, -1)
    day, days = cutoff * spacing + step, cutoffs * spacing + ahead
    each, common = (persistent(random, (3, n, days), rho) for n in (series, 1))
    both, a, b = (np.sqrt(1 - shocks) * each + np.sqrt(shocks) * common)[:, which, day]
    y = 50 + 10 * random.normal(size=len(day))
    related = {"time": cutoff, "cluster": which if series > 1 else None}
    return forecasts(y, y + both + a, y + both + b) | (related if cutoffs < POPULATION else {})


DATA = {
    "binary": [partial(binary, 0.5), partial(binary, 0.1)],
    "multiclass": [partial(multiclass, 3), partial(multiclass, 10)],
    "multilabel": [partial(multilabel, 4)],
    "grades": [partial(grades, True), partial(grades, False)],
    "normal": [partial(errors, False)],
    "skewed": [skewed],
    "claims": [claims],
    "heavy": [partial(errors, True)],
}
ZIPF = np.arange(200).repeat(np.round(340 / np.arange(1, 201)).astype(int))
DESIGNS = {
    "300 rows": (300, None, False),
    "2,000 rows": (2000, None, False),
    "weights": (1000, None, True),
    "400 clusters": (2000, np.arange(2000) // 5, False),
    "200 unequal clusters": (len(ZIPF), ZIPF, False),
    **{f"{n} clusters": (950, np.arange(950) % n, False) for n in (19, 5, 2)},
}
TIMES = {
    "730 days, AR(1) 0.8": (1, 730, 1, 1, 0.8, 0),
    "365 independent days": (1, 365, 1, 1, 0, 0),
    "200 daily cutoffs, 21 ahead": (1, 200, 21, 1, 0.8, 0),
    "10 series, 3 cutoffs": (10, 3, 14, 14, 0.8, 0),
    "40 series with shared shocks, 12 cutoffs": (40, 12, 7, 7, 0.8, 0.5),
    "30 series with shared shocks, 52 overlapping cutoffs": (30, 52, 4, 1, 0.5, 0.5),
    "200 series, 4 cutoffs": (200, 4, 7, 7, 0.8, 0),
    "200 series, 2 cutoffs": (200, 2, 7, 7, 0.8, 0),
}
"""Series, cutoffs, steps ahead, steps between cutoffs, persistence, and the share of shocks."""

JOBS = [
    *(
        (
            data,
            partial(designed, draw, POPULATION, None, False),
            {name: partial(designed, draw, *design) for name, design in DESIGNS.items()},
        )
        for data, draws in DATA.items()
        for draw in draws
    ),
    *(
        (
            "downsampled",
            partial(downsampled, kept, cut, 2000),
            {f"negatives kept 1 in {kept:,}": partial(downsampled, kept, cut, 1)},
        )
        for kept in (20, 100, 1000)
        for cut in (2.5, 3.3)
    ),
    *(
        (
            name,
            partial(resampled, name, None),
            {f"{n:,} rows of {name}": partial(resampled, name, n) for n in (50, 200, 2000)},
        )
        for name in ("spending", "big claims", "digits")
    ),
    (
        "time",
        partial(backtest, 1, POPULATION, 1, 1, 0, 0),
        {name: partial(backtest, *design) for name, design in TIMES.items()},
    ),
]
"""Each kind of data, what draws its population, and what draws each of its samples."""


class Cell(NamedTuple):
    data: str
    design: str
    metric: str
    kind: str
    coverage: float
    width: float


def estimates(arguments):
    results = fourfold.evaluate(**arguments).results
    rows = {(r.metric, "value"): r for r in results.metrics if r.label is None and r.model == "a"}
    return rows | {(r.metric, "difference"): r for r in results.differences}


def simulate(trials, pattern, job):
    (data, population, designs), cells = JOBS[job], []
    chosen = [design for design in designs if re.search(pattern, f"{data}, {design}")]
    truth = estimates(population(np.random.default_rng(0))) if chosen else {}
    for design in chosen:
        intervals, random = defaultdict(list), np.random.default_rng(1)
        for _ in range(trials):
            for key, row in estimates(designs[design](random)).items():
                if row.low is not None and key in truth:  # pass@1 needs ids, which that lacks
                    intervals[key].append((row.value, row.low, row.high))
        for key, rows in intervals.items():
            value, low, high = np.transpose(rows)
            covered = (low <= truth[key].value) & (truth[key].value <= high)
            width = np.median(high - low) / np.ptp(np.quantile(value, [0.025, 0.975]))
            cells.append(Cell(data, design, *key, 100 * covered.mean(), width))
    return cells


def summary(cells):
    coverage, width = np.transpose([(cell.coverage, cell.width) for cell in cells])
    worst = cells[coverage.argmin()]
    covered = f"{worst.coverage:.0f} / {np.median(coverage):.0f}"
    return f"{covered} | {np.median(width):.1f} | {worst.metric}, {worst.data}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="?", type=int, default=500)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--cells", action="store_true")
    asked = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        jobs = pool.map(partial(simulate, asked.trials, asked.pattern), range(len(JOBS)))
        cells = [cell for job in jobs for cell in job]
    table = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        table[cell.design][cell.kind].append(cell)
    print("| Rows | Values: coverage | width | worst | Differences: coverage | width | worst |")
    print("|---|--:|--:|---|--:|--:|---|")
    for design, row in table.items():
        print(f"| {design} | {summary(row['value'])} | {summary(row['difference'])} |")
    short = [cell for cell in cells if cell.coverage < LEAST_COVERAGE]
    wide = [cell for cell in cells if cell.width > MOST_WIDTH]
    print(f"\nOf {len(cells)} cells, {len(short)} cover too little and {len(wide)} are too wide.")
    for cell in (short + wide) * asked.cells:
        print(*cell[:4], f"{cell.coverage:.1f}% {cell.width:.2f}", sep="\t")


if __name__ == "__main__":
    main()
