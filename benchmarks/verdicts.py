"""How often the gate, costs and calibration give the right verdict, on data made to know it.

Run as `python -m benchmarks.verdicts [TRIALS] [TABLE...]`. `TABLES` lists the tables. Cells of
12,000 rows get half the trials, and those of 100,000 a fifth.
"""

from __future__ import annotations

import sys
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets, ensemble, neural_network

from fourfold import compare, evaluate

POPULATION = 1_000_000
SIZES = {200: 1, 2000: 1, 12_000: 2, 100_000: 5}
"""Rows, and what the trials are divided by."""
EXAMPLES = Path(__file__).parents[1] / "examples"


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def softmax(z):
    odds = np.exp(z - z.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


# Each gives a truth, the keyword for its models, and a maker of models with noise of their own.


def scores(random, rows, shift=0.0, width=()):
    z = 1.5 * random.normal(size=(rows, *width)) + shift
    truth = (random.random(z.shape) < sigmoid(z)).astype(int)
    return truth, "score", lambda noise: sigmoid(z + noise * random.normal(size=z.shape))


def rare_scores(random, rows):
    return scores(random, rows, shift=-4.8)


def tags(random, rows):
    return scores(random, rows, width=(5,))


def class_scores(random, rows):
    z = 2 * random.normal(size=(rows, 10))
    truth = (z + random.gumbel(size=z.shape)).argmax(axis=1)
    truth[:10] = np.arange(10)
    return truth, "score", lambda noise: softmax(z + noise * random.normal(size=z.shape))


def answers(random, rows):
    """Right 95% of the time, with no mistakes in common: the hardest case for the gate."""
    truth = random.integers(5, size=rows)

    def model(noise):
        return np.where(random.random(rows) < 0.1 * noise, (truth + 1) % 5, truth)

    return truth, "pred", model


def quantities(random, rows, draw=np.random.Generator.standard_normal):
    mean = 3 * random.normal(size=rows)
    return mean + draw(random, rows), "pred", lambda noise: mean + noise * draw(random, rows)


def heavy_tails(random, rows):
    return quantities(random, rows, lambda random, rows: random.standard_t(3, rows))


def skewed(random, rows):
    mean = random.lognormal(0, 0.7, rows)
    truth = mean * random.lognormal(-0.5, 1, rows)
    return truth, "pred", lambda noise: mean * random.lognormal(0, noise / 2, rows)


KINDS = (scores, rare_scores, class_scores, answers, tags, quantities, heavy_tails, skewed)


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def share(count, trials):
    return f"{100 * count / trials:.1f}"


def outcomes(cases, trials, random, sizes=SIZES, rule="no-regression"):
    """A row for each maker of reports, with the percentages that pass, are undecided and fail."""
    row("Pass / undecided / fail", *(f"{size:,}" for size in sizes))
    print("|---|" + "--:|" * len(sizes))
    for name, make in cases.items():
        cells = []
        for size, fewer in sizes.items():
            tried = trials // fewer
            seen = Counter(make(random, size).require(rule)[0].outcome for _ in range(tried))
            shares = (100 * seen[outcome] / tried for outcome in ("pass", "undecided", "fail"))
            cells.append(" / ".join(f"{share:.0f}" for share in shares))
        row(name.replace("_", " "), *cells)


def noisier(kind, noise, random, rows):
    truth, part, model = kind(random, rows)
    return evaluate(truth, **{part: {"old": model(0.5), "new": model(noise)}})


def nearly_perfect(right, random, rows):
    truth = np.arange(rows) % 2
    return evaluate(
        truth, {n: truth ^ (random.random(rows) > r) for n, r in (("old", 0.995), ("new", right))}
    )


def equal(trials, random):
    cases = {kind.__name__: partial(noisier, kind, 0.5) for kind in KINDS}
    outcomes(cases | {"99.5% right": partial(nearly_perfect, 0.995)}, trials, random)


def shrunken(kind, random, rows):
    truth, _, model = kind(random, rows)
    old = model(0.5)
    return evaluate(truth, {"old": old, "new": 0.7 * old})


def worse(trials, random):
    cases = {f"{k.__name__}, four times the noise": partial(noisier, k, 2.0) for k in KINDS}
    cases |= {f"{k.__name__} times 0.7": partial(shrunken, k) for k in (quantities, skewed)}
    outcomes(cases | {"99.5% to 98.6% right": partial(nearly_perfect, 0.986)}, trials, random)


def retrained(trials, random):
    """Two of eight seeds, on new rows. Some seeds are truly worse than others."""
    rows, train = 204_000, 4000
    classes = datasets.make_classification(rows, n_informative=8, flip_y=0.1, random_state=0)
    amounts = datasets.make_friedman1(rows, noise=2, random_state=0)
    trees = {"n_estimators": 60, "min_samples_leaf": 5}
    boosted = {"max_iter": 60, "max_features": 0.5, "early_stopping": False}
    network = {"hidden_layer_sizes": 32, "early_stopping": True, "learning_rate_init": 0.01}
    learners = {
        "forest, classes": (ensemble.RandomForestClassifier, trees, classes),
        "boosting, classes": (ensemble.HistGradientBoostingClassifier, boosted, classes),
        "network, classes": (neural_network.MLPClassifier, network, classes),
        "forest, quantities": (ensemble.RandomForestRegressor, trees, amounts),
        "boosting, quantities": (ensemble.HistGradientBoostingRegressor, boosted, amounts),
    }

    def case(learner, options, data):
        (x, y), scored = data, data is classes
        fits = (learner(**options, random_state=s).fit(x[:train], y[:train]) for s in range(8))
        outputs = [m.predict_proba(x)[:, 1] if scored else m.predict(x) for m in fits]

        def make(random, size):
            at = train + random.choice(rows - train, size, replace=False)
            old, new = (outputs[seed][at] for seed in random.permutation(8)[:2])
            return evaluate(y[at], **{"score" if scored else "pred": {"old": old, "new": new}})

        return make

    outcomes({name: case(*learner) for name, learner in learners.items()}, trials, random)


def files(trials, random):
    """Rows drawn from the examples. Two models are made equal by swapping them on half the rows."""
    claims = pd.read_csv(EXAMPLES / "randhie_big_claim_binary.csv")
    spend = pd.read_csv(EXAMPLES / "randhie_spend_regression.csv")
    digits = pd.read_csv(EXAMPLES / "digits_multiclass_text.csv")

    def case(table, part, old, new, swapped=False):
        truth, pair = table.y_true.to_numpy(), np.array([old, new])

        def make(random, size):
            at, side = (
                random.integers(len(table), size=size),
                random.integers(1 + swapped, size=size),
            )
            models = {"old": pair[side, at], "new": pair[1 - side, at]}
            return evaluate(truth[at], **{part: models})

        return make

    score, amount = claims.score_a, spend.pred_a
    cases = {
        "claims, equal": case(claims, "score", score, claims.score_b, swapped=True),
        "spending, equal": case(spend, "pred", amount, spend.pred_b, swapped=True),
        "digits, equal": case(digits, "pred", digits.pred_a, digits.pred_b, swapped=True),
        "claims, shuffled": case(claims, "score", score, random.permutation(score)),
        "claims divided by 4": case(claims, "score", score, score / 4),
        "spending times 0.7": case(spend, "pred", amount, 0.7 * amount),
        "spending, all zeros": case(spend, "pred", amount, 0 * amount),
    }
    outcomes(cases, trials, random)


def runs(trials, random):
    """Each run has rows of its own."""

    def case(kind, change=lambda output: output, noise=0.5, later=None):
        def make(random, size):
            (y0, part, old), (y1, _, new) = kind(random, size), (later or kind)(random, size)
            both = {"old": {"y": y0, "m": old(0.5)}, "new": {"y": y1, "m": change(new(noise))}}
            return compare(both, truth="y", on=False, **{part: "m"})

        return make

    cases = {f"{k.__name__}, equal": case(k) for k in (scores, rare_scores, quantities, skewed)}
    cases |= {
        "positives become commoner": case(rare_scores, later=partial(scores, shift=-4.1)),
        "scores, four times the noise": case(scores, noise=2.0),
        "rare scores divided by 4": case(rare_scores, lambda score: score / 4),
        "skewed times 0.7": case(skewed, lambda amount: 0.7 * amount),
    }
    outcomes(cases, trials, random, {size: SIZES[size] for size in (200, 2000, 12_000)})


def clusters(trials, random):
    """1,000 rows in so many clusters, in each of which a model has an error of its own size."""

    def case(noise, wild=0):
        def make(random, size):
            ids, truth = np.arange(1000) % size, 3 * random.normal(size=1000)
            old, new = (
                random.normal(size=1000) * random.uniform(0.5, 1.5, size)[ids] for _ in "ab"
            )
            new[0] += wild
            return evaluate(truth, {"old": truth + old, "new": truth + noise * new}, cluster=ids)

        return make

    cases = {"equal": case(1), "twice the error": case(2), "one wild row": case(1, wild=500)}
    outcomes(cases, trials, random, dict.fromkeys((2, 3, 5, 10, 50), 1))


def slices(trials, random):
    """So many slices of 100 graded rows, of which 70% pass."""

    def case(first_slice):
        def make(random, size):
            suite = np.arange(100 * size) // 100
            old, new = (
                random.random(len(suite)) < p for p in (0.7, np.where(suite, 0.7, first_slice))
            )
            return evaluate(grade={"old": old, "new": new}, by={"suite": suite})

        return make

    cases = {"equal": case(0.7), "one slice falls to 35%": case(0.35)}
    outcomes(cases, trials, random, dict.fromkeys((2, 10, 60), 1), "no-regression[suite=*]")


def winners(trials, random):
    row("20 equal models", "Rows", "A later one is recommended")
    print("|---|--:|--:|")
    for kind in scores, answers, quantities, skewed:
        for rows in 200, 2000:
            won = 0
            for _ in range(trials):
                truth, part, model = kind(random, rows)
                report = evaluate(truth, **{part: {f"m{at}": model(0.5) for at in range(20)}})
                won += report.results.leader not in (None, "m0")
            row(kind.__name__, f"{rows:,}", share(won, trials))


def baseline(trials, random):
    row("Models", "Shuffled: pass", "As made: pass")
    print("|---|--:|--:|")
    for kind in KINDS:
        passes = np.zeros(2)
        for _ in range(trials):
            truth, part, model = kind(random, 2000)
            models = {"shuffled": random.permutation(model(0.5)), "made": model(0.5)}
            passes += [
                c.passed for c in evaluate(truth, **{part: models}).require("beats-baseline")
            ]
        row(kind.__name__.replace("_", " "), *(share(count, trials) for count in passes))


def cost(trials, random):
    row("Positives", "A miss costs", "Threshold", "Rows", "Coverage", "Equal models told apart")
    print("|--:|---|---|--:|--:|--:|")
    for shift, positives in (0.0, "50%"), (-3.0, "10%"):
        truth, _, model = scores(random, POPULATION, shift)
        old, new = model(0.5), model(0.5)
        amounts = {
            "10": np.full(POPULATION, 10.0),
            "log-normal": random.lognormal(2, 1, POPULATION),
        }
        for name, amount in amounts.items():
            (curve,) = evaluate(truth, score=old, cost={"fp": 2, "fn": amount}).results.curves
            for threshold, rows in (None, 300), (None, 2000), (0.2, 300), (0.2, 2000):
                covered = apart = 0
                for _ in range(trials):
                    at = random.integers(POPULATION, size=rows)
                    report = evaluate(
                        truth[at],
                        score={"old": old[at], "new": new[at]},
                        cost={"fp": 2, "fn": amount[at]},
                        threshold=threshold,
                    )
                    used = threshold or report.results.thresholds[0].threshold or 1.0
                    real = np.interp(used, curve.thresholds[:0:-1], curve.cost[:0:-1])
                    found = report["cost", "old"]
                    covered += found.low <= real * rows / POPULATION <= found.high
                    gaps = report.results.differences
                    apart += next(g for g in gaps if g.metric == "cost").verdict != "unclear"
                cells = positives, name, "given" if threshold else "cheapest", f"{rows:,}"
                row(*cells, share(covered, trials), share(apart, trials))


def calibration(trials, random):
    row("Probabilities", "Rows", "Coverage", "Found, if right", "Found, if a fifth too low")
    print("|---|--:|--:|--:|--:|")
    for name, shift, size in ("50%", 0.0, 1), ("2%", -4.8, 1), ("10% in clusters of 10", -3.0, 10):
        for rows in 300, 20_000:
            covered, found = 0, Counter()
            for _ in range(trials):
                truth, _, model = scores(random, rows // size, shift)
                truth, right = truth.repeat(size), model(0).repeat(size)
                cluster = np.arange(rows) // size if size > 1 else None
                report = evaluate(
                    truth, score={"right": right, "low": 0.8 * right}, cluster=cluster
                )
                totals = report.results.calibration[0]
                covered += totals.low <= 1 <= totals.high
                found.update(f.model for f in report.findings if f.code == "miscalibrated")
            counts = covered, found["right"], found["low"]
            row(f"positives {name}", f"{rows:,}", *(share(count, trials) for count in counts))


TABLES = (
    equal,
    worse,
    retrained,
    files,
    runs,
    clusters,
    slices,
    winners,
    baseline,
    cost,
    calibration,
)

if __name__ == "__main__":
    for table in TABLES:
        if table.__name__ in sys.argv[2:] or len(sys.argv) < 3:
            table(int(sys.argv[1]) if sys.argv[1:] else 300, np.random.default_rng(0))
            print()
