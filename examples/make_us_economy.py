"""Writes us_economy_history.csv and us_economy_forecasts.csv beside this file."""

import warnings
from pathlib import Path

import pandas as pd
from statsmodels.datasets import macrodata
from statsmodels.tsa.arima.model import ARIMA

SERIES = ["realgdp", "realcons", "realinv", "realgovt", "realdpi", "cpi", "m1", "unemp", "pop"]
MODELS = {"Drift": (0, 1, 0), "ARIMA": (2, 1, 0)}

values = macrodata.load_pandas().data[SERIES]
values = values.set_axis(pd.date_range("1959-01-01", periods=len(values), freq="QS"))["1975":]
forecasts = []
for name, series in values.items():
    for end in range(len(series) - 4, len(series) - 68, -4):
        rows = pd.DataFrame(
            {"unique_id": name, "cutoff": series.index[end - 1], "y": series[end : end + 4]}
        )
        for model, order in MODELS.items():
            with warnings.catch_warnings(action="ignore"):
                forecast = ARIMA(series[:end], order=order, trend="t").fit().get_forecast(4)
            rows[model] = forecast.predicted_mean
            rows[[f"{model}-lo-80", f"{model}-hi-80"]] = forecast.conf_int(alpha=0.2)
        forecasts.append(rows.rename_axis("ds").reset_index())

history = values.rename_axis("ds").melt(var_name="unique_id", value_name="y", ignore_index=False)
for name, table in ("history", history.reset_index()), ("forecasts", pd.concat(forecasts)):
    table.to_csv(
        Path(__file__).with_name(f"us_economy_{name}.csv"), index=False, float_format="%.6g"
    )
