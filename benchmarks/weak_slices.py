"""How often a right model gets a weak slice, and how often a planted fault is found.

python -m benchmarks.weak_slices [reports per cell] [a regular expression for names]
"""

import re
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from fourfold import evaluate

SIZES = ((600, 3), (4_000, 20), (40_000, 6))
"""Rows and slices."""
DESIGNS = ("plain", "weights", "clusters")
CLUSTER = 5


def expit(z):
    return 1 / (1 + np.exp(-z))


def drawn(random, chances):
    return (chances.cumsum(axis=1) < random.random((len(chances), 1))).sum(axis=1)


def fixed_rates(random, group, fault, classes):
    """Each class has its own error rate, and the slices very different shares of the classes."""
    truth = drawn(random, random.dirichlet(np.full(classes, 2.0), group.max() + 1)[group])
    wrong = random.random(len(group)) < np.linspace(0.05, 0.25, classes)[truth] * (1 + 2 * fault)
    return {"truth": truth, "pred": (truth + wrong) % classes}


def chances(random, group, fault, centre, threshold=None, harm="shuffled", raw=False):
    """True probabilities, whose level and, unless they are cut, spread differ between slices."""
    slices = group.max() + 1
    spread = 1.5 if threshold else random.uniform(0.7, 2, slices)[group]
    shift = random.uniform(-1.5, 1.5, slices)[group] + centre
    score = expit(spread * random.normal(size=len(group)) + shift)
    truth = random.random(len(group)) < score
    score[fault] = random.permutation(score[fault]) if harm == "shuffled" else score[fault] / 3
    if threshold:
        return {"truth": truth, "pred": score >= threshold}
    return {"truth": truth, "score": np.log(score) if raw else score}


def posteriors(random, group, fault, classes, scored):
    """The best that can be done with the same evidence, and class shares that differ."""
    prior = random.dirichlet(np.full(classes, 1.5), group.max() + 1)[group]
    truth = drawn(random, prior)
    evidence = random.normal(size=prior.shape) + 2 * np.eye(classes)[truth]
    evidence[fault] = random.permutation(evidence[fault])
    score = prior * np.exp(2 * evidence)
    score /= score.sum(axis=1, keepdims=True)
    answer = {"score": score, "labels": range(classes)} if scored else {"pred": score.argmax(1)}
    return {"truth": truth, "task": "multiclass", **answer}


def tags(random, group, fault, scored):
    shift = random.uniform(-2.5, 0, (group.max() + 1, 6))[group]
    common = random.normal(size=(len(group), 1))
    score = expit(shift + common + 1.5 * random.normal(size=shift.shape))
    truth = random.random(score.shape) < score
    score[fault] = random.permutation(score[fault])
    return {"truth": truth, **({"score": score} if scored else {"pred": score >= 0.5})}


def amounts(random, group, fault, kind, swing=0.0, harm="noise"):
    """The true mean of series whose levels span three orders of magnitude."""
    level = np.exp(random.uniform(-1, 6, group.max() + 1))[group]
    mean = level * np.exp(swing * random.normal(size=len(group)))
    if kind == "counts":
        truth = random.poisson(mean)
    elif kind == "log-normal":
        truth = mean * random.lognormal(-0.5, 1, len(mean))
    elif kind == "claims":
        truth = mean * (random.random(len(mean)) < 0.05) * random.exponential(20, len(mean))
    else:
        truth = mean + random.standard_t(3, len(mean))
    if harm == "noise":
        noise = (
            3 * np.std((truth - mean)[fault]) * random.normal(size=len(mean)) if fault.any() else 0
        )
        return {"truth": truth, "pred": mean + fault * noise, "task": "regression"}
    return {"truth": truth, "pred": mean * (1 + fault), "task": "regression"}


MODELS = {
    "2 classes, fixed error rates": partial(fixed_rates, classes=2),
    "5 classes, fixed error rates": partial(fixed_rates, classes=5),
    "decisions at 0.5": partial(chances, centre=0, threshold=0.5),
    "decisions at 0.05, rare positives": partial(chances, centre=-4, threshold=0.05),
    "probabilities, shuffled": partial(chances, centre=0),
    "rare probabilities, too low": partial(chances, centre=-3.5, harm="low"),
    "raw scores, shuffled": partial(chances, centre=-1, raw=True),
    "4 classes, decisions": partial(posteriors, classes=4, scored=False),
    "30 classes, decisions": partial(posteriors, classes=30, scored=False),
    "4 classes, probabilities": partial(posteriors, classes=4, scored=True),
    "6 labels, decisions": partial(tags, scored=False),
    "6 labels, probabilities": partial(tags, scored=True),
    "counts, doubled": partial(amounts, kind="counts", harm="bias"),
    "counts that swing, noisy": partial(amounts, kind="counts", swing=0.7),
    "log-normal, doubled": partial(amounts, kind="log-normal", harm="bias"),
    "log-normal that swings, noisy": partial(amounts, kind="log-normal", swing=0.7),
    "claims, 95% zeros, noisy": partial(amounts, kind="claims", swing=0.3),
    "heavy tails, noisy": partial(amounts, kind="t", swing=0.3),
}


def weak(random, model, design, rows, slices, planted):
    """The weak slices of one report. Slice 0 is the one with the fault."""
    group = random.integers(slices, size=rows)
    given = {**model(random, group, (group == 0) & planted), "by": group}
    if design == "weights":
        given["weight"] = random.lognormal(0, 0.7, rows)
    if design == "clusters":  # copies of a row are the worst that a cluster can hold
        cluster = np.arange(rows).repeat(random.integers(1, CLUSTER, rows))
        given = {k: v[cluster] if isinstance(v, np.ndarray) else v for k, v in given.items()}
        given["cluster"] = cluster
    return {size.slice[0].value for size in evaluate(**given).results.slices if size.weak}


def simulate(reports, name):
    random, model, cells = np.random.default_rng(0), MODELS[name], []
    for size in SIZES:
        alarms = [
            np.mean([bool(weak(random, model, d, *size, False)) for _ in range(reports)])
            for d in DESIGNS
        ]
        found = [weak(random, model, "plain", *size, True) for _ in range(reports)]
        power = np.mean([0 in own for own in found]), np.mean([bool(own - {0}) for own in found])
        cells += [" / ".join(f"{100 * x:.0f}" for x in part) for part in (alarms, power)]
    return f"| {name} | {' | '.join(cells)} |"


def main(reports=200, pattern=""):
    print(f"In %. Alarms: {' / '.join(DESIGNS)}. Found: the fault / another slice too.\n")
    heads = [f"{kind}, {rows:,} in {n}" for rows, n in SIZES for kind in ("Alarms", "Found")]
    print(f"| Model, and its fault | {' | '.join(heads)} |\n|---|{'--:|' * len(heads)}")
    names = [name for name in MODELS if re.search(pattern, name)]
    with ProcessPoolExecutor() as pool:
        for line in pool.map(partial(simulate, int(reports)), names):
            print(line, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
