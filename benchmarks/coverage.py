"""How often the 95% intervals hold the true value, and how often a healthy slice is called weak.

Run as `python -m benchmarks.coverage [TRIALS]`. True values come from two million rows.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from fourfold import evaluate

POPULATION = 2_000_000
CLUSTER = 5  # rows


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def noise(random, shape, clustered):
    """Standard normal values, of which a cluster shares half the variance."""
    own = random.normal(size=shape)
    if not clustered:
        return own
    shared = random.normal(size=own[::CLUSTER].shape).repeat(CLUSTER, axis=0)
    return (own + shared) / np.sqrt(2)


def binary(rate, random, rows, clustered):
    y = (random.random(rows) < rate).astype(int)
    y = y[::CLUSTER].repeat(CLUSTER) if clustered else y
    logit = 1.5 * (1.5 * y + noise(random, rows, clustered)) - 1.125 + np.log(rate / (1 - rate))
    scores = {"a": sigmoid(logit), "b": sigmoid(logit + random.normal(size=rows))}
    miss = 4 if rate == 0.5 else random.lognormal(1.5, 1, rows)
    return {"truth": y, "score": scores, "threshold": rate, "cost": {"fp": 1, "fn": miss}}


def multiclass(classes, random, rows, clustered):
    y = random.choice(classes, rows, p=(sizes := np.linspace(1, 3, classes)) / sizes.sum())
    logits = 2 * np.eye(classes)[y] + noise(random, (rows, classes), clustered)
    odds = {"a": np.exp(logits), "b": np.exp(logits + random.normal(0, 0.7, logits.shape))}
    scores = {name: o / o.sum(axis=1, keepdims=True) for name, o in odds.items()}
    return {"truth": y, "score": scores, "labels": range(classes)}


def multilabel(labels, random, rows, clustered):
    y = noise(random, (rows, 1), clustered) + random.normal(size=(rows, labels)) > 0.7
    logits = 2 * y - 1 + noise(random, (rows, 1), clustered) + random.normal(0, 0.5, y.shape)
    return {
        "truth": y,
        "score": {"a": sigmoid(logits), "b": sigmoid(logits + random.normal(0, 0.7, y.shape))},
    }


def regression(tails, random, rows, clustered):
    y = random.uniform(20, 80, rows) + 10 * np.tanh(noise(random, rows, clustered))
    error = 4 * noise(random, rows, clustered)
    if tails == "heavy":  # Student's t on 3 degrees of freedom
        error /= np.sqrt(random.chisquare(3, rows) / 3)
    return {"truth": y, "pred": {"a": y + error + 1, "b": y + error + random.normal(0, 3, rows)}}


MODELS = {
    "binary": [partial(binary, 0.5), partial(binary, 0.1)],
    "multiclass": [partial(multiclass, 3), partial(multiclass, 10)],
    "multilabel": [partial(multilabel, 4)],
    "regression": [partial(regression, "normal")],
    "heavy tails": [partial(regression, "heavy")],
}
DESIGNS = [("plain", 300), ("plain", 2000), ("weights", 1000), ("clusters", 2000)]


def draw(model, design, rows, random):
    arguments = model(random, rows, design == "clusters")
    if design == "weights":
        arguments["weight"] = random.lognormal(0, 0.8, rows)
    if design == "clusters":
        arguments["cluster"] = np.arange(rows) // CLUSTER
    return arguments


def estimates(results):
    found = {(r.metric, "value"): r for r in results.metrics if r.label is None and r.model == "a"}
    return found | {(r.metric, "difference"): r for r in results.differences}


def simulate(trials, job):
    """Per (metric, value or difference): the coverage in each design."""
    random, cells = np.random.default_rng(0), defaultdict(list)
    truth = evaluate(**draw(job, "plain", POPULATION, random)).results
    for design, rows in DESIGNS:
        hits = defaultdict(list)
        for _ in range(trials):
            results = evaluate(**draw(job, design, rows, random)).results
            for key, row in estimates(results).items():
                if row.low is not None:
                    hits[key].append(row.low <= estimates(truth)[key].value <= row.high)
            if results.costs and design != "weights":
                best, curve = results.thresholds[0], truth.curves[0]
                cost = np.interp(best.threshold, curve.thresholds[:0:-1], curve.cost[:0:-1])
                cost *= rows / POPULATION
                hits["held-out cost", "value"].append(
                    best.held_out_low <= cost <= best.held_out_high
                )
        for key, held in hits.items():
            cells[key].append(100 * np.mean(held))
    return cells


def false_alarms(trials, job):
    """The share of reports that name one of 20 slices which differ only by chance."""
    random, shares = np.random.default_rng(1), []
    for design, rows in DESIGNS[1:]:
        alarms = 0
        for _ in range(trials):
            by = random.integers(20, size=rows // CLUSTER).repeat(CLUSTER)
            arguments = draw(job, design, rows, random) | {"by": by, "cost": None}
            if "score" in arguments:  # the test of slices looks at labels alone
                cut = arguments.pop("threshold", None)
                scores = arguments.pop("score").items()
                arguments["pred"] = {k: s >= cut if cut else s.argmax(axis=1) for k, s in scores}
            alarms += any(size.weak for size in evaluate(**arguments).results.slices)
        shares.append(f"{design} {100 * alarms / trials:.1f}")
    return ", ".join(shares)


def summary(cells):
    return f"{min(cells):.1f} / {np.median(cells):.1f} / {max(cells):.1f}" if cells else ""


def main(trials):
    print("| Data | Metric | Value: least / median / most | Difference |\n|---|---|--:|--:|")
    jobs = [(name, job) for name, models in MODELS.items() for job in models]
    with ProcessPoolExecutor() as pool:
        table = defaultdict(lambda: defaultdict(list))
        found = pool.map(partial(simulate, trials), [job for _, job in jobs])
        for (name, _), cells in zip(jobs, found, strict=True):
            for (metric, kind), shares in cells.items():
                table[name, metric][kind] += shares
        for (name, metric), row in table.items():
            print(f"| {name} | {metric} | {summary(row['value'])} | {summary(row['difference'])} |")
        names = [name for name in MODELS if name != "multilabel"]
        rates = pool.map(partial(false_alarms, trials // 4), [MODELS[name][0] for name in names])
        for name, rate in zip(names, rates, strict=True):
            print(f"\nFalse alarms per 100 reports, {name}: {rate}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
