"""The tables that other tools write. A tool's own columns win over features with usual names."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fourfold.columns.usual_names import IDS, PREDS, called, kind_of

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
    grades: str = ""
    """A pattern for the grades that it has given."""
    case: str | None = None
    runs: str | None = None
    """These two are the id of a case, and the column that tells apart the runs in one table."""

    def grades_in(self, columns: Sequence[str]) -> list[str]:
        """The tool's own, or else those with usual names."""
        return [n for n in columns if re.fullmatch(self.grades, n)] or called(columns, "grade")

    def outputs_in(self, columns: Sequence[str]) -> list[str]:
        names = [name for name in columns if re.fullmatch(self.outputs, name)]
        names = [n for n in names if not (self.forecasts and kind_of(n) in _NO_MODELS)]
        # A median is the forecast only of a model that gives no mean.
        return [n for n in names if (stem := re.sub(_POINT, "", n)) == n or stem not in names]


_NO_MODELS = (*IDS, "maybe case", "draw", "split", "split flag", "weight", "category")
_QUANTILE = r"-(lo|hi|q)-(\d+\.?\d*)|[-_]ql(0\.\d+)|-median"
_POINT = r"(?:-median|[-_]ql0\.5)$"
_PARAMETER = (  # of NeuralForecast's distributions
    r"-(loc|scale|df|logits|log_mu|beta_[lr]|total_count|(spline|quantile)_\w+_\d+"
    r"|(lambda|weight|mu|std|probs|total_count)-\d+)"
)
_NO_FORECAST = rf"(?i:y|h|step|window|level_0|unnamed.*|.*(?!{_POINT})({_QUANTILE}|{_PARAMETER}))"
_CONVENTIONS = {
    "PyCaret": Convention(("prediction_label",), "prediction_(label|score)"),
    "PyCaret 2": Convention(("Label", "Score"), "Label|Score"),
    "tidymodels, resampled": Convention((".row", "id"), r"\.pred(_class)?", misnamed=("id",)),
    "tidymodels": Convention((".pred_class",), r"\.pred_class"),
    "tidymodels, regression": Convention((".pred",), r"\.pred"),
    "H2O": Convention(("predict",), "predict"),
    "Spark": Convention(("rawPrediction", "prediction"), "prediction|probability"),
    "lm-evaluation-harness, choices": Convention(
        ("filtered_resps", "acc"), misnamed=("filtered_resps",)
    ),
    "lm-evaluation-harness": Convention(
        ("filtered_resps", "doc_id"), grades=r"exact_match|(\w+_)?acc(_norm)?"
    ),
    "Inspect": Convention(("id", "epoch", "scores"), grades=r"scores\..+\.value"),
    "promptfoo": Convention(
        ("testIdx", "promptIdx", "success"),
        misnamed=("id", "promptId", "provider.id"),
        grades="success",
        case="testIdx",
        runs="promptIdx",
    ),
    "Prophet": Convention(("ds", "yhat"), "yhat", truth="y", forecasts=True),
    "AutoGluon": Convention(("item_id", "timestamp", "mean"), "mean", forecasts=True),
    "Nixtla": Convention(FORECAST_KEYS, f"(?!{_NO_FORECAST}$).*", truth="y", forecasts=True),
}


def convention_of(columns: Collection[str]) -> Convention:
    """That of the first tool whose marks a table has."""
    marked = (tool for tool in _CONVENTIONS.values() if all(n in columns for n in tool.marks))
    # Forecasts in one column called `pred` are a table like any other.
    preds = called(columns, *PREDS)
    fitting = (tool for tool in marked if not (preds and tool.marks == FORECAST_KEYS))
    return next(fitting, Convention())


def quantiles_of(pred: str, columns: Sequence[str], alone: bool) -> dict[float, str]:
    """The columns of one model's quantiles by level. Bare levels belong to one that is `alone`."""
    stem, levels = re.sub(_POINT, "", pred), dict[float, str]()
    for name in columns:
        if match := re.fullmatch(f"{re.escape(stem)}(?:{_QUANTILE})", name):
            side, percent, level = match.groups()
            share = float(percent or 0) / 100
            sides = {"lo": (1 - share) / 2, "hi": (1 + share) / 2, "q": share}
            levels[sides.get(side, float(level or 0.5))] = name
        elif (alone or stem == "mean") and re.fullmatch(r"0\.\d+", name):
            levels[float(name)] = name
        elif stem == "yhat" and name in ("yhat_lower", "yhat_upper"):  # Prophet's default is 80%
            levels[0.1 if name == "yhat_lower" else 0.9] = name
    return {level: name for level, name in levels.items() if 0 < level < 1}
