"""What 500 slices cost beside the plain report: python -m benchmarks.many_slices [rows]"""

import sys
import time

import numpy as np

from fourfold import evaluate

SLICES, TURNS = 500, 12


def jobs(random, rows):
    chance = 1 / (1 + np.exp(1 - 1.5 * random.normal(size=rows)))
    scored = {"truth": random.random(rows) < chance, "score": chance}
    return {
        "scores": scored,
        "weighted scores": scored | {"weight": random.random(rows)},
        "clustered scores": scored | {"cluster": np.arange(rows) // 5},
        "5 class scores": {
            "truth": random.integers(5, size=rows),
            "score": random.dirichlet(np.ones(5), rows),
        },
        "regression": {"truth": chance + random.normal(size=rows), "pred": chance},
    }


def main(rows=1e6):
    random, rows = np.random.default_rng(0), int(float(rows))
    group = random.integers(SLICES, size=rows)
    print(f"| Job | Plain | {SLICES} slices | Times |\n|---|--:|--:|--:|")
    for name, given in jobs(random, rows).items():
        seconds = np.zeros((TURNS, 2))
        for turn, sliced in np.ndindex(seconds.shape):
            start = time.perf_counter()
            evaluate(**given, by=group if sliced else None)
            seconds[turn, sliced] = time.perf_counter() - start
        plain, sliced = 1000 * np.median(seconds[TURNS // 2 :], axis=0)
        print(f"| {name} | {plain:.0f} ms | {sliced:.0f} ms | {sliced / plain:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
