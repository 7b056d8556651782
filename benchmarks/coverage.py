"""How often the 95% intervals hold the true value, and how wide they are.

Run as `python -m benchmarks.coverage [TRIALS] [DATA...]`; `--cells` lists every cell that misses a
target. True values come from two million rows. A width is the median interval's, as a multiple of
the range that holds 95% of the estimates.
"""

from __future__ import annotations

import argparse
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

import fourfold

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
    y = shared((random.random(rows) < rate).astype(int), cluster)
    logit = 1.5 * (1.5 * y + noise(random, rows, cluster)) - 1.125 + np.log(rate / (1 - rate))
    scores = {"a": sigmoid(logit), "b": sigmoid(logit + random.normal(size=rows))}
    names = (
        "accuracy balanced_accuracy precision recall specificity npv f1 f2 iou mcc kappa "
        "lr_positive lr_negative roc_auc gini ks average_precision recall_at_specificity_0.9 "
        f"precision_at_recall_0.9 recall_at_precision_{0.9 if rate == 0.5 else 0.4} log_loss brier"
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
    "300 rows": (300, None),
    "2,000 rows": (2000, None),
    "weights": (1000, None),
    "clusters": (2000, np.arange(2000) // 5),
    "unequal clusters": (len(ZIPF), ZIPF),
}


class Cell(NamedTuple):
    data: str
    variant: int
    design: str
    metric: str
    kind: str
    coverage: float
    width: float


def estimates(arguments):
    results = fourfold.evaluate(**arguments).results
    found = {(r.metric, "value"): r for r in results.metrics if r.label is None and r.model == "a"}
    return found | {(r.metric, "difference"): r for r in results.differences}


def sample(draw, design, random):
    rows, cluster = DESIGNS[design]
    weight = random.lognormal(0, 0.8, rows) if design == "weights" else None
    return draw(random, rows, cluster) | {"weight": weight, "cluster": cluster}


def simulate(trials, designs, job):
    random, draw, cells = np.random.default_rng(0), DATA[job[0]][job[1]], []
    truth = estimates(draw(random, POPULATION, None))
    for design in designs:
        found = defaultdict(list)
        for _ in range(trials):
            for key, row in estimates(sample(draw, design, random)).items():
                if row.low is not None:
                    found[key].append((row.value, row.low, row.high))
        for key, rows in found.items():
            value, low, high = np.transpose(rows)
            held = (low <= truth[key].value) & (truth[key].value <= high)
            width = np.median(high - low) / np.ptp(np.quantile(value, [0.025, 0.975]))
            cells.append(Cell(*job, design, *key, 100 * held.mean(), width))
    return cells


def summary(cells):
    coverage, width = np.transpose([(cell.coverage, cell.width) for cell in cells])
    held = f"{coverage.min():.0f} / {np.median(coverage):.0f}"
    return f"{held} | {np.median(width):.1f} / {width.max():.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="?", type=int, default=1000)
    parser.add_argument("data", nargs="*", metavar="|".join(DATA))
    parser.add_argument("--design", action="append", choices=DESIGNS)
    parser.add_argument("--cells", action="store_true")
    asked = parser.parse_args()
    jobs = [(name, at) for name in asked.data or DATA for at in range(len(DATA[name]))]
    with ProcessPoolExecutor() as pool:
        found = pool.map(partial(simulate, asked.trials, asked.design or DESIGNS), jobs)
        cells = [cell for own in found for cell in own]
    table = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        table[cell.data, cell.design][cell.kind].append(cell)
    print("| Data | Rows | Values: coverage | width | Differences: coverage | width |")
    print("|---|---|--:|--:|--:|--:|")
    for (data, design), row in table.items():
        print(f"| {data} | {design} | {summary(row['value'])} | {summary(row['difference'])} |")
    short = [cell for cell in cells if cell.coverage < LEAST_COVERAGE]
    wide = [cell for cell in cells if cell.width > MOST_WIDTH]
    print(f"\nOf {len(cells)} cells, {len(short)} cover too little and {len(wide)} are too wide.")
    for cell in (short + wide) * asked.cells:
        print(*cell[:5], f"{cell.coverage:.1f}% {cell.width:.2f}", sep="\t")


if __name__ == "__main__":
    main()
