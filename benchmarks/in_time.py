"""How often equal forecasters are told apart, and months are called weak, when errors persist.

Run as `python -m benchmarks.in_time [TRIALS] [backtests|months]`.
"""

from __future__ import annotations

import sys
from functools import partial

import numpy as np

from benchmarks.verdicts import row, share
from fourfold import evaluate


def persistent(random, shape, rho):
    """AR(1) along the last axis, with a variance of 1."""
    values = random.normal(size=shape)
    for at in range(1, shape[-1]):
        values[..., at] = rho * values[..., at - 1] + np.sqrt(1 - rho**2) * values[..., at]
    return values


def days(random, worse, length=730, rho=0.8):
    """A regression with a column of dates."""
    truth = random.normal(50, 10, length)
    a, b = truth + persistent(random, (2, length), rho) * [[1], [worse]]
    date = np.datetime64("2024-01-01") + np.arange(length)
    return {"pred": ["a", "b"], "data": {"date": date, "y_true": truth, "a": a, "b": b}}


def backtest(random, worse, series, cutoffs, ahead=7, apart=7, shared=0.0):
    """Each model misses by a level of its own, which lasts as long as its forecasts overlap.

    That is partly a trait of the series, and for the `shared` part hits all series at once.
    """
    size, length = random.lognormal(3, 1, (series, 1)), 60 + cutoffs * apart + ahead
    values = size * (20 + persistent(random, (series, length), 0.5))
    ends = 59 + apart * np.arange(cutoffs)
    times = (ends[:, None] + 1 + np.arange(ahead)).ravel()
    data = {"unique_id": np.arange(series).repeat(len(times)), "ds": np.tile(times, series)}
    data |= {"cutoff": np.tile(ends.repeat(ahead), series), "y": values[:, times].ravel()}
    for model, scale in ("a", 1), ("b", worse):
        shocks = random.normal(size=(series + 1, cutoffs + (lasts := ahead // apart) - 1))
        shocks = np.lib.stride_tricks.sliding_window_view(shocks, lasts, 1).sum(-1) / lasts**0.5
        level = (
            shocks[1:] + shared * shocks[0] + 0.5 * (series > 1) * random.normal(size=(series, 1))
        )
        own = level.repeat(ahead, 1) + 0.5 * random.normal(size=(series, len(times)))
        data[model] = (size * (20 + scale * own)).ravel()
    steps = np.tile(np.arange(length), series)
    history = {"unique_id": np.arange(series).repeat(length), "ds": steps, "y": values.ravel()}
    return {"data": data, "history": history}


DESIGNS = {
    "730 days, AR(1) 0.8": days,
    "365 independent days": partial(days, length=365, rho=0),
    "1 series, 200 daily cutoffs, 21 ahead": partial(
        backtest, series=1, cutoffs=200, ahead=21, apart=1
    ),
    "10 series, 3 cutoffs": partial(backtest, series=10, cutoffs=3),
    "40 series with shared shocks, 12 cutoffs": partial(backtest, series=40, cutoffs=12, shared=1),
    "30 series, 52 overlapping cutoffs, shared shocks": partial(
        backtest, series=30, cutoffs=52, ahead=28, shared=0.7
    ),
    "200 series, 4 cutoffs": partial(backtest, series=200, cutoffs=4),
    "200 series, 2 cutoffs": partial(backtest, series=200, cutoffs=2),
    "200 series, 1 cutoff": partial(backtest, series=200, cutoffs=1),
}


def verdict(**arguments):
    results = evaluate(**arguments).results
    metric = "mase" if "mase" in results.about else "mae"
    return next(d.verdict for d in results.differences if d.metric == metric)


def backtests(trials, random):
    row("Design", "Equal models told apart: as independent rows", "By default", "Power")
    print("|---|--:|--:|--:|")
    for name, design in DESIGNS.items():
        counts = np.zeros(3)
        for _ in range(trials):
            equal = design(random, 1.0)
            data = equal["data"]
            rows = {"truth": data.get("y", data.get("y_true")), "pred": {m: data[m] for m in "ab"}}
            counts[:2] += verdict(**rows) != "unclear", verdict(**equal) != "unclear"
            counts[2] += verdict(**design(random, 1.5)) == "worse"
        row(name, *(share(count, trials) for count in counts))


def months(trials, random):
    row(
        "Errors",
        "A month is weak: as independent rows",
        "By default",
        "Found, if one month's errors are tripled",
    )
    print("|---|--:|--:|--:|")
    for length, rho, stores in (730, 0.8, 1), (365, 0.8, 1), (730, 0.0, 1), (365, 0.8, 20):
        date = np.datetime64("2024-01-01") + np.arange(length).repeat(stores)
        june, counts = date.astype("M8[M]") == np.datetime64("2024-06"), np.zeros(3)
        for _ in range(trials):
            mean = random.normal(50, 10, len(date))
            error = persistent(random, (length,), rho).repeat(stores) + (
                stores > 1
            ) * random.normal(size=len(date))
            for at, (time, factor) in enumerate([(False, 1), (None, 1), (None, 1 + 2 * june)]):
                data = {"date": date, "y_true": mean + 5 * error * factor, "y_pred": mean}
                sizes = evaluate(data=data, by="date:month", time=time).results.slices
                counts[at] += bool(sizes[5].weak) if at == 2 else any(size.weak for size in sizes)
        row(
            f"{length} days of {stores} row{'s' * (stores > 1)}, AR(1) {rho}",
            *(share(count, trials) for count in counts),
        )


if __name__ == "__main__":
    for table in backtests, months:
        if table.__name__ in sys.argv[2:] or len(sys.argv) < 3:
            table(int(sys.argv[1]) if sys.argv[1:] else 600, np.random.default_rng(0))
            print()
