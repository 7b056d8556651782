"""The search for weak slices: its false alarms, its power, and its speed beside pysubgroup.

python -m benchmarks.explore [reports per cell] [rows to time]
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial

import numpy as np
import pandas as pd

from fourfold import evaluate

COLUMNS, ROWS, WORSE = 20, 20_000, 3.5
JOBS = ("fixed error rates", "decisions", "5 classes", "scores", "regression")
PLANTED = {"c2", "x3"}


def table(random, rows, job, planted):
    """Half of the columns are categories. Class shares, or levels, vary with three columns."""
    data = {f"c{at}": random.integers(8, size=rows) for at in range(COLUMNS // 2)}
    data |= {f"x{at}": random.random(rows) for at in range(COLUMNS // 2)}
    shift = (data["c0"] - 3.5) / 3 + 2 * (data["x0"] - 0.5) + (data["c1"] == 2)
    spot, luck = (data["c2"] == 5) & (data["x3"] >= 7 / 8) & planted, random.random(rows)
    chance = 1 / (1 + np.exp(-shift - 4 * random.normal(size=rows)))
    truth = random.random(rows) < chance
    if job == "regression":
        level = 10 * np.exp(shift)
        noise = np.sqrt(level) * random.standard_t(5, rows) * np.where(spot, WORSE, 1)
        outputs = {"y_true": level + noise, "y_pred": level}
    elif job in ("decisions", "scores"):  # 13% are wrong, and flipping 44% makes that 45%
        truth ^= spot & (luck < 0.44)
        output = {"score": chance} if job == "scores" else {"y_pred": chance >= 0.5}
        outputs = {"y_true": truth, **output}
    else:
        classes = 5 if job == "5 classes" else 2
        truth = random.binomial(classes - 1, 1 / (1 + np.exp(-shift)))
        wrong = luck < np.linspace(0.05, 0.15, classes)[truth] * np.where(spot, WORSE, 1)
        outputs = {"y_true": truth, "y_pred": (truth + wrong) % classes}
    return pd.DataFrame(data | outputs)


def named(data):
    return [set(size.slice.columns) for size in evaluate(data=data, explore=True).results.slices]


def simulate(reports, job):
    random = np.random.default_rng(0)
    alarms = np.mean([bool(named(table(random, ROWS, job, False))) for _ in range(reports)])
    found = [named(table(random, ROWS, job, True)) for _ in range(reports)]
    hit, more = np.mean([(PLANTED in own, len(own) > (PLANTED in own)) for own in found], axis=0)
    return f"| {job} | {alarms:.1%} | {hit:.1%} | {more:.1%} |"


def with_pysubgroup(data, job):
    import pysubgroup as ps

    outputs = list(data.columns[COLUMNS:])
    answer = data.score >= 0.5 if job == "scores" else data.y_pred
    if job == "regression":
        data, target = data.assign(error=abs(answer - data.y_true)), ps.NumericTarget("error")
        quality = ps.StandardQFNumeric(0.5)
    else:
        data, target = data.assign(error=answer != data.y_true), ps.BinaryTarget("error", True)
        quality = ps.StandardQF(0.5)
    space = ps.create_selectors(data, nbins=8, ignore=[*outputs, "error"])
    task = ps.SubgroupDiscoveryTask(data, target, space, result_set_size=3, depth=2, qf=quality)
    with redirect_stdout(None), np.errstate(all="ignore"):
        return ps.Apriori().execute(task).results[0][1]


def seconds(call):
    start = time.perf_counter()
    found = call()
    return time.perf_counter() - start, found


def speed(rows):
    print("\n| Job | First call | Repeated | pysubgroup | Times faster |\n|---|--:|--:|--:|--:|")
    for job in ("fixed error rates", "scores", "regression"):
        data = table(np.random.default_rng(0), rows, job, True)
        times, found = zip(*[seconds(partial(named, data)) for _ in range(5)], strict=True)
        assert found[0] == [PLANTED], found[0]
        theirs, best = seconds(partial(with_pysubgroup, data, job))[0], min(times)
        print(f"| {job} | {times[0]:.2f} s | {best:.2f} s | {theirs:.1f} s | {theirs / best:.0f} |")


def main(reports=200, rows=1e6):
    if int(reports):
        print("| Job | Healthy, names any | Planted pair named | Another too |\n|---|--:|--:|--:|")
        with ProcessPoolExecutor() as pool:
            for line in pool.map(partial(simulate, int(reports)), JOBS):
                print(line, flush=True)
    if float(rows):
        speed(int(float(rows)))


if __name__ == "__main__":
    main(*sys.argv[1:])
