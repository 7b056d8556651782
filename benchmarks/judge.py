"""A judge that is checked: the coverage of the corrected grade, and its width.

Run as `python -m benchmarks.judge [TRIALS]`.
"""

from __future__ import annotations

import sys
from functools import partial

import numpy as np

from fourfold import InputError, evaluate

ROWS, SAMPLES = 5000, 10


def passes(random, checked, rate=0.6, kept=0.97, invented=0.31, design=""):
    """The judge passes `kept` of the right answers, and `invented` of the wrong ones."""
    question, options = np.arange(ROWS) // SAMPLES, {}
    chance, sample = np.full(ROWS, rate), random.permutation(ROWS) < checked
    if "questions" in design:
        chance = random.beta(rate, 1 - rate, ROWS // SAMPLES)[question]
        options = {"cluster": question}
    if design == "whole questions":
        sample = (random.permutation(ROWS // SAMPLES) < checked // SAMPLES)[question]
    if design == "weights":
        options = {"weight": random.uniform(0.1, 2, ROWS)}
    right = random.random(ROWS) < chance
    judge = random.random(ROWS) < np.where(right, kept, invented)
    return rate, judge, right, sample, options


def marks(random, checked, slips=0.5):
    """From 1 to 5. The judge gives one more on some rows."""
    human = random.choice(5, ROWS, p=[0.05, 0.1, 0.2, 0.3, 0.35]) + 1
    judge = np.minimum(human + (random.random(ROWS) < slips), 5)
    return 3.8, judge, human, random.permutation(ROWS) < checked, {}


CASES = {
    "A lenient judge": passes,
    "A judge that is 99% right": partial(passes, kept=0.99, invented=0.01),
    "A judge that guesses": partial(passes, kept=0.7, invented=0.7),
    "97% pass": partial(passes, rate=0.97),
    "Weights": partial(passes, design="weights"),
    "Ten samples a question": partial(passes, design="questions"),
    "The same, with whole questions checked": partial(passes, design="whole questions"),
    "Marks from 1 to 5": marks,
    "The same, rarely off": partial(marks, slips=0.05),
}


def trial(random, case, checked):
    """Whether the interval holds the truth, and its width over that of the checked rows alone."""
    truth, judge, human, sample, options = case(random, checked)
    ours = evaluate(grade=judge, human=np.where(sample, human, np.nan), **options)["grade"]
    alone = evaluate(grade=human[sample], **{k: v[sample] for k, v in options.items()})["grade"]
    return ours.low <= truth <= ours.high, (ours.high - ours.low) / (alone.high - alone.low)


def cell(random, case, checked, trials):
    try:
        coverage, width = np.mean([trial(random, case, checked) for _ in range(trials)], axis=0)
    except InputError:
        return "refused"
    return f"{coverage:.1%}, {width:.2f}"


def main(trials: int) -> None:
    sizes, random = (50, 100, 300), np.random.default_rng(0)
    print(f"| Coverage, and width | {' | '.join(f'{n} checked' for n in sizes)} |")
    print("|---|" + "--:|" * len(sizes))
    for name, case in CASES.items():
        cells = (cell(random, case, checked, trials) for checked in sizes)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
