"""How often the gate, costs and calibration give the right verdict, on data made to know it.

Run as `python -m benchmarks.verdicts [TRIALS] [gate|baseline|cost|calibration]`.
"""

from __future__ import annotations

import sys
from collections import Counter

import numpy as np

from fourfold import evaluate

POPULATION = 1_000_000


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


def gate(trials, random):
    row("Models", "Rows", "Equal: pass / undecided / fail", "Four times the noise: pass")
    print("|---|--:|--:|--:|")
    for kind in KINDS:
        for rows in 200, 2000:
            equal, worse = Counter(), 0
            for _ in range(trials):
                truth, part, model = kind(random, rows)
                models = {"old": model(0.5), "equal": model(0.5), "worse": model(2.0)}
                same, bad = evaluate(truth, **{part: models}).require("no-regression")
                equal[same.outcome] += 1
                worse += bad.passed
            outcomes = (share(equal[name], trials) for name in ("pass", "undecided", "fail"))
            row(
                kind.__name__.replace("_", " "),
                f"{rows:,}",
                " / ".join(outcomes),
                share(worse, trials),
            )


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


if __name__ == "__main__":
    for table in gate, baseline, cost, calibration:
        if table.__name__ in sys.argv[2:] or len(sys.argv) < 3:
            table(int(sys.argv[1]) if sys.argv[1:] else 500, np.random.default_rng(0))
            print()
