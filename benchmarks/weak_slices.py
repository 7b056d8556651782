"""How often a right model gets a weak slice, and how often a planted fault is found.

Also how often a slice is said to be constant or without a lead over guessing.

python -m benchmarks.weak_slices [reports per cell] [a regular expression for names]
"""

import re
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from benchmarks.coverage import persistent, resampled
from fourfold import evaluate

SIZES = ((600, 3), (4_000, 20), (40_000, 6))
"""Rows and slices."""
DESIGNS = ("plain", "weights", "clusters", "5 clusters", "downsampled")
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


def real(random, group, fault, name):
    """Rows drawn from a bundled file, so that no slice differs."""
    given = resampled(name, len(group), random)
    role = "pred" if "pred" in given else "score"
    output = given[role]["a"]
    output[fault] = random.permutation(output[fault])
    return given | {role: output, "metrics": None}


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
    **{f"{n} file, shuffled": partial(real, name=n) for n in ("spending", "big claims", "digits")},
}


def slices_named(given):
    """The weak slices, and by code the findings' slices."""
    report = evaluate(**given)
    named = {code: set() for code in ("constant-slice", "no-lead")}
    for finding in (finding for finding in report.findings if finding.code in named):
        named[finding.code].add(int(re.search(r"is (\d+)", finding.message)[1]))
    return {"weak": {size.slice[0].value for size in report.results.slices if size.weak}, **named}


def taken(given, rows):
    return {k: v[rows] if isinstance(v, np.ndarray) else v for k, v in given.items()}


def sample(random, model, design, rows, slices):
    """The arguments of one report. If a design names a harm, slice 0 has it."""
    group = random.integers(slices, size=rows)
    given = {**model(random, group, (group == 0) & (design == "fault")), "by": group}
    output, truth = given.get("score", given.get("pred")), given["truth"]
    if design == "weights":
        given["weight"] = random.lognormal(0, 0.7, rows)
    elif design == "clusters":  # copies of a row are the worst that a cluster can hold
        cluster = np.arange(rows).repeat(random.integers(1, CLUSTER, rows))
        given = taken(given, cluster) | {"cluster": cluster}
    elif design == "5 clusters":
        cluster = np.arange(rows).repeat(random.integers(1, CLUSTER, rows))
        given = taken(given, cluster) | {"cluster": cluster % 5}
    elif design == "downsampled":  # the rows whose truth is lowest, or the first label's
        common = (first := truth.reshape(rows, -1)[:, 0]) == first.min()
        kept = ~common | (random.random(rows) < 0.05)
        given = taken(given | {"weight": np.where(common, 20, 1)}, kept)
    elif design == "shuffled":
        output[group == 0] = random.permutation(output[group == 0])
    elif design == "constant":
        output[group == 0] = output[group == 0][0]
    return given


def percent(shares):
    return " / ".join(f"{100 * np.mean(share):.0f}" for share in shares)


def simulate(reports, name):
    random, cells = np.random.default_rng(0), []
    for size in SIZES:
        said = {
            design: [
                slices_named(sample(random, MODELS[name], design, *size)) for _ in range(reports)
            ]
            for design in (*DESIGNS, "fault", "shuffled", "constant")
        }
        right, faulty = [r for d in DESIGNS for r in said[d]], [r["weak"] for r in said["fault"]]
        cells += [
            percent([bool(r["weak"]) for r in said[design]] for design in DESIGNS),
            percent([[0 in weak for weak in faulty], [bool(weak - {0}) for weak in faulty]]),
            *(
                percent([[bool(r[code]) for r in right], [0 in r[code] for r in said[harm]]])
                for code, harm in (("no-lead", "shuffled"), ("constant-slice", "constant"))
            ),
        ]
    return f"| {name} | {' | '.join(cells)} |"


def by_month(reports):
    """Two years of days whose errors persist, and in which no month is worse than another."""
    random, day = np.random.default_rng(0), np.arange(720)
    for rho in (0, 0.5, 0.8):
        alarms = [[], []]
        for _ in range(reports):
            pred = random.normal(50, 10, len(day))
            given = {"truth": pred + 5 * persistent(random, len(day), rho), "pred": pred}
            for outcomes, time in zip(alarms, (None, day), strict=True):
                outcomes.append(bool(slices_named(given | {"by": day // 30, "time": time})["weak"]))
        print(f"By month, AR(1) {rho}: alarms without / with time=: {percent(alarms)}")


def main(reports=20, pattern=""):
    print(f"In %. Alarms: {' / '.join(DESIGNS)}. Found: the fault / another slice too.")
    print("No lead and constant: said of right models / of a slice that was made so.\n")
    kinds = ("Alarms", "Found", "No lead", "Constant")
    heads = [f"{kind}, {rows:,} in {n}" for rows, n in SIZES for kind in kinds]
    print(f"| Model, and its fault | {' | '.join(heads)} |\n|---|{'--:|' * len(heads)}")
    names = [name for name in MODELS if re.search(pattern, name)]
    with ProcessPoolExecutor() as pool:
        for line in pool.map(partial(simulate, int(reports)), names):
            print(line, flush=True)
    if re.search(pattern, "by month"):
        by_month(10 * int(reports))


if __name__ == "__main__":
    main(*sys.argv[1:])
