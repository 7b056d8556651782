"""600 slices beside a pandas groupby over scikit-learn's bare metrics.

python -m benchmarks.many_slices [ROWS]
"""

import sys
import time

import numpy as np
import pandas as pd
from sklearn import metrics as sk

from fourfold import evaluate

SLICES, TURNS = 600, 10


def of_quantities(rows):
    metrics = sk.mean_absolute_error, sk.root_mean_squared_error, sk.r2_score
    return [metric(rows.truth, rows.output) for metric in metrics]


def of_scores(rows):
    return [metric(rows.truth, rows.output) for metric in (sk.roc_auc_score, sk.log_loss)]


def timed(job, turns):
    """The median of the later turns, once loops have been compiled, and the result."""
    seconds = []
    for _ in range(turns):
        start, result = time.perf_counter(), job()
        seconds.append(time.perf_counter() - start)
    return 1000 * np.median(seconds[turns // 2 :]), result


def main(rows=1e6):
    random, rows = np.random.default_rng(0), int(float(rows))
    output = 1 / (1 + np.exp(1 - 1.5 * random.normal(size=rows)))
    frame = pd.DataFrame({"output": output, "store": random.integers(SLICES, size=rows)})
    frame["member"] = np.arange(rows) // 5
    jobs = {
        "Regression": (output + random.normal(size=rows), "pred", of_quantities, "mae"),
        "Scores": (random.random(rows) < output, "score", of_scores, "roc_auc"),
    }
    print("| Job | fourfold | groupby | Times faster |\n|---|--:|--:|--:|")
    for name, (truth, part, bare, metric) in jobs.items():
        data = frame.assign(truth=truth)
        theirs, expected = timed(lambda: data.groupby("store").apply(bare), 2)  # noqa: B023
        for cluster in (None, "member"):
            given = {part: "output", "data": data, "by": "store", "cluster": cluster}
            ours, report = timed(lambda: evaluate("truth", **given), TURNS)  # noqa: B023
            assert np.isclose(report.get(metric, slice={"store": 7}), expected[7][0], 1e-9)
            job = name + ", with clusters" * bool(cluster)
            print(f"| {job} | {ours:.0f} ms | {theirs:.0f} ms | {theirs / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
