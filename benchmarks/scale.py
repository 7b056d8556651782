"""Growth, memory and engines. Run as `python -m benchmarks.scale [PART...]`, on Linux."""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.command import predictions, python
from benchmarks.harness import best_time
from fourfold import evaluate

# The kernel's own figure: `getrusage` would inherit this process's peak.
PEAK = "print(int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) // 1000)"
REPORT = "from fourfold.cli import main\ntry: main()\nfinally: " + PEAK
BILLION = """
import math, time, numpy as np, fourfold
random, state, spent = np.random.default_rng(0), fourfold.Evaluator("binary"), 0.0
for _ in range(500):
    truth = random.integers(2, size=2_000_000)
    score = 1 / (1 + np.exp(0.5 - truth - random.normal(size=len(truth))))
    start = time.perf_counter()
    state.update(truth, score=score)
    spent += time.perf_counter() - start
start = time.perf_counter()
auc = state.report()["roc_auc"]
spent += time.perf_counter() - start
print(f"{spent:.0f} s in fourfold; ROC AUC {auc.value:.6f}, bound {auc.bound:.1e}, "
      f"in theory {(1 + math.erf(0.5)) / 2:.6f}; peak MB", end=" ")
"""


def _seconds(*columns, **options):
    return best_time(lambda: evaluate(*columns, **options), (), least_runs=3)[0]


def growth():
    """What ten times as much of each thing costs."""
    random, (truth, score) = np.random.default_rng(0), data.scores(10**7)
    y, s = truth[: 10**6], score[: 10**6]
    timings = {
        "rows, 1M to 10M": [_seconds(truth[:n], score=score[:n]) for n in (10**6, 10**7)],
        "classes, 1,000 to 10,000": [_seconds(*data.labels(10**6, k)) for k in (1000, 10_000)],
        "slices, 50 to 500": [
            _seconds(y, score=s, by=random.integers(k, size=len(y))) for k in (50, 500)
        ],
        "models, 2 to 20": [
            _seconds(y, score={f"m{k}": np.roll(s, k) for k in range(m)}) for m in (2, 20)
        ],
    }
    for rows in (10**6, 10**7):
        by = None, random.integers(50, size=rows)
        timings[f"no slices to 50, {rows:,} rows"] = [
            _seconds(truth[:rows], score=score[:rows], by=b) for b in by
        ]
    for name, (small, large) in timings.items():
        print(f"{name}: {small:.3f} s to {large:.3f} s, {large / small:.1f} times")


def _peak(rows, suffix, *flags):
    flags = "report", predictions(rows, suffix), "--positive", "fraud", *flags
    return python("-c", REPORT, *flags).split()[-1]


def memory():
    """The peak of the command's whole process."""
    for suffix in ("csv", "parquet"):
        few, many = (_peak(rows, suffix, "--pred", "pred") for rows in (10**7, 10**8))
        print(f"{suffix}: {_peak(10**7, suffix)} MB at 10M rows with scores;", end=" ")
        print(f"labels only, {few} MB at 10M and {many} MB at 100M")


def billion():
    """One billion rows through an Evaluator."""
    print(python("-c", BILLION + PEAK), end="")


def spark():
    """Accuracy, F1, ROC AUC and PR AUC of 2M cached rows, against MLlib on one session."""
    from pyspark.ml.evaluation import BinaryClassificationEvaluator as Binary
    from pyspark.ml.evaluation import MulticlassClassificationEvaluator as Multiclass
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.memory": "6g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    rows = session.read.parquet(str(Path(predictions(2 * 10**6, "parquet"))))
    rows = rows.selectExpr(
        "double(label = 'fraud') label", "double(pred = 'fraud') prediction", "score"
    ).cache()
    rows.count()

    def ours():
        report = evaluate(data=rows)
        return [report[name].value for name in ("accuracy", "f1", "roc_auc", "average_precision")]

    def mllib():
        labels = [
            Multiclass(metricName=m, metricLabel=1.0) for m in ("accuracy", "fMeasureByLabel")
        ]
        areas = [
            Binary(rawPredictionCol="score", metricName=m) for m in ("areaUnderROC", "areaUnderPR")
        ]
        return [evaluator.evaluate(rows) for evaluator in labels + areas]

    (fast, one), (slow, other) = (best_time(call, (), least_runs=2) for call in (ours, mllib))
    assert np.allclose(one, other, atol=1e-3), (one, other)  # MLlib's areas use 1,000 bins
    print(f"fourfold {fast:.1f} s, MLlib {slow:.1f} s: {slow / fast:.1f} times faster")


PARTS = {part.__name__: part for part in (growth, memory, billion, spark)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        print(f"\n## {name}: {PARTS[name].__doc__}")
        began = time.perf_counter()
        PARTS[name]()
        print(f"({time.perf_counter() - began:.0f} s)", file=sys.stderr)
