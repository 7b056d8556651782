"""A whole forecast report against utilsforecast's bare metrics, whose answers must agree.

Run as `python -m benchmarks.forecasts [SERIES]`. It needs utilsforecast.
"""

from __future__ import annotations

import sys
from functools import partial

import numpy as np
import polars as pl
from utilsforecast import losses
from utilsforecast.evaluation import evaluate as their_evaluate

from benchmarks.harness import Case, markdown, measure
from fourfold import evaluate

MODELS, PAST, AHEAD = ["A", "B", "C"], 365, 28
THEIR_METRICS = [partial(losses.mase, seasonality=7), partial(losses.rmsse, seasonality=7)]
THEIR_METRICS += [losses.mae, losses.coverage, losses.mqloss]


def tables(series, text=True, shuffled=False, pandas=False):
    """The forecasts with their 80% intervals, and a year of daily history."""
    random = np.random.default_rng(0)
    days = np.datetime64("2023-01-01", "us") + np.arange(PAST + AHEAD).astype("m8[D]")
    size, week = random.lognormal(3, 1, (series, 1)), np.sin(np.arange(len(days)) * 2 * np.pi / 7)
    values = size * (5 + week + random.normal(size=(series, len(days))))
    ids = pl.Series([f"item_{at}" for at in range(series)] if text else range(series))

    def table(times):
        unique_id = ids.gather(np.arange(series).repeat(len(days[times])))
        columns = {"ds": np.tile(days[times], series), "y": values[:, times].ravel()}
        return pl.DataFrame({"unique_id": unique_id, **columns})

    rows, history, reach = table(slice(PAST, None)), table(slice(PAST)), 1.3 * size.repeat(AHEAD)
    for at, model in enumerate(MODELS, 1):
        point = (size * (5 + week[PAST:] + at / 10 * random.normal(size=(series, AHEAD)))).ravel()
        limits = {f"{model}-lo-80": point - reach, f"{model}-hi-80": point + reach}
        rows = rows.with_columns(**{model: point}, **limits)
    both = [t.sample(fraction=1, shuffle=True, seed=0) if shuffled else t for t in (rows, history)]
    return [t.to_pandas() if pandas else t for t in both]


def ours(rows, history, by=None):
    report = evaluate(data=rows, history=history, by=by)
    report.text()
    values = np.array(
        [
            [report[name, m].value for m in MODELS]
            for name in ("mase", "rmsse", "mae", "coverage_80", "wql")
        ]
    )
    values[-1] *= np.abs(rows["y"].to_numpy()).mean() / 2  # the mean pinball loss
    return values


def theirs(rows, history):
    table = their_evaluate(rows, THEIR_METRICS, MODELS, history, level=[80], agg_fn="mean")
    return table[MODELS].to_numpy()


def main(series):
    kinds = {
        "Polars": ({}, None, 6),
        "pandas": ({"pandas": True}, None, None),
        "Polars, shuffled": ({"shuffled": True}, None, None),
        "Polars, numbers as ids": ({"text": False}, None, None),
        "Polars, by horizon too": ({}, "horizon", None),
    }
    results = []
    for name, (form, by, target) in kinds.items():
        inputs, peers = partial(tables, series, **form), {"utilsforecast": theirs}
        case = Case(
            name, series * AHEAD, partial(ours, by=by), None, inputs, peers, None, None, target
        )
        results.append(measure(case))
    print(markdown(results))
    return int(any(result.disagree for result in results))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 30_000))
