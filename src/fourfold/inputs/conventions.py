"""The tables that other tools write. A tool's own columns win over features with usual names."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fourfold.columns.usual_names import PREDS, called

FORECAST_KEYS = ("unique_id", "ds")


class Convention(NamedTuple):
    """The columns of one tool. The default is no tool's."""

    marks: tuple[str, ...] = ()
    """A table that has all of these columns is this tool's."""
    outputs: str = ""
    """A pattern for its predictions and scores."""
    truth: str | None = None
    forecasts: bool = False
    """Whether each output is the forecast of a model of that name."""
    misnamed: tuple[str, ...] = ()
    """Columns that do not hold what their names suggest."""

    def outputs_in(self, columns: Sequence[str]) -> list[str]:
        names = [name for name in columns if re.fullmatch(self.outputs, name)]
        medians = {f"{name}-median" for name in names}  # of a model that also gives its mean
        return [name for name in names if name not in medians]


_NO_FORECAST = r"(?i:unique_id|ds|y|cutoff|index|unnamed.*|.*-(lo-|hi-|q-|ql)[\d.]+)"
_CONVENTIONS = {
    "PyCaret": Convention(("prediction_label",), "prediction_(label|score)"),
    "PyCaret 2": Convention(("Label", "Score"), "Label|Score"),
    "tidymodels": Convention((".pred_class",), r"\.pred_class"),
    "tidymodels, regression": Convention((".pred",), r"\.pred"),
    "H2O": Convention(("predict",), "predict"),
    "Spark": Convention(("rawPrediction", "prediction"), "prediction|probability"),
    "lm-evaluation-harness": Convention(("filtered_resps", "acc"), misnamed=("filtered_resps",)),
    "Prophet": Convention(("ds", "yhat"), "yhat", truth="y"),
    "Nixtla": Convention(FORECAST_KEYS, f"(?!{_NO_FORECAST}$).*", truth="y", forecasts=True),
}


def convention_of(columns: Collection[str]) -> Convention:
    """That of the first tool whose marks a table has."""
    marked = (tool for tool in _CONVENTIONS.values() if all(n in columns for n in tool.marks))
    # Forecasts in one column called `pred` are a table like any other.
    fitting = (tool for tool in marked if not (tool.forecasts and called(columns, *PREDS)))
    return next(fitting, Convention())
